"""The one way that records are read from and written to DynamoDB.

Every write replaces a whole item, on condition that its revision is still the one that was read,
and gives it a new random revision. That token also lets a write whose reply was lost, and which
the SDK then repeated, recognise its own work.
"""

import heapq
import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

from botocore.exceptions import ClientError

from forewarn.adapters.codec import DAMAGE, Item, decode, encode, encode_moment, salvage
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.errors import NewerItem, TryLater, UnreadableItem
from forewarn.domain.values import digest

R = TypeVar("R")

FORMAT = 2
SHARDS = 4  # may be raised, never lowered: items stay in the shard they were written to
PAGE = 100
MAX_TRIES = 25


@dataclass(frozen=True)
class Table(Generic[R]):
    variable: str  # the environment variable that names it
    kind: type[R]
    extras: Callable[[R], Item] = lambda _: {}  # index keys and expiry, derived from the record
    # In a table that holds several kinds of item: how this kind's keys begin, and a scan's filter.
    prefix: str = ""
    filter: str | None = None
    from_format_1: Callable[[R, Item], R] = lambda record, _: record  # given the item too
    check: Callable[[R], object] = lambda _: None  # raises for a record that cannot be used
    salvage: bool = False  # a damaged attribute reads as its default


@dataclass(frozen=True)
class Changed(Generic[R]):
    """A write that took effect."""

    before: R | None
    after: R


def get(rt: Runtime, table: Table[R], key: str) -> R | None:
    reply = _call(rt, table, "get_item", Key=_key(table.prefix + key), ConsistentRead=True)
    return _read_or_note(rt, table, reply["Item"]) if "Item" in reply else None


def get_many(rt: Runtime, table: Table[R], keys: Iterable[str]) -> dict[str, R]:
    """An unreadable item is left out, and noted in `rt.damaged`."""
    name = rt.names[table.variable]
    found: dict[str, R] = {}
    for batch in batched(dict.fromkeys(keys), PAGE):
        request = {
            name: {"Keys": [_key(table.prefix + key) for key in batch], "ConsistentRead": True}
        }
        for _ in _tries():
            reply = rt.client("dynamodb").batch_get_item(RequestItems=request)
            found.update(readable(rt, table, reply["Responses"].get(name, [])))
            if not (request := reply.get("UnprocessedKeys")):
                break
    return found


def change(
    rt: Runtime, table: Table[R], key: str, update: Callable[[R | None], R | None]
) -> Changed[R] | None:
    """Read a record, and store what `update` makes of it, unless that is None or the same."""
    return change_from(rt, table, key, get(rt, table, key), update)


def change_from(
    rt: Runtime, table: Table[R], key: str, seen: R | None, update: Callable[[R | None], R | None]
) -> Changed[R] | None:
    """`change` for a record already read. After a lost race, `update` sees the winner's record."""
    for _ in _tries():
        wanted: Any = update(seen)
        if wanted is None or wanted == seen:
            return None
        new = replace(wanted, revision=secrets.token_urlsafe(12))
        if _put(rt, table, key, new, _revision(seen)):
            return Changed(seen, new)
        current = get(rt, table, key)
        if _revision(current) == new.revision:
            return Changed(seen, new)
        seen = current
    raise AssertionError("_tries raises when it runs out")


def create(rt: Runtime, table: Table[R], key: str, record: R) -> bool:
    """False if an item with that key exists."""
    return bool(change_from(rt, table, key, None, lambda stored: None if stored else record))


def repair(rt: Runtime, table: Table[R], key: str, rebuild: Callable[[Item], R]) -> bool:
    """Replace a damaged item. False if it is not damaged, or another write came first."""
    item = _call(rt, table, "get_item", Key=_key(table.prefix + key), ConsistentRead=True).get(
        "Item"
    )
    try:
        if item is None or read_item(table, item):
            return False
    except NewerItem:
        raise
    except UnreadableItem:
        pass
    record: Any = rebuild(item)
    new = replace(record, revision=secrets.token_urlsafe(12))
    rt.damaged.pop((table.variable, table.prefix + key), None)
    return _put(rt, table, key, new, item.get("revision", {}).get("S", ""))


def delete(rt: Runtime, table: Table[R], key: str) -> None:
    _call(rt, table, "delete_item", Key=_key(table.prefix + key))


def scan_page(
    rt: Runtime, table: Table[R], after: str | None = None, **options: Any
) -> tuple[list[Item], str | None]:
    """One page of raw items, and the key to go on from. `options` are DynamoDB's own."""
    start = {"ExclusiveStartKey": _key(after)} if after else {}
    if table.filter:
        options = {"FilterExpression": table.filter, **options}
    reply = _call(rt, table, "scan", ConsistentRead=True, **start, **options)
    return reply["Items"], reply.get("LastEvaluatedKey", _key(None))["pk"]["S"]


def key_of(item: Item) -> str:
    return str(item["pk"]["S"])


