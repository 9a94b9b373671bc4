"""The Messages table: ledger records, and beside them bodies and receipts."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from forewarn.adapters import table
from forewarn.adapters.codec import Item
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.table import Changed, Table
from forewarn.domain.address import address_key
from forewarn.domain.mail import Body, RequestRecord
from forewarn.domain.message import FINAL, NEVER, Message, kind_of, lane_of

# The lanes of the due index, and their shards. Every record that is not final is in one.
LANES = dict.fromkeys(("urgent", "bulk", "watch"), table.SHARDS) | {"unknown": 1, "failed": 1}

# Reminders with little time left go ahead of the bulk lane's others, from a part of their own.
CLOSING, CLOSING_WITHIN = "closing", timedelta(hours=48)
MOST_SAMPLED = 250_000
BODY, REQUEST = "body:", "receipt:"


def _lane_now(message: Message) -> str:
    return {"pending": lane_of(message), "sending": "watch"}.get(message.state, message.state)


def _extras(message: Message) -> Item:
    if message.state in FINAL:
        return _address(message.to) | table.expiry_keys(message.keep_until)
    lane = _lane_now(message)
    time_left = (message.send_by or NEVER) - (message.due_at or NEVER)
    part = CLOSING if lane == "bulk" and time_left <= CLOSING_WITHIN else lane
    return _address(message.to) | table.lane_keys(part, message.key, LANES[lane])


def _parts(lane: str) -> tuple[str, ...]:
    return (CLOSING, lane) if lane == "bulk" else (lane,)


def _address(address: str) -> Item:
    return {"address": {"S": address_key(address)}} if address else {}


TABLE = Table("MESSAGES_TABLE", Message, _extras)
BODIES = Table("MESSAGES_TABLE", Body, lambda b: _address(b.to) | table.expiry_keys(b.keep_until))
REQUESTS = Table("MESSAGES_TABLE", RequestRecord)


def get(rt: Runtime, key: str) -> Message | None:
    return table.get(rt, TABLE, key)


def create(rt: Runtime, message: Message) -> bool:
    """False if a record with its key exists."""
    return bool(table.change_from(rt, TABLE, message.key, None, lambda m: None if m else message))


def change(
    rt: Runtime, seen: Message, rule: Callable[[Message], Message | None]
) -> Changed[Message] | None:
    changed = table.change_from(rt, TABLE, seen.key, seen, lambda m: m and rule(m))
    was_open = changed and changed.before and changed.before.state not in FINAL
    if changed and was_open and changed.after.state in FINAL and kind_of(seen) != "reminder":
        table.delete(rt, BODIES, BODY + seen.key)
    return changed


def due_keys(rt: Runtime, lane: str, until: datetime = NEVER) -> Iterator[str]:
    for part in _parts(lane):
        yield from table.due_keys(rt, TABLE, part, until, LANES[lane])


def count(rt: Runtime, lane: str, until: datetime = NEVER, enough: int = 10_000) -> int:
    """Exact up to `enough`. Beyond that it is estimated, from one shard of the index."""

    def counted(enough: int, shards: int) -> int:
        return sum(table.count_due(rt, TABLE, part, until, enough, shards) for part in _parts(lane))

    least = counted(enough, LANES[lane])
    return least if least <= enough else max(least, LANES[lane] * counted(MOST_SAMPLED, 1))


def of_address(rt: Runtime, address: str) -> list[Message]:
    keys = table.keys_by_address(rt, TABLE, address_key(address))
    return list(table.get_many(rt, TABLE, (k for k in keys if not k.startswith(BODY))).values())


def get_body(rt: Runtime, key: str) -> Body | None:
    return table.get(rt, BODIES, BODY + key)


def keep_body(rt: Runtime, key: str, body: Body) -> None:
    table.change_from(rt, BODIES, BODY + key, None, lambda stored: None if stored else body)


def get_request(rt: Runtime, key: str) -> RequestRecord | None:
    return table.get(rt, REQUESTS, REQUEST + key)


def keep_request(rt: Runtime, key: str, receipt: RequestRecord) -> RequestRecord:
    """The receipt now on record: this one, or that of a request that came first."""
    written = table.change_from(rt, REQUESTS, REQUEST + key, None, lambda r: None if r else receipt)
    return written.after if written else get_request(rt, key) or receipt
