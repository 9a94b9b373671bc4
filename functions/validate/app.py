"""From the validate queue: check each job's address, paying once at most."""

from typing import Any

from forewarn import wiring
from forewarn.adapters import queues, telemetry
from forewarn.usecases.validate import validate


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    worked = validate(wiring.runtime(context), queues.jobs_of(event))
    telemetry.publish(worked.counts)
    return queues.batch_reply(worked.retry)
