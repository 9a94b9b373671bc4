"""Logs. They never hold an address, a token or a key."""

import traceback
from functools import cache
from pathlib import Path

from aws_lambda_powertools import Logger
from botocore.exceptions import ClientError

from forewarn.domain.errors import (
    BadContent,
    ProviderDown,
    ProviderSilent,
    TryLater,
    UnreadableItem,
)


@cache
def logger() -> Logger:
    return Logger(utc=True)


def start(request_id: str) -> None:
    """Call before any thread starts: a race to make the logger garbles its lines."""
    logger().append_keys(request_id=request_id)


def log(action: str, **ids: object) -> None:
    logger().info(action, extra=ids, stacklevel=3)


def log_error(action: str, error: Exception, **ids: object) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    trace = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-8:]]
    logger().error(action, extra={"error": describe(error), "trace": trace, **ids}, stacklevel=3)


def describe(error: Exception) -> str:
    """An error in words known to be free of personal data. A library's own text may not be."""
    if isinstance(error, ClientError):
        return f"{error.operation_name}: {error.response['Error'].get('Code')}"
    if isinstance(error, BadContent | ProviderDown | ProviderSilent | TryLater | UnreadableItem):
        return str(error)
    return type(error).__name__
