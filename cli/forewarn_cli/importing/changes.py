"""What one row would do to what is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, get_args

from forewarn.adapters import contact_store, subscription_store, table
from forewarn.adapters.runtime import Runtime
from forewarn.domain.contact import Contact, VerdictResult, import_verdict
from forewarn.domain.subscription import Subscription, SubscriptionRecord, is_stale, merge
from forewarn.domain.values import in_utc
from forewarn_cli.reading import Row

Applied = Literal["added", "changed", "unchanged", "ended", "reactivated", "moved_earlier"]
LeftAlone = Literal["stale", "erased", "overtaken"]
Outcome = Applied | LeftAlone
OUTCOMES, LEFT_ALONE = get_args(Applied), get_args(LeftAlone)
CUTS = ("ended", "moved_earlier")


@dataclass(frozen=True, slots=True)
class Change:
    outcome: Outcome
    seen: SubscriptionRecord | None
    new: Subscription
    verdict: VerdictResult | None = None  # one that the contact lacks


def writes_subscription(change: Change) -> bool:
    return change.outcome != "unchanged" and change.outcome not in LEFT_ALONE


def compare(rt: Runtime, rows: Sequence[Row]) -> list[Change]:
    ids = [row.given["id"] for row in rows]
    stored = table.get_many(rt, subscription_store.TABLE, ids)
    changes = [_change(stored.get(row.given["id"]), row) for row in rows]
    known = contact_store.get_many(
        rt, (c.new.email for c in changes if writes_subscription(c) or c.verdict)
    )
    return [_with_contact(c, known.get(c.new.email), rt.now()) for c in changes]


def _change(seen: SubscriptionRecord | None, row: Row) -> Change:
    old = seen.subscription if seen else None
    new = merge(old, row.given)
    verdict = None if row.verdict == "invalid" and new.confirmed else row.verdict
    return Change(_outcome(old, new), seen, new, verdict)


def _with_contact(change: Change, contact: Contact | None, now: datetime) -> Change:
    if contact and contact.erased_at:
        return Change("erased", change.seen, change.new)
    if contact and change.verdict and not import_verdict(contact, change.verdict, now):
        return Change(change.outcome, change.seen, change.new)
    return change


def _outcome(old: Subscription | None, new: Subscription) -> Outcome:
    if old is None:
        return "added"
    if new == old:
        return "unchanged"
    if is_stale(old, new):
        return "stale"
    if new.status != old.status:
        return "ended" if new.status == "ended" else "reactivated"
    if new.status == "active" and _is_earlier(new.expires_at, old.expires_at):
        return "moved_earlier"
    return "changed"


def _is_earlier(new: date | None, old: date | None) -> bool:
    if new is None or old is None:
        return new is not None
    if isinstance(new, datetime) and isinstance(old, datetime):
        return new < old
    return in_utc(new).date() < in_utc(old).date()
