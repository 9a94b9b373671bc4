"""When a reminder goes: the steps of a term, in the reader's calendar."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from forewarn.domain.settings import Reminders
from forewarn.domain.subscription import Subscription, SubscriptionRecord

NotOwed = Literal["term_too_short", "already_reminded", "ends_at_midnight", "not_known_in_time"]

CATEGORY = "reminders"
DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Step:
    days_before: int
    day: date
    opens_at: datetime
    closes_at: datetime


@dataclass(frozen=True, slots=True)
class Term:
    zone: ZoneInfo
    send_hours: tuple[int, int]
    last_day: date
    ends_at: datetime
    started_on: date | None
    reminded_on: date | None  # by a former system
    steps: tuple[Step, ...]


def term_of(record: SubscriptionRecord, rules: Reminders) -> Term | None:
    """The running term, or None if the subscription has ended or never will."""
    subscription = record.subscription
    expiry = subscription.expires_at
    if expiry is None or subscription.status == "ended":
        return None
    zone = ZoneInfo(subscription.timezone or rules.timezone)
    last_day = local_day(expiry, zone)
    ends_at = expiry if isinstance(expiry, datetime) else at_hour(last_day + DAY, 0, zone)
    leads = leads_of(subscription, rules)
    days = [last_day - lead * DAY for lead in leads]
    closings = [*(at_hour(day, 0, zone) for day in days[1:]), ends_at]
    steps = []
    for lead, day, closes_at in zip(leads, days, closings, strict=False):
        opens_at = at_hour(day, rules.send_hours[0], zone)
        if opens_at >= ends_at:  # waiting for the send hours would outlast the subscription
            opens_at = at_hour(day, 0, zone)
        steps.append(Step(lead, day, opens_at, closes_at))
    started = subscription.started_at or record.implied_start
    started = started and local_day(started, zone)
    reminded = subscription.last_reminded_at and local_day(subscription.last_reminded_at, zone)
    return Term(zone, rules.send_hours, last_day, ends_at, started, reminded, tuple(steps))


def leads_of(subscription: Subscription, rules: Reminders) -> tuple[int, ...]:
    return rules.plans.get((subscription.plan or "").strip().casefold(), rules.days_before)


def local_day(moment: date, zone: ZoneInfo) -> date:
    return moment.astimezone(zone).date() if isinstance(moment, datetime) else moment


def at_hour(day: date, hour: int, zone: ZoneInfo) -> datetime:
    """An hour from 0 to 24 on the reader's clock. One that the clock skips is the next to come."""
    return (datetime.combine(day, time(), zone) + timedelta(hours=hour)).astimezone(UTC)


def days_left(term: Term, now: datetime) -> int:
    return (term.last_day - local_day(now, term.zone)).days


def send_time(term: Term, step: Step, earliest: datetime) -> datetime | None:
    """The first instant from `earliest` at which the step's mail may go, if there is one."""
    moment = max(earliest, step.opens_at)
    today = local_day(moment, term.zone)
    start, end = (at_hour(today, hour, term.zone) for hour in term.send_hours)
    if not start <= moment < end:
        morning = start if moment < start else at_hour(today + DAY, term.send_hours[0], term.zone)
        if morning < term.ends_at:
            moment = morning
    return moment if moment < step.closes_at else None


def good_until(term: Term, step: Step, now: datetime) -> datetime:
    """How long a mail that may go now, worded for now, may still go."""
    today = local_day(now, term.zone)
    limits = (step.closes_at, at_hour(today, term.send_hours[1], term.zone))
    return min(at_hour(today + DAY, 0, term.zone), *(limit for limit in limits if limit > now))


def not_owed_reason(
    term: Term, step: Step, owed_since: datetime, reminded_at: datetime | None = None
) -> NotOwed | None:
    """Why the step is not owed, if it is not. `reminded_at` is our latest mail of another step."""
    if term.started_on and step.day <= term.started_on:
        return "term_too_short"
    reminders = (term.reminded_on, reminded_at and local_day(reminded_at, term.zone))
    if any(day and day >= step.day for day in reminders):
        return "already_reminded"
    if step.opens_at >= step.closes_at:
        return "ends_at_midnight"
    if send_time(term, step, owed_since) is None:
        return "not_known_in_time"
    return None


def owed_step(term: Term, days_before: int | None) -> Step | None:
    """The step with that offset, unless the term lacks it or never owed it."""
    for step in term.steps:
        if step.days_before == days_before and not not_owed_reason(term, step, step.opens_at):
            return step
    return None


def steps_ahead(term: Term, now: datetime) -> list[Step]:
    """The steps whose mail can still go."""
    return [step for step in term.steps if not_owed_reason(term, step, now) is None]


def morning_of(term: Term, days_before: int) -> datetime:
    return at_hour(term.last_day - days_before * DAY, term.send_hours[0], term.zone)