def read_item(table: Table[R], item: Item) -> R:
    version = 0
    with suppress(*DAMAGE):
        version = int(item["format"]["N"])
    if version > FORMAT:
        raise NewerItem(f"a {table.kind.__name__} item was written by a newer release")
    if table.salvage:
        return salvage(table.kind, item)
    try:
        record = decode(table.kind, item)
        table.check(record)
        if not version or not _revision(record):
            raise KeyError("format or revision")
        return table.from_format_1(record, item) if version == 1 else record
    except DAMAGE as error:
        raise UnreadableItem(f"a {table.kind.__name__} item is damaged") from error


def readable(rt: Runtime, table: Table[R], items: Iterable[Item]) -> Iterator[tuple[str, R]]:
    """Each item's key and record. An unreadable one is left out, and noted in `rt.damaged`."""
    for item in items:
        with suppress(UnreadableItem):
            yield key_of(item).removeprefix(table.prefix), _read_or_note(rt, table, item)


def _read_or_note(rt: Runtime, table: Table[R], item: Item) -> R:
    try:
        return read_item(table, item)
    except UnreadableItem as error:
        rt.damaged[table.variable, key_of(item)] = str(error)
        raise


def lane_keys(lane: str, key: str, shards: int = SHARDS) -> Item:
    """The partition of the due index that an item belongs to."""
    return {"lane": {"S": f"{lane}#{int(digest(key), 16) % shards}"}}


def expiry_keys(moment: datetime | None) -> Item:
    return {"ttl": {"N": str(int(moment.timestamp()))}} if moment else {}


def due_keys(
    rt: Runtime, table: Table[R], lane: str, until: datetime, shards: int = SHARDS
) -> Iterator[str]:
    """Keys that the index says are due, earliest first. It may lag, so read each item again."""
    streams = [
        (item for page in _due(rt, table, lane, n, until, Limit=PAGE) for item in page["Items"])
        for n in range(shards)
    ]
    for item in heapq.merge(*streams, key=lambda item: float(item["due_at"]["N"])):
        yield key_of(item)


def count_due(
    rt: Runtime, table: Table[R], lane: str, until: datetime, enough: int, shards: int = SHARDS
) -> int:
    """How many are due. Counting stops once it has passed `enough`."""
    total = 0
    for shard in range(shards):
        for page in _due(rt, table, lane, shard, until, Select="COUNT"):
            total += int(page["Count"])
            if total > enough:
                return total
    return total


def keys_by_address(rt: Runtime, table: Table[R], address_key: str) -> list[str]:
    pages = _query(rt, table, "address", "address = :p", {":p": {"S": address_key}})
    return [key_of(item) for page in pages for item in page["Items"]]


def _due(
    rt: Runtime, table: Table[R], lane: str, shard: int, until: datetime, **options: Any
) -> Iterator[Item]:
    bounds = {":p": {"S": f"{lane}#{shard}"}, ":s": encode_moment(until)}
    return _query(rt, table, "due", "lane = :p AND due_at <= :s", bounds, **options)


def _query(
    rt: Runtime, table: Table[R], index: str, condition: str, bounds: Item, **options: Any
) -> Iterator[Item]:
    options |= {"KeyConditionExpression": condition, "ExpressionAttributeValues": bounds}
    while True:
        page = _call(rt, table, "query", IndexName=index, **options)
        yield page
        if "LastEvaluatedKey" not in page:
            return
        options["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def _put(rt: Runtime, table: Table[R], key: str, record: R, revision: str | None) -> bool:
    item = {**_key(table.prefix + key), "format": {"N": str(FORMAT)}}
    item |= encode(record) | table.extras(record)
    condition: Item = {"ConditionExpression": "attribute_not_exists(pk)"}
    if revision == "":  # a damaged item that has lost its own
        condition = {
            "ConditionExpression": "NOT attribute_type(revision, :text)",
            "ExpressionAttributeValues": {":text": {"S": "S"}},
        }
    elif revision:
        condition = {
            "ConditionExpression": "revision = :seen",
            "ExpressionAttributeValues": {":seen": {"S": revision}},
        }
    try:
        _call(rt, table, "put_item", Item=item, **condition)
    except ClientError as error:
        if error.response["Error"].get("Code") != "ConditionalCheckFailedException":
            raise
        return False
    return True


def _tries() -> Iterator[None]:
    for tried in range(MAX_TRIES):
        if tried > 1:
            time.sleep(random.uniform(0, min(1.0, 0.005 * 2**tried)))
        yield
    raise TryLater("DynamoDB is too busy")


def _revision(record: Any) -> str | None:
    return record.revision if record else None


def _key(key: str | None) -> Item:
    return {"pk": {"S": key}}


def _call(rt: Runtime, table: Table[R], operation: str, **arguments: Any) -> Any:
    return getattr(rt.client("dynamodb"), operation)(
        TableName=rt.names[table.variable], **arguments
    )
