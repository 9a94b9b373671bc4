"""Forgetting a person, without ever allowing their mail to be sent again.

The marker goes first, so that nothing new is stored or sent. The rest may be stopped anywhere and
run again.
"""

import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import partial

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain.address import address_key
from forewarn.domain.contact import Contact
from forewarn.domain.message import FINAL, DeliveryEvent, Message, Transition, may_have_gone, reopen
from forewarn.domain.subscription import SubscriptionRecord
from forewarn.usecases.lookup import PersonData, gather

SETTLE_SECONDS = 3  # for the indexes, and for a worker that read the contact just before the marker


def erase(rt: Runtime, address: str) -> Counter[str]:
    """Returns how many subscriptions and messages were removed."""
    contact_store.change(rt, address, lambda contact: _marker(contact, rt.now()))
    counts = _sweep(rt, gather(rt, address))
    time.sleep(SETTLE_SECONDS)
    counts.update(_sweep(rt, gather(rt, address)))
    return counts


def other_addresses(rt: Runtime, dossier: PersonData) -> list[str]:
    """Addresses that the same subscriptions had earlier, or have now."""
    ids = {dossier.address, *(m.subscription_id for m in dossier.messages if m.subscription_id)}
    current = (
        t.subscription.email for t in table.get_many(rt, subscription_store.TABLE, ids).values()
    )
    return sorted({*current, *(message.to for message in dossier.messages)} - {dossier.address, ""})


def _marker(contact: Contact, now: datetime) -> Contact:
    """A hash, and what the person objected to: that must hold even if they sign up again."""
    return Contact(
        contact.key,
        opted_out=contact.opted_out,
        suppression=contact.suppression,
        erased_at=contact.erased_at or now,
        revision=contact.revision,
    )


def _sweep(rt: Runtime, dossier: PersonData) -> Counter[str]:
    """Messages first: those to an earlier address can be found only through a subscription."""
    held = [message for message in dossier.messages if message.to or message.subscription_id]
    ids = (message.subscription_id for message in held if message.subscription_id)
    moved = {
        name: tracked
        for name, tracked in table.get_many(rt, subscription_store.TABLE, ids).items()
        if tracked.subscription.email != dossier.address
    }
    for message in held:
        kept_for = moved.get(message.subscription_id or "")
        changed = ledger.change(rt, message, partial(_blanked, kept_for=kept_for, now=rt.now()))
        table.delete(rt, ledger.BODIES, ledger.BODY + message.key)
        if changed and not kept_for and not may_have_gone(changed.after):
            table.delete(rt, ledger.TABLE, message.key)
    for key in table.keys_by_address(rt, ledger.TABLE, address_key(dossier.address)):
        if key.startswith(ledger.BODY):  # a crash can leave one without its message
            table.delete(rt, ledger.BODIES, key)
    for tracked in dossier.subscriptions:
        table.delete(rt, subscription_store.TABLE, tracked.subscription.id)
    return Counter(subscriptions=len(dossier.subscriptions), messages=len(held))


def _blanked(message: Message, kept_for: SubscriptionRecord | None, now: datetime) -> Message:
    """The record with nothing personal in it. Its hashed key is what forbids a repeat.

    `kept_for` is its subscription, if that lives on at another address.
    """
    blank = replace(
        message,
        to="",
        subscription_id=kept_for.subscription.id if kept_for else None,
        caller_id=None,
        ses_id=None,
        facts={name: DeliveryEvent(fact.at) for name, fact in message.facts.items()},
        history=tuple(Transition(change.at, change.state) for change in message.history),
    )
    if message.state in FINAL:
        return blank
    if kept_for and not may_have_gone(message):
        return reopen(blank, now, "an address was erased", to=kept_for.subscription.email)
    return replace(
        blank,
        state="skipped",
        reason="withdrawn",
        waiting_for=None,
        due_at=None,
        was_unknown=may_have_gone(message),
        history=(*blank.history, Transition(now, "skipped", "erased")),
    )
