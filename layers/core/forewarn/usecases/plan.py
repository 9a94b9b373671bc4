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
from forewarn.domain.reminders import Term
from forewarn.domain.subscription import SubscriptionRecord, term_date
from forewarn.domain.values import digest
from forewarn.usecases.batch import ERRORS, map_catching, pages, tally
from forewarn.usecases.review import skip_metric

CHECKS_WAITING = 200  # few, so that a check for mail that is due now is never far back
CHECK_SPREAD = timedelta(hours=12)  # over which checks that must wait are spread
REPLAN_DELAY = timedelta(minutes=2)  # until then, one may still be planning by the old rules
REPLAN_PAGE = 500


@dataclass(frozen=True)
class Planned:
    metrics: tuple[str, ...] = ()
    check: str | None = None  # the subscription's id, if its address is to be checked now


def plan(rt: Runtime, rules: PlanningState, may_check: bool, until: datetime) -> Counter[str]:
    counts: Counter[str] = Counter()
    for page in pages(rt, subscription_store.due_ids(rt, rt.now()), until):
        room = may_check and queues.depth(rt, "validate")[0] < CHECKS_WAITING
        results = map_catching(rt, "plan", partial(_plan_one, rt, rules, room), page)
        planned = [result for result in results if isinstance(result, Planned)]
        queues.enqueue(rt, "validate", "subscription", [p.check for p in planned if p.check])
        counts += tally(results) + tally(metric for p in planned for metric in p.metrics)
    return counts


def replan(rt: Runtime, rules: PlanningState, until: datetime) -> Counter[str]:
    """After the rules change, bring forward each subscription that they owe something sooner."""
    if not rules.replanning or not rules.changed_at:
        return Counter()

    def sooner(tracked: SubscriptionRecord) -> SubscriptionRecord | None:
        look = planning.first_due_at(tracked, rt.settings, rt.now())
        is_sooner = look and (tracked.due_at is None or look < tracked.due_at)
        return replace(tracked, due_at=look) if is_sooner else None

    def replan_one(item: Item) -> None:
        subscription_store.change(rt, table.read_item(subscription_store.TABLE, item), sooner)

    def advance(old: PlanningState, cursor: str | None, stored: PlanningState) -> PlanningState:
        if (stored.changed_at, stored.cursor) != (old.changed_at, old.cursor):
            return stored
        return replace(stored, cursor=cursor, replanning=cursor is not None)

    counts, ready_at = Counter(["Replanning"]), rules.changed_at + REPLAN_DELAY
    while rules.replanning and ready_at <= rt.now() < until:
        items, cursor = table.scan_page(
            rt, subscription_store.TABLE, rules.cursor, Limit=REPLAN_PAGE
        )
        if ERRORS in map_catching(rt, "replan", replan_one, items):
            return counts + Counter([ERRORS])
        _, rules = control_store.change(rt, PlanningState, partial(advance, rules, cursor))
    return counts


def _plan_one(rt: Runtime, rules: PlanningState, may_check: bool, subscription_id: str) -> Planned:
    tracked, now = subscription_store.get(rt, subscription_id), rt.now()
    if tracked is None or tracked.due_at is None or tracked.due_at > now:
        return Planned()
    term = reminders.term_of(tracked, rt.settings.reminders)
    look = planning.first_due_at(tracked, rt.settings, now)
    if term is None or not term.steps or (look and min(look, term.steps[0].opens_at) > now):
        _move_on(rt, tracked, look, tracked.planned)
        return Planned()

    contact = contact_store.get(rt, tracked.subscription.email)
    since = max(tracked.owed_since, rules.owed_since or tracked.owed_since)
    records, metrics = _write_reminders(rt, tracked, term, contact, since, now)
    check_at, check = None, None
    if not any(m.state == "pending" for m in records.values()):  # else the sender asks for it
        check_at = planning.check_due(tracked, term, contact, rt.settings, now)
    if check_at and check_at <= now and may_check:
        check, check_at = subscription_id, now + reminders.DAY  # asked again if nothing came of it
    elif check_at and check_at <= now:
        check_at = now + CHECK_SPREAD * (1 + int(digest(subscription_id), 16) % 720) / 720
    due_at = min(filter(None, (check_at, planning.next_step_at(term, now))), default=None)
    _move_on(rt, tracked, due_at, tuple(sorted(records)))
    return Planned(metrics, check)


def _write_reminders(
    rt: Runtime,
    tracked: SubscriptionRecord,
    term: Term,
    contact: Contact,
    since: datetime,
    now: datetime,
) -> tuple[dict[int, Message], tuple[str, ...]]:
    """The term's ledger records by days before, and the metrics for those written here."""
    subscription = tracked.subscription
    opened = [step for step in term.steps if step.opens_at <= now]
    leads = dict.fromkeys([*tracked.planned, *(step.days_before for step in opened)])
    keys = {n: messages.reminder_key(subscription.id, term_date(subscription), n) for n in leads}
    found = table.get_many(rt, ledger.TABLE, keys.values())
    records = {n: found[key] for n, key in keys.items() if key in found}
    written = []

    # Close what an earlier step left pending, so that it cannot go beside the open one.
    open_now = [step.days_before for step in reminders.steps_ahead(term, now)]
    for lead, record in records.items():
        if record.state == "pending" and lead not in open_now:
            closed = ledger.change(rt, record, partial(_close, rt, tracked, contact, now))
            written += [closed.after] if closed else []
            records[lead] = closed.after if closed else ledger.get(rt, record.key) or record

    for step in opened:
        others = [m for n, m in records.items() if n != step.days_before]
        reminded_at = max(
            (m.claimed_at for m in others if m.claimed_at and messages.may_have_gone(m)),
            default=None,
        )
        if reminders.not_owed_reason(term, step, since, reminded_at):
            continue
        nonce = secrets.token_urlsafe(9)
        wanted = planning.new_reminder(tracked, term, step, contact, rt.settings, now, nonce)
        rule = partial(planning.plan, wanted=wanted, now=now)
        seen = records.setdefault(step.days_before, wanted)
        changed = table.change_from(rt, ledger.TABLE, wanted.key, found.get(seen.key), rule)
        if changed:
            records[step.days_before] = changed.after
            written.append(changed.after)
    return records, tuple(skip_metric(m.reason) if m.reason else "Planned" for m in written)


def _close(
    rt: Runtime, tracked: SubscriptionRecord, contact: Contact, now: datetime, message: Message
) -> Message | None:
    decision = decide(message, tracked, contact, rt.settings, now)
    if not isinstance(decision, Skip):
        return None
    return messages.skip(message, message, decision.reason, now)


def _move_on(
    rt: Runtime, seen: SubscriptionRecord, due_at: datetime | None, planned: tuple[int, ...]
) -> None:
    """Only if nobody wrote meanwhile: a newer write has made it due, and it must stay so."""
    moved = replace(seen, due_at=due_at, planned=planned)
    subscription_store.change(rt, seen, lambda stored: moved if stored == seen else None)
