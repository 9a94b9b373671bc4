"""The writes of an import. Each stands alone, so it may be stopped anywhere and run again."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from functools import partial

from forewarn.adapters import contact_store, subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.contact import import_verdict
from forewarn.domain.subscription import SubscriptionRecord, write
from forewarn_cli.importing.changes import Change, Outcome, writes_subscription
from forewarn_cli.importing.planning import Plan, changes_of, plan_import
from forewarn_cli.reading import Reject, Row
from forewarn_cli.stack.batches import stream_map


def carry_out(rt: Runtime, plan: Plan) -> Generator[bool, None, None]:
    """For each change in turn, whether it was written. Corrects the plan's counts if not."""
    work = _unless_erased(rt, changes_of(plan))
    for change, outcome in stream_map(rt, partial(_apply, rt), work):
        plan.counts[change.outcome] -= 1
        plan.counts[outcome] += 1
        yield outcome == change.outcome


def store_rows(rt: Runtime, rows: Iterable[Row | Reject]) -> Counter[str]:
    """Write the good rows with no preview and no question. Returns the counts by outcome."""
    with plan_import(rt, rows) as plan:
        for _ in carry_out(rt, plan):
            pass
    return +plan.counts


def _unless_erased(rt: Runtime, changes: Iterable[Change]) -> Iterator[tuple[Change, bool]]:
    """Asked again just before writing, since the plan may be many minutes old."""
    for batch in batched(changes, table.PAGE):
        known = contact_store.get_many(rt, (change.new.email for change in batch))
        for change in batch:
            yield change, known[change.new.email].erased_at is None


def _apply(rt: Runtime, work: tuple[Change, bool]) -> tuple[Change, Outcome]:
    change, allowed = work
    if not allowed:
        return change, "erased"
    # The verdict goes first: once the subscription is there, the scan may pay for a check.
    if change.verdict:
        update = partial(import_verdict, result=change.verdict, now=rt.now())
        contact_store.change(rt, change.new.email, update)
    if writes_subscription(change) and not _store(rt, change):
        return change, "overtaken"
    return change, change.outcome


def _store(rt: Runtime, change: Change) -> bool:
    """False if the owner's fields were written since the plan, for that write is the newer."""
    planned_from = change.seen and change.seen.subscription
    latest: list[SubscriptionRecord | None] = []

    def update(stored: SubscriptionRecord | None) -> SubscriptionRecord | None:
        latest.append(stored)
        if (stored and stored.subscription) != planned_from:
            return None
        return write(stored, change.new, rt.now())

    if table.change_from(rt, subscription_store.TABLE, change.new.id, change.seen, update):
        return True
    return latest[-1] is not None and latest[-1].subscription == change.new
