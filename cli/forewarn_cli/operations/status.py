"""A stack's health now, from the Control table, the due indexes and the queues."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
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
from forewarn.domain.settings import FREE_PROVIDER
from forewarn_cli.output.formatting import format_duration, format_time, plural

COUNT_UP_TO = 100_000  # beyond this, a count is only a lower bound
# The same as the alarms'.
SCAN_SILENCE = timedelta(minutes=10)
OVERDUE = timedelta(hours=2)
BACKLOG_HOURS = 12

STOPS = {
    "deploy": "paused, as every new stack is; start it with `forewarn resume`",
    "operator": "paused by an operator; start it with `forewarn resume`",
    "reputation": "paused by the reputation guard",
    "breaker": "stopped until SES answers a probe, after several mails that it did not answer",
    "quota": "stopped for a while: SES says that the daily quota is used up",
    "account": "stopped for a while: SES refuses the account's mail",
}
BY_HAND = ("deploy", "operator")


@dataclass(frozen=True)
class Health:
    now: datetime
    paused: bool
    stopped_by: str | None  # a key of STOPS
    note: str
    scanned_at: datetime | None
    replanning: bool
    unplanned: int  # subscriptions that the scan is due to look at
    backlog: int  # mail that is due and not yet in a queue
    pending: int  # all mail that waits, due or not
    backlog_hours: float
    overdue_seconds: int
    sending: int
    unknown: int
    failed: int
    queues: dict[str, int]
    heard_through: datetime | None
    events_missing: bool
    recent_mails: int
    recent_bounces: int
    recent_complaints: int
    checks_spent: int
    checks_budget: int | None  # None with free checks only
    sent_last_day: int
    quota_per_day: int | None  # None until SES has been asked
    rate_per_second: float | None


def read_health(rt: Runtime) -> Health:
    now, validation = rt.now(), rt.settings.validation
    switch, pulse, heard = (
        control_store.get(rt, SendingState),
        control_store.get(rt, Heartbeat),
        control_store.get(rt, FeedbackStats),
    )
    pace, account = control_store.get(rt, RateLimiter), control_store.get(rt, SesLimits)
    limits, stop = capacity.limits_of(rt.settings.delivery, account), stopped_by(switch, now)
    due = {lane: ledger.count(rt, lane, now, COUNT_UP_TO) for lane in ("urgent", "bulk")}
    held = {lane: ledger.count(rt, lane, enough=COUNT_UP_TO) for lane in ledger.LANES}
    can_drain = account.read_at and due["bulk"] and capacity.quota_of(limits, "bulk")
    return Health(
        now=now,
        paused=switch.paused,
        stopped_by=stop,
        note=switch.note if stop and stop != "breaker" else "",
        scanned_at=pulse.scanned_at,
        replanning=control_store.get(rt, PlanningState).replanning,
        unplanned=table.count_due(
            rt, subscription_store.TABLE, subscription_store.LANE, now, COUNT_UP_TO
        ),
        backlog=sum(due.values()),
        pending=held["urgent"] + held["bulk"],
        backlog_hours=capacity.drain_hours(due["bulk"], pace, limits, now) if can_drain else 0,
        overdue_seconds=_overdue_seconds(rt, now),
        sending=held["watch"],
        unknown=held["unknown"],
        failed=held["failed"],
        queues={name: sum(queues.depth(rt, name)) for name in queues.VARIABLES},
        heard_through=heard.through,
        events_missing=capacity.events_missing(pace, heard.through, now),
        recent_mails=heard.mails,
        recent_bounces=heard.bounces,
        recent_complaints=heard.complaints,
        checks_spent=control_store.get(rt, Budget, control_store.month_of(now)).spent,
        checks_budget=(
            None if validation.provider == FREE_PROVIDER else validation.max_checks_per_month
        ),
        sent_last_day=capacity.used_today(pace, now),
        quota_per_day=limits.per_day if account.read_at else None,
        rate_per_second=limits.per_second if account.read_at else None,
    )


def scan_is_silent(scanned_at: datetime | None, now: datetime) -> bool:
    return scanned_at is None or now - scanned_at > SCAN_SILENCE


def problems(h: Health) -> Iterator[tuple[str, str]]:
    """Each problem's section in docs/runbook.md, and what it is."""
    if h.stopped_by and h.stopped_by not in BY_HAND:
        yield "sending-stopped", "A guard has stopped sending."
    if scan_is_silent(h.scanned_at, h.now):
        yield (
            "scan-not-running",
            f"No scan has finished in {format_duration(SCAN_SILENCE.total_seconds())}.",
        )
    if h.overdue_seconds >= OVERDUE.total_seconds():
        yield "mail-overdue", f"Mail has been waiting for {format_duration(h.overdue_seconds)}."
    if h.backlog_hours >= BACKLOG_HOURS:
        yield "backlog", f"The backlog needs about {format_duration(h.backlog_hours * 3600)}."
    if h.unknown:
        yield "unknown-mail", f"{plural(h.unknown, 'mail')} may have gone: `forewarn resolve`."
    if h.failed:
        yield "dead-letters", f"{plural(h.failed, 'mail')} failed: `forewarn resolve`."
    if dead := _dead_letters(h):
        yield "dead-letters", f"The dead-letter queues hold {plural(dead, 'job')}."
    if h.events_missing:
        yield "events-not-arriving", "Mail went out, but SES's events for it have not come."
    if h.checks_budget is not None and h.checks_spent >= h.checks_budget:
        yield "checks-blocked", "The month's check budget is spent, so unchecked mail waits."


