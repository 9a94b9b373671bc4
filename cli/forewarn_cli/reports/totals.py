"""Adding up an audit. Its size follows the number of days, never that of subscriptions."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from forewarn.domain.audit import (
    REACHED,
    UNDELIVERED,
    AuditContext,
    AuditInput,
    StepResult,
    TermAudit,
    TermResult,
    audit_terms,
    outcome_of,
    summarise,
)
from forewarn.domain.contact import Contact
from forewarn.domain.local_time import DAY
from forewarn.domain.message import HELD, Message
from forewarn_cli.output.labels import label, step_name
from forewarn_cli.reports.prices import PER_CHECK

LISTED = 100  # rows of each list on the page; the CSV has them all
DAYS_AHEAD = 30
LATENESS = {
    "Within 2 minutes": timedelta(minutes=2),
    "2 to 15 minutes": timedelta(minutes=15),
    "15 minutes to 2 hours": timedelta(hours=2),
    "2 to 24 hours": DAY,
    "Over a day": timedelta.max,
}
_LISTS: dict[str, tuple[StepResult, ...]] = {
    "missed": ("missed",),
    "held": HELD,
    "too_late": ("too_late",),
}  # by any step's outcome
_MAIL_GROUPS: dict[StepResult, str] = {
    **dict.fromkeys(REACHED, "delivered"),
    **dict.fromkeys(UNDELIVERED, "bounced"),
    "unknown": "held",
    "failed": "held",
    "pending": "waiting",
    "sending": "waiting",
    "sent": "sent",
}


class Line(NamedTuple):
    """One term of one subscription: a row of the CSV. Lines sort by expiry."""

    expires_on: date
    id: str
    email: str
    name: str
    plan: str
    verdict: TermResult
    outcome: StepResult
    reminded_at: datetime | None  # the latest time
    steps: str  # such as "7:delivered 1:upcoming"
    closed_by: str
    cannot_reach: StepResult | Literal[""]


@dataclass
class Totals:
    first: date
    last: date
    results: Counter[tuple[TermResult, StepResult]] = field(
        default_factory=Counter
    )  # and deciding outcome
    steps: Counter[StepResult] = field(default_factory=Counter)  # by outcome
    lateness: Counter[str] = field(default_factory=Counter)
    reached: Counter[int] = field(default_factory=Counter)  # by days before, like the next
    renewed_after: Counter[int] = field(default_factory=Counter)
    ahead: Counter[tuple[date, str]] = field(default_factory=Counter)  # goes or barred
    mail: Counter[tuple[date, str]] = field(default_factory=Counter)
    checks: Counter[tuple[date, str]] = field(default_factory=Counter)  # by verdict
    check_dollars: float = 0
    flagged: Counter[str] = field(default_factory=Counter)  # terms, by the list that they are on
    lists: dict[str, list[tuple[Line, str]]] = field(  # the first to expire, each with the cause
        default_factory=lambda: {name: [] for name in (*_LISTS, "unreachable")}
    )


def audited(totals: Totals, inputs: Iterable[AuditInput], context: AuditContext) -> Iterator[Line]:
    """The line of each term that ends in the period, as it is added to the totals."""
    until = context.now.date() + DAYS_AHEAD * DAY
    for given in inputs:
        for audit in audit_terms(given, context):
            for step in audit.steps:
                if step.opens_at and step.at.date() < until:
                    totals.ahead[step.at.date(), "barred" if step.blocked else "goes"] += 1
            if totals.first <= audit.term.last_day <= totals.last:
                _add_steps(totals, audit)
                yield _add_line(totals, audit, _line(audit, context))


def add_mail(totals: Totals, messages: Iterable[Message], now: datetime) -> None:
    for message in messages:
        moment = message.sent_at or message.owed_at
        if totals.first <= moment.date() <= totals.last and moment <= now:
            totals.mail[moment.date(), _MAIL_GROUPS.get(outcome_of(message), "skipped")] += 1


def add_checks(totals: Totals, contacts: Iterable[Contact]) -> None:
    for verdict in (contact.verdict for contact in contacts if contact.verdict):
        if verdict.by in PER_CHECK and totals.first <= verdict.at.date() <= totals.last:
            totals.checks[verdict.at.date(), verdict.result] += verdict.tries
            totals.check_dollars += verdict.tries * PER_CHECK[verdict.by].dollars


def count_of(totals: Totals, result: TermResult) -> int:
    return sum(outcomes_of(totals, result).values())


def outcomes_of(totals: Totals, result: TermResult) -> dict[StepResult, int]:
    return {why: n for (kind, why), n in totals.results.most_common() if kind == result}


def mails_sent(totals: Totals) -> int:
    return sum(
        n for (_, group), n in totals.mail.items() if group in ("delivered", "sent", "bounced")
    )


def _add_steps(totals: Totals, audit: TermAudit) -> None:
    for step in audit.steps:
        totals.steps[step.outcome] += 1
        if step.late_by is not None:
            totals.lateness[next(name for name, top in LATENESS.items() if step.late_by < top)] += 1
    reached = [step for step in audit.steps if step.outcome in REACHED]
    totals.reached.update(step.days_before for step in reached)
    if reached and audit.closed_by == "renewed":
        totals.renewed_after[max(reached, key=lambda step: step.at).days_before] += 1


def _line(audit: TermAudit, context: AuditContext) -> Line:
    subscription = audit.record.subscription
    result, outcome = summarise(audit)
    sent = [step for step in audit.steps if step.late_by is not None]
    latest = max(sent, key=lambda step: step.at, default=None)
    undelivered = latest.outcome if latest and latest.outcome in UNDELIVERED else None
    # A block of today says nothing about a term that was reminded and is over.
    is_settled = audit.term.ends_at <= context.now and outcome in REACHED
    cause = None if audit.closed_by or is_settled else audit.block_reason or undelivered
    return Line(
        audit.term.last_day,
        subscription.id,
        subscription.email,
        subscription.name or "",
        subscription.plan or "",
        result,
        outcome,
        latest.at.replace(microsecond=0) if latest else None,
        " ".join(f"{step.days_before}:{step.outcome}" for step in audit.steps),
        audit.closed_by or "",
        cause or "",
    )


def _add_line(totals: Totals, audit: TermAudit, line: Line) -> Line:
    totals.results[line.verdict, line.outcome] += 1
    causes = {"unreachable": label(line.cannot_reach)} if line.cannot_reach else {}
    for name, outcomes in _LISTS.items():
        for step in (step for step in audit.steps if step.outcome in outcomes):
            what = f": {label(step.outcome)}" if len(outcomes) > 1 else ""
            causes[name] = step_name(step.days_before) + what
    for name, cause in causes.items():
        totals.flagged[name] += 1
        bisect.insort(totals.lists[name], (line, cause), key=lambda entry: entry[0][:2])
        del totals.lists[name][LISTED:]
    return line
