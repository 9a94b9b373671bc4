"""Every minute: find what is due, and queue it."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import metrics
from forewarn.usecases.scan import scan


def handler(event: dict[str, Any], context: Any) -> dict[str, float]:
    counts, gauges = scan(wiring.runtime(context))
    return metrics.publish(counts, gauges)
