"""Counting the reminders and paid checks that the days ahead hold, if nobody renews."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, datetime

from forewarn.domain import capacity, planning
from forewarn.domain import contact as contacts
from forewarn.domain.audit import AuditContext, AuditInput, TermAudit, audit_terms
from forewarn.domain.capacity import Limits
from forewarn.domain.contact import Contact
from forewarn.domain.message import Message
from forewarn.domain.reminders import DAY
from forewarn.domain.settings import FREE_PROVIDER, Settings
from forewarn.domain.values import in_utc
from forewarn_cli.output.formatting import plural

SETTLED = -1  # in place of a day: the address needs no check, whatever else names it


@dataclass
class Forecast:
    start: datetime
    days: int
    owed: Counter[date] = field(default_factory=Counter)  # reminders
    barred: Counter[date] = field(default_factory=Counter)  # those known to be skipped
    other_mail: Counter[date] = field(default_factory=Counter)
    checks: Counter[date] = field(default_factory=Counter)
    at_once: Counter[str] = field(
        default_factory=lambda: Counter(reminders=0, other_mail=0, checks=0)
    )


def end_of(outlook: Forecast) -> datetime:
    return in_utc(outlook.start.date() + outlook.days * DAY)


def days_of(outlook: Forecast) -> list[date]:
    return [outlook.start.date() + n * DAY for n in range(outlook.days)]


def mail_on(outlook: Forecast, day: date) -> int:
    return outlook.owed[day] - outlook.barred[day] + outlook.other_mail[day]


def add_cases(outlook: Forecast, cases: Iterable[AuditInput], view: AuditContext) -> None:
    """An address is checked once, however many subscriptions name it; those wait on disk."""
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE wanted (address TEXT, seconds REAL)")
        spool.executemany("INSERT INTO wanted VALUES (?, ?)", _counted(outlook, cases, view))
        query = "SELECT min(seconds) AS first FROM wanted GROUP BY address HAVING first >= 0"
        for (seconds,) in spool.execute(query):
            outlook.checks[(outlook.start + seconds * DAY / 86400).date()] += 1
            outlook.at_once["checks"] += seconds == 0


def add_other_mail(outlook: Forecast, messages: Iterable[Message]) -> None:
    for message in messages:
        if message.state == "pending" and message.owed_at < end_of(outlook):
            outlook.other_mail[max(message.owed_at, outlook.start).date()] += 1
            outlook.at_once["other_mail"] += message.owed_at <= outlook.start


def quota_needed(outlook: Forecast) -> int:
    """The SES daily quota of which Forewarn's share for reminders covers the busiest day."""
    busiest = max(mail_on(outlook, day) for day in days_of(outlook))
    share = capacity.ACCOUNT_SHARE * (1 - capacity.URGENT_QUOTA_SHARE)
    return math.ceil((busiest + 1) / share) if busiest else 0


def shortfalls(outlook: Forecast, settings: Settings, limits: Limits, spent: int) -> Iterator[str]:
    """`spent` is the checks already paid for in the first month."""
    opens, closes = settings.reminders.send_hours
    by_rate = int(limits.per_second * (closes - opens) * 3600)
    by_quota = capacity.quota_of(limits, "bulk")
    allowed = min(by_rate, by_quota)
    over = [
        day
        for day in days_of(outlook)
        if outlook.owed[day] - outlook.barred[day] > allowed
        or mail_on(outlook, day) > limits.per_day
    ]
    if over:
        worst, delivery = max(over, key=lambda day: mail_on(outlook, day)), settings.delivery
        if by_rate < by_quota:
            limit = f"{limits.per_second:g} a second during send_hours"
            fix = "raise max_per_second" if delivery.max_per_second else "ask SES for a higher rate"
        else:
            limit, fix = "the daily quota", f"ask SES for {quota_needed(outlook):,} a day"
            fix = "raise max_per_day" if delivery.max_per_day == limits.per_day else fix
        yield (
            f"Mail falls short on {plural(len(over), 'day')}: {worst} has "
            f"{mail_on(outlook, worst):,}, and {limit} allows {allowed:,} reminders; {fix}."
        )
    months = Counter({f"{outlook.start:%Y-%m}": spent})
    for day, count in outlook.checks.items():
        months[f"{day:%Y-%m}"] += count
    budget = settings.validation.max_checks_per_month
    for month, count in sorted(months.items()):
        if count > budget and outlook.checks:
            yield (
                f"The check budget falls short in {month}: up to {count:,} checks, and "
                f"max_checks_per_month is {budget:,}; raise it, or mark addresses as confirmed."
            )


def _counted(
    outlook: Forecast, cases: Iterable[AuditInput], view: AuditContext
) -> Iterator[tuple[str, float]]:
    """Count the reminders, and yield each address with the seconds until its check."""
    end, is_paid = end_of(outlook), view.settings.validation.provider != FREE_PROVIDER
    last_day = (end - DAY).date()
    for case in cases:
        subscription = case.tracked.subscription
        if is_paid and (subscription.confirmed or _has_verdict(case.contact, view)):
            yield subscription.email, SETTLED
        for account in audit_terms(case, view):
            for fate in account.fates:
                if fate.opens_at and fate.opens_at < end:
                    day = min(fate.at.date(), last_day)
                    outlook.owed[day] += 1
                    outlook.barred[day] += bool(account.bar)
                    outlook.at_once["reminders"] += fate.opens_at <= view.now and not account.bar
            if is_paid and (moment := _check_at(account, case.contact, view)) and moment < end:
                yield subscription.email, (moment - outlook.start).total_seconds()


def _has_verdict(contact: Contact, view: AuditContext) -> bool:
    return contacts.check_time(contact, view.settings.validation, view.now) is None


def _check_at(account: TermAudit, contact: Contact, view: AuditContext) -> datetime | None:
    """Ahead of its mail, or else when a reminder finds it unchecked."""
    tracked = account.tracked
    if account.closed_by or account.bar or tracked.subscription.confirmed:
        return None
    ahead = planning.check_due(tracked, account.term, contact, view.settings, view.now)
    moments = [ahead, *(fate.at for fate in account.fates if fate.opens_at)]
    return min(filter(None, moments), default=None)
