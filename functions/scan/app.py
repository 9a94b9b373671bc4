"""Every minute: find what is due, and queue it."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import telemetry
from forewarn.usecases.scan import scan


def handler(event: dict[str, Any], context: Any) -> dict[str, float]:
    metrics = scan(wiring.runtime(context))
    telemetry.publish(metrics)
    return metrics
