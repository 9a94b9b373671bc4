"""Seeded misbehaviour for a whole run: what `simulate --faults` and the fault tests inject."""

import random
from collections import Counter
from datetime import timedelta

from forewarn_cli.local.fakes import aws, ses, validators
from forewarn_cli.local.lambdas import FAULTS, invoke
from forewarn_cli.local.state import Call, Record, Stack

LATEST_EVENT_SECONDS = 600
LONGEST_INDEX_LAG_SECONDS = 90
SES_FAULTS = ("throttle", "quota", "error", "hang_up", *ses.AFTER_ACCEPTING)
OVERLAP = "overlap"  # at this call, a second worker does the same work from start to end


def inject(stack: Stack, rate: float, seed: int) -> Counter[str]:
    """Make each outside call misbehave with chance `rate`. The counter fills as faults happen."""
    rng = random.Random(seed)
    random.seed(seed)  # the pauses between retries, which move the clock
    counts: Counter[str] = Counter()

    def draw(where: str, *choices: str) -> str | None:
        if rng.random() >= rate:
            return None
        fault = rng.choice(choices)
        counts[f"{where}_{fault}"] += 1
        return fault

    def intercept(call: Call) -> str | None:
        fault = draw(call.function, *_faults_for(call), *([OVERLAP] * (len(stack.running) == 1)))
        if fault != OVERLAP:
            return fault
        invoke(stack, call.function, stack.running[-1].event)
        return None

    def deliver(queue: str, records: list[Record]) -> list[Record]:
        kept = []
        for record in records:
            # SES's events do come: only jobs, which the tables can replace, get lost.
            fault = draw("job", "repeated", "repeated" if queue == "FeedbackQueue" else "lost")
            if fault == "repeated":
                aws.push(stack.aws, queue, record["body"])
            kept += [] if fault == "lost" else [record]
        rng.shuffle(kept)
        return kept

    def event_delays() -> list[timedelta]:
        fault = draw("event", "late", "repeated")
        late = timedelta(seconds=rng.uniform(1, LATEST_EVENT_SECONDS))
        return {"late": [late], "repeated": [timedelta(), late]}.get(fault or "", [timedelta()])

    def lag() -> timedelta:
        lagging = draw("index", "lag")
        return timedelta(seconds=rng.uniform(1, LONGEST_INDEX_LAG_SECONDS) if lagging else 0)

    if rate:
        stack.intercept, stack.deliver = intercept, deliver
        stack.aws.indexes.lag = lag
        stack.ses.event_delays = event_delays
        stack.ses.misbehave = lambda _: draw("ses", *SES_FAULTS)
        stack.validators.misbehave = lambda _: draw("validator", *validators.MISBEHAVIOURS)
        stack.dns.misbehave = lambda _: draw("dns", "servfail")
    return counts


def _faults_for(call: Call) -> tuple[str, ...]:
    if call.action.startswith("ses:"):
        return FAULTS[:2]
    is_batch = "Entries" in call.request or "RequestItems" in call.request
    return FAULTS if is_batch else FAULTS[:-1]
