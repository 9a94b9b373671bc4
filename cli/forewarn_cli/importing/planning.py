"""Everything that an import would change, worked out before anything is written."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import IO

from forewarn.adapters import subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.values import in_utc
from forewarn_cli.importing.changes import CUTS, Change, Outcome, compare, writes_subscription
from forewarn_cli.reading import Reject, Row
from forewarn_cli.stack import table_scan
from forewarn_cli.stack.batches import stream_map

SAFE_PERCENT = 5
EXAMPLES = 3


@dataclass
class Plan:
    spool: IO[bytes]  # a million changes wait on disk, in a file that has no name
    size: int = 0  # the changes that write something
    counts: Counter[str] = field(default_factory=Counter)  # by outcome, and other details
    examples: dict[str, list[Change]] = field(default_factory=dict)  # by outcome
    cut: Counter[str] = field(default_factory=Counter)  # ended or moved earlier, by source
    running: Counter[str] = field(default_factory=Counter)  # by source
    sources: set[str] = field(default_factory=set)
    # Hashes take half the memory of ids, and a collision can only spare a subscription.
    listed: set[int] = field(default_factory=set)
    newest: datetime | None = None  # of the rows' updated_at
    unidentified: Reject | None = None  # the refused row for whose sake nothing missing is ended


@contextmanager
def plan_import(
    rt: Runtime, rows: Iterable[Row | Reject], end_missing: bool = False
) -> Iterator[Plan]:
    with tempfile.TemporaryFile() as spool:
        plan = Plan(spool)
        good = batched(_good_rows(rows, plan, end_missing), table.PAGE)
        for changes in stream_map(rt, partial(compare, rt), good):
            _count(plan, changes)
        ending = plan.sources if end_missing and not plan.unidentified else set()
        # The file's own rows are part of their sources, so cuts that are small among them need
        # no scan to be known as safe.
        if wanted := ending.union(large_cuts(plan)):
            _scan_sources(rt, plan, wanted, ending)
        yield plan


def changes_of(plan: Plan) -> Iterator[Change]:
    end = plan.spool.seek(0, 2)
    plan.spool.seek(0)
    while plan.spool.tell() < end:
        yield from pickle.load(plan.spool)


def large_cuts(plan: Plan) -> list[str]:
    """The sources of which more is ended or moved earlier than an ordinary day explains."""
    return sorted(s for s, cut in plan.cut.items() if cut * 100 > plan.running[s] * SAFE_PERCENT)


def likely_duplicates(rt: Runtime, plan: Plan) -> Iterator[tuple[str, str]]:
    """Ids to be added, each with that of a stored subscription which looks like the same one.

    A file whose ids have changed adds everyone again, so a few of the added are enough to tell.
    """
    for change in plan.examples.get("added", ()):
        new = change.new
        for record in subscription_store.of_address(rt, new.email):
            old = record.subscription
            if old.status == new.status == "active" and old.expires_at == new.expires_at:
                yield new.id, old.id
                break


def _good_rows(rows: Iterable[Row | Reject], plan: Plan, end_missing: bool) -> Iterator[Row]:
    for row in rows:
        if end_missing:
            _note_listed(plan, row)
        if isinstance(row, Row):
            yield row


def _note_listed(plan: Plan, row: Row | Reject) -> None:
    if isinstance(row, Reject):
        if row.id is None:
            plan.unidentified = plan.unidentified or row
        plan.listed.add(hash(row.id))
        return
    plan.listed.add(hash(row.given["id"]))
    plan.sources.add(row.given.get("source", "default"))
    if updated := row.given.get("updated_at"):
        plan.newest = max(in_utc(updated), plan.newest or in_utc(updated))


def _count(plan: Plan, changes: Sequence[Change]) -> None:
    for change in changes:
        plan.counts[change.outcome] += 1
        plan.counts["verdicts"] += bool(change.verdict)
        if len(examples := plan.examples.setdefault(change.outcome, [])) < EXAMPLES:
            examples.append(change)
        if change.seen is None or change.seen.forget_at:
            continue
        old, new = change.seen.subscription, change.new
        plan.running[old.source] += old.status == "active"
        plan.cut[old.source] += change.outcome in CUTS
        plan.counts["still_ended"] += old.status == new.status == "ended"
        if writes_subscription(change):
            plan.counts["expiry_removed"] += bool(old.expires_at and not new.expires_at)
            plan.counts["address_changed"] += old.email != new.email
            plan.counts["source_changed"] += old.source != new.source
    if writes := [change for change in changes if writes_subscription(change) or change.verdict]:
        plan.size += len(writes)
        pickle.dump(writes, plan.spool)


def _scan_sources(
    rt: Runtime, plan: Plan, sources: Collection[str], ending: Collection[str]
) -> None:
    running: Counter[str] = Counter()
    everything = table_scan.records(rt, subscription_store.TABLE, "Reading subscriptions")
    for page in batched(everything, table.PAGE):
        missing = []
        for record in page:
            stored = record.subscription
            if stored.source not in sources or stored.status != "active":
                continue
            running[stored.source] += 1
            if stored.source in ending and hash(stored.id) not in plan.listed:
                # One that was written after the file's latest change is missing for that reason.
                updated = stored.updated_at and in_utc(stored.updated_at)
                newer = updated and plan.newest and updated > plan.newest
                outcome: Outcome = "stale" if newer else "ended"
                given = {"id": stored.id, "status": "ended"}
                missing.append(Change(outcome, record, replace(stored, status="ended"), given))
                plan.counts["missing"] += not newer
        _count(plan, missing)
    for source in sources:
        plan.running[source] = running[source]
