"""Planning: creating the reminders that due subscriptions are owed."""

import secrets
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from forewarn.adapters import (
    contact_store,
    control_store,
    ledger,
    queues,
    subscription_store,
    table,
)
from forewarn.adapters.codec import Item
from forewarn.adapters.runtime import Runtime
from forewarn.domain import message as messages
from forewarn.domain import planning, reminders
from forewarn.domain.contact import Contact
from forewarn.domain.control import PlanningState
from forewarn.domain.decision import Skip, decide
from forewarn.domain.message import Message
from forewarn.domain.outcomes import Outcome
from forewarn.domain.reminders import Term
from forewarn.domain.subscription import SubscriptionRecord, term_date
from forewarn.domain.values import digest
from forewarn.usecases.batch import map_catching, pages, tally
from forewarn.usecases.review import skip_outcome

CHECKS_WAITING = 200  # few, so that a check for mail that is due now is never far back
CHECK_SPREAD = timedelta(hours=12)  # over which checks that must wait are spread
REPLAN_DELAY = timedelta(minutes=2)  # until then, a scan may still plan by the old settings
REPLAN_PAGE = 500


@dataclass(frozen=True)
class Planned:
    outcomes: tuple[Outcome, ...] = ()
    check: str | None = None  # the subscription's id, if its address is to be checked now


def plan(rt: Runtime, state: PlanningState, may_check: bool, until: datetime) -> Counter[Outcome]:
    counts: Counter[Outcome] = Counter()
    for page in pages(rt, subscription_store.due_ids(rt, rt.now()), until):
        room = may_check and queues.depth(rt, "validate")[0] < CHECKS_WAITING
        results = map_catching(rt, "plan", partial(_plan_one, rt, state, room), page)
        planned = [result for result in results if isinstance(result, Planned)]
        queues.enqueue(rt, "validate", "subscription", [p.check for p in planned if p.check])
        counts += tally(results) + tally(outcome for p in planned for outcome in p.outcomes)
    return counts


def replan(rt: Runtime, state: PlanningState, until: datetime) -> Counter[Outcome]:
    """After the rules change, bring forward each subscription that they owe something sooner."""
    if not state.replanning or not state.changed_at:
        return Counter()

    def sooner(record: SubscriptionRecord) -> SubscriptionRecord | None:
        first_due = planning.first_due_at(record, rt.settings, rt.now())
        is_sooner = first_due and (record.due_at is None or first_due < record.due_at)
        return replace(record, due_at=first_due) if is_sooner else None

    def replan_one(item: Item) -> None:
        subscription_store.change(rt, table.read_item(subscription_store.TABLE, item), sooner)

    def advance(old: PlanningState, cursor: str | None, stored: PlanningState) -> PlanningState:
        if (stored.changed_at, stored.cursor) != (old.changed_at, old.cursor):
            return stored
        return replace(stored, cursor=cursor, replanning=cursor is not None)

    ready_at = state.changed_at + REPLAN_DELAY
    while state.replanning and ready_at <= rt.now() < until:
        items, cursor = table.scan_page(
            rt, subscription_store.TABLE, state.cursor, Limit=REPLAN_PAGE
        )
        if "error" in map_catching(rt, "replan", replan_one, items):
            return Counter(["replanning", "error"])
        _, state = control_store.change(rt, PlanningState, partial(advance, state, cursor))
    return Counter(["replanning"])


def _plan_one(rt: Runtime, state: PlanningState, may_check: bool, subscription_id: str) -> Planned:
    record, now = subscription_store.get(rt, subscription_id), rt.now()
    if record is None or record.due_at is None or record.due_at > now:
        return Planned()
    term = reminders.term_of(record, rt.settings.reminders)
    first_due = planning.first_due_at(record, rt.settings, now)
    if (
        term is None
        or not term.steps
        or (first_due and min(first_due, term.steps[0].opens_at) > now)
    ):
        _move_on(rt, record, first_due, record.planned)
        return Planned()

    contact = contact_store.get(rt, record.subscription.email)
    since = planning.owed_since(record, state)
    records, outcomes = _write_reminders(rt, record, term, contact, since, now)
    check_at, check = None, None
    if not any(m.state == "pending" for m in records.values()):  # else the sender asks for it
        check_at = planning.check_due(record, term, contact, rt.settings, now)
    if check_at and check_at <= now and may_check:
        check, check_at = subscription_id, now + reminders.DAY  # asked again if nothing came of it
    elif check_at and check_at <= now:
        check_at = now + CHECK_SPREAD * (1 + int(digest(subscription_id), 16) % 720) / 720
    due_at = min(filter(None, (check_at, planning.next_step_at(term, now))), default=None)
    _move_on(rt, record, due_at, tuple(sorted(records)))
    return Planned(outcomes, check)


def _write_reminders(
    rt: Runtime,
    record: SubscriptionRecord,
    term: Term,
    contact: Contact,
    since: datetime,
    now: datetime,
) -> tuple[dict[int, Message], tuple[Outcome, ...]]:
    """The term's ledger records by days before, and the outcomes for those written here."""
    subscription = record.subscription
    opened = [step for step in term.steps if step.opens_at <= now]
    leads = dict.fromkeys([*record.planned, *(step.days_before for step in opened)])
    keys = {n: messages.reminder_key(subscription.id, term_date(subscription), n) for n in leads}
    found = table.get_many(rt, ledger.TABLE, keys.values())
    records = {n: found[key] for n, key in keys.items() if key in found}
    written = []

    # Close what an earlier step left pending, so that it cannot go beside the open one.
    open_now = [step.days_before for step in reminders.steps_ahead(term, now)]
    for lead, message in records.items():
        if message.state == "pending" and lead not in open_now:
            closed = ledger.change(rt, message, partial(_close, rt, record, contact, now))
            written += [closed.after] if closed else []
            records[lead] = closed.after if closed else ledger.get(rt, message.key) or message

    for step in opened:
        others = [m for n, m in records.items() if n != step.days_before]
        if reminders.not_owed_reason(term, step, since, planning.reminded_at(others)):
            continue
        nonce = secrets.token_urlsafe(9)
        wanted = planning.new_reminder(record, term, step, contact, rt.settings, now, nonce)
        update = partial(planning.plan, wanted=wanted, now=now)
        seen = records.setdefault(step.days_before, wanted)
        changed = table.change_from(rt, ledger.TABLE, wanted.key, found.get(seen.key), update)
        if changed:
            records[step.days_before] = changed.after
            written.append(changed.after)
    return records, tuple(skip_outcome(m.reason) if m.reason else "planned" for m in written)


def _close(
    rt: Runtime, record: SubscriptionRecord, contact: Contact, now: datetime, message: Message
) -> Message | None:
    decision = decide(message, record, contact, rt.settings, now)
    if not isinstance(decision, Skip):
        return None
    return messages.skip(message, message, decision.reason, now)


def _move_on(
    rt: Runtime, seen: SubscriptionRecord, due_at: datetime | None, planned: tuple[int, ...]
) -> None:
    """Only if nobody wrote meanwhile: a newer write has made it due, and it must stay so."""
    moved = replace(seen, due_at=due_at, planned=planned)
    subscription_store.change(rt, seen, lambda stored: moved if stored == seen else None)
