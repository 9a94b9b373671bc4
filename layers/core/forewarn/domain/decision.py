"""Whether a pending message may go now, given what is stored about its reader."""

from dataclasses import dataclass
from datetime import datetime

from forewarn.domain import contact as contacts
from forewarn.domain import reminders
from forewarn.domain.contact import Contact
from forewarn.domain.message import NEVER, Message, kind_of
from forewarn.domain.settings import Settings, Validation
from forewarn.domain.subscription import SubscriptionRecord, term_date, term_key


@dataclass(frozen=True, slots=True)
class Go:
    until: datetime  # after this the decision must be made again


@dataclass(frozen=True, slots=True)
class Wait:
    until: datetime
    why: str


@dataclass(frozen=True, slots=True)
class Check:
    """The address must be checked first."""


@dataclass(frozen=True, slots=True)
class Skip:
    reason: str


Decision = Go | Wait | Check | Skip


def decide(
    message: Message,
    tracked: SubscriptionRecord | None,
    contact: Contact,
    settings: Settings,
    now: datetime,
) -> Decision:
    kind = kind_of(message)
    if kind == "reminder":
        timing = _reminder_timing(message, tracked, settings, now)
        confirmed = bool(tracked and tracked.subscription.confirmed)
    else:
        timing = _timing(message, now)
        confirmed = message.confirmed or kind == "signup"  # a sign-up gets the free checks only
    if isinstance(timing, Skip) and timing.reason != "too_late":
        return timing
    if reason := block_reason(message, contact, confirmed, settings.validation, now):
        return Skip(reason)
    cleared = confirmed or is_cleared(contact, settings.validation, now)
    unchecked = message.waiting_for == "dns" or (message.waiting_for == "check" and not cleared)
    if isinstance(timing, Skip) and unchecked:
        return Skip("unverified_address")
    return Check() if isinstance(timing, Go) and not cleared else timing


def block_reason(
    message: Message, contact: Contact, confirmed: bool, rules: Validation, now: datetime
) -> str | None:
    """The reason, if any, why this reader must not get this mail."""
    if contacts.is_suppressed(contact) or (contact.erased_at and kind_of(message) != "signup"):
        return "suppressed"
    muted = term_key(message.subscription_id or "", message.term) in contact.muted_terms
    if muted or message.category in contact.opted_out:
        return "unsubscribed"
    verdict = contacts.current_verdict(contact, rules, now)
    if verdict and verdict.result == "invalid" and not contacts.is_proven(contact):
        return "invalid_address"
    if confirmed or is_cleared(contact, rules, now) or contacts.check_time(contact, rules, now):
        return None
    return "unverified_address"


def is_cleared(contact: Contact, rules: Validation, now: datetime) -> bool:
    verdict = contacts.current_verdict(contact, rules, now)
    return contacts.is_proven(contact) or bool(verdict and verdict.result in rules.send_to)


def _timing(message: Message, now: datetime) -> Decision:
    if message.send_by and now >= message.send_by:
        return Skip("too_late")
    if now < message.owed_at:
        return Wait(message.owed_at, "send_at")
    return Go(message.send_by or NEVER)


def _reminder_timing(
    message: Message, tracked: SubscriptionRecord | None, settings: Settings, now: datetime
) -> Decision:
    if tracked is None or tracked.subscription.status == "ended":
        return Skip("ended")
    term = reminders.term_of(tracked, settings.reminders)
    if term is None or term_date(tracked.subscription) != message.term:
        return Skip("renewed")
    step = next((step for step in term.steps if step.days_before == message.days_before), None)
    if step is None or reminders.not_owed_reason(term, step, step.opens_at):
        return Skip("no_longer_owed")
    moment = reminders.send_time(term, step, now)
    if moment is None:
        return Skip("too_late")
    return Wait(moment, "send_hours") if moment > now else Go(reminders.good_until(term, step, now))
