"""The Subscriptions table, keyed by the owner's id."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from forewarn.adapters import table
from forewarn.adapters.codec import Item
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.table import Changed, Table
from forewarn.domain.address import address_key
from forewarn.domain.subscription import SubscriptionRecord, make_due

LANE = "plan"


def _extras(record: SubscriptionRecord) -> Item:
    lane = table.lane_keys(LANE, record.subscription.id) if record.due_at else {}
    return {"address": {"S": address_key(record.subscription.email)}, **lane}


TABLE = Table("SUBSCRIPTIONS_TABLE", SubscriptionRecord, _extras)


def get(rt: Runtime, subscription_id: str) -> SubscriptionRecord | None:
    return table.get(rt, TABLE, subscription_id)


def change(
    rt: Runtime,
    seen: SubscriptionRecord,
    update: Callable[[SubscriptionRecord], SubscriptionRecord | None],
) -> Changed[SubscriptionRecord] | None:
    return table.change_from(rt, TABLE, seen.subscription.id, seen, lambda t: t and update(t))


def due_ids(rt: Runtime, now: datetime) -> Iterator[str]:
    return table.due_keys(rt, TABLE, LANE, now)


def of_address(rt: Runtime, address: str) -> list[SubscriptionRecord]:
    found = table.get_many(rt, TABLE, table.keys_by_address(rt, TABLE, address_key(address)))
    return [record for record in found.values() if record.subscription.email == address]


def plan_again(rt: Runtime, address: str) -> None:
    """Have the scan look at an address's subscriptions, after a block on its mail was lifted."""
    for record in of_address(rt, address):
        change(rt, record, lambda stored: _touched(stored, rt.now()))


def _touched(record: SubscriptionRecord, now: datetime) -> SubscriptionRecord:
    # Written even if it is due already: a scan that read it earlier must lose its write.
    return replace(make_due(record, now), revision="")
