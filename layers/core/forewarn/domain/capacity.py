"""The send rate, the daily quota and the monthly check budget, shared by all workers.

A worker reserves a run of evenly spaced slots for its whole batch in one write. Urgent mail does
not queue behind bulk reservations: it takes slots at once, and bulk slots move back by as much.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from forewarn.domain.message import EVENT_GRACE, Lane
from forewarn.domain.settings import Delivery

RateLane = Literal[Lane, "checks"]

ACCOUNT_SHARE = 0.8  # of SES's limits, leaving the rest to the account's other senders
URGENT_QUOTA_SHARE = 0.1
DUE_NOW_BUDGET_SHARE = 0.2  # of the month's checks, which checking ahead may not touch
REFUNDS_KEPT = 25
UNLIMITED = 10**9


@dataclass(frozen=True, slots=True)
class SesLimits:
    """SES's limits. Until SES has been asked, those of its sandbox."""

    per_second: float = 1.0
    per_day: int = 200
    sent_today: int = 0
    read_at: datetime | None = None
    revision: str = ""


@dataclass(frozen=True, slots=True)
class Limits:
    per_second: float
    per_day: int


@dataclass(frozen=True, slots=True)
class RateLimiter:
    free_at: Mapping[str, datetime] = field(default_factory=dict)  # by lane
    yielded_seconds: float = 0.0  # how far urgent mail has ever moved bulk slots back
    booked: int = 0  # slots ever reserved
    by_hour: Mapping[str, int] = field(default_factory=dict)  # the last day's, by epoch hour
    revision: str = ""


@dataclass(frozen=True, slots=True)
class Reservation:
    starts_at: datetime
    count: int
    gap_seconds: float
    first_serial: int
    yielded_seconds: float
    hour: str


@dataclass(frozen=True, slots=True)
class Budget:
    """Paid checks in one calendar month (UTC)."""

    spent: int = 0
    refunds: tuple[str, ...] = ()  # the latest, by token
    revision: str = ""


def limits_of(delivery: Delivery, account: SesLimits) -> Limits:
    return Limits(
        delivery.max_per_second or account.per_second * ACCOUNT_SHARE,
        delivery.max_per_day or int(account.per_day * ACCOUNT_SHARE),
    )


def quota_of(limits: Limits, lane: RateLane) -> int:
    kept = 0 if lane == "urgent" else int(limits.per_day * URGENT_QUOTA_SHARE)
    return limits.per_day - kept


def used_today(limiter: RateLimiter, now: datetime) -> int:
    return sum(_last_day(limiter, now).values())


def quota_left(limiter: RateLimiter, limits: Limits, lane: RateLane, now: datetime) -> int:
    return max(0, quota_of(limits, lane) - used_today(limiter, now))


def available(
    limiter: RateLimiter,
    limits: Limits,
    lane: RateLane,
    wanted: int,
    now: datetime,
    latest: datetime,
) -> Reservation:
    """As many of the wanted slots as the quota allows and as start by `latest`."""
    starts_at = max(now, limiter.free_at.get(lane, now))
    fit = (latest - starts_at).total_seconds() * limits.per_second // 1 + 1
    count = max(0, min(wanted, int(fit), quota_left(limiter, limits, lane, now)))
    gap = 1 / limits.per_second
    return Reservation(
        starts_at, count, gap, limiter.booked, limiter.yielded_seconds, str(_hour(now))
    )


def reserve(
    limiter: RateLimiter, reservation: Reservation, lane: RateLane, now: datetime
) -> RateLimiter:
    if not reservation.count:
        return limiter
    length = timedelta(seconds=reservation.count * reservation.gap_seconds)
    free_at = {**limiter.free_at, lane: reservation.starts_at + length}
    yielded = limiter.yielded_seconds
    if lane == "urgent":
        free_at["bulk"] = max(now, free_at.get("bulk", now)) + length
        yielded += length.total_seconds()
    by_hour = _last_day(limiter, now)
    by_hour[reservation.hour] = by_hour.get(reservation.hour, 0) + reservation.count
    booked = limiter.booked + reservation.count
    return replace(
        limiter, free_at=free_at, yielded_seconds=yielded, booked=booked, by_hour=by_hour
    )


def release(limiter: RateLimiter, reservation: Reservation, unused: int) -> RateLimiter:
    """Return quota for slots in which SES accepted nothing."""
    left = max(0, limiter.by_hour.get(reservation.hour, 0) - unused)
    return replace(limiter, by_hour={**limiter.by_hour, reservation.hour: left})


def slot_time(reservation: Reservation, index: int, yielded_seconds: float = 0.0) -> datetime:
    moved = max(0.0, yielded_seconds - reservation.yielded_seconds)
    return reservation.starts_at + timedelta(seconds=index * reservation.gap_seconds + moved)


def drain_hours(backlog: int, limiter: RateLimiter, limits: Limits, now: datetime) -> float:
    """Roughly how long a backlog of bulk mail will take."""
    beyond_today = max(0, backlog - quota_left(limiter, limits, "bulk", now))
    return max(backlog / limits.per_second / 3600, 24 * beyond_today / quota_of(limits, "bulk"))


def events_missing(limiter: RateLimiter, heard_through: datetime | None, now: datetime) -> bool:
    """Whether mail went a while ago, and no event has come for it or for any later mail."""
    hours = [int(hour) for hour, count in _last_day(limiter, now).items() if count]
    if not hours:
        return False
    heard = heard_through or datetime.fromtimestamp(0, UTC)
    overdue = now - EVENT_GRACE
    last_slot = max(limiter.free_at.values()) - timedelta(minutes=1)  # it ends after its mail went
    if heard < last_slot < overdue:
        return True
    return any(_hour(heard) < hour < _hour(overdue) for hour in hours)


def ahead_limit(monthly: int) -> int:
    """Once this many of the month's checks are spent, no address is checked ahead of its mail."""
    return monthly - int(monthly * DUE_NOW_BUDGET_SHARE)


def affordable(budget: Budget, monthly: int, due_now: int, ahead: int) -> int:
    """How many checks the budget covers, taking those for mail that is due now first."""
    first = max(0, min(due_now, monthly - budget.spent))
    return first + max(0, min(ahead, ahead_limit(monthly) - budget.spent - first))


def refund(budget: Budget, units: int, token: str) -> Budget:
    """Once for each token: a write whose reply was lost may be tried again on its own result."""
    if token in budget.refunds:
        return budget
    refunds = (*budget.refunds, token)[-REFUNDS_KEPT:]
    return replace(budget, spent=max(0, budget.spent - units), refunds=refunds)


def _hour(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)


def _last_day(limiter: RateLimiter, now: datetime) -> dict[str, int]:
    # 25 hours, so that any rolling 24 lie within them.
    return {hour: n for hour, n in limiter.by_hour.items() if int(hour) >= _hour(now) - 24}