def describe(h: Health) -> Iterator[tuple[str, str]]:
    yield "Sending", STOPS[h.stopped_by] + (h.note and f" ({h.note})") if h.stopped_by else "on"
    age = h.scanned_at and format_duration(max(0, (h.now - h.scanned_at).total_seconds()))
    scan = [f"last ran {age} ago" if age else "has never run"]
    scan += [f"{_roughly(h.unplanned)} subscriptions to look at"] if h.unplanned else []
    scan += ["planning again for new rules"] if h.replanning else []
    yield "Scan", "; ".join(scan)
    drain = f" (about {format_duration(h.backlog_hours * 3600)} to send)" if h.backlog_hours else ""
    later = f"{_roughly(max(0, h.pending - h.backlog))} queued, scheduled or put off"
    yield "Backlog", f"{_roughly(h.backlog)} due{drain}; {later}; {h.sending:,} being sent"
    yield "Lateness", f"up to {format_duration(h.overdue_seconds)}" if h.overdue_seconds else "none"
    yield (
        "Held",
        f"{h.unknown:,} unknown; {h.failed:,} failed; {plural(_dead_letters(h), 'dead letter')}",
    )
    working = (f"{n:,} {name}" for name, n in h.queues.items() if not name.endswith("_dead"))
    yield "Queues", "; ".join(working)
    harm = f"{plural(h.recent_bounces, 'bounce')} and {plural(h.recent_complaints, 'complaint')}"
    heard = (
        f"heard up to {format_time(h.heard_through)}; {harm} in {plural(h.recent_mails, 'mail')}"
    )
    yield "SES events", heard if h.heard_through else "none yet"
    if h.checks_budget is None:
        yield "Budget", "free checks only"
    else:
        yield "Budget", f"{h.checks_spent:,} of {h.checks_budget:,} paid checks this month"
    if h.quota_per_day is None:
        yield "Quota", "read from SES with the first mail; `forewarn doctor` asks now"
    else:
        used = f"{h.sent_last_day:,} of {h.quota_per_day:,} mails in the last day"
        yield "Quota", f"{used}; up to {h.rate_per_second:g} a second"


def _overdue_seconds(rt: Runtime, now: datetime) -> int:
    """Among the mail at the front of each lane, which includes that waiting for a check."""
    keys = (k for lane in ("urgent", "bulk") for k in islice(ledger.due_keys(rt, lane), table.PAGE))
    waiting = table.get_many(rt, ledger.TABLE, keys).values()
    oldest = min((m.owed_at for m in waiting if m.state == "pending"), default=now)
    return max(0, int((now - oldest).total_seconds()))


def _dead_letters(h: Health) -> int:
    return sum(count for name, count in h.queues.items() if name.endswith("_dead"))


def _roughly(count: int) -> str:
    return f"over {COUNT_UP_TO:,}" if count > COUNT_UP_TO else f"{count:,}"
