"""Commands and alarms that answer the same question give the same answer."""

import json

from forewarn_cli.local import runner
from tests.support import forewarn, queue_mail, recipients, run, subscribe


def ask(stack, *command):
    return json.loads(forewarn(*command, "--local", stack.url, "--json").out)


def test_status_names_the_budget_as_soon_as_its_alarm_fires(start):
    stack = start(reminders={"days_before": [3]}, validation={"max_checks_per_month": 5})
    for number in range(6):
        subscribe(stack, f"reader{number}", confirmed=False)
    run(stack, minutes=5)

    assert stack.metrics["ChecksBlocked"] == 2
    status = ask(stack, "status")
    assert status["checks_spent"] == 4
    assert [entry["problem"] for entry in status["problems"]] == ["checks-blocked"]


def test_mail_that_waits_for_its_readers_dns_is_overdue_for_neither_status_nor_scan(stack):
    stack.dns.misbehave = lambda name: "servfail" if "silent" in name else None
    queue_mail(stack, to="ann@silent.example.org", confirmed=False)
    run(stack, hours=5)
    runner.scan(stack)

    status = ask(stack, "status")
    assert (status["pending"], status["problems"]) == (1, [])
    assert status["overdue_seconds"] == stack.metrics["OverdueSeconds"] == 0


def test_resume_and_forecast_count_what_then_goes(start):
    stack = start(paused=True)
    for who in ("ann", "bob", "cy", "di"):
        subscribe(stack, who)
    run(stack, "06-20 10:00")
    for who in ("bob", "cy", "di"):
        forewarn("suppress", f"{who}@example.com", "--local", stack.url, "--yes")

    at_once = ask(stack, "forecast")["at_once"]
    resumed = ask(stack, "resume", "--yes")
    run(stack, minutes=5)

    assert at_once == {"reminders": 1, "other_mail": 0, "checks": 0}
    assert at_once.items() <= resumed.items()
    assert recipients(stack) == ["ann"]
