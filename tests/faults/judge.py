"""Holds what SES accepted against what a story's readers were owed.

It works that out from the documented rules alone, and imports none of the product's.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

from forewarn_cli.local.fakes import aws
from tests.faults.copies import notices_without_copy
from tests.faults.story import DAY, HOUR, NOTICES, START, STEPS

# Mail must have gone once it has had this long: a retry waits four hours at most.
FAIR_CHANCE = 6 * HOUR
FOREVER = START + 999 * DAY


@dataclass
class Findings:
    duplicates: list = field(default_factory=list)
    wrong: list = field(default_factory=list)  # mail or checks that should not have happened
    unaccounted: list = field(default_factory=list)  # not final, not alarmed, or recorded untruly
    missing: list = field(default_factory=list)  # owed and not sent
    held: list = field(default_factory=list)  # of the missing, those that the alarm covers
    late: list = field(default_factory=list)  # sent after its first fair chance
    messages: int = 0
    mails: int = 0
    largest: int = 0  # the most reminders in one mail


def judge(stack, story):
    found = Findings(mails=len(stack.ses.mail))
    records, in_doubt = _ledger(stack, found)
    accepted = defaultdict(list)  # by (id, step): when it went
    for number, mail in enumerate(stack.ses.mail):
        names = _identify(story, number, mail, found)
        found.largest = max(found.largest, len(names))
        for name in names:
            accepted[name].append(mail.at)
    owed = dict(_owed(story, accepted))
    found.messages = len(records)
    found.duplicates = [name for name, times in accepted.items() if len(times) > 1]
    found.missing = [name for name in owed if name not in accepted]
    found.held = [name for name in found.missing if records.get(name) == "unknown"]
    found.late = [name for name, by in owed.items() if name in accepted and accepted[name][0] > by]
    found.unaccounted += [
        (name, records.get(name))
        for name in {*records, *accepted, *_recorded(story)}
        if records.get(name) not in (["sent"] if name in accepted else ["skipped", "unknown"])
    ]
    if stack.last_scan["UnknownHeld"] != in_doubt:
        found.unaccounted.append(("the alarm's count", stack.last_scan["UnknownHeld"], in_doubt))
    found.wrong += _wrong_checks(stack, story)
    found.unaccounted += notices_without_copy(stack)
    return found


def _ledger(stack, found):
    """Each record's state by (id, step), and how many mails are unknown."""
    states, in_doubt = {}, 0
    for item in aws.items(stack.aws, "MessagesTable"):
        if "nonce" not in item:
            continue
        state, key = item.get("state", {"S": "pending"})["S"], item["pk"]["S"]
        in_doubt += state == "unknown" and "carrier" not in item
        if key.startswith("combined-"):
            found.unaccounted += [] if state in ("sent", "skipped", "unknown") else [(key, state)]
        elif key.startswith("signup-"):
            states[_mailbox(item["to"]["S"]), "sign-up"] = state
        elif key.startswith("api-"):
            states[item["caller_id"]["S"], None] = state
        else:
            states[item["subscription_id"]["S"], int(item["days_before"]["N"])] = state
    return states, in_doubt


def _mailbox(address):
    return address.partition("@")[0].partition("+")[0]


def _identify(story, number, mail, found):
    """What the mail stands for. What is wrong with it goes into `found`."""
    content = mail.request["Content"]["Simple"]
    kind, _, order_id = content["Subject"]["Data"].partition(" ")
    if kind == "order":
        order = story.orders[order_id]
        checks = {
            "withdrawn": order.withdrawn,
            "early": mail.at < order.send_at,
            "misaddressed": mail.to != order.to,
        }
        judged = [((order_id, None), checks)]
    elif kind == "reminder":
        items = content["Body"]["Text"]["Data"].partition(";|")[0].split(";")
        judged = [_judge_item(story, number, mail, item.split(), len(items)) for item in items]
    else:
        judged = [((_mailbox(mail.to), "sign-up"), {})]
    found.wrong += [(name, fault) for name, checks in judged for fault in checks if checks[fault]]
    return [name for name, _ in judged]


