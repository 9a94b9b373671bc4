"""EventBridge: one bus, which keeps what it is given."""

import json
from collections.abc import Container
from typing import Any
from uuid import uuid4

from forewarn_cli.local import template
from forewarn_cli.local.fakes.wire import Reply, aws_error, json_reply

TARGET = "AWSEvents"  # the prefix of its X-Amz-Target header
MAX_ENTRIES = 10
Bus = list[dict[str, Any]]


def answer(bus: Bus, operation: str, request: dict[str, Any]) -> Reply:
    if operation == "PutEvents":
        return put_events(bus, request["Entries"])
    if operation != "DescribeEventBus":
        return aws_error(400, "UnknownOperationException", f"the local stack has no {operation}")
    if request.get("Name") != template.EVENT_BUS:
        return aws_error(400, "ResourceNotFoundException", "That event bus does not exist.")
    return json_reply(200, {"Name": template.EVENT_BUS})


def put_events(
    bus: Bus,
    entries: list[dict[str, str]],
    refused: Container[int] = (),
    code: str = "InternalFailure",
) -> Reply:
    """The entries at the `refused` places fail, within an answer of 200."""
    if not 1 <= len(entries) <= MAX_ENTRIES:
        return aws_error(400, "ValidationException", f"Entries must have 1 to {MAX_ENTRIES}.")
    results = []
    for place, entry in enumerate(entries):
        if place in refused:
            results.append({"ErrorCode": code, "ErrorMessage": "The entry was not accepted."})
            continue
        results.append({"EventId": str(uuid4())})
        if entry.get("EventBusName") == template.EVENT_BUS:  # AWS drops those for a missing bus
            detail = json.loads(entry["Detail"])
            bus.append(
                {"source": entry["Source"], "detail-type": entry["DetailType"], "detail": detail}
            )
    failed = sum("ErrorCode" in result for result in results)
    return json_reply(200, {"FailedEntryCount": failed, "Entries": results})
