"""What a subscription is owed: its reminders, its address check, and when it is next due."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from forewarn.domain import contact as contacts
from forewarn.domain import message as messages
from forewarn.domain import reminders
from forewarn.domain.contact import Contact
from forewarn.domain.control import PlanningState
from forewarn.domain.decision import reminder_block_reason
from forewarn.domain.message import NEVER, Message
from forewarn.domain.reminders import Step, Term
from forewarn.domain.settings import Settings
from forewarn.domain.subscription import SubscriptionRecord, term_date


def new_reminder(
    record: SubscriptionRecord,
    term: Term,
    step: Step,
    contact: Contact,
    settings: Settings,
    now: datetime,
    nonce: str,
) -> Message:
    """The record of a step that is owed: pending, or skipped if it can already not go."""
    subscription = record.subscription
    moment = reminders.send_time(term, step, now)
    message = Message(
        key=messages.reminder_key(subscription.id, term_date(subscription), step.days_before),
        nonce=nonce,
        to=subscription.email,
        owed_at=moment or step.opens_at,
        # Counted from the end of the term, so the record outlives every chance of a repeat.
        keep_until=term.ends_at + timedelta(days=settings.delivery.retention_days + 2),
        due_at=moment,
        send_by=step.closes_at,
        category=reminders.CATEGORY,
        subscription_id=subscription.id,
        term=term_date(subscription),
        days_before=step.days_before,
    )
    reason = reminder_block_reason(record, contact, settings.validation, now)
    if reason or moment is None:
        message = replace(message, state="skipped", reason=reason or "too_late", due_at=None)
    return messages.created(message, now)


def plan(stored: Message | None, wanted: Message, now: datetime) -> Message | None:
    """Create the reminder, or give one that has not gone a fresh start.

    A pending one takes the next attempt number too: a sender that read the subscription before
    its latest change must not be able to skip it.
    """
    if stored is None:
        return wanted
    if wanted.state != "pending" or stored.state not in ("pending", "skipped"):
        return None
    if stored.reason == "withdrawn" or (stored.state == "skipped" and stored.was_unknown):
        return None
    return messages.reopen(
        stored,
        now,
        "planned again",
        to=wanted.to,
        due_at=wanted.due_at,
        send_by=wanted.send_by,
        owed_at=stored.owed_at if stored.state == "pending" else wanted.owed_at,
        waiting_for=stored.waiting_for,
    )


def owed_since(record: SubscriptionRecord, state: PlanningState) -> datetime:
    """Steps that closed before the latest change of dates or of settings were never owed."""
    return max(record.owed_since, state.owed_since or record.owed_since)


def reminded_at(records: Iterable[Message], before: datetime = NEVER) -> datetime | None:
    """When the latest of these reminders may have gone."""
    claims = [m.claimed_at for m in records if m.claimed_at and messages.may_have_gone(m)]
    return max((at for at in claims if at < before), default=None)


def check_due(
    record: SubscriptionRecord, term: Term, contact: Contact, settings: Settings, now: datetime
) -> datetime | None:
    """When to check the address ahead of its mail, or None if no check would be of use."""
    blocked = reminder_block_reason(record, contact, settings.validation, now)
    if blocked or record.subscription.confirmed:
        return None
    earliest = contacts.check_time(contact, settings.validation, now)
    if earliest is None:
        return None
    moment = max(earliest, reminders.morning_of(term, settings.validation.days_before))
    return moment if reminders.steps_ahead(term, moment) else None


def next_step_at(term: Term, now: datetime) -> datetime | None:
    return next((s.opens_at for s in reminders.steps_ahead(term, now) if s.opens_at > now), None)


def first_due_at(record: SubscriptionRecord, settings: Settings, now: datetime) -> datetime | None:
    """The earliest that these rules can owe the subscription anything, whatever its contact."""
    term = reminders.term_of(record, settings.reminders)
    steps = reminders.steps_ahead(term, now) if term else []
    if term is None or not steps:
        return None
    if record.subscription.confirmed:
        return steps[0].opens_at
    return min(steps[0].opens_at, reminders.morning_of(term, settings.validation.days_before))
