"""What a delivered reminder costs beside SES's own fee, from its first scan to its last event."""

import time

from benchmarks import machine, meter, subscribers
from benchmarks import rig as rigs
from benchmarks.fleet import Fleet
from benchmarks.rig import Rig
from forewarn.adapters import subscription_store
from forewarn.domain.subscription import LONGEST_LEAD
from forewarn.wiring import now
from forewarn_cli.local.fakes import aws
from forewarn_cli.reports import prices

MAILS = 600 if machine.QUICK else 2_740
MEGABYTES_PER_CORE = 1769  # Lambda gives a function CPU time in proportion to its memory
LAMBDA_LOG_BYTES = 450  # the START, END and REPORT lines of an invocation, about
LOG_EVENT_BYTES = 26  # added to each line

# Those that `forewarn forecast` uses, and two that are too small for it. Autumn 2026.
PRICES = {cost.item: cost.unit_dollars for cost in prices.itemise(0, 0, "", 0)}
PRICES |= {"Lambda requests": 0.20 / prices.MILLION, "Log bytes": 0.50 / 2**30}


def measure() -> dict[str, object]:
    with rigs.running() as rig:
        counted = meter.attach(rig)
        rigs.deploy_all(rig)
        expiry = rigs.due_today() + LONGEST_LEAD
        subscribers.store(rig.tables, subscribers.people("due", range(MAILS), expiry))
        rigs.skip(rig, rigs.LEAD)
        while any(subscription_store.due_ids(rig.rt, now())):
            rigs.scan(rig)
        first_look = meter.total(counted, "write_units") + meter.total(counted, "index_write_units")

        rigs.skip(rig, expiry - rigs.due_today())
        rigs.scan_every_minute(rig)
        rigs.wait_for(rig, "every mail", lambda: len(rig.accepted) == MAILS, seconds=3600)
        time.sleep(max(rigs.SEND_SECONDS) + 1)
        rigs.wait_for(rig, "every event", lambda: not aws.bodies(rig.stack.aws, "FeedbackQueue"))
        used = {item: amount / MAILS for item, amount in _usage(rig, counted).items()}
        seconds = {name: _billed_seconds(fleet) / MAILS for name, fleet in rig.fleets.items()}
    dollars = {item: amount * PRICES[item] * prices.MILLION for item, amount in used.items()}
    return {
        "overhead_usd_per_million": sum(dollars.values()),
        "usd_per_million": dollars,
        "used_per_mail": used,
        "index_writes_per_mail": meter.total(counted, "index_write_units") / MAILS,
        "first_look_writes_per_mail": first_look / MAILS,
        "billed_seconds_per_mail": {name: value for name, value in seconds.items() if value},
        "largest_item_bytes": dict(counted.largest_item_bytes),
    }


def _usage(rig: Rig, counted: meter.Meter) -> dict[str, float]:
    invocations = sum(len(fleet.runs) for fleet in rig.fleets.values())
    lines = [line for name in rig.fleets for line in rigs.log_of(rig, name)]
    events = rig.stack.ses.counts["events"]  # each is published, and then sent to the queue
    polls = rig.triggers.sqs_requests.total()
    return {
        "DynamoDB writes": sum(
            meter.total(counted, kind) for kind in ("write_units", "index_write_units")
        ),
        "DynamoDB reads": meter.total(counted, "read_units"),
        "Lambda GB-seconds": sum(
            _billed_seconds(fleet) * fleet.function.memory_mb / 1024
            for fleet in rig.fleets.values()
        ),
        "Lambda requests": invocations,
        "SQS requests": meter.total(counted, "sqs_requests") + polls + events,
        "SNS events": events,
        "Log bytes": sum(len(line.encode()) + LOG_EVENT_BYTES for line in lines)
        + invocations * LAMBDA_LOG_BYTES,
    }


def _billed_seconds(fleet: Fleet) -> float:
    """As long as each invocation took here, or as its share of a core would make it."""
    share = min(1, fleet.function.memory_mb / MEGABYTES_PER_CORE)
    return sum(
        max((run.ended or time.monotonic()) - run.started, run.cpu_seconds / share)
        for run in fleet.runs
    )
