"""The demo's made-up business: its settings, its subscribers, and how they answer their mail."""

import csv
import random
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from forewarn.adapters import contact_store, ledger, subscription_store
from forewarn.adapters.runtime import Runtime
from forewarn.domain.contact import opt_out
from forewarn.domain.reminders import CATEGORY
from forewarn.usecases.upsert import upsert
from forewarn_cli.local.state import Stack

COLUMNS = "id,email,name,plan,expires_at,confirmed,auto_renew,timezone,locale,last_reminded_at"
SUBSCRIBERS = 80
RENEW_CHANCE, UNSUBSCRIBE_CHANCE = 0.3, 0.04  # after each reminder

SETTINGS = """\
[sender]
address = "billing@example.com"
name = "Example"

[reminders]
days_before = [7, 1]
plans.annual.days_before = [30, 7, 1]
renew_url = "https://example.com/account"
"""

_PLACES = [
    ("America/New_York", "en-US", ["Ann", "Marcus", "Priya", "José", "Dana"]),
    ("Europe/London", "en-GB", ["Imogen", "Tom", "Aisha", "Siân"]),
    ("Europe/Vienna", "de-AT", ["Jörg", "Lena", "Mehmet", "Käthe"]),
]
# How these addresses begin tells the stand-ins what to make of them.
_TROUBLE = ["invalid", "invalid", "invalid", "risky", "risky", "bounce", "softbounce", "complaint"]


def write_sample(path: Path, start: date) -> None:
    rng = random.Random(1)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.split(","))
        for number in range(1, SUBSCRIBERS + 1):
            zone, locale, names = rng.choice(_PLACES)
            trouble = _TROUBLE[number - 1] if number <= len(_TROUBLE) else ""
            domain = "nomail.example.com" if number % 40 == 0 else "example.com"
            email = f"{trouble or 'reader'}{number}@{domain}"
            plan = rng.choice(["Annual", "Annual", "Monthly"])
            expiry = start + timedelta(days=rng.randint(8, 28) if trouble else rng.randint(5, 44))
            confirmed = not trouble and number % 40 != 0 and rng.random() < 0.8
            renews = rng.random() < 0.3
            name = rng.choice(names)
            # The business's former script has sent the 30-day reminders that were due.
            first = expiry - timedelta(days=30)
            reminded = first if plan == "Annual" and first < start else ""
            writer.writerow(
                [f"S{number}", email, name, plan, expiry, confirmed, renews, zone, locale, reminded]
            )


def readers() -> Callable[[Stack], None]:
    """Each night, some of those who got a reminder that day renew, and a few unsubscribe."""
    rng, answered = random.Random(3), 0

    def answer(stack: Stack) -> None:
        nonlocal answered
        rt, todays, answered = stack.rt, stack.ses.mail[answered:], len(stack.ses.mail)
        for mail in todays:
            message, luck = ledger.get(rt, mail.tags["forewarn_id"]), rng.random()
            if not message or not message.subscription_id or "delivered" not in message.facts:
                continue
            if luck < RENEW_CHANCE:
                _renew(rt, message.subscription_id)
            elif luck > 1 - UNSUBSCRIBE_CHANCE:
                contact_store.change(rt, mail.to, lambda c: opt_out(c, CATEGORY, rt.now()))

    return answer


def _renew(rt: Runtime, subscription_id: str) -> None:
    record = subscription_store.get(rt, subscription_id)
    if record and (expiry := record.subscription.expires_at):
        old = record.subscription
        term = timedelta(days=365 if old.plan == "Annual" else 30)
        upsert(rt, {"id": old.id, "email": old.email, "expires_at": expiry + term})
