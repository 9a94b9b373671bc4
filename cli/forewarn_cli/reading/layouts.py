"""The exports that are recognised by their headers, and what their columns mean.

Column names are given folded. A key that is not a subscription's field is an input for `derive`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forewarn.domain.errors import BadInput
from forewarn.domain.values import in_utc, quote
from forewarn_cli.reading.cells import meanings, read_flag, read_id, read_text, trimmed
from forewarn_cli.reading.headers import fold

Values = Mapping[str, Any]
DATE_INPUTS = ("next_payment", "end")


@dataclass(frozen=True)
class Layout:
    name: str
    signature: str  # the columns that it is known by
    columns: Mapping[str, str]
    derive: Callable[[Values], dict[str, Any]]
    derived: Mapping[str, Sequence[str]]  # each field that `derive` may give, and from what
    statuses: Mapping[str, str] = field(default_factory=dict)
    zone: str | None = None  # of times that name none
    home: str | None = None  # where its abbreviations of zones come from


def _rebilling(cell: str) -> bool:
    word = fold(cell)
    if word in ("active", "enabled"):
        return True
    if word in ("", "none", "cancelled", "canceled", "suspended", "paused", "stopped", "pending"):
        return False
    raise BadInput(f"{quote(cell)} is not a MemberPress status; to ignore it, --set auto_renew=no")


INPUT_PARSERS: Mapping[str, Callable[[str], Any]] = {
    "state": fold,
    "stopping": read_flag,
    "renewing": read_flag,
    "rebilling": _rebilling,
    "price": read_text,
    "product": read_text,
    "person": read_id,
    "level": read_id,
    "checked": read_flag,
    "valid": lambda cell: read_flag(cell) if trimmed(cell) else None,
}

_STRIPE_KEY = re.compile(r"(price|plan|prod)_[A-Za-z0-9]{14,}")


def _stripe(row: Values) -> dict[str, Any]:
    plan, product = row.get("price"), row.get("product")
    if not plan or (product and _STRIPE_KEY.fullmatch(plan) and not _STRIPE_KEY.fullmatch(product)):
        plan = product
    return {"auto_renew": not row.get("stopping"), "plan": plan}


def _woocommerce(row: Values) -> dict[str, Any]:
    payment = row.get("next_payment")
    stopping = row.get("stopping") or row.get("state", "").endswith("pendingcancel")
    return {"expires_at": payment or row.get("end"), "auto_renew": bool(payment) and not stopping}


def _paid_memberships(row: Values) -> dict[str, Any]:
    payment, end = row.get("next_payment"), row.get("end")
    renews = bool(payment and (not end or in_utc(payment) < in_utc(end)))
    person, level = row.get("person"), row.get("level")
    return {
        "id": f"{person}:{level}" if person and level else person,
        "expires_at": payment if renews else end,
        "auto_renew": renews,
    }


def _recurly(row: Values) -> dict[str, Any]:
    stopping = row.get("end") or row.get("state") in ("canceled", "cancelled")
    return {
        "expires_at": row.get("end") or row.get("next_payment"),
        "auto_renew": row.get("renewing", True) and not stopping,
    }


def _home_made(row: Values) -> dict[str, Any]:
    if not row.get("checked") or row.get("valid") is None:
        return {}
    return {"verdict": "valid" if row["valid"] else "invalid"}


_WOO = meanings("active pendingcancel", "onhold cancelled expired pending switched trash")

LAYOUTS = (
    Layout(
        name="Stripe",
        signature="id customeremail status currentperiodendutc",
        columns={
            "id": "id",
            "email": "customeremail",
            "name": "customername",
            "price": "plan",
            "product": "product",
            "status": "status",
            "started_at": "currentperiodstartutc",
            "expires_at": "currentperiodendutc",
            "stopping": "cancelatperiodend",
        },
        derive=_stripe,
        derived={"auto_renew": ["stopping"], "plan": ["price", "product"]},
        statuses=meanings(
            "active trialing pastdue",
            "canceled cancelled unpaid paused incomplete incompleteexpired ended",
        ),
        zone="UTC",
    ),
    Layout(
        name="WooCommerce",
        signature="subscriptionid subscriptionstatus billingemail nextpaymentdate enddate",
        columns={
            "id": "subscriptionid",
            "email": "billingemail",
            "name": "billingfirstname",
            "status": "subscriptionstatus",
            "state": "subscriptionstatus",
            "next_payment": "nextpaymentdate",
            "end": "enddate",
            "stopping": "requiresmanualrenewal",
        },
        derive=_woocommerce,
        derived={"expires_at": DATE_INPUTS, "auto_renew": ["next_payment", "stopping", "state"]},
        statuses=_WOO | {f"wc{word}": status for word, status in _WOO.items()},
        zone="UTC",
    ),
    Layout(
        name="Paid Memberships Pro",
        signature="id email membership membershipid expires",
        columns={
            "person": "id",
            "level": "membershipid",
            "email": "email",
            "name": "firstname",
            "plan": "membership",
            "next_payment": "nextpaymentdate",
            "end": "expires",
        },
        derive=_paid_memberships,
        derived={"id": ["person", "level"], "expires_at": DATE_INPUTS, "auto_renew": DATE_INPUTS},
    ),
    Layout(
        name="Recurly",
        signature="uuid email state currentperiodendsat",
        columns={
            "id": "uuid",
            "email": "email",
            "plan": "planname",
            "status": "state",
            "state": "state",
            "renewing": "autorenew",
            "next_payment": "currentperiodendsat",
            "end": "expiresat",
        },
        derive=_recurly,
        derived={"expires_at": ["end", "next_payment"], "auto_renew": ["renewing", "state", "end"]},
        statuses=meanings(
            "active canceled cancelled intrial live pastdue", "expired failed paused future"
        ),
        home="America/Chicago",
    ),
    Layout(
        name="MemberPress",
        signature="id useremail productname expiresat status",
        columns={
            "id": "id",
            "email": "useremail",
            "name": "firstname",
            "plan": "productname",
            "expires_at": "expiresat",
            "rebilling": "status",
        },
        derive=lambda row: {"auto_renew": row.get("rebilling")},
        derived={"auto_renew": ["rebilling"]},
        zone="UTC",
    ),
    Layout(
        name="a table with validts",
        signature="email validts",
        columns={
            "id": "username",
            "name": "username",
            "email": "email",
            "expires_at": "validts",
            "confirmed": "confirmed",
            "checked": "checked",
            "valid": "valid",
        },
        derive=_home_made,
        derived={"verdict": ["checked", "valid"]},
    ),
)


def recognise(header: Sequence[str]) -> Layout | None:
    names = set(map(fold, header))
    return next((layout for layout in LAYOUTS if names >= set(layout.signature.split())), None)
