"""Weeks in the life of a business on a bad day for AWS, played on the local stack from a seed."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from forewarn.wiring import now
from forewarn_cli.local import faults, runner, template
from forewarn_cli.local.fakes import ses
from tests.support import api, damage, http, letters, link_in

START = datetime(2027, 10, 25, tzinfo=UTC)  # Europe's clocks change on day 6, America's on day 13
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
ZONES = ("Europe/Berlin", "America/New_York", "Asia/Kolkata")

# By plan. A negative step comes after the expiry, and stays open for seven days.
STEPS = {"monthly": (7, 3, 1), "yearly": (6, 1), "member": (3, -1)}
NOTICES = {("yearly", 6)}
REMINDERS = {
    "days_before": [7, 3, 1],
    "combine": True,
    "rules": [
        {"when": {"interval": "year", "auto_renew": True}, "days_before": [6, 1], "required": [6]},
        {"when": {"plan": "member"}, "days_before": [3], "days_after": [1]},
    ],
}
# The judge reads what a mail is from the mail itself. A template must read `items` and `step`.
TEMPLATES = {
    "en/reminder.subject.txt": "reminder{{ '' if items and step }}",
    "en/reminder.txt": "{% for one in items %}{{ one.id }} {{ one.expires_on }} "
    "{{ one.days_left }};{% endfor %}{{ '' if step }}|",
}


@dataclass(frozen=True)
class Moment:
    at: datetime
    mails: int  # that SES had accepted by then


@dataclass
class Subscription:
    id: str
    email: str
    zone: str
    confirmed: bool
    plan: str
    expires_on: date
    edited: bool = False
    corrected: tuple[Moment, date] | None = None
    renewed: Moment | None = None
    unsubscribed: Moment | None = None
    away: tuple[datetime, datetime] | None = None  # damaged, or renewed until a refund


@dataclass
class Order:
    """One message that the application queued."""

    id: str
    to: str
    send_at: datetime
    withdrawn: bool = False


@dataclass
class Story:
    end: datetime
    subscriptions: dict[str, Subscription]
    orders: dict[str, Order] = field(default_factory=dict)
    stoppages: list[tuple[datetime, datetime]] = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)


def play(stack, seed, holdings, days, fault_rate):
    """`holdings` is each customer's number of subscriptions.

    The stack must be new, frozen at START, and have REMINDERS and TEMPLATES.
    """
    rng = random.Random(seed)
    held = [one for n, size in enumerate(holdings) for one in _customer(rng, n, size, days)]
    story = Story(START + days * DAY, {one.id: one for one in held})
    for subscription in held:
        _put(stack, subscription, subscription.expires_on)
    story.faults = faults.inject(stack, fault_rate, seed)
    _edit_in_mid_flight(stack, story, rng)

    def some_time():
        return START + rng.randrange(days * 1440) * timedelta(minutes=1)

    def times(count, act):
        return [(some_time(), partial(act, stack, story, rng)) for _ in range(count)]

    outage = START + rng.randrange(3 * 24, (days - 8) * 24) * HOUR
    no_quota = outage + 4 * DAY
    story.stoppages = [(outage, outage + 2 * DAY), (no_quota, no_quota + 20 * HOUR)]
    agenda = [
        (outage, partial(stack.down.update, set(template.functions()) - {"api", "links"})),
        (outage + 2 * DAY, stack.down.clear),
        (no_quota, partial(_spend_quota, stack)),
        (no_quota + 20 * HOUR, partial(setattr, stack.ses, "per_day", stack.ses.per_day)),
        (START + DAY + 7 * HOUR, partial(_flood_sign_ups, stack, story)),
        *times(len(holdings) // 4, _order),
        *times(len(holdings) // 15, _unsubscribe),
        *times(len(held) // 5, _edit),
    ]
    for number, subscription in enumerate(rng.sample(held, 2 + len(held) // 30)):
        left = (subscription.expires_on - START.date()).days - 1
        begin = START + rng.randrange(left * 24) * HOUR - 12 * HOUR
        subscription.away = max(begin, START), begin + 12 * HOUR + HOUR
        leave = _damage if number % 2 else _renew_by_mistake
        agenda += [
            (subscription.away[0], partial(leave, stack, story, subscription)),
            (subscription.away[1], partial(_put, stack, subscription, subscription.expires_on)),
        ]
    for moment, act in sorted(agenda, key=lambda entry: entry[0]):
        runner.run_until(stack, moment)
        act()
    runner.run_until(stack, story.end + 13 * DAY)  # every step has closed, and every retry is over
    stack.intercept, stack.aws.indexes.lag = lambda _: None, timedelta
    runner.scan(stack)  # for the alarms' last word
    return story


def _customer(rng, number, size, days):
    """Most of a customer's subscriptions end on one day."""
    kind = rng.choices(["good", "unchecked", "invalid", "risky"], [12, 5, size == 1, 1])[0]
    zone, plan = rng.choice(ZONES), rng.choices(list(STEPS), [4, 1, 1])[0]
    usual = rng.randrange(2, days)
    for part in range(size):
        is_usual = rng.random() < 0.85
        expires_on = START.date() + (usual if is_usual else rng.randrange(2, days)) * DAY
        own_plan = plan if size == 1 else "monthly" if is_usual else rng.choice(list(STEPS))
        email = f"{kind}{number}@example.com"
        yield Subscription(f"r{number}.{part}", email, zone, kind == "good", own_plan, expires_on)


