"""The sender: decide on each job's message, book the rate for those that go, and attempt them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from botocore.exceptions import BotoCoreError, ClientError

from forewarn.adapters import control_store, idempotency, ledger, queues, ses, telemetry
from forewarn.adapters.idempotency import RunIdempotent
from forewarn.adapters.queues import Job
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity
from forewarn.domain import message as messages
from forewarn.domain.address import domain_of
from forewarn.domain.capacity import RateLimiter, Reservation
from forewarn.domain.control import SendingState, stopped_by
from forewarn.domain.decision import Check, Go, Skip, Wait
from forewarn.domain.errors import TryLater
from forewarn.domain.mail import Mail
from forewarn.domain.message import Message
from forewarn.usecases.attempt import attempt, report_failed, update_guards
from forewarn.usecases.batch import ERRORS, BatchResult, dead_letter, map_catching, tally
from forewarn.usecases.compose import compose
from forewarn.usecases.review import review, skip

# No attempt starts with less time left than it takes to hear SES's answer and store it.
ANSWER_TIME = timedelta(seconds=35)
RECHECK = timedelta(seconds=1)  # how stale a worker's view of the switch and the pace may be
READERS = 8  # only waiting for SES needs many threads; each one more opens a connection
CHECK_QUEUES = {"bulk": "validate", "urgent": "urgent_validate"}
METRICS = {"accepted": "Sent", "refused": "Refused", "bad_request": "Failed", "unknown": "Unknown"}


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
    once = idempotency.prepare(rt)
    stopped = stopped_by(control_store.get(rt, SendingState), rt.now()) is not None
    few = replace(rt, threads=min(rt.threads, READERS))
    prepared = map_catching(few, "prepare", lambda key: _prepare(rt, once, key, stopped), keys)
    results: dict[str | None, Ready | str] = dict(zip(keys, prepared, strict=True))
    for queue in ("urgent", "bulk"):
        ready = [
            r for r in prepared if isinstance(r, Ready) and messages.lane_of(r.message) == queue
        ]
        if ready:
            sent = _send_all(rt, once, queue, ready)
            results.update(zip((r.message.key for r in ready), sent, strict=True))

    retry = [job for job in jobs if results.get(named[job]) == ERRORS]
    return BatchResult(tally(results.values()) + unreadable.counts, retry + unreadable.retry)


def _prepare(rt: Runtime, once: RunIdempotent, key: str, stopped: bool) -> Ready | str:
    message = ledger.get(rt, key)
    if message is None or message.state in messages.FINAL:
        return ""
    if message.state == "failed":
        report_failed(rt, message)  # the worker that failed it may have died before it could
        return ""
    if message.state != "pending":
        attempt(rt, once, message, None)
        return ""
    if stopped:
        return _put_back(rt, message)
    try:
        return _decide(rt, message)
    except (BotoCoreError, ClientError, TryLater):
        raise  # not the message's fault
    except Exception as error:
        return _count_failure(rt, message, error)


def _decide(rt: Runtime, message: Message) -> Ready | str:
    case = review(rt, message)
    match case.decision:
        case Skip(reason):
            return skip(rt, message, reason)
        case Wait(until, why):
            _postpone(rt, message, until, why)
        case Check():
            # Parked first: a check that ended sooner would find nothing to wake.
            if _postpone(rt, message, messages.retry_time(message, rt.now()), "check"):
                queues.enqueue(
                    rt, CHECK_QUEUES[messages.lane_of(message)], "message", [message.key]
                )
        case Go(until):
            if messages.kind_of(message) == "signup" and (result := _free_check(rt, message)):
                return result
            return Ready(message, compose(rt, message, case.tracked), until)
    return ""


def _free_check(rt: Runtime, message: Message) -> str | None:
    """Done here, so that a sign-up never queues behind paid checks. None if it passes."""
    from forewarn.adapters import mx

    try:
        takes_mail = mx.undeliverable_reason(rt, domain_of(message.to)) is None
    except TryLater:
        _postpone(rt, message, messages.retry_time(message, rt.now()), "dns")
        return "ChecksBlocked" if mx.is_down(rt) else "DomainsSilent"
    return None if takes_mail else skip(rt, message, "invalid_address") or "Skipped"


def _send_all(rt: Runtime, once: RunIdempotent, queue: str, ready: list[Ready]) -> list[str]:
    limits = capacity.limits_of(rt.settings.delivery, ses.account_limits(rt))
    booking = control_store.reserve(rt, limits, queue, len(ready), rt.deadline - ANSWER_TIME)
    halt = threading.Event()

    def send_one(index: int) -> str:
        message, now = ready[index].message, rt.now()
        if halt.is_set() or now >= ready[index].until or now > rt.deadline - ANSWER_TIME:
            return _put_back(rt, message)
        outcome = attempt(rt, once, message, ready[index].mail)
        if outcome and update_guards(rt, outcome, booking.first_serial + index):
            halt.set()
        if outcome and outcome.cause == "rate":
            return "Throttled"
        return METRICS[outcome.result] if outcome else ""

    results = map_catching(rt, "send", send_one, _on_time(rt, booking, queue, halt))
    used = Counter(results)
    if unused := booking.count - used["Sent"] - used["Unknown"] - used[ERRORS]:
        control_store.change(rt, RateLimiter, lambda pace: capacity.release(pace, booking, unused))
    return results + map_catching(
        rt, "put_back", lambda r: _put_back(rt, r.message), ready[len(results) :]
    )


def _on_time(rt: Runtime, booking: Reservation, queue: str, halt: threading.Event) -> Iterator[int]:
    """Each slot's index as its time comes, until sending is stopped or time runs out."""
    looked_at, yielded, index = rt.now(), 0.0, 0
    while index < booking.count and not halt.is_set():
        if rt.now() - looked_at >= RECHECK:
            looked_at = rt.now()
            if stopped_by(control_store.get(rt, SendingState), looked_at):
                return
            yielded = control_store.get(rt, RateLimiter).yielded_seconds if queue == "bulk" else 0.0
        slot = capacity.slot_time(booking, index, yielded)
        if slot > rt.deadline - ANSWER_TIME:
            return
        if (wait := slot - rt.now()) > timedelta(0):
            time.sleep(min(wait, RECHECK).total_seconds())
        else:
            yield index
            index += 1


def _put_back(rt: Runtime, message: Message) -> str:
    """Leave the message for the next scan, in the place it had."""
    _postpone(rt, message, message.owed_at, message.waiting_for)
    return ""


def _postpone(rt: Runtime, message: Message, until: datetime, why: str | None) -> bool:
    return bool(ledger.change(rt, message, lambda m: messages.postpone(m, message, until, why)))


def _count_failure(rt: Runtime, message: Message, error: Exception) -> str:
    telemetry.log_error("prepare", error, key=message.key)
    note = telemetry.describe(error)
    changed = ledger.change(
        rt, message, lambda m: messages.note_failure(m, message, note, rt.now())
    )
    if changed and changed.after.state == "failed":
        report_failed(rt, message)
        return "Failed"
    return ""
