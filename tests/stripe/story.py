"""Twelve seeded days of a business on Stripe, whose events are lost, repeated and reordered.

`python -m tests.stripe.story` plays longer ones.
"""

import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from forewarn.wiring import now
from forewarn_cli.local import faults
from forewarn_cli.local.fakes import stripe, stripe_account
from forewarn_cli.local.stack import running
from tests.stripe import judge, shop
from tests.support import START, content_folder, run

STEPS, DAYS = [5, 2], 12
TICK = timedelta(hours=3)  # longer than a look holds
FATES = ("prompt", "prompt", "lost", "lost", "late", "repeated")
SETTINGS = {"reminders": {"days_before": STEPS, "combine": True}, **shop.ON}


@dataclass
class Story:
    stack: object
    rng: random.Random
    histories: dict = field(default_factory=lambda: defaultdict(list))
    fetches: dict = field(default_factory=lambda: defaultdict(list))
    under_way: list = field(default_factory=list)  # events, each with when it arrives
    counts: Counter = field(default_factory=Counter)


def play(stack, seed, customers, fault_rate):
    """The judge's complaints, and what happened."""
    story = Story(stack, random.Random(seed))
    rng = story.rng
    stack.stripe.before_reply = lambda path: story.fetches[path.split("/")[-1]].append(now())
    for number in range(customers):
        end = START + timedelta(days=rng.randint(6, DAYS), hours=12)
        truth = {"email": f"c{number // 2}@example.com", "end": end, "cents": 11900}
        happen(story, f"sub_{number}", truth | dict.fromkeys(["leaving", "over", "free"], False))
    assert shop.command(stack, "sync", "stripe").code == 0
    injected = faults.inject(stack, fault_rate, seed)
    stack.stripe.misbehave = lambda _: misbehave(story, fault_rate)

    restless = list(story.histories)[customers // 5 :]
    while now() < START + timedelta(days=DAYS):
        for subscription_id in restless:
            if rng.random() < 0.04:
                truth = story.histories[subscription_id][-1][1]
                happen(story, subscription_id, truth | some_change(rng, truth))
        arrive(story)
        run(stack, seconds=TICK.total_seconds())

    mails = shop.said(stack)
    found = list(judge.complaints(mails, story.histories, story.fetches))
    found += unsettled(story, set(story.histories) - set(restless), mails)
    amounts = sum(mail.amount != "None" for mail in mails)
    return found, story.counts + Counter(mails=len(mails), amounts=amounts, aws=injected.total())


def some_change(rng, truth):
    return rng.choice(
        [
            {"leaving": not truth["leaving"]},
            {"leaving": not truth["leaving"]},
            {"free": not truth["free"]},
            {"cents": rng.randint(100, 99999)},
            {"email": f"moved{rng.randrange(10**6)}@example.com"},
            {"end": truth["end"] + timedelta(days=rng.choice([1, 30]))},
            {"over": True},
        ]
    )


def happen(story, subscription_id, truth):
    history, rng, account = story.histories[subscription_id], story.rng, story.stack.stripe
    end, by_date = int(truth["end"].timestamp()), rng.random() < 0.5
    changed = stripe_account.put(
        account,
        subscription_id,
        email=truth["email"],
        period_end=end,
        amount_due=truth["cents"],
        status="canceled" if truth["over"] else "active",
        cancel_at=end if truth["leaving"] and by_date else None,
        cancel_at_period_end=truth["leaving"] and not by_date,
        pause_collection={"behavior": "void"} if truth["free"] else None,
    )
    if history and history[-1][1]["email"] != truth["email"]:
        changed = account.objects[changed["customer"]]
    history.append((now(), truth))

    body = stripe_account.event(changed, shape=rng.choice(["current", "old", "thin"]))
    fate, late = rng.choice(FATES), now() + timedelta(hours=rng.uniform(1, 72))
    story.counts[fate] += 1
    arrivals = {"prompt": [now()], "lost": [], "late": [late], "repeated": [now(), late]}[fate]
    story.under_way += [(arrival, body) for arrival in arrivals]


def arrive(story):
    """In any order. One that gets no 2xx comes again, as from Stripe."""
    story.rng.shuffle(story.under_way)
    story.under_way = [
        (arrival, body)
        for arrival, body in story.under_way
        if arrival > now() or shop.post(story.stack, stripe_account.signed(body))[0] != 200
    ]


def misbehave(story, rate):
    """Beside single faults, Stripe is away for the first two send hours of every third day."""
    is_away = now().day % 3 == 0 and 9 <= now().hour < 11
    if not is_away and story.rng.random() >= 3 * rate:
        return None
    story.counts["stripe"] += 1
    return story.rng.choice(stripe.MISBEHAVIOURS)


def unsettled(story, untouched, mails):
    """Looking again must not lose mail, and a sync must make good every lost event."""
    stack = story.stack
    for subscription_id in sorted(untouched):
        shown = shop.command(stack, "show", subscription_id, "--json").out
        if sum(mail.id == subscription_id for mail in mails) + ('"unknown"' in shown) < len(STEPS):
            yield f"{subscription_id} lacks a reminder"
    stack.stripe.misbehave = lambda _: None
    assert shop.command(stack, "sync", "stripe", "--allow-mass-change").code == 0
    for subscription_id, history in story.histories.items():
        truth, kept = history[-1][1], shop.stored(stack, subscription_id.removeprefix("sub_"))
        renews = not (truth["over"] or truth["leaving"])
        wanted = (truth["email"], "ended" if truth["over"] else "active", renews)
        if (kept.email, kept.status, kept.auto_renew) != wanted:
            yield f"after a sync, {kept} is not {truth}"


if __name__ == "__main__":
    for seed in range(1, 4):
        with tempfile.TemporaryDirectory() as folder:
            folders = content_folder(Path(folder), shop.PLAIN_TEMPLATES, **SETTINGS)
            with running(folders, START) as stack:
                found, counts = play(stack, seed, customers=100, fault_rate=0.02)
        print(f"seed {seed}: {dict(counts)}")
        assert found == [], "\n".join(found)
