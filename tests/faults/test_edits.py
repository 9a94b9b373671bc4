"""Random runs of edits, judged from the mail and the owner's intentions alone."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from forewarn_cli.local import runner
from tests.support import api, forewarn, http, letters, link_in

START, DAY = datetime(2027, 5, 1, tzinfo=UTC), timedelta(days=1)
STEPS, EDIT_DAYS = (14, 7, 3, 1), 45
ZONES = ("UTC", "America/Los_Angeles", "Asia/Tokyo", "Europe/Berlin")
TEMPLATES = {
    "en/reminder.subject.txt": "{{ expires_on }} {{ days_left }}",
    "en/reminder.txt": "{{ unsubscribe_url }}",
}


@dataclass
class Term:
    last_day: date
    mails: list = field(default_factory=list)  # each as the date it named and its step
    muted_after: int | None = None  # mails


@dataclass
class Customer:
    id: str
    zone: str
    terms: list  # the running one last; refunded ones are in `refunded`
    refunded: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    link: str | None = None  # of the running term's latest mail
    wrong: list = field(default_factory=list)


def today(customer, now):
    return now.astimezone(ZoneInfo(customer.zone)).date()


def put(stack, customer, rng, now, **fields):
    day, zone = customer.terms[-1].last_day, ZoneInfo(customer.zone)
    evening = datetime.combine(day, time(23, 59, 59), zone)
    spelling = rng.choice([str(day), evening.isoformat(), int(evening.timestamp())])
    body = {"email": f"{customer.id}@example.com", "timezone": customer.zone, "confirmed": True}
    customer.writes.append(body | {"expires_at": spelling, "updated_at": now.isoformat(), **fields})
    assert api(stack, "PUT", f"/v1/subscriptions/{customer.id}", customer.writes[-1])[0] == 200


def edit(stack, customer, rng, now, folder):
    """Do something that the customer's state allows, and return its name."""
    term, day = customer.terms[-1], today(customer, now)
    kind = rng.choice(
        ["respell", "correct", "correct", "renew", "refund", "import", "late", "mute"]
    )
    told = term.mails[-1][0] if term.mails else term.last_day
    corrected = told + rng.randint(-3, 3) * DAY
    if kind == "respell":
        put(stack, customer, rng, now)
    elif kind == "correct" and min(corrected, term.last_day) > day + DAY:
        term.last_day = corrected
        put(stack, customer, rng, now)
    elif kind == "renew" and len(customer.terms) + len(customer.refunded) < 3:
        latest = max(day, *(one.last_day for one in customer.terms + customer.refunded))
        customer.terms.append(Term(latest + rng.choice([21, 30, 31]) * DAY))
        customer.link = None
        kind = "renew" if term.last_day - day < 14 * DAY else "extend"
        put(stack, customer, rng, now, started_at=rng.choice([None, str(term.last_day)]))
    elif kind == "refund" and len(customer.terms) > 1 and customer.terms[-2].last_day > day + DAY:
        customer.refunded.append(customer.terms.pop())
        customer.link = None
        put(
            stack,
            customer,
            rng,
            now,
            started_at=rng.choice([None, customer.writes[-1].get("started_at")]),
        )
    elif kind == "import":
        file = folder / "export.csv"
        file.write_text(
            f"id,email,expires_at\n{customer.id},{customer.id}@example.com,{term.last_day}\n"
        )
        assert forewarn("import", file, "--local", stack.url, "--allow-mass-change").code == 0
    elif kind == "late" and len(customer.writes) > 1:
        api(stack, "PUT", f"/v1/subscriptions/{customer.id}", rng.choice(customer.writes[:-1]))
    elif kind == "mute" and customer.link and term.muted_after is None:
        assert http(stack, "POST", customer.link, b"action=mute").status == 200
        term.muted_after = len(term.mails)
    else:
        return None
    return kind


def read_new_mail(stack, customers, already):
    for letter in letters(stack)[already:]:
        customer = customers[letter.to.partition("@")[0]]
        term, (named, left) = customer.terms[-1], letter.subject.split()
        true_left = (term.last_day - today(customer, letter.sent_at)).days
        if (named, int(left)) != (str(term.last_day), true_left):
            customer.wrong.append(f"said {letter.subject} of {term.last_day}")
        term.mails.append((date.fromisoformat(named), min(s for s in STEPS if s >= int(left))))
        customer.link = link_in(letter)
    return len(stack.ses.mail)


def faults_of(customer):
    yield from customer.wrong
    for term in customer.terms + customer.refunded:
        steps = Counter(step for _, step in term.mails)
        yield from (f"step {step} repeated: {term}" for step, count in steps.items() if count > 1)
        if term.muted_after not in (None, len(term.mails)):
            yield f"the mute was forgotten: {term}"
    final = customer.terms[-1]
    was_told = any(abs(named - final.last_day) <= 3 * DAY for named, _ in final.mails[-1:])
    if final.muted_after is None and not (was_told and final.mails[-1][1] == STEPS[-1]):
        yield f"the final date got no last reminder: {final}"


def play(stack, seed, count, folder):
    rng, kinds, seen = random.Random(seed), Counter(), 0
    customers = {
        f"c{n}": Customer(
            f"c{n}", rng.choice(ZONES), [Term(START.date() + rng.randint(6, 40) * DAY)]
        )
        for n in range(count)
    }
    for customer in customers.values():
        put(stack, customer, rng, START)
    for minute in sorted(rng.sample(range(1, EDIT_DAYS * 1440), 14 * count)):
        now = START + timedelta(minutes=minute, seconds=30)
        runner.run_until(stack, now)
        seen = read_new_mail(stack, customers, seen)
        kinds[edit(stack, rng.choice(list(customers.values())), rng, now, folder)] += 1
    runner.run_until(stack, START + 130 * DAY)
    read_new_mail(stack, customers, seen)
    return customers, kinds


@pytest.mark.parametrize("seed", [1, 2])
def test_no_run_of_edits_repeats_a_step_forgets_a_mute_or_leaves_a_date_unreminded(
    start, tmp_path, seed
):
    stack = start(START, templates=TEMPLATES, reminders={"days_before": list(STEPS)})
    customers, kinds = play(stack, seed, 12, tmp_path)
    assert [(name, fault) for name, one in customers.items() for fault in faults_of(one)] == []
    assert kinds.keys() >= {
        "respell",
        "correct",
        "renew",
        "extend",
        "refund",
        "import",
        "late",
        "mute",
    }


def test_the_judge_notices_each_kind_of_fault():
    day = date(2027, 6, 30)
    mails = {"repeated": [(day, 1)] * 2, "no last reminder": [(day - 4 * DAY, 1)]}
    for words, sent in mails.items():
        assert words in "".join(faults_of(Customer("c", "UTC", [Term(day, sent)])))
    assert "forgotten" in "".join(faults_of(Customer("c", "UTC", [Term(day, [(day, 1)], 0)])))
