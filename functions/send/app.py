"""From the send and urgent queues: mail each job's message, at most once."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import metrics, queues
from forewarn.usecases.send import send


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    result = send(wiring.runtime(context), queues.jobs_of(event))
    metrics.publish(result.counts)
    return queues.batch_reply(result.retry)
