"""Everything stored about one address, found by key and index, never by a scan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from forewarn.adapters import contact_store, ledger, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain.address import parse_address
from forewarn.domain.audit import record_keys
from forewarn.domain.contact import Contact
from forewarn.domain.errors import BadInput, NotFound
from forewarn.domain.message import Message
from forewarn.domain.subscription import MAX_DAYS_BEFORE, SubscriptionRecord
from forewarn.domain.values import parse_id, quote

EVERY_LEAD = range(MAX_DAYS_BEFORE + 1)  # the steps may have been edited since a mail went


@dataclass(frozen=True)
class PersonData:
    address: str
    contact: Contact
    subscriptions: Sequence[SubscriptionRecord]
    messages: Sequence[Message]  # oldest first; some may have gone to an earlier address


def gather(rt: Runtime, address: str, known: SubscriptionRecord | None = None) -> PersonData:
    """`known` is one of the address's subscriptions, which the index may not list yet."""
    found = [
        *subscription_store.of_address(rt, address),
        known or subscription_store.get(rt, address),
    ]
    own = {t.subscription.id: t for t in found if t and t.subscription.email == address}
    keys = (key for t in own.values() for key in record_keys(t, rt.settings, EVERY_LEAD))
    messages = {m.key: m for m in ledger.of_address(rt, address) if m.to == address}
    messages |= table.get_many(rt, ledger.TABLE, keys)
    return PersonData(
        address,
        contact_store.get(rt, address),
        [own[name] for name in sorted(own)],
        sorted(messages.values(), key=lambda message: (message.owed_at, message.key)),
    )


def is_empty(person: PersonData) -> bool:
    return not (person.contact.revision or person.subscriptions or person.messages)


def find(rt: Runtime, name: str) -> tuple[PersonData | None, Message | None]:
    """The person that an address or a subscription's id names, and the message that an id does."""
    try:
        name = parse_id(name)
    except BadInput as error:
        raise BadInput(f"the address or id {error}") from None
    message = ledger.find(rt, name)
    person = None
    with suppress(BadInput):
        person = gather(rt, parse_address(name))
    if (person is None or not person.subscriptions) and (
        record := subscription_store.get(rt, name)
    ):
        person = gather(rt, record.subscription.email, record)
    if person and is_empty(person):
        person = None
    if person is None and message is None:
        raise NotFound(
            f"nothing is stored for {quote(name)}: no address, subscription or message; "
            "check the spelling, or whether the last import held it"
        )
    return person, message
