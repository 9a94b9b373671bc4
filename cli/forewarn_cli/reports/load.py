"""Subscriptions together with their contacts and ledger records, streamed from a stack."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import chain

from forewarn.adapters import ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain.audit import Case, record_keys
from forewarn.domain.subscription import ZONE_SLACK, Tracked
from forewarn.domain.values import in_utc
from forewarn_cli.importing.changes import contacts_of
from forewarn_cli.stack import table_scan
from forewarn_cli.stack.batches import batched, patiently, streamed


def stored_cases(rt: Runtime, first: date, last: date) -> Iterator[Case]:
    """Those whose current or previous term may end on one of those days, in some zone."""
    everything = table_scan.records(rt, subscription_store.TABLE, "Reading subscriptions")
    wanted = (
        tracked
        for tracked in everything
        if may_end_in(tracked.subscription.expires_at, first, last)
        or may_end_in(tracked.previous_expiry, first, last)
    )
    return cases_of(rt, wanted)


def cases_of(rt: Runtime, wanted: Iterable[Tracked]) -> Iterator[Case]:
    # Read after the subscription: the scan writes a reminder before it notes having done so.
    return chain.from_iterable(streamed(rt, partial(_look_up, rt), batched(wanted, table.PAGE)))


def may_end_in(expiry: date | None, first: date, last: date) -> bool:
    return expiry is not None and first - ZONE_SLACK <= in_utc(expiry).date() <= last + ZONE_SLACK


def _look_up(rt: Runtime, batch: Sequence[Tracked]) -> list[Case]:
    keys = [key for tracked in batch for key in record_keys(tracked, rt.settings)]
    records = patiently(lambda: table.get_many(rt, ledger.TABLE, keys))
    known = contacts_of(rt, (tracked.subscription.email for tracked in batch))
    return [Case(tracked, known[tracked.subscription.email], records) for tracked in batch]
