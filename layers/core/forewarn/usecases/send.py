"""The sender: decide on each job's message, reserve slots for those that go, and attempt them."""

import threading
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from botocore.exceptions import BotoCoreError, ClientError

from forewarn.adapters import control_store, idempotency, ledger, queues, ses, telemetry
from forewarn.adapters.idempotency import RunIdempotent
from forewarn.adapters.queues import Job, Queue
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity
from forewarn.domain import message as messages
from forewarn.domain.address import domain_of
from forewarn.domain.capacity import RateLimiter
from forewarn.domain.control import SendingState, stopped_by
from forewarn.domain.decision import Check, Go, Skip, Wait
from forewarn.domain.errors import TryLater
from forewarn.domain.mail import Mail
from forewarn.domain.message import LANES, Lane, Message
from forewarn.domain.outcomes import Outcome
from forewarn.usecases.attempt import attempt, report_failed, update_guards
from forewarn.usecases.batch import BatchResult, dead_letter, map_catching, tally
from forewarn.usecases.compose import compose
from forewarn.usecases.pacing import slots
from forewarn.usecases.review import review, skip

# No attempt starts with less time left than it takes to hear SES's answer and store it.
ANSWER_TIME = timedelta(seconds=35)
PREPARE_THREADS = 8  # only waiting for SES needs many threads; each one more opens a connection
CHECK_QUEUES: dict[Lane, Queue] = {"bulk": "validate", "urgent": "urgent_validate"}
OUTCOMES: dict[str, Outcome] = {
    "accepted": "sent",
    "refused": "refused",
    "bad_request": "failed",
    "unknown": "unknown",
}


@dataclass(frozen=True)
class Ready:
    message: Message
    mail: Mail
    until: datetime


def send(rt: Runtime, jobs: list[Job]) -> BatchResult:
    named = {job: queues.message_key(job) for job in jobs}
    keys = list(dict.fromkeys(filter(None, named.values())))
    unreadable = dead_letter(rt, "send_dead", [job for job in jobs if not named[job]])

    ses.drop_connections(rt)
    run_idempotent = idempotency.prepare(rt)
    stopped = stopped_by(control_store.get(rt, SendingState), rt.now()) is not None
    fewer_threads = replace(rt, threads=min(rt.threads, PREPARE_THREADS))
    prepared = map_catching(
        fewer_threads, "prepare", lambda key: _prepare(rt, run_idempotent, key, stopped), keys
    )
    results: dict[str | None, Ready | Outcome | None] = dict(zip(keys, prepared, strict=True))
    for lane in LANES:
        ready = [
            r for r in prepared if isinstance(r, Ready) and messages.lane_of(r.message) == lane
        ]
        if ready:
            sent = _send_all(rt, run_idempotent, lane, ready)
            results.update(zip((r.message.key for r in ready), sent, strict=True))

    retry = [job for job in jobs if results.get(named[job]) == "error"]
    return BatchResult(tally(results.values()) + unreadable.counts, retry + unreadable.retry)


def _prepare(
    rt: Runtime, run_idempotent: RunIdempotent, key: str, stopped: bool
) -> Ready | Outcome | None:
    message = ledger.get(rt, key)
    if message is None or message.state in messages.FINAL:
        return None
    if message.state == "failed":
        report_failed(rt, message)  # the worker that failed it may have died before it could
        return None
    if message.state != "pending":
        attempt(rt, run_idempotent, message, None)
        return None
    if stopped:
        _put_back(rt, message)
        return None
    try:
        return _decide(rt, message)
    except (BotoCoreError, ClientError, TryLater):
        raise  # not the message's fault
    except Exception as error:
        return _count_failure(rt, message, error)


def _decide(rt: Runtime, message: Message) -> Ready | Outcome | None:
    case = review(rt, message)
    match case.decision:
        case Skip(reason):
            return skip(rt, message, reason)
        case Wait(until, why):
            ledger.change_seen(rt, message, messages.postpone, until, why)
        case Check():
            # Parked first: a check that ended sooner would find nothing to wake.
            if ledger.change_seen(
                rt, message, messages.postpone, messages.retry_time(message, rt.now()), "check"
            ):
                queues.enqueue(
                    rt, CHECK_QUEUES[messages.lane_of(message)], "message", [message.key]
                )
        case Go(until):
            if messages.kind_of(message) == "signup" and (outcome := _free_check(rt, message)):
                return outcome
            return Ready(message, compose(rt, message, case.record), until)
    return None


def _free_check(rt: Runtime, message: Message) -> Outcome | None:
    """Done here, so that a sign-up never queues behind paid checks. None if it passes."""
    from forewarn.adapters import mx

    try:
        takes_mail = mx.undeliverable_reason(rt, domain_of(message.to)) is None
    except TryLater:
        ledger.change_seen(
            rt, message, messages.postpone, messages.retry_time(message, rt.now()), "dns"
        )
        return "check_blocked" if mx.is_down(rt) else "domain_silent"
    return None if takes_mail else skip(rt, message, "invalid_address") or "skipped"


def _send_all(
    rt: Runtime, run_idempotent: RunIdempotent, lane: Lane, ready: list[Ready]
) -> list[Outcome | None]:
    limits = capacity.limits_of(rt.settings.delivery, ses.account_limits(rt))
    latest = rt.deadline - ANSWER_TIME
    reservation = control_store.reserve(rt, limits, lane, len(ready), latest)
    halt = threading.Event()

    def refresh() -> float:
        if stopped_by(control_store.get(rt, SendingState), rt.now()):
            halt.set()
        return control_store.get(rt, RateLimiter).yielded_seconds if lane == "bulk" else 0.0

    def send_one(index: int) -> Outcome | None:
        message, now = ready[index].message, rt.now()
        if halt.is_set() or now >= ready[index].until or now > latest:
            _put_back(rt, message)
            return None
        outcome = attempt(rt, run_idempotent, message, ready[index].mail)
        if outcome is None:
            return None
        if update_guards(rt, outcome, reservation.first_serial + index):
            halt.set()
        return "throttled" if outcome.cause == "rate" else OUTCOMES[outcome.result]

    results = map_catching(
        rt, "send", send_one, slots(rt, reservation, latest, halt.is_set, refresh)
    )
    maybe_accepted = sum(result in ("sent", "unknown", "error") for result in results)
    if unused := reservation.count - maybe_accepted:
        control_store.change(
            rt, RateLimiter, lambda stored: capacity.release(stored, reservation, unused)
        )
    left_over = [entry.message for entry in ready[len(results) :]]
    return [*results, *map_catching(rt, "put_back", partial(_put_back, rt), left_over)]


def _put_back(rt: Runtime, message: Message) -> None:
    """Leave the message for the next scan, in the place it had."""
    ledger.change_seen(rt, message, messages.postpone, message.owed_at, message.waiting_for)


def _count_failure(rt: Runtime, message: Message, error: Exception) -> Outcome | None:
    telemetry.log_error("prepare", error, key=message.key)
    note = telemetry.describe(error)
    changed = ledger.change_seen(rt, message, messages.note_failure, note, rt.now())
    if changed and changed.after.state == "failed":
        report_failed(rt, message)
        return "failed"
    return None
