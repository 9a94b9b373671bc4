"""The Messages table: ledger records, and beside them bodies and request records."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Concatenate, Literal, ParamSpec

from forewarn.adapters import table
from forewarn.adapters.codec import Item, encode_moment
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.table import Changed, Table
from forewarn.domain.address import address_key
from forewarn.domain.mail import Body, RequestRecord
from forewarn.domain.message import (
    FINAL,
    NEVER,
    Lane,
    Message,
    api_key,
    has_bounced,
    kind_of,
    lane_of,
    second_key,
)

P = ParamSpec("P")

# The lanes of the due index, and their shards. Every record that is not final is in one.
IndexLane = Literal[Lane, "watch", "unknown", "failed"]
SHARDS: dict[IndexLane, int] = {
    "urgent": table.SHARDS,
    "bulk": table.SHARDS,
    "watch": table.SHARDS,  # being sent, and due when its worker is certainly dead
    "unknown": 1,
    "failed": 1,
}

# Reminders with little time left go ahead of the bulk lane's others, from a part of their own.
CLOSING, CLOSING_WITHIN = "closing", timedelta(hours=48)
PARTS = {"bulk": [CLOSING, "bulk"]}
MOST_SAMPLED = 250_000


def _index_lane(message: Message) -> IndexLane:
    if message.state == "pending":
        return lane_of(message)
    if message.state == "sending":
        return "watch"
    return "unknown" if message.state == "unknown" else "failed"


def _extras(message: Message) -> Item:
    if message.state in FINAL:
        return _address(message.to) | table.expiry_keys(message.keep_until)
    lane = _index_lane(message)
    time_left = (message.send_by or NEVER) - (message.due_at or NEVER)
    part = CLOSING if lane == "bulk" and time_left <= CLOSING_WITHIN else lane
    return _address(message.to) | table.lane_keys(part, message.key, SHARDS[lane])


def _address(address: str) -> Item:
    return {"address": {"S": address_key(address)}} if address else {}


TABLE = Table("MESSAGES_TABLE", Message, _extras, filter="attribute_exists(nonce)")
BODIES = Table(
    "MESSAGES_TABLE",
    Body,
    lambda body: _address(body.to) | table.expiry_keys(body.keep_until),
    prefix="body:",
    filter="attribute_exists(keep_until) AND attribute_not_exists(nonce)",
)
REQUESTS = Table("MESSAGES_TABLE", RequestRecord, prefix="receipt:")


def is_message_key(key: str) -> bool:
    """The keys of the table's other items have a prefix that ends in a colon."""
    return ":" not in key


def get(rt: Runtime, key: str) -> Message | None:
    return table.get(rt, TABLE, key)


def get_reminders(rt: Runtime, keys: Iterable[str]) -> dict[str, Message]:
    """The records with these keys, and the second mail of any that bounced."""
    found = table.get_many(rt, TABLE, keys)
    bounced = [second_key(key) for key, message in found.items() if has_bounced(message)]
    return found | table.get_many(rt, TABLE, bounced)


def find(rt: Runtime, name: str) -> Message | None:
    """By the caller's id, or by the ledger's key."""
    return get(rt, api_key(name)) or (get(rt, name) if is_message_key(name) else None)


def change(
    rt: Runtime, seen: Message, update: Callable[[Message], Message | None]
) -> Changed[Message] | None:
    changed = table.change_from(rt, TABLE, seen.key, seen, lambda m: m and update(m))
    if changed and changed.before and kind_of(seen) != "reminder":
        has_ended = changed.after.state in FINAL and changed.before.state not in FINAL
        if has_ended:
            table.delete(rt, BODIES, seen.key)
    return changed


def change_seen(
    rt: Runtime,
    seen: Message,
    update: Callable[Concatenate[Message, Message, P], Message | None],
    *args: P.args,
    **kwargs: P.kwargs,
) -> Changed[Message] | None:
    """`change`, with one of the domain's updates that compare the stored record with `seen`."""
    return change(rt, seen, lambda stored: update(stored, seen, *args, **kwargs))


def due_keys(rt: Runtime, lane: IndexLane, until: datetime = NEVER) -> Iterator[str]:
    for part in PARTS.get(lane, [lane]):
        yield from table.due_keys(rt, TABLE, part, until, SHARDS[lane])


def count(rt: Runtime, lane: IndexLane, until: datetime = NEVER, enough: int = 10_000) -> int:
    """Exact up to `enough`. Beyond that it is estimated, from one shard of the index."""

    def counted(enough: int, shards: int) -> int:
        return sum(
            table.count_due(rt, TABLE, part, until, enough, shards)
            for part in PARTS.get(lane, [lane])
        )

    least = counted(enough, SHARDS[lane])
    return least if least <= enough else max(least, SHARDS[lane] * counted(MOST_SAMPLED, 1))


def of_address(rt: Runtime, address: str) -> list[Message]:
    keys = table.keys_by_address(rt, TABLE, address_key(address))
    return list(table.get_many(rt, TABLE, filter(is_message_key, keys)).values())


def active_between(start: datetime, end: datetime) -> Item:
    """Options for `table.scan_page`: the mail that was owed or sent in a period."""
    return {
        "FilterExpression": "owed_at BETWEEN :a AND :z OR sent_at BETWEEN :a AND :z",
        "ExpressionAttributeValues": {":a": encode_moment(start), ":z": encode_moment(end)},
    }
