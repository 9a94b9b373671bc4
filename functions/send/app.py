"""From the send and urgent queues: mail each job's message, at most once."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import queues, telemetry
from forewarn.usecases.send import send


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    worked = send(wiring.runtime(context), queues.jobs_of(event))
    telemetry.publish(worked.counts)
    return queues.batch_reply(worked.retry)
