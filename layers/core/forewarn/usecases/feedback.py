"""Recording SES's events on messages and contacts, whatever their order or repetition."""

from collections import defaultdict
from functools import partial, reduce

from forewarn.adapters import (
    contact_store,
    control_store,
    ledger,
    ses,
    ses_events,
    subscription_store,
    telemetry,
)
from forewarn.adapters.queues import Job
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.ses_events import Event
from forewarn.domain import contact as contacts
from forewarn.domain import control
from forewarn.domain.address import parse_address
from forewarn.domain.contact import Contact, SuppressionCause
from forewarn.domain.control import FeedbackStats, SendingState
from forewarn.domain.errors import BadInput
from forewarn.domain.message import Message, has_bounced, record_event
from forewarn.usecases.batch import BatchResult, dead_letter, map_catching, tally, with_result

_ABOUT_THE_ADDRESS = ("delivered", "soft_bounced", "bounced", "complained")


def feedback(rt: Runtime, jobs: list[Job]) -> BatchResult:
    by_key: dict[str, dict[Job, Event]] = defaultdict(dict)
    unreadable = []
    for job in jobs:
        try:
            if event := ses_events.parse(job.body, rt.now()):
                by_key[event.key][job] = event
        except BadInput:
            unreadable.append(job)
    unread = dead_letter(rt, "feedback_dead", unreadable)

    groups = list(by_key.values())
    results = map_catching(rt, "feedback", lambda group: _record(rt, list(group.values())), groups)
    failed = [job for group in with_result("error", groups, results) for job in group]
    news = [result for result in results if isinstance(result, FeedbackStats)]
    total = FeedbackStats(
        through=max((n.through for n in news if n.through), default=None),
        mails=sum(n.mails for n in news),
        bounces=sum(n.bounces for n in news),
        complaints=sum(n.complaints for n in news),
    )
    if news:
        _guard_reputation(rt, total)
    counts = tally(results)
    counts.update(
        {"event": sum(map(len, groups)), "bounce": total.bounces, "complaint": total.complaints}
    )
    return BatchResult(counts + unread.counts, failed + unread.retry)


def _record(rt: Runtime, events: list[Event]) -> FeedbackStats:
    """Record one message's events, and return what was new in them."""
    key, now = events[0].key, rt.now()
    through = min(now, max((e.sent_at for e in events if e.sent_at), default=now))
    message = None if key == ses.PROBE_ID else ledger.get(rt, key)
    if message is None or not message.to:  # erased, and an event may quote the address
        return FeedbackStats(through if key == ses.PROBE_ID else None)
    for event in events:
        if event.name in _ABOUT_THE_ADDRESS:
            contact_store.change(
                rt, _mailed(message, event), partial(_update_contact, message, event)
            )

    def add(stored: Message, event: Event) -> Message:
        return record_event(stored, event.name, event.details, event.ses_id, now)

    changed = ledger.change(rt, message, lambda m: reduce(add, events, m) if m.to else None)
    _offer_second_mail(rt, changed.after if changed else message)
    if not changed or not changed.before:
        return FeedbackStats(through)
    new = {e.name for e in events if e.harms_reputation} - changed.before.facts.keys()
    return FeedbackStats(
        through, int(not changed.before.facts), int("bounced" in new), int("complained" in new)
    )


def _offer_second_mail(rt: Runtime, message: Message) -> None:
    """The address may have been corrected, and that write planned, before the bounce came."""
    if message.subscription_id and has_bounced(message):
        record = subscription_store.get(rt, message.subscription_id)
        if record and record.subscription.email != message.to:
            subscription_store.plan_one_again(rt, record)


def _mailed(message: Message, event: Event) -> str:
    """An earlier attempt may have gone to an address that has since been corrected."""
    if event.to and event.attempt != str(message.attempt):
        return parse_address(event.to)
    return message.to


def _update_contact(message: Message, event: Event, contact: Contact) -> Contact | None:
    sent_at = message.claimed_at or event.details.at
    if contact.erased_at:
        return None
    if event.name == "delivered":
        return contacts.note_delivery(contact, sent_at)
    if event.name == "soft_bounced":
        return contacts.note_soft_bounce(contact, message.key, sent_at)
    cause: SuppressionCause = "bounce" if event.name == "bounced" else "complaint"
    return contacts.suppress(contact, cause, event.details.at)


def _guard_reputation(rt: Runtime, news: FeedbackStats) -> None:
    _, stats = control_store.change(
        rt, FeedbackStats, lambda stored: control.add_feedback(stored, news)
    )
    if risk := control.reputation_risk(stats):
        control_store.change(
            rt, SendingState, lambda state: control.pause(state, "reputation", risk)
        )
        telemetry.log("paused", why=risk)
