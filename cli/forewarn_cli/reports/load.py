"""Subscriptions together with their contacts and ledger records, streamed from a stack."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import chain

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.audit import AuditInput, record_keys
from forewarn.domain.subscription import ZONE_SLACK, SubscriptionRecord
from forewarn.domain.values import in_utc
from forewarn_cli.stack import table_scan
from forewarn_cli.stack.batches import stream_map


def stored_inputs(rt: Runtime, first: date, last: date) -> Iterator[AuditInput]:
    """Those whose current or previous term may end on one of those days, in some zone."""
    everything = table_scan.records(rt, subscription_store.TABLE, "Reading subscriptions")
    wanted = (
        record
        for record in everything
        if may_end_in(record.subscription.expires_at, first, last)
        or may_end_in(record.previous_expiry, first, last)
    )
    return inputs_of(rt, wanted)


def inputs_of(rt: Runtime, wanted: Iterable[SubscriptionRecord]) -> Iterator[AuditInput]:
    # Read after the subscription: the scan writes a reminder before it notes having done so.
    return chain.from_iterable(stream_map(rt, partial(_look_up, rt), batched(wanted, table.PAGE)))


def may_end_in(expiry: date | None, first: date, last: date) -> bool:
    return expiry is not None and first - ZONE_SLACK <= in_utc(expiry).date() <= last + ZONE_SLACK


def _look_up(rt: Runtime, batch: Sequence[SubscriptionRecord]) -> list[AuditInput]:
    keys = [key for record in batch for key in record_keys(record, rt.settings)]
    records = table.get_many(rt, ledger.TABLE, keys)
    known = contact_store.get_many(rt, (record.subscription.email for record in batch))
    return [AuditInput(record, known[record.subscription.email], records) for record in batch]
