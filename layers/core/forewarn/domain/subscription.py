"""A subscription as its owner states it, and what a write to it changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, Literal

from forewarn.domain import values
from forewarn.domain.address import parse_address
from forewarn.domain.errors import BadInput
from forewarn.domain.values import in_utc, optional

MAX_DAYS_BEFORE = 120
MAX_FIELDS = 50
NEW_TERM = timedelta(days=28)  # an expiry moved this much later starts a new term

# Across all zones, a calendar day begins and ends within this of the same date in UTC.
ZONE_SLACK = timedelta(days=2)
LONGEST_LEAD = timedelta(days=MAX_DAYS_BEFORE) + ZONE_SLACK

FieldValue = str | int | float | bool | None


@dataclass(frozen=True, slots=True)
class Subscription:
    id: str
    email: str
    expires_at: date | datetime | None
    confirmed: bool = False
    name: str | None = None
    plan: str | None = None
    renew_url: str | None = None
    timezone: str | None = None
    locale: str | None = None
    auto_renew: bool = False
    status: Literal["active", "ended"] = "active"
    started_at: date | datetime | None = None
    last_reminded_at: date | datetime | None = None
    updated_at: date | datetime | None = None
    source: str = "default"
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SubscriptionRecord:
    """A subscription with what Forewarn keeps about it."""

    subscription: Subscription
    owed_since: datetime  # steps that had closed by then were never owed
    due_at: datetime | None = None  # when the scan must next look at it
    previous_expiry: date | datetime | None = None
    expiry_changed_at: datetime | None = None
    implied_start: date | datetime | None = None  # stands in for a missing started_at
    planned: tuple[int, ...] = ()  # this term's steps in the ledger, by days before
    revision: str = ""


def parse_fields(value: object) -> dict[str, FieldValue]:
    if not isinstance(value, Mapping) or len(value) > MAX_FIELDS:
        raise BadInput(f"must be an object with at most {MAX_FIELDS} keys")
    for key, entry in value.items():
        values.parse_line(key, 100)
        if isinstance(entry, str):
            values.parse_text(entry)
        elif entry is not None and not (isinstance(entry, int | float) and abs(entry) < 1e30):
            raise BadInput(f"{values.quote(key)} must be text, a number, true, false or null")
    return dict(value)


PARSERS: Mapping[str, values.Parser] = {
    "id": values.parse_id,
    "email": parse_address,
    "expires_at": optional(values.parse_moment),
    "confirmed": optional(values.parse_flag, False),
    "name": optional(values.parse_text),
    "plan": optional(values.parse_text),
    "renew_url": optional(values.parse_url),
    "timezone": optional(values.parse_timezone),
    "locale": optional(values.parse_locale),
    "auto_renew": optional(values.parse_flag, False),
    "status": optional(values.one_of("active", "ended"), "active"),
    "started_at": optional(values.parse_moment),
    "last_reminded_at": optional(values.parse_moment),
    "updated_at": optional(values.parse_moment),
    "source": optional(values.parse_id, "default"),
    "fields": lambda value: {} if value is None else parse_fields(value),
}


def parse_subscription(given: object) -> Subscription:
    parsed = values.parse_keys(given, PARSERS, required=("email", "expires_at"))
    return Subscription(**{"id": parsed["email"], **parsed})


def as_json(subscription: Subscription) -> dict[str, Any]:
    """The inverse of `parse_subscription`."""
    entries = {name: getattr(subscription, name) for name in PARSERS}
    return {k: values.format_moment(v) if isinstance(v, date) else v for k, v in entries.items()}


def merge(stored: Subscription | None, given: Mapping[str, Any]) -> Subscription:
    """The stored subscription with the given, already parsed fields laid over it."""
    if stored is None:
        return Subscription(**given)
    merged = replace(stored, **{**given, "fields": {**stored.fields, **given.get("fields", {})}})
    if "started_at" not in given and _is_new_term(stored.expires_at, merged.expires_at):
        return replace(merged, started_at=None)  # it described the old term
    return merged


def is_stale(stored: Subscription, new: Subscription) -> bool:
    if stored.updated_at is None or new.updated_at is None:
        return False
    return in_utc(new.updated_at) < in_utc(stored.updated_at)


def write(
    stored: SubscriptionRecord | None, new: Subscription, now: datetime
) -> SubscriptionRecord:
    """What to store for a write by the owner: `stored` itself if it is stale or changes nothing."""
    if stored is None:
        return make_due(SubscriptionRecord(new, owed_since=now), now)
    old = stored.subscription
    if new == old or is_stale(old, new):
        return stored
    record = replace(stored, subscription=new)
    if _timing(new) != _timing(old):
        record = replace(record, owed_since=now)
    if new.expires_at != old.expires_at:
        record = replace(
            record,
            previous_expiry=old.expires_at,
            expiry_changed_at=now,
            implied_start=_implied_start(stored, new),
            planned=stored.planned if term_date(new) == term_date(old) else (),
        )
    return make_due(record, now)


def make_due(record: SubscriptionRecord, now: datetime) -> SubscriptionRecord:
    """Due early enough for any reminder rules, so that no writer needs to know them."""
    subscription = record.subscription
    if subscription.expires_at is None or subscription.status == "ended":
        return replace(record, due_at=None)
    expiry = in_utc(subscription.expires_at)
    long_over = expiry + ZONE_SLACK < now and record.due_at is None
    return replace(record, due_at=None if long_over else expiry - LONGEST_LEAD)


def term_date(subscription: Subscription) -> date | None:
    """The date that names a term. It does not depend on the reader's zone."""
    expiry = subscription.expires_at
    return expiry.date() if isinstance(expiry, datetime) else expiry


def term_key(subscription_id: str, term: date | None) -> str:
    return values.digest("term", subscription_id, str(term))


def _timing(subscription: Subscription) -> tuple[object, ...]:
    s = subscription
    return s.expires_at, s.status, s.plan, s.timezone, s.started_at, s.last_reminded_at


def _is_new_term(old: date | None, new: date | None) -> bool:
    # By dates, so that a February shortened by a clock change still counts as 28 days.
    return bool(old and new and in_utc(new).date() - in_utc(old).date() >= NEW_TERM)


def _implied_start(stored: SubscriptionRecord, new: Subscription) -> date | None:
    for start in (stored.subscription.expires_at, stored.implied_start):
        if _is_new_term(start, new.expires_at):
            return start
    return None
