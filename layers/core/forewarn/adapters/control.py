"""The Control table: a few small records that the whole fleet shares."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from forewarn.adapters import table
from forewarn.adapters.runtime import Runtime
from forewarn.adapters.table import Table
from forewarn.domain import capacity
from forewarn.domain.capacity import Booking, Limits, Pace

R = TypeVar("R")


def get(rt: Runtime, kind: type[R], name: str = "") -> R:
    """The record of that kind, or its defaults if none is stored."""
    return table.get(rt, Table("CONTROL_TABLE", kind), _key(kind, name)) or kind()


def change(rt: Runtime, kind: type[R], rule: Callable[[R], R], name: str = "") -> tuple[R, R]:
    """The record before and after."""
    before = after = kind()

    def apply(stored: R | None) -> R | None:
        nonlocal before, after
        before = stored or kind()
        after = rule(before)
        return None if after == before else after

    table.change(rt, Table("CONTROL_TABLE", kind), _key(kind, name), apply)
    return before, after


def book(
    rt: Runtime, limits: Limits, queue: str, wanted: int, latest: datetime, name: str = ""
) -> Booking:
    now = rt.now()

    def offer(pace: Pace) -> Booking:
        return capacity.offer(pace, limits, queue, wanted, now, latest)

    before, _ = change(rt, Pace, lambda pace: capacity.book(pace, offer(pace), queue, now), name)
    return offer(before)


def month_of(now: datetime) -> str:
    """The name of the month's Budget record."""
    return f"{now:%Y-%m}"


def _key(kind: type, name: str) -> str:
    return f"{kind.__name__.lower()}:{name}".rstrip(":")
