"""Forgetting a person, without ever allowing their mail to be sent again.

The marker goes first, so that nothing new is stored or sent. The rest may be stopped anywhere and
run again.
"""

import time
from collections import Counter
from functools import partial

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain import contact as contacts
from forewarn.domain import message as messages
from forewarn.domain.address import address_key
from forewarn.domain.message import may_have_gone
from forewarn.usecases.lookup import PersonData, gather

SETTLE_SECONDS = 3  # for the indexes, and for a worker that read the contact just before the marker


def erase(rt: Runtime, address: str) -> Counter[str]:
    """Returns how many subscriptions and messages were removed."""
    contact_store.change(rt, address, lambda contact: contacts.erase(contact, rt.now()))
    counts = _remove(rt, gather(rt, address))
    time.sleep(SETTLE_SECONDS)
    counts.update(_remove(rt, gather(rt, address)))
    return counts


def other_addresses(rt: Runtime, person: PersonData) -> list[str]:
    """Addresses that the same subscriptions had earlier, or have now."""
    ids = {person.address, *(m.subscription_id for m in person.messages if m.subscription_id)}
    current = (t.subscription.email for t in subscription_store.get_many(rt, ids).values())
    return sorted({*current, *(message.to for message in person.messages)} - {person.address, ""})


def _remove(rt: Runtime, person: PersonData) -> Counter[str]:
    """Messages first: those to an earlier address can be found only through a subscription."""
    held = [message for message in person.messages if message.to or message.subscription_id]
    ids = (message.subscription_id for message in held if message.subscription_id)
    moved = {
        name: record.subscription.email
        for name, record in subscription_store.get_many(rt, ids).items()
        if record.subscription.email != person.address
    }
    for message in held:
        moved_to = moved.get(message.subscription_id or "")
        changed = ledger.change(
            rt, message, partial(messages.erase, moved_to=moved_to, now=rt.now())
        )
        table.delete(rt, ledger.BODIES, message.key)
        if changed and not moved_to and not may_have_gone(changed.after):
            table.delete(rt, ledger.TABLE, message.key)
    for key in table.keys_by_address(rt, ledger.TABLE, address_key(person.address)):
        if not ledger.is_message_key(key):  # a crash can leave a body without its message
            table.delete(rt, ledger.TABLE, key)
    for record in person.subscriptions:
        table.delete(rt, subscription_store.TABLE, record.subscription.id)
    if subscription_store.get(rt, person.address) is None:  # a deleted one's id may be the address
        table.delete(rt, subscription_store.TABLE, person.address)
    return Counter(subscriptions=len(person.subscriptions), messages=len(held))
