"""What a forecast is made from: a file's rows, a stack, or the rows laid over a stack."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime

from forewarn.adapters import ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain.audit import AuditInput
from forewarn.domain.capacity import UNLIMITED, Limits, SesLimits, limits_of
from forewarn.domain.contact import Contact, import_verdict, new_contact
from forewarn.domain.message import Lane, Message
from forewarn.domain.settings import Delivery
from forewarn.domain.subscription import SubscriptionRecord, merge, write
from forewarn_cli.reading import Row
from forewarn_cli.reports.load import inputs_of, may_end_in


def file_inputs(
    rows: Iterable[Row], now: datetime, last: date, rt: Runtime | None = None
) -> Iterator[AuditInput]:
    """The rows that expire by `last`, as an import at `now` would leave them."""
    wanted = (row for row in rows if may_end_in(row.given["expires_at"], now.date(), last))
    for batch in batched(wanted, 10 * table.PAGE):
        ids = [row.given["id"] for row in batch]
        stored = table.get_many(rt, subscription_store.TABLE, ids) if rt else {}
        written = [_written(stored.get(row.given["id"]), row, now) for row in batch]
        fresh = (
            AuditInput(record, new_contact(record.subscription.email), {}) for record in written
        )
        for row, given in zip(batch, inputs_of(rt, written) if rt else fresh, strict=True):
            checked: Contact | None = None
            if row.verdict:
                checked = import_verdict(given.contact, row.verdict, now)
            yield replace(given, contact=checked) if checked else given


def pending_mail(rt: Runtime, lane: Lane) -> Iterator[Message]:
    for keys in batched(ledger.due_keys(rt, lane), table.PAGE):
        yield from table.get_many(rt, ledger.TABLE, keys).values()


def limits_for(delivery: Delivery, account: SesLimits | None) -> Limits:
    """With no account to ask, only the owner's own limits are known."""
    account = account or SesLimits(UNLIMITED, UNLIMITED)
    limits = limits_of(delivery, account)
    return Limits(min(limits.per_second, account.per_second), min(limits.per_day, account.per_day))


def _written(stored: SubscriptionRecord | None, row: Row, now: datetime) -> SubscriptionRecord:
    return write(stored, merge(stored.subscription if stored else None, row.given), now)
