"""The tables' secondary indexes, kept beside moto.

moto sorts the whole table for each query and never lags. These answer from one partition, can lag
as DynamoDB's do, and tell the clock when something next falls due.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from forewarn.wiring import now

Item = dict[str, Any]
Place = tuple[str, str, str]  # table, index, partition

# The product's two queries, by index.
CONDITIONS = {"due": "lane = :p AND due_at <= :s", "address": "address = :p"}


@dataclass
class Indexes:
    lag: Callable[[], timedelta] = timedelta
    writes: int = 0
    partitions: dict[Place, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    places: dict[tuple[str, str], list[Place]] = field(default_factory=dict)  # by table and key
    unseen: dict[tuple[str, str], tuple[datetime, Item]] = field(default_factory=dict)


def record_write(indexes: Indexes, table: str, key: str, item: Item) -> None:
    """`item` is empty for a deletion."""
    indexes.writes += 1
    indexes.unseen[table, key] = (now() + indexes.lag(), item)
    _catch_up(indexes)


def query(indexes: Indexes, request: Item) -> Item | None:
    """None for a query of another shape, which is moto's to answer."""
    index, bounds = request.get("IndexName", ""), request.get("ExpressionAttributeValues", {})
    is_known = (index, request.get("KeyConditionExpression")) in CONDITIONS.items()
    if not is_known or "FilterExpression" in request or request.get("ConsistentRead"):
        return None
    _catch_up(indexes)
    until = float(bounds[":s"]["N"]) if index == "due" else 0
    partition = indexes.partitions[request["TableName"], index, bounds[":p"]["S"]]
    rows = sorted((due, key) for key, due in partition.items() if due <= until)
    if start := request.get("ExclusiveStartKey"):
        after = (_due_of(start) if index == "due" else 0, start["pk"]["S"])
        rows = [row for row in rows if row > after]
    items = [
        {"pk": {"S": key}}
        | ({"lane": bounds[":p"], "due_at": {"N": repr(due)}} if due else {"address": bounds[":p"]})
        for due, key in rows[: request.get("Limit")]
    ]
    reply: Item = {"Count": len(items), "ScannedCount": len(items)}
    if len(items) == request.get("Limit"):
        reply["LastEvaluatedKey"] = items[-1]
    return reply if request.get("Select") == "COUNT" else {**reply, "Items": items}


def due_around(indexes: Indexes, moment: datetime) -> tuple[bool, datetime | None]:
    """Whether anything was due by `moment`, and the first thing that the scan sees after it."""
    _catch_up(indexes)
    partitions = (p for (_, index, _), p in indexes.partitions.items() if index == "due")
    times = [due for partition in partitions for due in partition.values()]
    limit = moment.timestamp()
    later = min((due for due in times if due > limit), default=None)
    upcoming = [at for at, _ in indexes.unseen.values()]
    if later:
        upcoming.append(datetime.fromtimestamp(later, UTC))
    return any(due <= limit for due in times), min(upcoming, default=None)


def _catch_up(indexes: Indexes) -> None:
    moment = now()
    for (table, key), (at, item) in list(indexes.unseen.items()):
        if at > moment:
            continue
        del indexes.unseen[table, key]
        for place in indexes.places.pop((table, key), []):
            del indexes.partitions[place][key]
        entries = {}
        if "address" in item:
            entries[table, "address", item["address"]["S"]] = 0.0
        if "lane" in item and "due_at" in item:
            entries[table, "due", item["lane"]["S"]] = _due_of(item)
        for place, due in entries.items():
            indexes.partitions[place][key] = due
        indexes.places[table, key] = list(entries)


def _due_of(item: Item) -> float:
    return float(item["due_at"]["N"])
