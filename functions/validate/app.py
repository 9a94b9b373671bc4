"""From the validate queue: check each job's address, paying once at most."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import metrics, queues
from forewarn.usecases.validate import validate


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    result = validate(wiring.runtime(context), queues.jobs_of(event))
    metrics.publish(result.counts)
    return queues.batch_reply(result.retry)
