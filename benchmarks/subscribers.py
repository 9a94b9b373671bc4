"""Made-up subscribers and their reminders, written straight to the tables.

The items are the product's own. Writing them in batches, with no condition, is ten times quicker.
"""

import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any

from benchmarks import dynalite
from benchmarks.dynalite import Dynalite
from forewarn.adapters import ledger, subscription_store, table
from forewarn.adapters.codec import Item, encode
from forewarn.adapters.runtime import batched
from forewarn.domain import contact as contacts
from forewarn.domain import planning, reminders
from forewarn.domain.settings import Settings
from forewarn.domain.subscription import Subscription, SubscriptionRecord, make_due
from forewarn.wiring import now


def people(
    group: str, numbers: range, expiry: date, confirmed: bool = True
) -> Iterator[Subscription]:
    for n in numbers:
        address = f"{group}.person{n:07}@example.com"
        yield Subscription(f"sub_{group}_{n:014}", address, expiry, confirmed, f"Person {n}", "Pro")


def store(tables: Dynalite, given: Iterable[Subscription]) -> None:
    """As an import leaves them."""
    items = (
        _item(subscription_store.TABLE, s.id, make_due(SubscriptionRecord(s, now()), now()))
        for s in given
    )
    _put(tables, "SubscriptionsTable", items)


def store_planned(tables: Dynalite, given: Iterable[Subscription], settings: Settings) -> None:
    """As a scan leaves them once their only reminder is open and waits in the ledger."""
    stored, waiting, moment = [], [], now()
    for subscription in given:
        record = SubscriptionRecord(subscription, moment)
        term = reminders.term_of(record, settings.reminders)
        assert term
        [step], reader = term.steps, contacts.new_contact(subscription.email)
        nonce = secrets.token_urlsafe(9)
        message = planning.new_reminder(record, term, step, reader, settings, moment, nonce)
        record = replace(record, due_at=None, planned=(step.days_before,))
        stored.append(_item(subscription_store.TABLE, subscription.id, record))
        waiting.append(_item(ledger.TABLE, message.key, message))
    _put(tables, "SubscriptionsTable", stored)
    _put(tables, "MessagesTable", waiting)


def _item(kind: table.Table[Any], key: str, record: Any) -> Item:
    record = replace(record, revision=secrets.token_urlsafe(12))
    fixed = {"pk": {"S": key}, "format": {"N": str(table.FORMAT)}}
    return fixed | encode(record) | kind.extras(record)


def _put(tables: Dynalite, name: str, items: Iterable[Item]) -> None:
    for batch in batched(items, 25):
        request = {"RequestItems": {name: [{"PutRequest": {"Item": item}} for item in batch]}}
        reply = dynalite.call(tables, "BatchWriteItem", json.dumps(request).encode())
        if json.loads(reply.body).get("UnprocessedItems") != {}:
            raise RuntimeError(f"dynalite did not store a batch: {reply.body.decode()}")
