"""Planning: creating the reminders that due subscriptions are owed."""

import secrets
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from forewarn.adapters import (
    contact_store,
    ledger,
    queues,
    subscription_store,
    table,
)
from forewarn.adapters.runtime import Runtime
from forewarn.domain import message as messages
from forewarn.domain import planning, reminders, transitions
from forewarn.domain.contact import Contact
from forewarn.domain.control import PlanningState
from forewarn.domain.decision import Skip, decide
from forewarn.domain.local_time import DAY
from forewarn.domain.message import Message
from forewarn.domain.outcomes import Outcome
from forewarn.domain.reminders import Term
from forewarn.domain.subscription import SubscriptionRecord
from forewarn.domain.values import digest
from forewarn.usecases.batch import map_catching, pages, tally
from forewarn.usecases.review import skip_outcome

CHECKS_WAITING = 200  # few, so that a check for mail that is due now is never far back
CHECK_SPREAD = timedelta(hours=12)  # over which checks that must wait are spread


@dataclass(frozen=True)
class Planned:
    outcomes: tuple[Outcome, ...] = ()
    check: str | None = None  # the subscription's id, if its address is to be checked now


def plan(rt: Runtime, state: PlanningState, may_check: bool, until: datetime) -> Counter[Outcome]:
    counts: Counter[Outcome] = Counter()
    for page in pages(rt, subscription_store.due_ids(rt, rt.now()), until):
        room = may_check and queues.depth(rt, "validate")[0] < CHECKS_WAITING
        results = map_catching(rt, "plan", partial(plan_one, rt, state, room), page)
        planned = [result for result in results if isinstance(result, Planned)]
        queues.enqueue(rt, "validate", "subscription", [p.check for p in planned if p.check])
        counts += tally(results) + tally(outcome for p in planned for outcome in p.outcomes)
    return counts


def plan_one(rt: Runtime, state: PlanningState, may_check: bool, subscription_id: str) -> Planned:
    record, now = subscription_store.get(rt, subscription_id), rt.now()
    if record is None or record.due_at is None or record.due_at > now:
        return Planned()
    term = reminders.term_of(record, rt.settings.reminders)
    first_due = planning.first_due_at(record, rt.settings, now)
    has_begun = term and term.steps and (record.planned or term.steps[0].opens_at <= now)
    if term is None or not (has_begun or (first_due and first_due <= now)):
        _move_on(rt, record, replace(record, due_at=first_due))
        return Planned()

    contact = contact_store.get(rt, record.subscription.email)
    records, written = _write_reminders(
        rt, record, term, contact, planning.owed_since(record, state)
    )
    check_at, check = None, None
    if not any(m.state == "pending" for m in records.values()):  # else the sender asks for it
        check_at = planning.check_due(record, term, contact, rt.settings, now)
    if check_at and check_at <= now and may_check:
        check, check_at = subscription_id, now + DAY  # asked again if nothing came of it
    elif check_at and check_at <= now:
        check_at = now + CHECK_SPREAD * (1 + int(digest(subscription_id), 16) % 720) / 720
    planned = {m.days_before for m in records.values() if m.days_before is not None}
    next_times = (
        check_at,
        planning.dns_recheck_at(term, contact, now),
        planning.next_step_at(term, now),
    )
    moved = replace(
        record,
        due_at=min(filter(None, next_times), default=None),
        planned=tuple(sorted(planned)),
        told=planning.told(records.values()),
    )
    _move_on(rt, record, moved)
    return Planned(tuple(skip_outcome(m.reason) if m.reason else "planned" for m in written), check)


def _write_reminders(
    rt: Runtime, record: SubscriptionRecord, term: Term, contact: Contact, since: datetime
) -> tuple[dict[str, Message], list[Message]]:
    """The term's ledger records by key, and those of them that were written here."""
    now = rt.now()
    leads = {*record.planned, *(step.days_before for step in term.steps if step.opens_at <= now)}
    keys = {lead: planning.step_key(record, lead) for lead in sorted(leads)}
    records = ledger.get_reminders(rt, keys.values())
    # A step whose record is damaged may have gone, so it is left alone. The others go on.
    leads -= {lead for lead, key in keys.items() if (ledger.TABLE.variable, key) in rt.damaged}
    written = []

    # Close what an earlier step left pending, so that it cannot go beside the open one.
    ahead = [step.days_before for step in reminders.steps_ahead(term, now)]
    for key, message in records.items():
        if message.state == "pending" and message.days_before not in ahead:
            closed = ledger.change(rt, message, partial(_close, rt, record, contact, now))
            written += [closed.after] if closed else []
            records[key] = closed.after if closed else ledger.get(rt, key) or message

    for step in (step for step in term.steps if step.days_before in leads):
        others = [m for m in records.values() if m.days_before != step.days_before]
        if reminders.not_owed_reason(term, step, since, planning.reminded_at(others)):
            continue
        nonce = secrets.token_urlsafe(9)
        wanted = planning.new_reminder(record, term, step, contact, rt.settings, now, nonce)
        first = records.get(wanted.key)
        if first and planning.may_go_again(first, wanted):
            wanted = replace(wanted, key=messages.second_key(first.key))
        update = partial(planning.plan, wanted=wanted, now=now)
        changed = table.change_from(rt, ledger.TABLE, wanted.key, records.get(wanted.key), update)
        records.setdefault(wanted.key, wanted)
        if changed:
            records[wanted.key] = changed.after
            written.append(changed.after)
    return records, written


def _close(
    rt: Runtime, record: SubscriptionRecord, contact: Contact, now: datetime, message: Message
) -> Message | None:
    decision = decide(message, record, contact, rt.settings, now)
    if not isinstance(decision, Skip):
        return None
    return transitions.skip(message, message, decision.reason, now)


def _move_on(rt: Runtime, seen: SubscriptionRecord, moved: SubscriptionRecord) -> None:
    """Only if nobody wrote meanwhile: a newer write has made it due, and it must stay so."""
    subscription_store.change(rt, seen, lambda stored: moved if stored == seen else None)
