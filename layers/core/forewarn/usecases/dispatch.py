"""Dispatch: handing due messages to a queue, no faster than they can be sent."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from forewarn.adapters import control_store, ledger, queues, ses
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity
from forewarn.domain import message as messages
from forewarn.domain.capacity import Limits, RateLimiter
from forewarn.domain.decision import Skip
from forewarn.domain.message import Message
from forewarn.usecases.batch import ERRORS, map_catching, pages, tally
from forewarn.usecases.review import review, skip

QUEUE_SECONDS = 120  # a queue holds what can be sent before the next run but one
COUNT_EVERY_MINUTES = 5  # counting a backlog reads a part of the index


@dataclass(frozen=True)
class Dispatched:
    counts: Counter[str]
    overdue_seconds: int  # of the longest-waiting message that was seen
    backlog_hours: float


def dispatch(rt: Runtime, queue: str, stopped: bool, until: datetime) -> Dispatched:
    now = rt.now()
    counts: Counter[str] = Counter()
    room, oldest, backlog_hours = 0 if stopped else None, now, 0.0
    for page in pages(rt, ledger.due_keys(rt, queue, now), until):
        read = map_catching(rt, "dispatch", partial(_read_or_close, rt), page)
        due = [message for message in read if isinstance(message, Message)]
        if room is None:
            room = _room(rt, queue)
        handed = map_catching(rt, "dispatch", partial(_hand_out, rt), due[:room])
        keys = [message.key for message in handed if isinstance(message, Message)]
        queues.enqueue(rt, queue, "message", keys)
        closed = tally(read)
        counts += closed + tally(handed) + Counter(Dispatched=len(keys))
        oldest = min(
            [oldest, *(message.owed_at for message in due if message.waiting_for != "dns")]
        )
        full, room = len(due) > room, room - len(keys)
        if full and closed.total() == closed[ERRORS]:  # go on only while there is mail to close
            if queue == "bulk" and not stopped and now.minute % COUNT_EVERY_MINUTES == 0:
                backlog_hours = _backlog_hours(rt)
            break
    return Dispatched(counts, int((now - oldest).total_seconds()), backlog_hours)


def _read_or_close(rt: Runtime, key: str) -> Message | str:
    message, now = ledger.get(rt, key), rt.now()
    if message is None or message.state != "pending" or not messages.is_due(message, now):
        return ""
    if message.send_by and message.send_by <= now:
        decision = review(rt, message).decision
        if isinstance(decision, Skip):
            return skip(rt, message, decision.reason)
    return message


def _hand_out(rt: Runtime, seen: Message) -> Message | None:
    rule = partial(messages.mark_enqueued, now=rt.now())
    return seen if ledger.change(rt, seen, lambda m: rule(m) if m == seen else None) else None


def _room(rt: Runtime, queue: str) -> int:
    account = ses.account_limits(rt)
    limits = capacity.limits_of(rt.settings.delivery, account)
    ours = capacity.quota_left(control_store.get(rt, RateLimiter), limits, queue, rt.now())
    whole_account = Limits(account.per_second, account.per_day)
    ses_allows = capacity.quota_of(whole_account, queue) - account.sent_today
    sendable = min(int(limits.per_second * QUEUE_SECONDS), ours, ses_allows)
    return max(0, sendable - sum(queues.depth(rt, queue)))


def _backlog_hours(rt: Runtime) -> float:
    limits, now = capacity.limits_of(rt.settings.delivery, ses.account_limits(rt)), rt.now()
    backlog = ledger.count(rt, "bulk", now) + queues.depth(rt, "bulk")[0]
    return capacity.drain_hours(backlog, control_store.get(rt, RateLimiter), limits, now)
