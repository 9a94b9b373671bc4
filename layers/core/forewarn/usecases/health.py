"""Reading a stack's health from the Control table, the due indexes and the queues."""

from itertools import islice

from forewarn.adapters import control_store, ledger, queues, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity
from forewarn.domain.capacity import Budget, RateLimiter, SesLimits
from forewarn.domain.control import (
    FeedbackStats,
    Heartbeat,
    PlanningState,
    SendingState,
    stopped_by,
)
from forewarn.domain.health import Health
from forewarn.domain.message import LANES, overdue_seconds
from forewarn.domain.settings import FREE_PROVIDER

COUNT_UP_TO = 100_000  # beyond this, a count is only a lower bound


def read_health(rt: Runtime) -> Health:
    now, validation = rt.now(), rt.settings.validation
    state = control_store.get(rt, SendingState)
    stats = control_store.get(rt, FeedbackStats)
    limiter = control_store.get(rt, RateLimiter)
    account = control_store.get(rt, SesLimits)
    limits = capacity.limits_of(rt.settings.delivery, account)
    stop = stopped_by(state, now)
    due = {lane: ledger.count(rt, lane, now, COUNT_UP_TO) for lane in LANES}
    waiting = {lane: ledger.count(rt, lane, enough=COUNT_UP_TO) for lane in ledger.SHARDS}
    can_drain = account.read_at and due["bulk"] and capacity.quota_of(limits, "bulk")
    # The front of each lane includes mail that waits for a check, and so is not due.
    front = [key for lane in LANES for key in islice(ledger.due_keys(rt, lane), table.PAGE)]
    return Health(
        now=now,
        paused=state.paused,
        stopped_by=stop,
        note=state.note if stop and stop != "breaker" else "",
        scanned_at=control_store.get(rt, Heartbeat).scanned_at,
        replanning=control_store.get(rt, PlanningState).replanning,
        unplanned=table.count_due(
            rt, subscription_store.TABLE, subscription_store.LANE, now, COUNT_UP_TO
        ),
        backlog=sum(due.values()),
        pending=waiting["urgent"] + waiting["bulk"],
        backlog_hours=capacity.drain_hours(due["bulk"], limiter, limits, now) if can_drain else 0,
        overdue_seconds=overdue_seconds(table.get_many(rt, ledger.TABLE, front).values(), now),
        sending=waiting["watch"],
        unknown=waiting["unknown"],
        failed=waiting["failed"],
        queues={name: sum(queues.depth(rt, name)) for name in queues.VARIABLES},
        heard_through=stats.through,
        events_missing=capacity.events_missing(limiter, stats.through, now),
        recent_mails=stats.mails,
        recent_bounces=stats.bounces,
        recent_complaints=stats.complaints,
        checks_spent=control_store.get(rt, Budget, control_store.month_of(now)).spent,
        checks_budget=(
            None if validation.provider == FREE_PROVIDER else validation.max_checks_per_month
        ),
        sent_last_day=capacity.used_today(limiter, now),
        quota_per_day=limits.per_day if account.read_at else None,
        rate_per_second=limits.per_second if account.read_at else None,
    )
