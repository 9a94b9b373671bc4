"""Holds what SES accepted against what a story's readers were owed.

It works that out from the documented rules alone, and imports none of the product's.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from forewarn_cli.local.fakes import aws
from tests.faults.story import DAY, HOUR, START, STEPS

# A reminder must have gone if it had this long: a retry waits four hours at most.
FAIR_CHANCE = 6 * HOUR


@dataclass
class Findings:
    duplicates: list = field(default_factory=list)
    wrong: list = field(default_factory=list)  # mail or checks that should not have happened
    unaccounted: list = field(default_factory=list)  # not final, not alarmed, or recorded untruly
    missing: list = field(default_factory=list)  # owed and not sent
    held: list = field(default_factory=list)  # of the missing, those that the alarm covers
    messages: int = 0
    mails: int = 0


def judge(stack, story):
    found = Findings(mails=len(stack.ses.mail))
    records = _ledger(stack)
    accepted = Counter(
        _identify(story, number, mail, found) for number, mail in enumerate(stack.ses.mail)
    )
    found.messages = len(records)
    found.duplicates = [name for name, times in accepted.items() if times > 1]
    found.missing = [name for name in _owed(story) if name not in accepted]
    found.held = [name for name in found.missing if records.get(name) == "unknown"]
    found.unaccounted = [
        (name, records.get(name))
        for name in {*records, *accepted, *_recorded(story)}
        if records.get(name) not in (["sent"] if name in accepted else ["skipped", "unknown"])
    ]
    in_doubt = list(records.values()).count("unknown")
    if stack.last_scan["UnknownHeld"] != in_doubt:
        found.unaccounted.append(("the alarm's count", stack.last_scan["UnknownHeld"], in_doubt))
    found.wrong += _wrong_checks(stack, story)
    return found


def _ledger(stack):
    """Each record's state, by (subscription, step) or (caller's id, None)."""
    states = {}
    for item in aws.items(stack.aws, "MessagesTable"):
        if "nonce" in item:
            name = item.get("subscription_id", item.get("caller_id"))["S"]
            step = int(item["days_before"]["N"]) if "days_before" in item else None
            states[name, step] = item.get("state", {"S": "pending"})["S"]
    return states


def _identify(story, number, mail, found):
    kind, name, *details = mail.request["Content"]["Simple"]["Subject"]["Data"].split()
    if kind == "order":
        order, step = story.orders[name], None
        checks = {
            "withdrawn": order.withdrawn,
            "early": mail.at < order.send_at,
            "misaddressed": mail.to != order.to,
        }
    else:
        reader = story.readers[name]
        clock = mail.at.astimezone(ZoneInfo(reader.zone))
        left = (reader.expires_on - clock.date()).days
        step = min((step for step in STEPS if step >= left), default=None)
        checks = {
            "untrue": details != [str(reader.expires_on), str(left)],
            "outside every step": step is None or left < 0,
            "at night": not 9 <= clock.hour < 21 and left > 0,
            "after renewal or opt-out": reader.left_at and number >= reader.left_after_mails,
            "misaddressed": mail.to != reader.email or mail.to.startswith("invalid"),
        }
    found.wrong += [(name, step, fault) for fault, holds in checks.items() if holds]
    return name, step


def _owed(story):
    for order in story.orders.values():
        if not order.withdrawn:
            yield order.id, None
    for reader in story.readers.values():
        for step in STEPS if not reader.email.startswith("invalid") else ():
            free = [_longest_free(story, reader, *hours) for hours in _send_hours(reader, step)]
            if max(free) >= FAIR_CHANCE:
                yield reader.id, step


def _recorded(story):
    """Whatever stopped the mail, a step that opened for a reader who stayed has a record."""
    yield from ((order.id, None) for order in story.orders.values())
    for reader in story.readers.values():
        for step in STEPS if reader.left_at is None else ():
            if any(end > START for _, end in _send_hours(reader, step)):
                yield reader.id, step


def _send_hours(reader, step):
    next_step = max((later for later in STEPS if later < step), default=-1)
    zone = ZoneInfo(reader.zone)
    for left in range(step, next_step, -1):
        day = reader.expires_on - left * DAY
        yield [datetime.combine(day, time(hour), zone).astimezone(UTC) for hour in (9, 21)]


def _longest_free(story, reader, start, end):
    start, end = max(start, START), min(end, reader.left_at or end)
    longest = timedelta()
    for stopped, resumed in story.stoppages:
        longest = max(longest, min(end, stopped) - start)
        start = max(start, resumed)
    return max(longest, end - start)


def _wrong_checks(stack, story):
    paid = Counter(address for _, address in stack.validators.paid)
    wrong = [(r.id, "paid for") for r in story.readers.values() if r.confirmed and paid[r.email]]
    # Only an answer that was lost, or a worker that died holding one, may be paid for again.
    lost = ("validator_charge_then_hang_up", "validate_die_before", "validate_die_after")
    if paid.total() - len(paid) > sum(story.faults[name] for name in lost):
        wrong.append(("paid twice", paid.most_common(3)))
    budgets = [i for i in aws.items(stack.aws, "ControlTable") if "spent" in i]
    if sum(int(item["spent"]["N"]) for item in budgets) < paid.total():
        wrong.append(("the budget missed a fee", paid.total()))
    return wrong
