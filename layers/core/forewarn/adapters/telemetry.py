"""Logs and metrics. Neither ever holds an address, a token or a key."""

import traceback
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from botocore.exceptions import ClientError

from forewarn.domain.errors import BadContent, ProviderDown, ProviderSilent, UnreadableItem

NAMESPACE = "Forewarn"


@cache
def logger() -> Logger:
    return Logger(utc=True)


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
    if isinstance(error, BadContent | ProviderDown | ProviderSilent | UnreadableItem):
        return str(error)
    return type(error).__name__


def publish(counts: Mapping[str, float]) -> None:
    """Call from the main thread only: Powertools' metrics are not thread-safe."""
    if counts:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        for name, value in counts.items():
            metrics.add_metric(name, MetricUnit.Count, value)
        metrics.flush_metrics()
