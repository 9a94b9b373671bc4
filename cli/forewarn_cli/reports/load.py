"""Subscriptions together with their contacts and ledger records, streamed from a stack."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import chain

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.audit import AuditInput, record_keys, terms_of
from forewarn.domain.subscription import ZONE_SLACK, SubscriptionRecord
from forewarn.domain.values import in_utc
from forewarn_cli.stack import table_scan
from forewarn_cli.stack.batches import stream_map


def stored_inputs(rt: Runtime, first: date, last: date) -> Iterator[AuditInput]:
    """Those with a term that may end on one of those days, in some zone."""

    def is_wanted(record: SubscriptionRecord) -> bool:
        expiries = [record.subscription.expires_at, *(t.expires_at for t in record.past_terms)]
        return any(may_end_in(expiry, first, last) for expiry in expiries)

    everything = table_scan.records(rt, subscription_store.TABLE, "Reading subscriptions")
    return inputs_of(rt, filter(is_wanted, everything))


def inputs_of(rt: Runtime, wanted: Iterable[SubscriptionRecord]) -> Iterator[AuditInput]:
    # Read after the subscription: the scan writes a reminder before it notes having done so.
    return chain.from_iterable(stream_map(rt, partial(_look_up, rt), batched(wanted, table.PAGE)))


def may_end_in(expiry: date | None, first: date, last: date) -> bool:
    return expiry is not None and first - ZONE_SLACK <= in_utc(expiry).date() <= last + ZONE_SLACK


def _look_up(rt: Runtime, batch: Sequence[SubscriptionRecord]) -> list[AuditInput]:
    terms = (audit for record in batch for audit in terms_of(record, rt.settings))
    keys = [key for audit in terms for key in record_keys(audit).values()]
    records = ledger.get_reminders(rt, keys)
    known = contact_store.get_many(rt, (record.subscription.email for record in batch))
    return [AuditInput(record, known[record.subscription.email], records) for record in batch]
