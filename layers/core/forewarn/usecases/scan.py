"""The scan: reap, plan and dispatch, each with a share of the time. Safe to overlap."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from forewarn.adapters import control_store, ledger, ses
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity, control
from forewarn.domain.capacity import RateLimiter
from forewarn.domain.control import FeedbackStats, Heartbeat, PlanningState, SendingState
from forewarn.domain.health import is_guard
from forewarn.domain.outcomes import Gauge, Outcome
from forewarn.domain.settings import rules_fingerprint
from forewarn.usecases.dispatch import dispatch
from forewarn.usecases.plan import plan
from forewarn.usecases.reap import probe_events, reap, resend_unknown
from forewarn.usecases.replan import replan


def scan(rt: Runtime) -> tuple[Counter[Outcome], dict[Gauge, float]]:
    started = rt.now()

    def until(share: float) -> datetime:
        return started + (rt.deadline - started) * share

    planning = _apply_settings(rt, started)
    counts = reap(rt, until(0.1))
    state = _try_breaker(rt, control_store.get(rt, SendingState))
    stopped = control.stopped_by(state, started)
    stats = control_store.get(rt, FeedbackStats)
    if not stopped:
        counts += resend_unknown(rt, stats, until(0.15))
    urgent = dispatch(rt, "urgent", bool(stopped), until(0.25))
    counts += replan(rt, planning, until(0.35))
    counts += plan(rt, planning, may_check=not state.paused, until=until(0.6))
    bulk = dispatch(rt, "bulk", bool(stopped), until(0.85))

    events_missing = capacity.events_missing(
        control_store.get(rt, RateLimiter), stats.through, started
    )
    if events_missing and not stopped:
        probe_events(rt)  # the last slots may only have gone unused
    control_store.change(rt, Heartbeat, lambda stored: replace(stored, scanned_at=started))
    return counts + urgent.counts + bulk.counts, {
        "scans": 1,
        "overdue": max(urgent.overdue_seconds, bulk.overdue_seconds),
        "backlog": bulk.backlog_hours,
        "unknown_held": ledger.count(rt, "unknown"),
        "failed_held": ledger.count(rt, "failed"),
        "stopped": int(is_guard(stopped)),
        "unheard": int(events_missing),
    }


def _apply_settings(rt: Runtime, now: datetime) -> PlanningState:
    fingerprint, source = rules_fingerprint(rt.settings), rt.settings.source
    last = control_store.get(rt, Heartbeat).scanned_at
    _, planning = control_store.change(
        rt, PlanningState, lambda r: control.apply_settings(r, fingerprint, source, now, last)
    )
    return planning


def _try_breaker(rt: Runtime, state: SendingState) -> SendingState:
    if state.paused or not state.tripped or ses.probe(rt).result != "accepted":
        return state
    return control_store.change(rt, SendingState, control.reset_breaker)[1]
