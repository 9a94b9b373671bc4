"""The report: auditing a stack, and writing the page and the CSV."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from forewarn.adapters import contact_store, control_store, ledger
from forewarn.adapters.runtime import Runtime
from forewarn.domain.audit import AHEAD, REACHED, UNDELIVERED, AuditContext, AuditInput
from forewarn.domain.control import PlanningState
from forewarn.domain.local_time import DAY
from forewarn.domain.subscription import LONGEST_TAIL, MAX_DAYS_BEFORE
from forewarn.domain.values import in_utc
from forewarn_cli.output import files, labels, pages
from forewarn_cli.output.captured import CapturedMail
from forewarn_cli.output.formatting import plural
from forewarn_cli.reports import charts, prices
from forewarn_cli.reports import totals as sums
from forewarn_cli.reports.load import stored_inputs
from forewarn_cli.reports.totals import DAYS_AHEAD, LATENESS, Line, Totals
from forewarn_cli.stack import table_scan

PAGE, CSV = "report.html", "report.csv"
FRAMES = 300  # a browser loads every framed mail at once; later ones show their text part only

_MAIL = {
    "delivered": "Delivered",
    "sent": "Sent, no answer yet",
    "bounced": "Bounced",
    "held": "Held",
    "waiting": "Waiting",
    "skipped": "Skipped",
}
_CHECKS = {name: name.capitalize() for name in ("valid", "risky", "inconclusive", "invalid")}
_NO_REASON = (*REACHED, *UNDELIVERED, *AHEAD)
_AHEAD = {"goes": "To be sent", "barred": "Cannot be sent"}


def write_report(
    rt: Runtime, first: date, last: date, out: Path, letters: Sequence[CapturedMail] | None = None
) -> Totals:
    """Audit the terms that end from `first` to `last`. A simulation also passes its mail."""
    context, totals = (
        AuditContext(rt.settings, control_store.get(rt, PlanningState), rt.now()),
        Totals(first, last),
    )
    today = context.now.date()
    horizon = today + (DAYS_AHEAD + MAX_DAYS_BEFORE) * DAY
    write_csv(
        totals,
        stored_inputs(rt, min(first, today - LONGEST_TAIL), max(last, horizon)),
        context,
        out,
    )

    period = in_utc(first), in_utc(last + DAY)
    mail = table_scan.records(rt, ledger.TABLE, "Reading mail", **ledger.active_between(*period))
    sums.add_mail(totals, mail, context.now)
    checked = contact_store.checked_between(*period)
    sums.add_checks(
        totals, table_scan.records(rt, contact_store.TABLE, "Reading checks", **checked)
    )
    write_page(totals, context, out, letters)
    return totals


def write_csv(
    totals: Totals, inputs: Iterable[AuditInput], context: AuditContext, out: Path
) -> None:
    with files.new_csv(out / CSV, Line._fields) as add:
        for line in sums.audited(totals, inputs, context):
            add(line)


def write_page(
    totals: Totals, context: AuditContext, out: Path, letters: Sequence[CapturedMail] | None = None
) -> None:
    today, sent = context.now.date(), sums.mails_sent(totals)
    # A day that has only just begun, as at the end of a simulation, gets no column.
    days = [day for day, _ in [*totals.mail, *totals.checks]]
    through = min(totals.last, max([(context.now - timedelta.resolution).date(), *days]))
    verdicts = {verdict: sums.count_of(totals, verdict) for verdict in labels.TERM_RESULTS}
    not_sent = {why: n for why, n in totals.steps.most_common() if why not in _NO_REASON}
    shown = [m if n < FRAMES else replace(m, html=None) for n, m in enumerate(letters or ())]
    page = pages.render(
        PAGE,
        totals=totals,
        context=context,
        labels=labels,
        plural=plural,
        verdicts=verdicts,
        bounced=sum(totals.results["not_reminded", outcome] for outcome in UNDELIVERED),
        mail=charts.columns(totals.mail, totals.first, through, _MAIL),
        reasons=charts.bars({labels.label(why): count for why, count in not_sent.items()}),
        lateness=charts.bars({name: totals.lateness[name] for name in LATENESS}),
        renewals=_renewals(totals),
        checks=charts.columns(totals.checks, totals.first, through, _CHECKS),
        spend=[
            (plural(totals.checks.total(), "paid check"), totals.check_dollars),
            (plural(sent, "mail") + " through SES", sent * prices.PER_MAIL.dollars),
        ],
        money=prices.money,
        priced=prices.PER_MAIL.as_of,
        ahead=charts.columns(totals.ahead, today, today + (DAYS_AHEAD - 1) * DAY, _AHEAD),
        days_ahead=DAYS_AHEAD,
        letters=None if letters is None else shown,
        frames=FRAMES,
        csv=CSV,
    )
    with files.new_file(out / PAGE) as file:
        file.write(page)


def as_json(totals: Totals) -> dict[str, Any]:
    def by_day(counts: dict[tuple[date, str], int]) -> dict[str, dict[str, int]]:
        days: dict[str, dict[str, int]] = {}
        for (day, series), count in sorted(counts.items()):
            days.setdefault(day.isoformat(), {})[series] = count
        return days

    return {
        "from": totals.first,
        "to": totals.last,
        "terms": totals.results.total(),
        "verdicts": {verdict: sums.count_of(totals, verdict) for verdict in labels.TERM_RESULTS},
        "outcomes": {verdict: sums.outcomes_of(totals, verdict) for verdict in labels.TERM_RESULTS},
        "steps": dict(totals.steps),
        "lateness": dict(totals.lateness),
        "renewals": [
            {"days_before": lead, "reached": count, "renewed": totals.renewed_after[lead]}
            for lead, count in sorted(totals.reached.items(), reverse=True)
        ],
        "mail": by_day(totals.mail),
        "checks": by_day(totals.checks),
        "ahead": by_day(totals.ahead),
        "flagged": {name: totals.flagged[name] for name in totals.lists},
        "listed": {
            name: [line._asdict() for line, _ in rows] for name, rows in totals.lists.items()
        },
    }


def _renewals(totals: Totals) -> list[charts.Bar]:
    shares = []
    for lead, count in sorted(totals.reached.items(), reverse=True):
        share = 100 * totals.renewed_after[lead] / count
        shares.append(charts.Bar(labels.step_name(lead), share, f"{share:.0f}% of {count:,}"))
    return shares
