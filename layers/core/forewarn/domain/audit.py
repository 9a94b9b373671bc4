"""The outcome of every step of a subscription's term, worked out from what is stored.

`show`, `report`, `forecast` and `resume` all read these, so they cannot disagree.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from forewarn.domain import planning, reminders
from forewarn.domain.contact import Contact
from forewarn.domain.control import PlanningState
from forewarn.domain.decision import reminder_block_reason
from forewarn.domain.message import HELD, NEVER, EventName, Message, SkipReason, State, reminder_key
from forewarn.domain.reminders import DAY, NotOwed, Step, Term
from forewarn.domain.settings import Settings
from forewarn.domain.subscription import SubscriptionRecord, term_date
from forewarn.domain.values import in_utc

Leads = Iterable[int]  # steps to seek besides those of the settings
ClosedBy = Literal["renewed", "date_changed", "ended"]
Unrecorded = Literal["upcoming", "due", "rules_changed", "no_record", "aged_out", "missed"]
StepResult = Literal[State, EventName, SkipReason, NotOwed, ClosedBy, Unrecorded, "no_steps"]
TermResult = Literal["reminded", "ahead", "not_reminded", "held", "missed"]

REACHED: tuple[StepResult, ...] = ("opened", "delivered", "complained", "sent")
UNDELIVERED: tuple[StepResult, ...] = ("bounced", "soft_bounced", "rejected")
AHEAD: tuple[StepResult, ...] = ("sending", "pending", "due", "upcoming")

# The first of these that a message has is its outcome. A hard bounce can follow a delivery; a soft
# bounce with a delivery is an out-of-office reply.
EVENT_ORDER: tuple[EventName, ...] = (
    "bounced",
    "rejected",
    "complained",
    "opened",
    "delivered",
    "soft_bounced",
)


@dataclass(frozen=True, slots=True)
class AuditContext:
    """The settings and the moment by which subscriptions are audited."""

    settings: Settings
    planning: PlanningState
    now: datetime


@dataclass(frozen=True, slots=True)
class AuditInput:
    record: SubscriptionRecord
    contact: Contact
    records: Mapping[str, Message]  # by key; may hold those of other subscriptions too


@dataclass(frozen=True, slots=True)
class StepOutcome:
    days_before: int
    outcome: StepResult
    at: datetime  # when it went; or else when it will, or would have
    message: Message | None = None
    opens_at: datetime | None = None  # only if it is owed, and has yet to be sent or skipped
    late_by: timedelta | None = None  # only if it was sent


@dataclass(frozen=True, slots=True)
class TermAudit:
    """One term of one subscription."""

    record: SubscriptionRecord
    term: Term
    closed_by: ClosedBy | None  # None while it runs
    block_reason: SkipReason | None  # why its reader cannot be mailed now
    steps: tuple[StepOutcome, ...]


def audit_terms(given: AuditInput, context: AuditContext, leads: Leads = ()) -> Iterator[TermAudit]:
    """The term before the latest renewal, and the current one."""
    for record, closed_by in _terms(given.record):
        term = reminders.term_of(record, context.settings.reminders)
        assert term, "_terms gives only running ones"
        keys = _keys(record, context.settings, leads) if given.records else {}
        records = {lead: given.records[key] for lead, key in keys.items() if key in given.records}
        blocked = reminder_block_reason(
            record, given.contact, context.settings.validation, context.now
        )
        audit = TermAudit(record, term, closed_by, None if closed_by else blocked, ())
        yield replace(audit, steps=tuple(_step_outcomes(audit, records, context)))


def record_keys(record: SubscriptionRecord, settings: Settings, leads: Leads = ()) -> list[str]:
    """The ledger records that `audit_terms` looks for."""
    return [key for term, _ in _terms(record) for key in _keys(term, settings, leads).values()]


def outcome_of(message: Message) -> StepResult:
    if message.state != "sent":
        return message.reason or message.state
    return next((name for name in EVENT_ORDER if name in message.facts), "sent")


def summarise(audit: TermAudit) -> tuple[TermResult, StepResult]:
    """The result of the whole term, and the step's outcome that decides it."""
    outcomes = [step.outcome for step in audit.steps]
    precedence: list[tuple[TermResult, Sequence[StepResult]]] = [
        ("missed", ["missed"]),
        ("held", HELD),
        ("reminded", REACHED + UNDELIVERED),
        ("ahead", AHEAD),
    ]
    for result, deciding in precedence:
        for outcome in deciding:
            if outcome in outcomes:
                return result, outcome
    if not outcomes:
        return "not_reminded", "no_steps"
    recorded = [step.outcome for step in audit.steps if step.message]
    return "not_reminded", (recorded or outcomes)[-1]


