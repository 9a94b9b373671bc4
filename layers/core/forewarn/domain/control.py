"""State that all workers share: the pause, the guards, and the settings in force."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

PausedBy = Literal["deploy", "operator", "reputation"]
BackOffCause = Literal["quota", "account"]
StopCause = Literal[PausedBy, BackOffCause, "breaker"]

BY_HAND: tuple[StopCause, ...] = ("deploy", "operator")  # any other stop is a guard's
BREAKER_UNKNOWNS, BREAKER_WINDOW = 5, 100
BACK_OFFS = {"quota": timedelta(minutes=15), "account": timedelta(minutes=5)}

OUTAGE_ANSWERS, OUTAGE_MEMORY = 5, timedelta(days=2)

# SES reviews an account at 5% bounces or 0.1% complaints.
MAX_BOUNCE_RATE, MIN_MAIL_FOR_BOUNCES = 0.04, 200
MAX_COMPLAINT_RATE, MIN_COMPLAINTS = 0.0008, 3
REPUTATION_MEMORY = 10_000  # counts are halved here, so that old mail weighs less


@dataclass(frozen=True, slots=True)
class SendingState:
    """Whether mail may go. A stack with no such record is new, and paused."""

    paused: bool = True
    paused_by: PausedBy = "deploy"
    note: str = ""
    unknowns: tuple[int, ...] = ()  # serial numbers of the latest attempts with no answer
    tripped: bool = False
    hold_until: datetime | None = None  # the end of a back-off
    hold_cause: BackOffCause | None = None
    revision: str = ""


@dataclass(frozen=True, slots=True)
class FeedbackStats:
    """What SES's events have told us, over all mail."""

    through: datetime | None = None  # when the latest mail with an event was sent
    mails: int = 0
    bounces: int = 0
    complaints: int = 0
    revision: str = ""


@dataclass(frozen=True, slots=True)
class PlanningState:
    """The settings that the scan last ran with, and how far it has replanned for them."""

    fingerprint: str = ""
    settings: str = ""
    changed_at: datetime | None = None
    owed_since: datetime | None = None  # the old rules' last scan; no step before it is owed anew
    replanning: bool = False
    cursor: str | None = None
    revision: str = ""


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """When the scan last finished, and last sent a probe."""

    scanned_at: datetime | None = None
    probed_at: datetime | None = None
    revision: str = ""


@dataclass(frozen=True, slots=True)
class ValidatorHealth:
    """The latest run of new addresses on which the validator could say nothing."""

    inconclusive: tuple[str, ...] = ()  # their keys
    at: datetime | None = None
    revision: str = ""


def stopped_by(state: SendingState, now: datetime) -> StopCause | None:
    if state.paused:
        return state.paused_by
    if state.tripped:
        return "breaker"
    return state.hold_cause if state.hold_until and now < state.hold_until else None


def pause(state: SendingState, by: PausedBy, note: str = "") -> SendingState:
    return replace(state, paused=True, paused_by=by, note=note)


def resume(state: SendingState) -> SendingState:
    return replace(state, paused=False, note="", hold_until=None)


def back_off(state: SendingState, cause: BackOffCause, note: str, now: datetime) -> SendingState:
    if stopped_by(state, now):
        return state
    return replace(state, hold_until=now + BACK_OFFS[cause], hold_cause=cause, note=note)


def note_unknowns(state: SendingState, serial: int, count: int = 1) -> SendingState:
    if state.tripped:
        return state
    latest = tuple(sorted((*state.unknowns, *[serial] * count))[-BREAKER_UNKNOWNS:])
    tripped = len(latest) == BREAKER_UNKNOWNS and latest[-1] - latest[0] < BREAKER_WINDOW
    return replace(state, unknowns=latest, tripped=tripped)


def reset_breaker(state: SendingState) -> SendingState:
    return replace(state, unknowns=(), tripped=False)


def add_feedback(stats: FeedbackStats, added: FeedbackStats) -> FeedbackStats:
    divisor = 2 if stats.mails >= REPUTATION_MEMORY else 1
    return replace(
        stats,
        through=max(filter(None, (stats.through, added.through)), default=None),
        mails=stats.mails // divisor + added.mails,
        bounces=stats.bounces // divisor + added.bounces,
        complaints=stats.complaints // divisor + added.complaints,
    )


def forget_reputation(stats: FeedbackStats) -> FeedbackStats:
    return FeedbackStats(stats.through, revision=stats.revision)


def reputation_risk(stats: FeedbackStats) -> str | None:
    if stats.mails < MIN_MAIL_FOR_BOUNCES:
        return None
    if stats.bounces >= MAX_BOUNCE_RATE * stats.mails:
        return f"{stats.bounces} hard bounces in the last {stats.mails} mails"
    if stats.complaints >= max(MIN_COMPLAINTS, MAX_COMPLAINT_RATE * stats.mails):
        return f"{stats.complaints} complaints in the last {stats.mails} mails"
    return None


def note_answer(
    health: ValidatorHealth, contact_key: str, is_conclusive: bool, now: datetime
) -> ValidatorHealth:
    if is_conclusive:
        return replace(health, inconclusive=(), at=None)
    keys = dict.fromkeys((*health.inconclusive, contact_key))
    return replace(health, inconclusive=tuple(keys)[-OUTAGE_ANSWERS:], at=now)


def is_outage(health: ValidatorHealth, now: datetime) -> bool:
    is_recent = health.at is not None and now < health.at + OUTAGE_MEMORY
    return is_recent and len(health.inconclusive) >= OUTAGE_ANSWERS


def apply_settings(
    state: PlanningState,
    fingerprint: str,
    settings: str,
    now: datetime,
    scanned_at: datetime | None,
) -> PlanningState:
    if not state.fingerprint or fingerprint == state.fingerprint:
        return replace(state, fingerprint=fingerprint, settings=settings)
    return PlanningState(
        fingerprint, settings, now, scanned_at, replanning=True, revision=state.revision
    )
