"""Whether a pending message may go now, given what is stored about its reader."""

from dataclasses import dataclass
from datetime import datetime

from forewarn.domain import contact as contacts
from forewarn.domain import reminders
from forewarn.domain.contact import Contact
from forewarn.domain.message import NEVER, Kind, Message, SkipReason, WaitReason, kind_of
from forewarn.domain.settings import Settings, Validation
from forewarn.domain.subscription import SubscriptionRecord, term_date, term_key


@dataclass(frozen=True, slots=True)
class Go:
    until: datetime  # after this the decision must be made again


@dataclass(frozen=True, slots=True)
class Wait:
    until: datetime
    why: WaitReason


@dataclass(frozen=True, slots=True)
class Check:
    """The address must be checked first."""


@dataclass(frozen=True, slots=True)
class Skip:
    reason: SkipReason


Decision = Go | Wait | Check | Skip


def decide(
    message: Message,
    record: SubscriptionRecord | None,
    contact: Contact,
    settings: Settings,
    now: datetime,
) -> Decision:
    validation, kind = settings.validation, kind_of(message)
    if kind == "reminder":
        timing = _reminder_timing(message, record, settings, now)
        confirmed = bool(record and record.subscription.confirmed)
    else:
        timing = _timing(message, now)
        confirmed = message.confirmed or kind == "signup"  # a sign-up gets the free checks only
    if isinstance(timing, Skip) and timing.reason != "too_late":
        return timing

    if record:
        blocked = reminder_block_reason(record, contact, validation, now)
    else:
        blocked = _block_reason(contact, kind, message.category, confirmed, validation, now)
    if blocked:
        return Skip(blocked)

    cleared = confirmed or is_cleared(contact, validation, now)
    unchecked = message.waiting_for == "dns" or (message.waiting_for == "check" and not cleared)
    if isinstance(timing, Skip) and unchecked:
        return Skip("unverified_address")
    if isinstance(timing, Go) and not cleared:
        return Check()
    return timing


def reminder_block_reason(
    record: SubscriptionRecord, contact: Contact, validation: Validation, now: datetime
) -> SkipReason | None:
    """Why this term's reminders must not go to their reader, if they must not."""
    subscription = record.subscription
    muted = term_key(subscription.id, term_date(subscription)) in contact.muted_terms
    return _block_reason(
        contact, "reminder", reminders.CATEGORY, subscription.confirmed, validation, now, muted
    )


def _block_reason(
    contact: Contact,
    kind: Kind,
    category: str | None,
    confirmed: bool,
    validation: Validation,
    now: datetime,
    muted: bool = False,
) -> SkipReason | None:
    if contacts.is_suppressed(contact) or (contact.erased_at and kind != "signup"):
        return "suppressed"
    if muted or category in contact.opted_out:
        return "unsubscribed"
    verdict = contacts.current_verdict(contact, validation, now)
    if verdict and verdict.result == "invalid" and not contacts.is_proven(contact):
        return "invalid_address"
    if confirmed or is_cleared(contact, validation, now):
        return None
    return None if contacts.check_time(contact, validation, now) else "unverified_address"


def is_cleared(contact: Contact, validation: Validation, now: datetime) -> bool:
    verdict = contacts.current_verdict(contact, validation, now)
    return contacts.is_proven(contact) or bool(verdict and verdict.result in validation.send_to)


def _timing(message: Message, now: datetime) -> Decision:
    if message.send_by and now >= message.send_by:
        return Skip("too_late")
    if now < message.owed_at:
        return Wait(message.owed_at, "send_at")
    return Go(message.send_by or NEVER)


def _reminder_timing(
    message: Message, record: SubscriptionRecord | None, settings: Settings, now: datetime
) -> Decision:
    if record is None or record.subscription.status == "ended":
        return Skip("ended")
    term = reminders.term_of(record, settings.reminders)
    if term is None or term_date(record.subscription) != message.term:
        return Skip("renewed")
    step = reminders.owed_step(term, message.days_before)
    if step is None:
        return Skip("no_longer_owed")
    moment = reminders.send_time(term, step, now)
    if moment is None:
        return Skip("too_late")
    if moment > now:
        return Wait(moment, "send_hours")
    return Go(reminders.good_until(term, step, now))