def _terms(record: SubscriptionRecord) -> Iterator[tuple[SubscriptionRecord, ClosedBy | None]]:
    """Each term as a running subscription, and what has closed it."""
    stated, before = record.subscription, record.previous_expiry
    running = replace(stated, status="active") if stated.status == "ended" else stated
    if before and in_utc(before).date() != term_date(stated):
        reminded = stated.last_reminded_at
        reminded = reminded if reminded and in_utc(reminded) <= in_utc(before) else None
        earlier = replace(running, expires_at=before, started_at=None, last_reminded_at=reminded)
        later = stated.expires_at is None or in_utc(stated.expires_at) > in_utc(before)
        changed_at = record.expiry_changed_at or record.owed_since
        yield SubscriptionRecord(earlier, changed_at), "renewed" if later else "date_changed"
    if stated.expires_at and running is stated:
        yield record, None
    elif stated.expires_at:
        yield replace(record, subscription=running), "ended"


def _keys(record: SubscriptionRecord, settings: Settings, leads: Leads) -> dict[int, str]:
    subscription = record.subscription
    every = {*reminders.leads_of(subscription, settings.reminders), *record.planned, *leads}
    return {lead: reminder_key(subscription.id, term_date(subscription), lead) for lead in every}


def _step_outcomes(
    audit: TermAudit, records: Mapping[int, Message], context: AuditContext
) -> Iterator[StepOutcome]:
    steps = {step.days_before: step for step in audit.term.steps}
    for lead in sorted({*steps, *records, *audit.record.planned}, reverse=True):
        if lead in records:
            yield _recorded(audit, steps.get(lead), records[lead], lead, context)
        elif lead not in audit.record.planned:
            yield _unrecorded(audit, steps[lead], records.values(), context)
        else:  # the scan noted that it wrote a record, and there is none
            outcome: StepResult = "aged_out" if _is_aged_out(audit.term, context) else "missed"
            yield StepOutcome(lead, outcome, reminders.morning_of(audit.term, lead))


def _recorded(
    audit: TermAudit, step: Step | None, message: Message, lead: int, context: AuditContext
) -> StepOutcome:
    outcome, term = outcome_of(message), audit.term
    if message.sent_at:
        # The record's own time starts when the scan wrote it, which would hide a late scan.
        since = planning.owed_since(audit.record, context.planning)
        first = step and since <= message.sent_at and reminders.send_time(term, step, since)
        late_by = message.sent_at - min(first or message.owed_at, message.owed_at)
        return StepOutcome(lead, outcome, message.sent_at, message, late_by=late_by)
    if outcome != "pending":
        return StepOutcome(lead, outcome, message.claimed_at or message.owed_at, message)
    # The sender has yet to look at it, and a write since it was planned may have made it needless.
    if audit.closed_by or step is None or not reminders.owed_step(term, lead):
        return StepOutcome(lead, audit.closed_by or "no_longer_owed", message.owed_at, message)
    moment = reminders.send_time(term, step, context.now)
    return StepOutcome(lead, outcome, moment or message.owed_at, message, moment and step.opens_at)


def _unrecorded(
    audit: TermAudit, step: Step, others: Iterable[Message], context: AuditContext
) -> StepOutcome:
    record, term, lead = audit.record, audit.term, step.days_before
    if _is_aged_out(term, context):
        return StepOutcome(lead, "aged_out", step.opens_at)
    if audit.closed_by:  # that write replaced what would tell whether an earlier step was owed
        was_over = step.closes_at <= record.owed_since
        outcome: StepResult = "no_record" if was_over else audit.closed_by
        return StepOutcome(
            lead, reminders.not_owed_reason(term, step, step.opens_at) or outcome, step.opens_at
        )

    reminded_at = planning.reminded_at(others, before=step.closes_at)
    since = planning.owed_since(audit.record, context.planning)
    if why := reminders.not_owed_reason(term, step, since, reminded_at):
        was_stored_in_time = not reminders.not_owed_reason(term, step, record.owed_since)
        if why == "not_known_in_time" and was_stored_in_time:
            return StepOutcome(lead, "rules_changed", step.opens_at)
        return StepOutcome(lead, why, step.opens_at)

    moment = reminders.send_time(term, step, context.now)
    scan_will_look = context.planning.replanning or (record.due_at or NEVER) <= context.now
    is_open = step.opens_at <= context.now
    if moment is None or (is_open and not scan_will_look):
        return StepOutcome(lead, "missed", step.opens_at)
    outcome = audit.block_reason or ("due" if is_open else "upcoming")
    return StepOutcome(lead, outcome, moment, opens_at=step.opens_at)


def _is_aged_out(term: Term, context: AuditContext) -> bool:
    return context.now > term.ends_at + context.settings.delivery.retention_days * DAY
