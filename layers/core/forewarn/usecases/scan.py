"""The scan: reap, plan and dispatch, each with a share of the time. Safe to overlap."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from forewarn.adapters import control_store, ledger, ses
from forewarn.adapters.runtime import Runtime
from forewarn.domain import capacity, control, reputation
from forewarn.domain.capacity import RateLimiter
from forewarn.domain.control import Heartbeat, PlanningState, SendingState
from forewarn.domain.health import is_guard
from forewarn.domain.message import Kind
from forewarn.domain.outcomes import Gauge, Outcome
from forewarn.domain.reputation import FeedbackStats
from forewarn.domain.settings import rules_fingerprint
from forewarn.usecases.dispatch import Dispatched, dispatch
from forewarn.usecases.plan import plan
from forewarn.usecases.reap import probe_events, reap, resend_unknown
from forewarn.usecases.replan import replan
from forewarn.usecases.sources import count_silent

STOP_GAUGES: dict[Kind, Gauge] = {
    "reminder": "reminder_stopped",
    "api": "api_stopped",
    "signup": "signup_stopped",
}


def scan(rt: Runtime) -> tuple[Counter[Outcome], dict[Gauge, float]]:
    started = rt.now()

    def until(share: float) -> datetime:
        return started + (rt.deadline - started) * share

    def hand_out(kind: Kind, share: float) -> Dispatched:
        return dispatch(rt, kind, bool(control.stopped_by(state, started, kind)), until(share))

    planning = _apply_settings(rt, started)
    counts = reap(rt, until(0.1))
    state = _try_breaker(rt, control_store.get(rt, SendingState))
    stopped = control.stopped_by(state, started)
    stats = control_store.get(rt, FeedbackStats)
    if not stopped:
        counts += resend_unknown(rt, stats, until(0.15))
    api, signups = hand_out("api", 0.22), hand_out("signup", 0.25)
    counts += replan(rt, planning, until(0.35))
    counts += plan(rt, planning, not control.is_paused(state, "reminder"), until(0.6))
    reminders = hand_out("reminder", 0.85)

    limiter = control_store.get(rt, RateLimiter)
    events_missing = capacity.events_missing(limiter, stats.through, started)
    if events_missing and not stopped:
        probe_events(rt)  # the last slots may only have gone unused
    control_store.change(rt, Heartbeat, lambda stored: replace(stored, scanned_at=started))
    gauges: dict[Gauge, float] = {
        "scans": 1,
        "overdue": max(one.overdue_seconds for one in (api, signups, reminders)),
        "backlog": reminders.backlog_hours,
        "unknown_held": ledger.count(rt, "unknown"),
        "failed_held": ledger.count(rt, "failed"),
        "stopped": int(bool(control.guard_stops(state, started))),
        "unheard": int(events_missing),
    }
    # These are published only while they hold, since each hour of a metric is billed.
    gauges |= {STOP_GAUGES[kind]: 1 for kind, stop in state.stopped.items() if is_guard(stop.by)}
    if reputation.risk(reputation.total(stats)):
        gauges["reputation_risk"] = 1
    if silent := count_silent(rt):
        gauges["silent_sources"] = silent
    return counts + api.counts + signups.counts + reminders.counts, gauges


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
