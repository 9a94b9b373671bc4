"""Everything that an import would change, worked out before anything is written."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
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


@dataclass(frozen=True)
class MassChange:
    """More of a source ended or moved earlier than an ordinary day explains."""

    source: str
    count: int
    running: int


@dataclass(frozen=True)
class Plan:
    counts: Mapping[str, int]  # by outcome, and by whatever else deserves a mention
    examples: Mapping[str, Sequence[Change]]  # by outcome
    cuts: Sequence[MassChange]
    unidentified: Reject | None  # the refused row for whose sake nothing missing is ended
    size: int  # of `changes`
    changes: Callable[[], Iterator[Change]]  # only those that write something


@dataclass
class _Tally:
    spool: IO[bytes]  # a million changes wait on disk, in a file that has no name
    size: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[Change]] = field(default_factory=dict)
    cut: Counter[str] = field(default_factory=Counter)  # by source, like the next
    running: Counter[str] = field(default_factory=Counter)
    sources: set[str] = field(default_factory=set)
    # Hashes take half the memory of ids, and a collision can only spare a subscription.
    listed: set[int] = field(default_factory=set)
    newest: datetime | None = None
    unidentified: Reject | None = None


@contextmanager
def plan_import(
    rt: Runtime, rows: Iterable[Row | Reject], end_missing: bool = False
) -> Iterator[Plan]:
    with tempfile.TemporaryFile() as spool:
        tally = _Tally(spool)
        good = batched(_good_rows(rows, tally, end_missing), table.PAGE)
        for changes in stream_map(rt, partial(compare, rt), good):
            _count(tally, changes)
        ending = tally.sources if end_missing and not tally.unidentified else set()
        # The file's own rows are part of their sources, so cuts that are small among them need
        # no scan to be known as safe.
        if wanted := ending | {cut.source for cut in _cuts(tally)}:
            _scan_sources(rt, tally, wanted, ending)
        yield Plan(
            tally.counts,
            tally.examples,
            _cuts(tally),
            tally.unidentified,
            tally.size,
            partial(_replay, spool),
        )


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


def _good_rows(rows: Iterable[Row | Reject], tally: _Tally, end_missing: bool) -> Iterator[Row]:
    for row in rows:
        if end_missing:
            _note_listed(tally, row)
        if isinstance(row, Row):
            yield row


def _note_listed(tally: _Tally, row: Row | Reject) -> None:
    if isinstance(row, Reject):
        if row.id is None:
            tally.unidentified = tally.unidentified or row
        tally.listed.add(hash(row.id))
        return
    tally.listed.add(hash(row.given["id"]))
    tally.sources.add(row.given.get("source", "default"))
    if updated := row.given.get("updated_at"):
        tally.newest = max(in_utc(updated), tally.newest or in_utc(updated))


def _count(tally: _Tally, changes: Sequence[Change]) -> None:
    for change in changes:
        tally.counts[change.outcome] += 1
        tally.counts["verdicts"] += bool(change.verdict)
        if len(examples := tally.examples.setdefault(change.outcome, [])) < EXAMPLES:
            examples.append(change)
        if change.seen is None:
            continue
        old, new = change.seen.subscription, change.new
        tally.running[old.source] += old.status == "active"
        tally.cut[old.source] += change.outcome in CUTS
        tally.counts["still_ended"] += old.status == new.status == "ended"
        if writes_subscription(change):
            tally.counts["expiry_removed"] += bool(old.expires_at and not new.expires_at)
            tally.counts["address_changed"] += old.email != new.email
            tally.counts["source_changed"] += old.source != new.source
    if writes := [change for change in changes if writes_subscription(change) or change.verdict]:
        tally.size += len(writes)
        pickle.dump(writes, tally.spool)


def _cuts(tally: _Tally) -> list[MassChange]:
    return [
        MassChange(source, count, tally.running[source])
        for source, count in sorted(tally.cut.items())
        if count * 100 > tally.running[source] * SAFE_PERCENT
    ]


def _scan_sources(
    rt: Runtime, tally: _Tally, sources: Collection[str], ending: Collection[str]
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
            if stored.source in ending and hash(stored.id) not in tally.listed:
                # One that was written after the file's latest change is missing for that reason.
                updated = stored.updated_at and in_utc(stored.updated_at)
                newer = updated and tally.newest and updated > tally.newest
                outcome: Outcome = "stale" if newer else "ended"
                missing.append(Change(outcome, record, replace(stored, status="ended")))
                tally.counts["missing"] += not newer
        _count(tally, missing)
    for source in sources:
        tally.running[source] = running[source]


def _replay(spool: IO[bytes]) -> Iterator[Change]:
    end = spool.seek(0, 2)
    spool.seek(0)
    while spool.tell() < end:
        yield from pickle.load(spool)
