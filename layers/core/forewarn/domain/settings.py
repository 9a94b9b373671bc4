"""The owner's settings: the text of forewarn.toml, checked."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from forewarn.domain import values
from forewarn.domain.address import parse_address
from forewarn.domain.errors import BadContent, BadInput
from forewarn.domain.message import OnUnknown
from forewarn.domain.subscription import MAX_DAYS_BEFORE

FREE_PROVIDER = "dns"
PROVIDERS = ("ses", "zerobounce", FREE_PROVIDER)


@dataclass(frozen=True)
class Mailbox:
    address: str
    name: str | None = None


@dataclass(frozen=True)
class Reminders:
    days_before: tuple[int, ...] = (3,)  # longest lead first
    send_hours: tuple[int, int] = (9, 21)
    timezone: str = "UTC"
    locale: str = "en"
    renew_url: str | None = None
    plans: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by case-folded name


@dataclass(frozen=True)
class Validation:
    provider: str = "ses"
    days_before: int = 30
    max_checks_per_month: int = 5000
    send_to: tuple[str, ...] = ("valid", "risky")


@dataclass(frozen=True)
class Delivery:
    on_unknown: OnUnknown = "hold"
    track_opens: bool = False
    retention_days: int = 400
    max_per_second: float | None = None
    max_per_day: int | None = None


@dataclass(frozen=True)
class Links:
    base_url: str | None = None


@dataclass(frozen=True)
class Settings:
    sender: Mailbox
    reminders: Reminders = field(default_factory=Reminders)
    validation: Validation = field(default_factory=Validation)
    delivery: Delivery = field(default_factory=Delivery)
    links: Links = field(default_factory=Links)
    source: str = ""  # the TOML, which the scan publishes for the operator's commands


def parse_settings(source: str, filename: str = "forewarn.toml") -> Settings:
    try:
        tables = values.parse_keys(tomllib.loads(source), dict.fromkeys(_SECTIONS, lambda t: t))
        sections = {
            name: record(**values.parse_keys(tables.get(name, {}), parsers, required, f"{name}."))
            for name, (record, required, parsers) in _SECTIONS.items()
        }
    except (BadInput, tomllib.TOMLDecodeError) as error:
        raise BadContent(f"{filename}: {error}") from None
    return Settings(**sections, source=source)


def rules_fingerprint(settings: Settings) -> str:
    """Changes exactly when subscriptions that were planned must be planned again."""
    reminders, validation = settings.reminders, settings.validation
    schedule = (reminders.days_before, reminders.send_hours, reminders.timezone, reminders.plans)
    checks = (validation.provider, validation.days_before, validation.send_to)
    return values.digest(*schedule, *checks)


def _list_of(parser: values.Parser, value: object) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise BadInput(f"{values.quote(value)} is not a list in square brackets")
    return tuple(map(parser, value))


def _steps(value: object) -> tuple[int, ...]:
    days = _list_of(values.whole_number(0, MAX_DAYS_BEFORE), value)
    if len(set(days)) < len(days):
        raise BadInput(f"{values.quote(value)} names a day twice")
    return tuple(sorted(days, reverse=True))


def _hours(value: object) -> tuple[int, ...]:
    hours = _list_of(values.whole_number(0, 24), value)
    if len(hours) != 2 or hours[0] >= hours[1]:
        raise BadInput(f"{values.quote(value)} is not a start and a later end, such as [9, 21]")
    return hours


def _plans(value: object) -> dict[str, tuple[int, ...]]:
    if not isinstance(value, dict):
        raise BadInput("write plans.NAME.days_before = [30, 7]")
    plans = {}
    for name, plan in value.items():
        if name.casefold() in plans:
            raise BadInput(f"{values.quote(name)} is named twice; plans compare without case")
        parsed = values.parse_keys(plan, {"days_before": _steps}, ["days_before"], f"{name}.")
        plans[name.casefold()] = parsed["days_before"]
    return plans


def _send_to(value: object) -> tuple[str, ...]:
    verdicts = _list_of(values.one_of("valid", "risky", "inconclusive"), value)
    if "valid" not in verdicts:
        raise BadInput('must include "valid"')
    return verdicts


def _rate(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0.05 <= value <= 1e6:
        raise BadInput(f"{values.quote(value)} is not a number from 0.05 to 1,000,000")
    return float(value)


def _base_url(value: object) -> str:
    url = values.parse_url(value).rstrip("/")
    # The link and its token must fit one header line of 996 ASCII characters.
    if len(url) > 300 or not url.isascii() or set(url) & set('?#<>"'):
        raise BadInput("must be a plain ASCII link of at most 300 characters, with no query")
    return url


_SECTIONS: dict[str, tuple[type, list[str], dict[str, values.Parser]]] = {
    "sender": (
        Mailbox,
        ["address"],
        {"address": parse_address, "name": lambda value: values.parse_line(value, 100)},
    ),
    "reminders": (
        Reminders,
        [],
        {
            "days_before": _steps,
            "send_hours": _hours,
            "timezone": values.parse_timezone,
            "locale": values.parse_locale,
            "renew_url": values.parse_url,
            "plans": _plans,
        },
    ),
    "validation": (
        Validation,
        [],
        {
            "provider": values.one_of(*PROVIDERS),
            "days_before": values.whole_number(0, MAX_DAYS_BEFORE),
            "max_checks_per_month": values.whole_number(0, 10**9),
            "send_to": _send_to,
        },
    ),
    "delivery": (
        Delivery,
        [],
        {
            "on_unknown": values.one_of("hold", "resend"),
            "track_opens": values.parse_flag,
            "retention_days": values.whole_number(1, 36500),
            "max_per_second": _rate,
            "max_per_day": values.whole_number(1, 10**9),
        },
    ),
    "links": (Links, [], {"base_url": _base_url}),
}
