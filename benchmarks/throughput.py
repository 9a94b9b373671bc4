"""Steady mails a second, throttling, and mails for each second that a worker runs."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks import fleet, machine, subscribers
from benchmarks import rig as rigs
from benchmarks.peers import post_office, stock
from benchmarks.rig import RATE, Rig

WARM_UP_SECONDS = 30  # from the first mail
STEADY_SECONDS = 60 if machine.QUICK else 120
MAILS = RATE * (WARM_UP_SECONDS + STEADY_SECONDS) * 2  # so that none runs out of work


def measure() -> dict[str, float]:
    ours, recipe, django = forewarn(), _stock(), _post_office()
    return {
        **ours,
        **{f"stock_{name}": value for name, value in recipe.items()},
        **{f"post_office_{name}": value for name, value in django.items()},
        "vs_stock": ours["mails_per_worker_second"] / recipe["mails_per_worker_second"],
    }


def forewarn() -> dict[str, float]:
    """The scan hands the reminders out, and the feedback function records their events."""
    with rigs.running() as rig:
        people = subscribers.people("due", range(MAILS), rigs.due_today())
        subscribers.store_planned(rig, people)
        rigs.deploy_all(rig)
        rigs.scan_every_minute(rig)
        senders = rig.fleets["send"]
        figures = _steady(rig, partial(fleet.worker_seconds, senders))
        return figures | {"send_peak_megabytes": max(run.peak_megabytes for run in senders.runs)}


def _stock() -> dict[str, float]:
    with rigs.running() as rig:
        workers = stock.start(rig, MAILS)
        # Lambda starts workers side by side. Here they share a few cores, so wait for them all.
        rigs.wait_for(rig, "the workers to start", lambda: any(run.ended for run in workers.runs))
        return _steady(rig, partial(fleet.worker_seconds, workers), warm_up_seconds=0)


def _post_office() -> dict[str, float]:
    with rigs.running() as rig:
        post_office.start(rig, MAILS, batch_size=MAILS)()  # one batch: no pause between two
        return _steady(rig, lambda start, end: end - start)


def _steady(
    rig: Rig,
    worker_seconds: Callable[[float, float], float],
    warm_up_seconds: int = WARM_UP_SECONDS,
) -> dict[str, float]:
    rigs.wait_for(rig, "the first mail", lambda: rig.accepted)
    time.sleep(warm_up_seconds)
    start = time.monotonic()
    time.sleep(STEADY_SECONDS)
    end, counts = time.monotonic(), rig.stack.ses.counts
    mails = sum(start <= at < end for at, _ in rig.accepted)
    return {
        "rate_share": mails / (end - start) / RATE,
        "throttled_share": counts["throttle"] / counts["requests"],
        "mails_per_worker_second": mails / worker_seconds(start, end),
        "workers": worker_seconds(start, end) / (end - start),
    }
