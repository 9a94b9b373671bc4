"""Fleet-wide switches: the pause, the guards that stop sending, and the rules in force."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

BREAKER_UNKNOWNS, BREAKER_WINDOW = 5, 100
BACK_OFFS = {"quota": timedelta(minutes=15), "account": timedelta(minutes=5)}

# SES reviews an account at 5% bounces or 0.1% complaints.
MAX_BOUNCE_RATE, MIN_MAIL_FOR_BOUNCES = 0.04, 200
MAX_COMPLAINT_RATE, MIN_COMPLAINTS = 0.0008, 3
REPUTATION_MEMORY = 10_000  # counts are halved here, so that old mail weighs less


@dataclass(frozen=True, slots=True)
class SendingState:
    """Whether mail may go. A stack with no such record is new, and paused."""

    paused: bool = True
    paused_by: str = "deploy"  # deploy, operator or reputation
    note: str = ""
    unknowns: tuple[int, ...] = ()  # serial numbers of the latest attempts with no answer
    tripped: bool = False
    hold_until: datetime | None = None  # SES refused for the account's sake
    hold_cause: str = ""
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
    """The scan's latest sign of life."""

    scanned_at: datetime | None = None
    probed_at: datetime | None = None
    revision: str = ""


def stopped_by(switch: SendingState, now: datetime) -> str | None:
    """What stops mail now: deploy, operator, reputation, breaker, quota or account."""
    if switch.paused:
        return switch.paused_by
    if switch.tripped:
        return "breaker"
    return switch.hold_cause if switch.hold_until and now < switch.hold_until else None


def pause(switch: SendingState, by: str, note: str = "") -> SendingState:
    return replace(switch, paused=True, paused_by=by, note=note)


def resume(switch: SendingState) -> SendingState:
    return replace(switch, paused=False, note="", hold_until=None)


def back_off(switch: SendingState, cause: str, note: str, now: datetime) -> SendingState:
    if stopped_by(switch, now):
        return switch
    return replace(switch, hold_until=now + BACK_OFFS[cause], hold_cause=cause, note=note)


def note_unknowns(switch: SendingState, serial: int, count: int = 1) -> SendingState:
    if switch.tripped:
        return switch
    latest = tuple(sorted((*switch.unknowns, *[serial] * count))[-BREAKER_UNKNOWNS:])
    tripped = len(latest) == BREAKER_UNKNOWNS and latest[-1] - latest[0] < BREAKER_WINDOW
    return replace(switch, unknowns=latest, tripped=tripped)


def reset_breaker(switch: SendingState) -> SendingState:
    return replace(switch, unknowns=(), tripped=False)


def add_feedback(heard: FeedbackStats, news: FeedbackStats) -> FeedbackStats:
    halve = 2 if heard.mails >= REPUTATION_MEMORY else 1
    return replace(
        heard,
        through=max(filter(None, (heard.through, news.through)), default=None),
        mails=heard.mails // halve + news.mails,
        bounces=heard.bounces // halve + news.bounces,
        complaints=heard.complaints // halve + news.complaints,
    )


def reputation_risk(heard: FeedbackStats) -> str | None:
    if heard.mails < MIN_MAIL_FOR_BOUNCES:
        return None
    if heard.bounces >= MAX_BOUNCE_RATE * heard.mails:
        return f"{heard.bounces} hard bounces in the last {heard.mails} mails"
    if heard.complaints >= max(MIN_COMPLAINTS, MAX_COMPLAINT_RATE * heard.mails):
        return f"{heard.complaints} complaints in the last {heard.mails} mails"
    return None


def apply_settings(
    rules: PlanningState,
    fingerprint: str,
    settings: str,
    now: datetime,
    scanned_at: datetime | None,
) -> PlanningState:
    if not rules.fingerprint or fingerprint == rules.fingerprint:
        return replace(rules, fingerprint=fingerprint, settings=settings)
    return PlanningState(
        fingerprint, settings, now, scanned_at, replanning=True, revision=rules.revision
    )
