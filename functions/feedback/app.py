"""From the feedback queue: record what SES says became of each mail."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import queues, telemetry
from forewarn.usecases.feedback import feedback


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    worked = feedback(wiring.runtime(context), queues.jobs_of(event))
    telemetry.publish(worked.counts)
    return queues.batch_reply(worked.retry)
