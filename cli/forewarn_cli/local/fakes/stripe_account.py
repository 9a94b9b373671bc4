"""Filling the fake Stripe's account, and the signed events that tell of its changes."""

import copy
import hmac
import json
from datetime import timedelta
from typing import Any, Literal

from forewarn.domain import values
from forewarn.wiring import now
from forewarn_cli.local.fakes.stripe import API_VERSION, SIGNING_SECRET, Json, Stripe
from forewarn_cli.local.fakes.wire import Request

Shape = Literal["current", "old", "thin"]
OLD_VERSION = "2020-08-27"  # from before periods moved to the items
WEBHOOK_PATH = "/webhooks/stripe"


def _unix_time(value: object) -> int:
    return int(values.in_utc(values.parse_moment(value)).timestamp())


# What `POST /_local/stripe` takes.
PARSERS: dict[str, values.Parser] = {
    "id": values.parse_slug,
    "email": values.optional(values.parse_line),
    "name": values.parse_line,
    "product": values.parse_line,
    "period_end": _unix_time,
    "amount_due": values.whole_number(0, 10**12),
    "currency": lambda value: values.parse_currency(value).lower(),
    "status": values.parse_slug,
    "cancel_at_period_end": values.parse_flag,
    "webhook": values.parse_flag,
}


def put(state: Stripe, subscription_id: str, **given: Any) -> Json:
    """Make or change a subscription. Keys that are not taken out here are Stripe's own."""
    customer_id = given.get("customer", f"cus_{subscription_id}")
    subscription = state.objects.setdefault(subscription_id, _new(subscription_id, customer_id))
    blank = {"id": subscription["customer"], "object": "customer", "email": None}
    customer = state.objects.setdefault(subscription["customer"], blank)
    for name in ("email", "name", "preferred_locales"):
        if name in given:
            customer[name] = given.pop(name)
    first_item = subscription["items"]["data"][0]
    product_id = first_item["price"]["product"]
    if "product" in given or product_id not in state.objects:
        name = given.pop("product", "Pro")
        product_id = first_item["price"]["product"] = f"prod_{values.digest(name)[:14]}"
        state.objects[product_id] = {"id": product_id, "object": "product", "name": name}
    if "period_end" in given:
        end = given.pop("period_end")
        first_item |= {"current_period_start": end - 365 * 86400, "current_period_end": end}
    if "amount_due" in given:
        state.amounts_due[subscription_id] = given.pop("amount_due")
    subscription |= given
    return subscription


def event(changed: Json, action: str = "updated", shape: Shape = "current") -> Json:
    """Tells of a subscription or a customer as it is now."""
    kind = changed["object"]
    event_type = f"customer.subscription.{action}" if kind == "subscription" else f"{kind}.{action}"
    common = {"id": f"evt_{values.digest(changed, action)}", "livemode": False}
    if shape == "thin":
        related = {"id": changed["id"], "type": kind, "url": f"/v1/{kind}s/{changed['id']}"}
        thin = {"object": "v2.core.event", "type": f"v1.{event_type}", "related_object": related}
        return common | thin | {"created": values.format_moment(now())}
    snapshot = copy.deepcopy(changed)
    if shape == "old" and kind == "subscription":
        for item in snapshot["items"]["data"]:
            for name in ("current_period_start", "current_period_end"):
                snapshot[name] = item.pop(name)
    return common | {
        "object": "event",
        "type": event_type,
        "api_version": OLD_VERSION if shape == "old" else API_VERSION,
        "created": int(now().timestamp()),
        "data": {"object": snapshot},
    }


def signed(
    body: Json | bytes, secret: str = SIGNING_SECRET, age: timedelta = timedelta()
) -> Request:
    """The request that Stripe would make, had it signed the body that long ago."""
    raw = body if isinstance(body, bytes) else json.dumps(body, indent=2).encode()
    signed_at = str(int((now() - age).timestamp()))
    signature = hmac.new(secret.encode(), signed_at.encode() + b"." + raw, "sha256").hexdigest()
    headers = {
        "content-type": "application/json; charset=utf-8",
        "stripe-signature": f"t={signed_at},v1={signature}",
    }
    return Request("POST", WEBHOOK_PATH, headers, raw)


def _new(subscription_id: str, customer_id: str) -> Json:
    start = int(now().timestamp())
    price = {"object": "price", "product": "", "recurring": {"interval": "year"}}
    item = {
        "id": f"si_{subscription_id}",
        "object": "subscription_item",
        "current_period_start": start,
        "current_period_end": start + 365 * 86400,
        "price": price,
    }
    return {
        "id": subscription_id,
        "object": "subscription",
        "customer": customer_id,
        "status": "active",
        "currency": "usd",
        "collection_method": "charge_automatically",
        "cancel_at_period_end": False,
        **dict.fromkeys(("cancel_at", "ended_at", "pause_collection", "schedule", "trial_end")),
        "items": {"object": "list", "data": [item], "has_more": False},
    }
