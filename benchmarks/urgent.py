"""The time from an API request to its SES request, while a heavy day's reminders wait."""

import json
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any
from unittest.mock import patch

from benchmarks import fleet, machine, subscribers
from benchmarks import rig as rigs
from benchmarks.rig import Rig
from forewarn_cli.local import gateway
from forewarn_cli.local.fakes.wire import Request

WAITING = 5_000 if machine.QUICK else 30_000
REQUESTS = 50 if machine.QUICK else 200
PER_SECOND = 1


def measure() -> dict[str, float]:
    with rigs.running() as rig:
        people = subscribers.people("due", range(WAITING), rigs.due_today())
        subscribers.store_planned(rig, people)
        rigs.deploy_all(rig)
        rigs.scan_every_minute(rig)
        rigs.wait_for(rig, "reminders to flow", lambda: len(rig.accepted) > 200)
        start = time.monotonic()
        seconds = latencies(rig, REQUESTS, PER_SECOND)
        all_mail = sum(at >= start for at, _ in rig.accepted) / (time.monotonic() - start)
        runs = [run for name in ("api", "send") for run in rig.fleets[name].runs]
        counts = rig.stack.ses.counts
        return {
            "urgent_p99_seconds": percentile(seconds, 0.99),
            "urgent_median_seconds": median(seconds),
            "urgent_max_seconds": max(seconds),
            "urgent_cold_starts": sum(run.cold and run.started >= start for run in runs),
            "urgent_run_rate_share": all_mail / rigs.RATE,
            "urgent_run_throttled_share": counts["throttle"] / counts["requests"],
        }


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def latencies(rig: Rig, count: int, per_second: float) -> list[float]:
    """Queue mail to confirmed addresses, at random moments that wait for no earlier answer."""

    def invoke(_: object, name: str, event: dict[str, Any]) -> Any:
        return fleet.invoke(rig.fleets[name], event)

    def ask(number: int) -> tuple[str, float]:
        to, asked_at = f"urgent{number}@example.com", time.monotonic()
        body = json.dumps({"to": to, "subject": "Your code", "text": "482913", "confirmed": True})
        request = Request("PUT", f"/v1/messages/{number}", {}, body.encode())
        if (reply := gateway.forward(rig.stack, request)).status != 202:
            raise RuntimeError(f"the API answered {reply.status}: {reply.body.decode()}")
        return to, asked_at

    chance, answers = random.Random(1), []
    with patch.object(gateway, "invoke", invoke), ThreadPoolExecutor(count) as pool:
        for number in range(count):
            time.sleep(chance.expovariate(per_second))
            answers.append(pool.submit(ask, number))
    asked = dict(answer.result() for answer in answers)
    rigs.wait_for(rig, "the urgent mail", lambda: asked.keys() <= {to for _, to in rig.accepted})
    return [at - asked[to] for at, to in rig.accepted if to in asked]
