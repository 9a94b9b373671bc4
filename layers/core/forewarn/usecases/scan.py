"""The scan: reap, plan and dispatch, each with a share of the time. Safe to overlap."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from forewarn.adapters import control_store, ledger, ses
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity, control
from forewarn.domain.capacity import RateLimiter
from forewarn.domain.control import FeedbackStats, Heartbeat, PlanningState, SendingState
from forewarn.domain.settings import rules_fingerprint
from forewarn.usecases.dispatch import dispatch
from forewarn.usecases.plan import plan, replan
from forewarn.usecases.reap import probe_events, reap, resend_unknown


def scan(rt: Runtime) -> dict[str, float]:
    """Returns its metrics."""
    started = rt.now()

    def by(share: float) -> datetime:
        return started + (rt.deadline - started) * share

    rules = _adopt_rules(rt, started)
    counts: Counter[str] = reap(rt, by(0.1))
    switch = _try_breaker(rt, control_store.get(rt, SendingState))
    stopped = control.stopped_by(switch, started)
    heard = control_store.get(rt, FeedbackStats)
    if not stopped:
        counts += resend_unknown(rt, heard, by(0.15))
    urgent = dispatch(rt, "urgent", bool(stopped), by(0.25))
    counts += replan(rt, rules, by(0.35))
    counts += plan(rt, rules, may_check=not switch.paused, until=by(0.6))
    bulk = dispatch(rt, "bulk", bool(stopped), by(0.85))

    events_missing = capacity.events_missing(
        control_store.get(rt, RateLimiter), heard.through, started
    )
    if events_missing and not stopped:
        probe_events(rt)  # the last slots may only have gone unused
    control_store.change(rt, Heartbeat, lambda p: replace(p, scanned_at=started))
    return {
        **(counts + urgent.counts + bulk.counts),
        "Scans": 1,
        "OverdueSeconds": max(urgent.overdue_seconds, bulk.overdue_seconds),
        "BacklogHours": bulk.backlog_hours,
        "UnknownHeld": ledger.count(rt, "unknown"),
        "FailedHeld": ledger.count(rt, "failed"),
        "StoppedByGuard": int(stopped not in (None, "deploy", "operator")),
        "EventsMissing": int(events_missing),
    }


def _adopt_rules(rt: Runtime, now: datetime) -> PlanningState:
    fingerprint, source = rules_fingerprint(rt.settings), rt.settings.source
    last = control_store.get(rt, Heartbeat).scanned_at
    _, rules = control_store.change(
        rt, PlanningState, lambda r: control.apply_settings(r, fingerprint, source, now, last)
    )
    return rules


def _try_breaker(rt: Runtime, switch: SendingState) -> SendingState:
    if switch.paused or not switch.tripped:
        return switch
    if ses.probe(rt).result != "accepted":
        return switch
    return control_store.change(rt, SendingState, control.reset_breaker)[1]