def _judge_item(story, number, mail, words, companions):
    one = story.subscriptions[words[0]]
    expiry = (
        one.corrected[1] if one.corrected and number >= one.corrected[0].mails else one.expires_on
    )
    clock = mail.at.astimezone(ZoneInfo(one.zone))
    left = (expiry - clock.date()).days
    step = next((step for step in STEPS[one.plan] if left in _days_left(one.plan, step)), None)
    is_notice = (one.plan, step) in NOTICES
    has_link = "List-Unsubscribe" in str(mail.request["Content"]["Simple"]["Headers"])
    opted_out = one.unsubscribed and number >= one.unsubscribed.mails
    return (one.id, step), {
        "untrue": words[1:] != [str(expiry), str(left)],
        "outside every step": step is None,
        "at night": not 9 <= clock.hour < 21 and left != 0,
        "after a renewal": one.renewed and number >= one.renewed.mails,
        "while renewed or damaged": one.away and one.away[0] + HOUR < mail.at < one.away[1],
        "after an opt-out": opted_out and not is_notice,
        "the wrong kind of link": has_link == is_notice,
        "a notice in a combined mail": is_notice and companions > 1,
        "misaddressed": mail.to != one.email or mail.to.startswith("invalid"),
    }


def _days_left(plan, step):
    """On each of the days on which the step is open."""
    if step < 0:
        return range(step, step - 7, -1)
    return range(step, max((s for s in STEPS[plan] if 0 <= s < step), default=-1), -1)


def _owed(story, accepted):
    """Each mail that had a fair chance, and when that ended."""
    for order in story.orders.values():
        if not order.withdrawn:
            yield (order.id, None), _fair_chance(order.send_at, FOREVER, story.stoppages)
    for one in story.subscriptions.values():
        for step in STEPS[one.plan] if not one.email.startswith("invalid") else ():
            stoppages = sorted([*story.stoppages, *filter(None, [one.away])])
            ends = [_fair_chance(*hours, stoppages) for hours in _chances(one, step, accepted)]
            if any(ends):
                yield (one.id, step), min(filter(None, ends))


def _chances(one, step, accepted):
    """The send hours in which the step was owed."""
    is_notice = (one.plan, step) in NOTICES
    leaving = [one.renewed, None if is_notice else one.unsubscribed]
    left_at = min((moment.at for moment in leaving if moment), default=FOREVER)
    corrected_at = one.corrected[0].at if one.corrected else FOREVER
    for start, end in _send_hours(one, step, one.expires_on):
        yield max(start, START), min(end, left_at, corrected_at)
    if one.corrected:
        hours = list(_send_hours(one, step, one.corrected[1]))
        others = [
            at
            for other in STEPS[one.plan]
            if other != step
            for at in accepted.get((one.id, other), ())
        ]
        day_began = hours[0][0] - 10 * HOUR
        if is_notice or not any(day_began <= at < hours[-1][1] for at in others):
            yield from ((max(start, corrected_at), min(end, left_at)) for start, end in hours)


def _recorded(story):
    """Whatever stopped the mail, a step that opened for a subscription that stayed has a record."""
    yield from ((order.id, None) for order in story.orders.values())
    for one in story.subscriptions.values():
        for step in STEPS[one.plan] if not (one.renewed or one.edited or one.away) else ():
            if any(end > START for _, end in _send_hours(one, step, one.expires_on)):
                yield one.id, step


def _send_hours(one, step, expiry):
    zone = ZoneInfo(one.zone)
    for left in _days_left(one.plan, step):
        day = expiry - left * DAY
        yield [datetime.combine(day, time(hour), zone).astimezone(UTC) for hour in (9, 21)]


def _fair_chance(start, end, stoppages):
    """When the period has first had FAIR_CHANCE without a stoppage, if it has."""
    for stopped, resumed in [*stoppages, (FOREVER, FOREVER)]:
        if min(end, stopped) - start >= FAIR_CHANCE:
            return start + FAIR_CHANCE
        start = max(start, resumed)
    return None


def _wrong_checks(stack, story):
    paid = Counter(address for _, address in stack.validators.paid)
    wrong = [
        (r.id, "paid for") for r in story.subscriptions.values() if r.confirmed and paid[r.email]
    ]
    # Only an answer that was lost, or a worker that died holding one, may be paid for again.
    lost = ("validator_charge_then_hang_up", "validate_die_before", "validate_die_after")
    if paid.total() - len(paid) > sum(story.faults[name] for name in lost):
        wrong.append(("paid twice", paid.most_common(3)))
    budgets = [i for i in aws.items(stack.aws, "ControlTable") if "spent" in i]
    if sum(int(item["spent"]["N"]) for item in budgets) < paid.total():
        wrong.append(("the budget missed a fee", paid.total()))
    return wrong
