"""Barring addresses on an operator's word, and lifting such bars."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from forewarn.adapters import contact_store, subscription_store, table
from forewarn.adapters.runtime import Runtime, batched
from forewarn.domain import contact as contacts
from forewarn.domain.contact import Contact, Verdict, import_verdict
from forewarn.domain.reminders import CATEGORY
from forewarn_cli.stack.batches import stream_map

KINDS = ("opt-out", "bounce", "complaint", "invalid")


@dataclass(frozen=True)
class Block:
    kind: str
    category: str  # of an opt-out
    lift: bool


def to_change(rt: Runtime, addresses: Sequence[str], bar: Block) -> list[str]:
    now = rt.now()
    batches = stream_map(rt, partial(contact_store.get_many, rt), batched(addresses, table.PAGE))
    return [
        address
        for known in batches
        for address, contact in known.items()
        if _applied(contact, bar, now) != contact
    ]


def carry_out(rt: Runtime, addresses: Sequence[str], bar: Block) -> Iterator[bool]:
    """For each address in turn, whether it changed."""

    def apply(address: str) -> bool:
        rule = partial(_applied, bar=bar, now=rt.now())
        changed = contact_store.change(rt, address, rule)
        if bar.lift:  # the reminder that is open now was skipped, and is owed again
            subscription_store.plan_again(rt, address)
        return changed is not None

    return stream_map(rt, apply, addresses)


def _applied(contact: Contact, bar: Block, now: datetime) -> Contact:
    if bar.lift:
        return _lifted(contact, bar, now)
    if bar.kind == "opt-out":
        return contacts.opt_out(contact, bar.category, now)
    if bar.kind == "invalid":
        return import_verdict(contact, "invalid", now) or contact
    return contacts.suppress(contact, bar.kind, now)


def _lifted(contact: Contact, bar: Block, now: datetime) -> Contact:
    """Only the kind that was named: lifting a bounce must not undo a complaint."""
    if bar.kind == "opt-out":
        muted = () if bar.category == CATEGORY else contact.muted_terms
        return replace(contacts.lift_opt_out(contact, bar.category), muted_terms=muted)
    if bar.kind == "invalid":
        if contact.verdict is None or contact.verdict.result == "valid":
            return contact
        return replace(contact, verdict=Verdict("valid", "owner", now, "set by an operator"))
    if contact.suppression and contact.suppression.cause == bar.kind:
        contact = replace(contact, suppression=None)
    return replace(contact, soft_bounces={}) if bar.kind == "bounce" else contact
