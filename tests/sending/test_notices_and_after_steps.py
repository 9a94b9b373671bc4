"""Mail that the reader cannot decline, and mail after the expiry. The last day is 30 June."""

import pytest

from tests.commands.driving import command
from tests.support import (
    at,
    deploy,
    http,
    letters,
    link_in,
    recipients,
    run,
    send_times,
    states,
    subscribe,
)

AFTER = {"days_before": [], "days_after": [1, 5, 20]}
NOTICE = {"days_before": [9, 7, 3], "required": [7]}


def test_after_steps_go_once_each_in_the_readers_morning(start):
    stack = start(reminders=AFTER)
    subscribe(stack, timezone="America/New_York")
    run(stack, "08-10")
    assert send_times(stack) == ["07-01 13:00", "07-05 13:00", "07-20 13:00"]


@pytest.mark.parametrize(
    "change", [{"expires_at": "2028-06-30"}, {"status": "ended"}, {"auto_renew": True}]
)
def test_after_steps_stop_once_nothing_has_lapsed(start, change):
    stack = start(reminders=AFTER)
    subscribe(stack)
    run(stack, "07-03")
    subscribe(stack, **change)
    run(stack, "08-10")
    assert send_times(stack) == ["07-01 09:00"]


@pytest.mark.parametrize(
    ("lapsed_on", "times"),
    [("2024-01-31", []), ("2027-05-30", []), ("2027-06-18", ["06-23 09:00", "07-08 09:00"])],
)
def test_a_first_import_owes_only_after_steps_that_have_not_opened(start, lapsed_on, times):
    stack = start(reminders=AFTER)
    subscribe(stack, expires_at=lapsed_on)
    run(stack, "08-10")
    assert send_times(stack) == times


@pytest.mark.parametrize(("back", "outcome"), [("07-07 12:00", "sent"), ("07-08", "too_late")])
def test_an_after_step_stays_open_for_seven_days(start, back, outcome):
    stack = start(reminders={"days_before": [], "days_after": [1]})
    subscribe(stack)
    run(stack, "06-30")
    stack.down.update({"scan", "send"})
    run(stack, back)
    stack.down.clear()
    run(stack, "07-12")
    assert states(stack) == [outcome]


@pytest.mark.parametrize("choice", [b"action=mute", b"List-Unsubscribe=One-Click"])
def test_only_the_notice_goes_to_a_reader_who_declined(start, choice):
    stack = start(reminders=NOTICE)
    subscribe(stack)
    run(stack, "06-22")
    assert http(stack, "POST", link_in(letters(stack)[0]), choice).status == 200
    run(stack, "07-01")
    assert send_times(stack) == ["06-21 09:00", "06-23 09:00"]
    assert "/unsubscribe/" not in letters(stack)[1].text


def test_a_notice_never_goes_to_an_address_that_bounced(start):
    stack = start(reminders=NOTICE)
    subscribe(stack, "bounce")
    run(stack, "07-01")
    assert sorted(states(stack)) == ["sent", "suppressed", "suppressed"]


def test_a_new_rule_replans_and_show_names_it(start):
    stack = start(at("06-01"), reminders={"days_before": [3]})
    subscribe(stack, "ann", interval="year")
    subscribe(stack, "bob", interval="month")
    yearly = {"when": {"interval": "year"}, "days_before": [14]}
    deploy(stack, reminders={"days_before": [3], "rules": [yearly]})
    assert "rule 1 (interval = year)" in command(stack, "show", "ann@example.com").out
    run(stack, "06-17")
    assert recipients(stack) == ["ann"]
    run(stack, "07-01")
    assert send_times(stack) == ["06-16 09:00", "06-27 09:00"]
