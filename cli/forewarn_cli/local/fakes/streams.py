"""DynamoDB's streams, each as one shard that keeps a record until its function has taken it."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from forewarn.wiring import now
from forewarn_cli.local import template
from forewarn_cli.local.fakes.indexes import Item
from forewarn_cli.local.fakes.wire import Reply, json_reply
from forewarn_cli.local.template import StreamSource

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=1), timedelta(minutes=16)
_IMAGES = {
    "KEYS_ONLY": (),
    "NEW_IMAGE": ("NewImage",),
    "OLD_IMAGE": ("OldImage",),
    "NEW_AND_OLD_IMAGES": ("OldImage", "NewImage"),
}


@dataclass
class Stream:
    source: StreamSource
    view: str = "NEW_AND_OLD_IMAGES"
    latest: dict[str, Item] = field(default_factory=dict)  # each item as it is now, by its key
    waiting: deque[Item] = field(default_factory=deque)  # those that pass the source's filter
    written: int = 0
    retry_at: datetime | None = None  # after a failure
    pause: timedelta = FIRST_PAUSE


def create() -> dict[str, Stream]:
    """By table, for each one whose stream a function reads."""
    streams = {s.table: Stream(s) for f in template.functions().values() for s in f.streams}
    for name, table in template.resources("DynamoDB::Table").items():
        if name in streams:
            streams[name].view = table["StreamSpecification"]["StreamViewType"]
    return streams


def described(stream: Stream, reply: Reply) -> Reply:
    """moto's answer to DescribeTable, with the stream that moto does not know of."""
    if reply.status != 200:
        return reply
    added = {
        "StreamSpecification": {"StreamEnabled": True, "StreamViewType": stream.view},
        "LatestStreamArn": template.stream_arn(stream.source.table),
    }
    return json_reply(200, {"Table": json.loads(reply.body)["Table"] | added})


def written_by(operation: str, request: Item) -> Iterator[tuple[str, Item]]:
    """The table and the details, with a Key or an Item, of each write in a request."""
    if operation in ("PutItem", "UpdateItem", "DeleteItem"):
        yield request["TableName"], request
    elif operation == "BatchWriteItem":
        for table, entries in request["RequestItems"].items():
            yield from ((table, write) for entry in entries for write in entry.values())
    elif operation == "TransactWriteItems":
        writes = (write for entry in request["TransactItems"] for write in entry.values())
        yield from ((write["TableName"], write) for write in writes)


def append(stream: Stream, key: Item, new: Item | None) -> None:
    """As on AWS, a write that changes nothing leaves no record."""
    old = stream.latest.pop(str(key), None)
    if new:
        stream.latest[str(key)] = new
    if new == old:
        return
    stream.written += 1
    images = {"OldImage": old, "NewImage": new}
    record = {
        "eventName": "MODIFY" if old and new else "INSERT" if new else "REMOVE",
        "eventSource": "aws:dynamodb",
        "eventSourceARN": template.stream_arn(stream.source.table),
        "dynamodb": {
            "ApproximateCreationDateTime": int(now().timestamp()),
            "SequenceNumber": f"{stream.written:021}",
            "Keys": key,
            **{name: images[name] for name in _IMAGES[stream.view] if images[name]},
        },
    }
    filters = stream.source.filters
    if not filters or any(matches(pattern, record) for pattern in filters):
        stream.waiting.append(record)


def next_batch(stream: Stream) -> list[Item]:
    if stream.retry_at and now() < stream.retry_at:
        return []
    return list(islice(stream.waiting, stream.source.batch_size))


def checkpoint(stream: Stream, batch: list[Item], result: Item | None) -> None:
    """`result` is the handler's, or None if it failed, which has the whole batch come again."""
    numbers = [record["dynamodb"]["SequenceNumber"] for record in batch]
    failed = [f["itemIdentifier"] for f in result["batchItemFailures"]] if result else numbers
    done = min(map(numbers.index, failed), default=len(batch))
    for _ in range(done):
        stream.waiting.popleft()
    stream.pause = FIRST_PAUSE if done else min(2 * stream.pause, LONGEST_PAUSE)
    stream.retry_at = now() + stream.pause if failed else None


def matches(pattern: Mapping[str, Any], value: Any) -> bool:
    """Lambda's filter rules, as far as the template uses them: listed values, and exists: true."""
    for name, wanted in pattern.items():
        found = value.get(name) if isinstance(value, dict) else None
        if isinstance(wanted, dict):
            is_match = matches(wanted, found)
        else:
            is_leaf = found is not None and not isinstance(found, dict)
            is_match = found in wanted or (is_leaf and {"exists": True} in wanted)
        if not is_match:
            return False
    return True
