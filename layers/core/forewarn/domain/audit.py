"""The fate of every step of a subscription's term, worked out from what is stored.

`show`, `report` and `forecast` all read these, so they cannot disagree.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from forewarn.domain import reminders
from forewarn.domain.contact import Contact
from forewarn.domain.control import PlanningState
from forewarn.domain.decision import block_reason
from forewarn.domain.message import NEVER, Message, may_have_gone, reminder_key
from forewarn.domain.reminders import DAY, Step, Term
from forewarn.domain.settings import Settings
from forewarn.domain.subscription import SubscriptionRecord, term_date
from forewarn.domain.values import in_utc

REACHED = ("opened", "delivered", "complained", "sent")
TURNED_AWAY = ("bounced", "soft_bounced", "rejected")
HELD = ("unknown", "failed")
AHEAD = ("sending", "pending", "due", "upcoming")


@dataclass(frozen=True, slots=True)
class AuditContext:
    """The rules and the moment by which subscriptions are judged."""

    settings: Settings
    rules: PlanningState
    now: datetime


@dataclass(frozen=True, slots=True)
class AuditInput:
    tracked: SubscriptionRecord
    contact: Contact
    records: Mapping[str, Message]  # by key; may hold those of other subscriptions too


@dataclass(frozen=True, slots=True)
class StepOutcome:
    days_before: int
    outcome: str  # a key of words.OUTCOMES
    at: datetime  # when it went; or else when it will, or would have
    message: Message | None = None
    opens_at: datetime | None = None  # only if it is owed, and has yet to be sent or skipped
    late_by: timedelta | None = None  # only if it was sent


@dataclass(frozen=True, slots=True)
class TermAudit:
    """One term of one subscription."""

    tracked: SubscriptionRecord
    term: Term
    closed_by: str | None  # renewed, date_changed or ended; None while it runs
    bar: str | None  # why its reader cannot be mailed now
    fates: tuple[StepOutcome, ...]


def audit_terms(
    case: AuditInput, view: AuditContext, leads: Iterable[int] = ()
) -> Iterator[TermAudit]:
    """The term before the latest renewal, and the current one. `leads` are more steps to seek."""
    for tracked, closed_by in _terms(case.tracked):
        term = reminders.term_of(tracked, view.settings.reminders)
        assert term, "_terms gives only running ones"
        keys = _keys(tracked, view.settings, leads) if case.records else {}
        records = {lead: case.records[key] for lead, key in keys.items() if key in case.records}
        bar = None if closed_by else _bar(tracked, case.contact, view)
        account = TermAudit(tracked, term, closed_by, bar, ())
        yield replace(account, fates=_fates(account, records, view))


def record_keys(
    tracked: SubscriptionRecord, settings: Settings, leads: Iterable[int] = ()
) -> list[str]:
    """The ledger records that `accounts_of` looks for."""
    return [key for term, _ in _terms(tracked) for key in _keys(term, settings, leads).values()]


def outcome_of(message: Message) -> str:
    if message.state != "sent":
        return message.reason or message.state
    # A hard bounce can follow a delivery. A soft one with a delivery is an out-of-office reply.
    order = ("bounced", "rejected", "complained", "opened", "delivered", "soft_bounced")
    return next((name for name in order if name in message.facts), "sent")


def summarise(account: TermAudit) -> tuple[str, str]:
    """One of words.VERDICTS for the whole term, and the outcome that decides it."""
    outcomes = [fate.outcome for fate in account.fates]
    for verdict, kinds in (
        ("missed", ("missed",)),
        ("held", HELD),
        ("reminded", REACHED),
        ("reminded", TURNED_AWAY),
        ("ahead", AHEAD),
    ):
        if found := next((kind for kind in kinds if kind in outcomes), None):
            return verdict, found
    recorded = [fate.outcome for fate in account.fates if fate.message]
    return "not_reminded", (recorded or outcomes or ["no_steps"])[-1]


def _terms(tracked: SubscriptionRecord) -> Iterator[tuple[SubscriptionRecord, str | None]]:
    """Each term as a running subscription, and what has closed it."""
    stated, before = tracked.subscription, tracked.previous_expiry
    running = replace(stated, status="active") if stated.status == "ended" else stated
    if before and in_utc(before).date() != term_date(stated):
        reminded = stated.last_reminded_at
        reminded = reminded if reminded and in_utc(reminded) <= in_utc(before) else None
        earlier = replace(running, expires_at=before, started_at=None, last_reminded_at=reminded)
        later = stated.expires_at is None or in_utc(stated.expires_at) > in_utc(before)
        changed_at = tracked.expiry_changed_at or tracked.owed_since
        yield SubscriptionRecord(earlier, changed_at), "renewed" if later else "date_changed"
    if stated.expires_at and running is stated:
        yield tracked, None
    elif stated.expires_at:
        yield replace(tracked, subscription=running), "ended"


def _keys(tracked: SubscriptionRecord, settings: Settings, leads: Iterable[int]) -> dict[int, str]:
    subscription = tracked.subscription
    every = {*reminders.leads_of(subscription, settings.reminders), *tracked.planned, *leads}
    return {lead: reminder_key(subscription.id, term_date(subscription), lead) for lead in every}


def _bar(tracked: SubscriptionRecord, contact: Contact, view: AuditContext) -> str | None:
    subscription = tracked.subscription
    any_reminder = Message(
        key="reminder-",
        nonce="",
        to=subscription.email,
        owed_at=view.now,
        keep_until=NEVER,
        category=reminders.CATEGORY,
        subscription_id=subscription.id,
        term=term_date(subscription),
    )
    return block_reason(
        any_reminder, contact, subscription.confirmed, view.settings.validation, view.now
    )


def _fates(
    account: TermAudit, records: Mapping[int, Message], view: AuditContext
) -> tuple[StepOutcome, ...]:
    steps = {step.days_before: step for step in account.term.steps}
    fates = []
    for lead in sorted({*steps, *records, *account.tracked.planned}, reverse=True):
        if lead in records:
            fates.append(_recorded(account, steps.get(lead), records[lead], lead, view))
        elif lead in steps and lead not in account.tracked.planned:
            fates.append(_unrecorded(account, steps[lead], records.values(), view))
        else:  # the scan noted that it wrote a record, and there is none
            outcome = "aged_out" if _is_aged_out(account.term, view) else "missed"
            fates.append(StepOutcome(lead, outcome, _opening(account.term, lead)))
    return tuple(fates)


def _recorded(
    account: TermAudit, step: Step | None, message: Message, lead: int, view: AuditContext
) -> StepOutcome:
    outcome, term = outcome_of(message), account.term
    if message.sent_at:
        # The record's own time starts when the scan wrote it, which would hide a late scan.
        since = _owed_since(account, view)
        first = step and since <= message.sent_at and reminders.send_time(term, step, since)
        late_by = message.sent_at - min(first or message.owed_at, message.owed_at)
        return StepOutcome(lead, outcome, message.sent_at, message, late_by=late_by)
    if outcome != "pending":
        return StepOutcome(lead, outcome, message.claimed_at or message.owed_at, message)
    # The sender has yet to look at it, and a write since it was planned may have made it needless.
    if account.closed_by or step is None or reminders.not_owed_reason(term, step, step.opens_at):
        return StepOutcome(lead, account.closed_by or "no_longer_owed", message.owed_at, message)
    moment = reminders.send_time(term, step, view.now)
    return StepOutcome(lead, outcome, moment or message.owed_at, message, moment and step.opens_at)


def _unrecorded(
    account: TermAudit, step: Step, others: Iterable[Message], view: AuditContext
) -> StepOutcome:
    tracked, term, lead = account.tracked, account.term, step.days_before
    if _is_aged_out(term, view):
        return StepOutcome(lead, "aged_out", step.opens_at)
    if account.closed_by:  # that write replaced what would tell whether an earlier step was owed
        was_over = step.closes_at <= tracked.owed_since
        outcome = "no_record" if was_over else account.closed_by
        return StepOutcome(
            lead, reminders.not_owed_reason(term, step, step.opens_at) or outcome, step.opens_at
        )

    # The mail of a later step is no excuse for this one.
    gone = (m.claimed_at for m in others if m.claimed_at and may_have_gone(m))
    reminded_at = max((at for at in gone if at < step.closes_at), default=None)
    since = _owed_since(account, view)
    if why := reminders.not_owed_reason(term, step, since, reminded_at):
        by_rules = why == "not_known_in_time" and since > tracked.owed_since
        by_rules = by_rules and not reminders.not_owed_reason(term, step, tracked.owed_since)
        return StepOutcome(lead, "rules_changed" if by_rules else why, step.opens_at)

    moment = reminders.send_time(term, step, view.now)
    scan_will_look = view.rules.replanning or (tracked.due_at or NEVER) <= view.now
    is_open = step.opens_at <= view.now
    if moment is None or (is_open and not scan_will_look):
        return StepOutcome(lead, "missed", step.opens_at)
    outcome = account.bar or ("due" if is_open else "upcoming")
    return StepOutcome(lead, outcome, moment, opens_at=step.opens_at)


def _owed_since(account: TermAudit, view: AuditContext) -> datetime:
    since = account.tracked.owed_since
    return max(since, view.rules.owed_since or since)


def _is_aged_out(term: Term, view: AuditContext) -> bool:
    return view.now > term.ends_at + view.settings.delivery.retention_days * DAY


def _opening(term: Term, lead: int) -> datetime:
    day = term.last_day - lead * DAY
    return reminders.at_hour(day, term.send_hours[0], term.zone)
