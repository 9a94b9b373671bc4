"""Weeks in the life of a business on a bad day for AWS, played on the local stack from a seed."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import partial

from forewarn.wiring import now
from forewarn_cli.local import faults, runner, template
from forewarn_cli.local.fakes import ses
from tests.support import api, http, letters, link_in

START = datetime(2027, 10, 25, tzinfo=UTC)  # Europe's clocks change on day 6, America's on day 13
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
STEPS = (7, 3, 1)
ZONES = ("Europe/Berlin", "America/New_York", "Asia/Kolkata")

# The judge reads what a mail is from the mail itself.
TEMPLATES = {"en/reminder.subject.txt": "reminder {{ id }} {{ expires_on }} {{ days_left }}"}


@dataclass
class Reader:
    id: str
    email: str
    zone: str
    confirmed: bool
    expires_on: date
    # When they renewed or unsubscribed, and how many mails SES had accepted by then.
    left_at: datetime | None = None
    left_after_mails: int | None = None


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
    readers: dict[str, Reader]
    orders: dict[str, Order] = field(default_factory=dict)
    stoppages: list[tuple[datetime, datetime]] = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)


def play(stack, seed, readers, days, fault_rate):
    """The stack must be new, frozen at START, and have STEPS and TEMPLATES."""
    rng = random.Random(seed)
    story = Story(START + days * DAY, {f"r{n}": _reader(rng, n, days) for n in range(readers)})
    for reader in story.readers.values():
        _put(stack, reader, reader.expires_on)
    story.faults = faults.inject(stack, fault_rate, seed)
    _renew_in_mid_flight(stack, story, rng)

    def some_time():
        return START + rng.randrange(days * 1440) * timedelta(minutes=1)

    outage = START + rng.randrange(3 * 24, (days - 8) * 24) * HOUR
    no_quota = outage + 4 * DAY
    story.stoppages = [(outage, outage + 2 * DAY), (no_quota, no_quota + 20 * HOUR)]
    agenda = [
        (outage, partial(stack.down.update, set(template.functions()) - {"api", "links"})),
        (outage + 2 * DAY, stack.down.clear),
        (no_quota, partial(_spend_quota, stack)),
        (no_quota + 20 * HOUR, partial(setattr, stack.ses, "per_day", stack.ses.per_day)),
        *((some_time(), partial(_order, stack, story, rng)) for _ in range(readers // 4)),
        *((some_time(), partial(_unsubscribe, stack, story, rng)) for _ in range(readers // 15)),
    ]
    for moment, act in sorted(agenda, key=lambda entry: entry[0]):
        runner.run_until(stack, moment)
        act()
    runner.run_until(stack, story.end + 3 * DAY)  # every term is over, and so is every retry
    stack.intercept, stack.aws.indexes.lag = lambda _: None, timedelta
    runner.scan(stack)  # for the alarms' last word
    return story


def _reader(rng, number, days):
    kind = rng.choices(["good", "unchecked", "invalid", "risky"], [12, 5, 1, 1])[0]
    expires_on = START.date() + rng.randrange(2, days) * DAY
    email = f"{kind}{number}@example.com"
    return Reader(f"r{number}", email, rng.choice(ZONES), kind == "good", expires_on)


def _insist(request):
    """As any client does: repeat until the answer is not a server's error."""
    while (answer := request())[0] >= 500:
        pass
    return answer[0]


def _put(stack, reader, expires_on):
    body = {
        "email": reader.email,
        "expires_at": str(expires_on),
        "timezone": reader.zone,
        "confirmed": reader.confirmed,
    }
    assert _insist(lambda: api(stack, "PUT", f"/v1/subscriptions/{reader.id}", body)) == 200


def _leave(stack, reader):
    if reader.left_at is None:
        reader.left_at, reader.left_after_mails = now(), len(stack.ses.mail)


def _renew_in_mid_flight(stack, story, rng):
    """While jobs are on their way to the sender, some of their readers renew."""
    deliver = stack.deliver

    def renew_then_deliver(queue, records):
        for record in records if queue == "SendQueue" else ():
            if rng.random() < 0.06:
                reader = story.readers[_subscription_of(stack, json.loads(record["body"]))]
                _put(stack, reader, reader.expires_on + 365 * DAY)
                _leave(stack, reader)
                story.faults["renewed_in_flight"] += 1
        return deliver(queue, records)

    stack.deliver = renew_then_deliver


def _subscription_of(stack, job):
    key = {"pk": {"S": job["message"]}}
    item = stack.rt.client("dynamodb").get_item(TableName="MessagesTable", Key=key)["Item"]
    return item["subscription_id"]["S"]


def _unsubscribe(stack, story, rng):
    mail = [letter for letter in letters(stack, last=20) if letter.subject.startswith("reminder")]
    if mail:
        letter = rng.choice(mail)
        assert _insist(lambda: [http(stack, "POST", link_in(letter)).status]) == 200
        _leave(stack, story.readers[letter.subject.split()[1]])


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
