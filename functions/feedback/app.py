"""From the feedback queue: record what SES says became of each mail."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import metrics, queues
from forewarn.usecases.feedback import feedback


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    result = feedback(wiring.runtime(context), queues.jobs_of(event))
    metrics.publish(result.counts)
    return queues.batch_reply(result.retry)
