"""A person or a message as `show` prints it."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from forewarn.domain import contact as contacts
from forewarn.domain.audit import (
    EVENT_ORDER,
    AuditContext,
    StepOutcome,
    TermAudit,
    audit_terms,
    outcome_of,
)
from forewarn.domain.contact import Contact
from forewarn.domain.message import HELD, EventName, Message, kind_of, named_date
from forewarn.domain.subscription import as_json
from forewarn.usecases.api import message_json
from forewarn.usecases.lookup import PersonData, audit_input
from forewarn_cli.output.formatting import format_time, plural
from forewarn_cli.output.labels import WAITS, label, step_name
from forewarn_cli.output.terminal import one_row

OTHER_MAIL_SHOWN = 10
_CLOSED = {
    "renewal": ", renewed",
    "extension": ", extended",
    "refund": ", moved earlier",
    "ended": ", marked as ended",
}

Terms = dict[str, list[TermAudit]]  # by subscription id


def terms_of(person: PersonData, context: AuditContext) -> Terms:
    return {
        record.subscription.id: list(audit_terms(audit_input(person, record), context))
        for record in person.subscriptions
    }


def person_json(person: PersonData, terms: Terms, now: datetime) -> dict[str, Any]:
    upcoming = _next(terms)
    return {
        "email": person.address,
        "contact": contact_json(person.contact, now),
        "subscriptions": [
            as_json(t.subscription) | {"terms": list(map(_term_json, terms[t.subscription.id]))}
            for t in person.subscriptions
        ],
        "messages": list(map(record_json, person.messages)),
        "next_reminder_at": upcoming and upcoming[1].at,
    }


def contact_json(contact: Contact, now: datetime) -> dict[str, Any]:
    entries = {k: v for k, v in asdict(contact).items() if k not in ("revision", "lease_until")}
    return entries | {"suppressed": contacts.is_suppressed(contact, now)}


def record_json(message: Message) -> dict[str, Any]:
    return message_json(message) | {
        "key": message.key,
        "kind": kind_of(message),
        "outcome": outcome_of(message),
        "subscription_id": message.subscription_id,
        "term": message.term,
        "date_named": named_date(message),
        "notice": message.notice,
        "days_before": message.days_before,
        "owed_at": message.owed_at,
        "ses_id": message.ses_id,
    }


def format_person(person: PersonData, terms: Terms, context: AuditContext) -> Iterator[str]:
    yield person.address
    yield from (f"  {line}" for line in _about_contact(person, context))
    listed = set()
    for record in person.subscriptions:
        s = record.subscription
        about = (s.name, s.plan, s.status, "renews by itself" if s.auto_renew else None)
        yield f"\nSubscription {s.id}: " + one_row(", ".join(filter(None, about)))
        for audit in terms[s.id]:
            yield from _format_term(audit, person.address, context)
            listed |= {step.message.key for step in audit.steps if step.message}
        if s.expires_at is None:
            yield "  Never expires, so it gets no reminders."
    if not person.subscriptions:
        yield "\nNo subscription has this address."
    if others := [message for message in person.messages if message.key not in listed]:
        cut = len(others) > OTHER_MAIL_SHOWN
        yield "\nOther mail" + (f" (the latest of {len(others):,}; --json has all)" if cut else "")
        for message in others[-OTHER_MAIL_SHOWN:]:
            moment = format_time(message.sent_at or message.owed_at)
            yield f"  {moment}  {_name(message)}: {_result(message)}"
    if upcoming := _next(terms):
        name, step = upcoming
        which = step_name(step.days_before).lower()
        yield f"\nNext: {which}, for {name}, at {format_time(step.at)}."
    else:
        yield "\nNext: no reminder is to come."


def format_message(message: Message) -> Iterator[str]:
    yield f"Message {message.caller_id or message.key}"
    yield f"  To {message.to or 'a person who was erased'}: {_result(message)}"
    if message.subscription_id:
        yield f"  {_name(message)}"
    if message.caller_id:
        yield f"  In the logs: {message.key}"
    if message.ses_id:
        yield f"  SES's id: {message.ses_id}"
    if message.state == "pending":
        yield f"  Next try: {format_time(message.due_at)}"
    if message.state == "pending" and message.send_by:
        yield f"  Deadline: {format_time(message.send_by)}"
    yield ""
    # By the second, since SES's clock and ours do not agree more closely.
    events: list[tuple[datetime, int, str, str]]
    events = [(change.at, 0, change.state, change.note) for change in message.history]
    events += [(event.at, 1, f"SES: {name}", event.words) for name, event in message.facts.items()]
    for at, _, what, words in sorted(events, key=lambda e: (e[0].replace(microsecond=0), e[1])):
        yield f"  {at:%Y-%m-%d %H:%M:%S} UTC  {what}" + (f": {one_row(words)}" if words else "")


def _about_contact(person: PersonData, context: AuditContext) -> Iterator[str]:
    contact, address = person.contact, shlex.quote(person.address)
    if contact.erased_at:
        erased_at = format_time(contact.erased_at)
        yield f"Erased {erased_at}: not stored or mailed until they sign up again."
    else:
        yield "Address: " + _address_status(person, context)
    lift = f"To lift it: forewarn suppress {address} --lift --as"
    if contact.suppression:
        cause = contact.suppression.cause
        yield f"Suppressed after a {cause}, {format_time(contact.suppression.at)}. {lift} {cause}"
    elif contacts.is_suppressed(contact, context.now):
        until = format_time(contacts.soft_bounce_block_ends(contact))
        count = len(contact.soft_bounces)
        yield f"Suppressed after {count} soft bounces in a row, until {until}. {lift} bounce"
    for category, at in contact.opted_out.items():
        yield f"Unsubscribed from {category}, {format_time(at)}."
    if contact.muted_terms:
        yield f"Asked not to be reminded of {plural(len(contact.muted_terms), 'renewal')}."
    for category, at in contact.opted_in.items():
        yield f"Opted in to {category}, {format_time(at)}."
    if not (
        contact.opted_out or contact.muted_terms or contacts.is_suppressed(contact, context.now)
    ):
        yield "No opt-out or suppression."


def _address_status(person: PersonData, context: AuditContext) -> str:
    contact, facts = person.contact, []
    if verdict := contacts.current_verdict(contact, context.settings.validation, context.now):
        detail = f" ({one_row(verdict.detail)})" if verdict.detail else ""
        facts.append(f"{verdict.result}{detail}, by {verdict.by}, {format_time(verdict.at)}")
    if contact.confirmed_at:
        facts.append(f"confirmed by its reader {format_time(contact.confirmed_at)}")
    if any(record.subscription.confirmed for record in person.subscriptions):
        facts.append("confirmed by you")
    if contact.delivered_at:
        facts.append(f"last delivery {format_time(contact.delivered_at)}")
    return "; ".join(facts or ["not checked yet"]) + "."


def _format_term(audit: TermAudit, address: str, context: AuditContext) -> Iterator[str]:
    term, now, has_rules = audit.term, context.now, context.settings.reminders.rules
    verb = "Expired" if term.ends_at <= now else "Expires"
    if audit.closed_by:
        verb = "Term to"
    closed = _CLOSED.get(audit.move or audit.closed_by or "", "")
    yield f"  {verb} {term.last_day} ({term.zone.key}){closed}"
    if has_rules and not audit.closed_by:
        yield f"    Steps and template from {one_row(term.rule)}"
    for step in audit.steps:
        result = label(step.outcome)
        if step.message and outcome_of(step.message) == step.outcome:
            result = _result(step.message)
        if step.message and step.message.to not in (address, ""):
            result += f" (to {step.message.to})"
        if step.message and named_date(step.message) != term.last_day and step.late_by is not None:
            result += f" (it named {named_date(step.message)})"
        if step.blocked and not step.message:
            result = f"Will not go. {result}"
        if step.notice:
            result = f"Notice. {result}"
        yield f"    {step_name(step.days_before):16} {format_time(step.at)}  {result}"
    if not audit.steps:
        yield f"    {label('no_steps')}"


def _result(message: Message) -> str:
    result = label(outcome_of(message))
    if message.state == "pending" and message.waiting_for:
        is_fault = message.waiting_for in ("fault", "rejected")
        cause = f" ({one_row(message.history[-1].note)})" if is_fault else ""
        return f"{result} for {WAITS[message.waiting_for]}{cause}"
    if message.state in HELD:
        why, name = one_row(message.history[-1].note), shlex.quote(message.caller_id or message.key)
        return f"{result} ({why}). Decide: forewarn resolve {name} --resend, or --drop"
    order: list[EventName] = [*EVENT_ORDER, "delayed"]
    answers = (message.facts[name].words for name in order if name in message.facts)
    words = next(filter(None, answers), "")
    return f"{result}: {one_row(words)}" if words else result


def _name(message: Message) -> str:
    if message.subscription_id and message.days_before is not None:
        step = step_name(message.days_before).lower()
        return f"Reminder for {message.subscription_id}, term to {named_date(message)}, {step}"
    return message.caller_id or "Sign-up confirmation"


def _next(terms: Terms) -> tuple[str, StepOutcome] | None:
    ahead = [
        (name, step)
        for name, audits in terms.items()
        for audit in audits
        for step in audit.steps
        if step.opens_at and not step.blocked
    ]
    return min(ahead, key=lambda entry: entry[1].at, default=None)


def _term_json(audit: TermAudit) -> dict[str, Any]:
    steps = [
        {
            "days_before": step.days_before,
            "outcome": step.outcome,
            "at": step.at,
            "message": step.message and step.message.key,
            "notice": step.notice,
        }
        for step in audit.steps
    ]
    return {
        "last_day": audit.term.last_day,
        "closed_by": audit.closed_by,
        "move": audit.move,
        "rule": audit.term.rule,
        "steps": steps,
    }
