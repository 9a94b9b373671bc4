"""Dispatch: handing due messages to a queue, no faster than they can be sent."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from forewarn.adapters import control_store, ledger, queues, ses
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity, transitions
from forewarn.domain import message as messages
from forewarn.domain.capacity import RateLimiter
from forewarn.domain.decision import Skip
from forewarn.domain.message import Kind, Message
from forewarn.domain.outcomes import Outcome
from forewarn.usecases.batch import map_catching, pages, tally
from forewarn.usecases.review import review, skip

QUEUE_SECONDS = 120  # a queue holds what can be sent before the next run but one
COUNT_EVERY_MINUTES = 5  # counting a backlog reads a part of the index


@dataclass(frozen=True)
class Dispatched:
    counts: Counter[Outcome]
    overdue_seconds: int  # of the longest-waiting message that was seen
    backlog_hours: float


def dispatch(rt: Runtime, kind: Kind, stopped: bool, until: datetime) -> Dispatched:
    now = rt.now()
    counts: Counter[Outcome] = Counter()
    room = 0 if stopped else None  # measured only if something is due
    overdue_seconds, backlog_hours = 0, 0.0
    for page in pages(rt, ledger.due_keys(rt, kind, now), until):
        read = map_catching(rt, "dispatch", partial(_read_or_close, rt), page)
        due = [message for message in read if isinstance(message, Message)]
        overdue_seconds = max(overdue_seconds, messages.overdue_seconds(due, now))
        if room is None:
            room = _room(rt, kind)
        marked = map_catching(rt, "dispatch", partial(_mark_enqueued, rt), due[:room])
        keys = [message.key for message in marked if isinstance(message, Message)]
        queues.enqueue(rt, messages.lane_for(kind), "message", keys)
        counts += tally([*read, *marked])
        counts["dispatched"] += len(keys)
        # With the queue full, read on only while there is mail to close.
        if len(due) > room and "skipped" not in read and "too_late" not in read:
            if kind == "reminder" and not stopped and now.minute % COUNT_EVERY_MINUTES == 0:
                backlog_hours = _backlog_hours(rt)
            break
        room -= len(keys)
    return Dispatched(counts, overdue_seconds, backlog_hours)


def _read_or_close(rt: Runtime, key: str) -> Message | Outcome | None:
    message, now = ledger.get(rt, key), rt.now()
    if message is None or message.state != "pending" or not messages.is_due(message, now):
        return None
    if message.send_by and message.send_by <= now:
        decision = review(rt, message).decision
        if isinstance(decision, Skip):
            return skip(rt, message, decision.reason)
    return message


def _mark_enqueued(rt: Runtime, seen: Message) -> Message | None:
    marked = transitions.mark_enqueued(seen, rt.now())
    changed = ledger.change(rt, seen, lambda stored: marked if stored == seen else None)
    return seen if changed else None


def _room(rt: Runtime, kind: Kind) -> int:
    account, now = ses.account_limits(rt), rt.now()
    limits = capacity.limits_of(rt.settings.delivery, account)
    ours = capacity.quota_left(control_store.get(rt, RateLimiter), limits, kind, now)
    quota = min(ours, capacity.shared_quota_left(account.per_day, account.sent_today, kind))
    if kind == "reminder" and quota > 0:
        # Mail that waits for its reader's morning keeps its place, or other zones would take it.
        waiting = ledger.count(rt, "carried") - ledger.count(rt, "carried", now)
        quota -= capacity.kept_for(waiting, limits, rt.settings.reminders.combine)
    sendable = min(int(limits.per_second * QUEUE_SECONDS), quota)
    return max(0, sendable - sum(queues.depth(rt, messages.lane_for(kind))))


def _backlog_hours(rt: Runtime) -> float:
    limits, now = capacity.limits_of(rt.settings.delivery, ses.account_limits(rt)), rt.now()
    backlog = ledger.count(rt, "reminder", now) + queues.depth(rt, "bulk")[0]
    return capacity.drain_hours(backlog, control_store.get(rt, RateLimiter), limits, now)