def _insist(request):
    """As any client does: repeat until the answer is not a server's error."""
    while (answer := request())[0] >= 500:
        pass
    return answer[0]


def _put(stack, subscription, expires_at, updated_at=None):
    body = {
        "email": subscription.email,
        "expires_at": expires_at.isoformat(),
        "timezone": subscription.zone,
        "confirmed": subscription.confirmed,
        "plan": subscription.plan,
        "auto_renew": subscription.plan == "yearly",
        "interval": "month",
        "interval_count": 12 if subscription.plan == "yearly" else 1,
        # A round time would stand for its whole minute, and tie with an edit in that minute.
        "updated_at": (updated_at or now() + timedelta.resolution).isoformat(),
    }
    assert _insist(lambda: api(stack, "PUT", f"/v1/subscriptions/{subscription.id}", body)) == 200


def _now(stack):
    return Moment(now(), len(stack.ses.mail))


def _edit(stack, story, rng, subscription=None):
    """Another spelling of the expiry, a correction, or an old write that arrives late."""
    one = subscription or rng.choice(list(story.subscriptions.values()))
    zone, kind = ZoneInfo(one.zone), rng.choice(["respelled", "corrected", "stale"])
    corrected = one.expires_on + rng.choice([-3, -2, -1, 1, 2, 3]) * DAY
    if one.corrected or one.renewed or one.away or one.expires_on <= now().astimezone(zone).date():
        return
    if kind == "respelled":
        _put(stack, one, datetime.combine(one.expires_on, time(23, 59, 59), zone))
    elif kind == "stale":
        _put(stack, one, one.expires_on - 30 * DAY, START - DAY)
    elif corrected > now().astimezone(zone).date():
        _put(stack, one, corrected)
        one.corrected = _now(stack), corrected
    one.edited |= kind != "stale"
    story.faults[f"edit_{kind}"] += 1


def _edit_in_mid_flight(stack, story, rng):
    """While jobs are on their way to the sender, some of their subscriptions change."""
    deliver = stack.deliver

    def edit_then_deliver(queue, records):
        for record in records if queue == "SendQueue" else ():
            luck = rng.random()
            one = luck < 0.1 and _subscription_of(stack, story, json.loads(record["body"]))
            if not one or one.renewed or one.away:
                continue
            if luck < 0.05:
                _put(stack, one, one.expires_on + 365 * DAY)
                one.renewed = _now(stack)
            else:
                _edit(stack, story, rng, one)
            story.faults["edit_in_flight"] += 1
        return deliver(queue, records)

    stack.deliver = edit_then_deliver


def _subscription_of(stack, story, job):
    key = {"pk": {"S": job["message"]}}
    item = stack.rt.client("dynamodb").get_item(TableName="MessagesTable", Key=key)["Item"]
    return story.subscriptions.get(item.get("subscription_id", {}).get("S"))


def _renew_by_mistake(stack, story, subscription):
    _put(stack, subscription, subscription.expires_on + 365 * DAY)
    story.faults["edit_refunded"] += 1


def _damage(stack, story, subscription):
    damage(stack, "SubscriptionsTable", subscription.id)
    story.faults["item_damaged"] += 1


def _flood_sign_ups(stack, story):
    """Mistyped addresses, and one address under many tags."""
    for number in range(12):
        for address in (f"bounce{number}@example.org", f"victim+{number}@example.org"):
            _insist(lambda to=address: api(stack, "POST", "/v1/signups", {"email": to}))
    story.faults["sign_up_flood"] += 1


def _unsubscribe(stack, story, rng):
    mail = [
        m for m in letters(stack, last=20) if m.subject == "reminder" and "/unsubscribe/" in m.text
    ]
    if mail:
        letter = rng.choice(mail)
        assert _insist(lambda: [http(stack, "POST", link_in(letter)).status]) == 200
        for subscription in story.subscriptions.values():
            if subscription.email == letter.to:
                subscription.unsubscribed = subscription.unsubscribed or _now(stack)


def _order(stack, story, rng):
    number = len(story.orders)
    send_at = min(story.end, now() + rng.choice([0, 0, 1, 30]) * HOUR)
    order = Order(f"m{number}", f"customer{number}@example.com", send_at)
    story.orders[order.id] = order
    path = f"/v1/messages/{order.id}"
    body = {
        "to": order.to,
        "subject": f"order {order.id}",
        "text": "Thank you.",
        "send_at": send_at.isoformat(),
        "confirmed": rng.random() < 0.7,
    }
    assert _insist(lambda: api(stack, "PUT", path, body)) in (200, 202)
    if rng.random() < 0.25:
        if rng.random() < 0.5:
            runner.poll(stack, "UrgentQueue")
        order.withdrawn = _insist(lambda: api(stack, "DELETE", path)) == 200


def _spend_quota(stack):
    """The account's other senders have used all but two of today's mails."""
    stack.ses.per_day = ses.sent_today(stack.ses) + 2
