"""Dates that move. Steps are 30, 7, 3 and 1 days unless a test says otherwise."""

import json
from datetime import date, timedelta

import pytest

from forewarn_cli.local import runner
from tests.support import (
    api,
    at,
    damage,
    forewarn,
    http,
    letters,
    link_in,
    once,
    run,
    states,
    subscribe,
)

TEMPLATES = {
    "en/reminder.subject.txt": "{{ expires_on.strftime('%m-%d') }} in {{ days_left }}",
    "en/reminder.txt": "{{ unsubscribe_url }}",
}


@pytest.fixture
def begin(start):
    def begin(now, steps=(30, 7, 3, 1)):
        return start(at(now), templates=TEMPLATES, reminders={"days_before": list(steps)})

    return begin


def said(stack, who="ann"):
    """Each mail as the date that it named and the days left."""
    return [letter.subject for letter in letters(stack) if letter.to == f"{who}@example.com"]


def mute(stack):
    assert http(stack, "POST", link_in(letters(stack)[-1]), b"action=mute").status == 200


@pytest.mark.parametrize(
    ("zone", "first", "second"),
    [
        ("America/New_York", "2027-06-30", "2027-06-30T23:59:59-04:00"),
        ("America/Los_Angeles", "2027-06-30T23:59:59-07:00", "2027-06-30"),
        ("Asia/Tokyo", "2027-06-30", "2027-06-30T08:00:00+09:00"),
        ("UTC", "2027-06-30", 1814399999),
    ],
)
def test_another_spelling_repeats_nothing_and_keeps_the_mute(begin, zone, first, second):
    stack = begin("06-23", steps=(7, 3))
    for who in ("ann", "bob"):
        subscribe(stack, who, first, timezone=zone)
    run(stack, "06-24")
    link = link_in(next(letter for letter in letters(stack) if letter.to == "bob@example.com"))
    http(stack, "POST", link, b"action=mute")
    for who in ("ann", "bob"):
        subscribe(stack, who, second, timezone=zone)
    run(stack, "07-02")
    assert (said(stack), said(stack, "bob")) == (["06-30 in 7", "06-30 in 3"], ["06-30 in 7"])


def test_another_spelling_on_the_last_day_is_no_renewal(begin):
    stack = begin("06-30", steps=[0])
    subscribe(stack)
    run(stack, "06-30 10:00")
    subscribe(stack, expires_at="2027-06-30T23:59:59-04:00")  # 1 July in the reader's zone, UTC
    run(stack, "07-02")
    assert said(stack) == ["06-30 in 0"]


@pytest.mark.parametrize("corrected", ["06-27", "06-29", "07-01", "07-03"])
def test_a_correction_repeats_no_step_and_later_steps_name_the_new_date(begin, corrected):
    stack = begin("06-23")
    subscribe(stack)
    run(stack, "06-23 12:00")
    subscribe(stack, expires_at=f"2027-{corrected}")
    run(stack, "07-05")
    assert said(stack) == ["06-30 in 7", f"{corrected} in 3", f"{corrected} in 1"]


def test_a_correction_is_measured_from_the_date_that_was_last_named(begin):
    stack = begin("06-23")
    subscribe(stack)
    run(stack, "06-23 12:00")
    mute(stack)
    for corrected in ("07-03", "06-27", "07-02"):  # each over three days from the one before
        subscribe(stack, expires_at=f"2027-{corrected}")
        run(stack, hours=20)
    run(stack, "07-05")
    assert said(stack) == ["06-30 in 7"]


def test_a_correction_while_the_job_is_queued_changes_the_mail_and_what_counts_as_told(begin):
    stack = begin("06-23", steps=[14])
    subscribe(stack)
    stack.move_clock(at("06-23 09:00"))
    runner.scan(stack)
    subscribe(stack, expires_at="2027-07-03")
    once(
        stack,
        lambda call: call.action == "ses:SendEmail",
        lambda: subscribe(stack, expires_at="2027-07-06"),
    )
    run(stack, "07-07")
    assert said(stack) == ["07-03 in 10"]


@pytest.mark.parametrize(
    ("days", "expected"), [(1, ["06-30 in 3", "07-04 in 3"]), (-1, ["06-30 in 3"])]
)
def test_a_date_that_creeps_gives_at_most_two_mails(begin, days, expected):
    stack = begin("06-27", steps=[3])
    subscribe(stack)
    for night in range(1, 6 if days > 0 else 3):
        run(stack, days=1)
        subscribe(stack, expires_at=str(date(2027, 6, 30) + timedelta(days=night * days)))
    run(stack, "07-08")
    assert said(stack) == expected


@pytest.mark.parametrize(
    ("steps", "old", "moved_on", "new", "expected"),
    [
        ([30], "06-30", "01-15", "07-30", [30]),  # a free month
        ([30, 7], "06-30", "01-15", "07-30", [30, 7]),
        ([30], "06-30", "06-20", "07-30", [30]),  # one reminder is better than none
        ([7, 3], "06-30", "06-10", "07-05", [7, 3]),  # a few days of grace
        ([30, 7], "05-25", "05-25", "06-25", [7]),  # just paid
        ([7, 3], "05-04", "05-04", "05-11", [3]),
        ([90, 7], "05-25", "05-25", "08-25", [7]),
        ([30], "05-31", "05-31", "06-30", []),
        ([30, 7], "01-10", "05-04", "06-04", [7]),  # back after a lapse
        ([30, 7], "06-30", "06-20", "07-30", [7]),  # paid early
    ],
)
def test_an_extension_gets_every_step_and_a_renewal_none_right_after_paying(
    begin, steps, old, moved_on, new, expected
):
    stack = begin(f"{moved_on} 06:00", steps)
    subscribe(stack, expires_at=f"2027-{old}")
    subscribe(stack, expires_at=f"2027-{new}")
    run(stack, "09-01")
    assert said(stack) == [f"{new} in {days}" for days in expected]


def test_a_stated_start_is_not_followed_by_a_reminder_the_next_day(begin):
    stack = begin("05-25", steps=(30, 7))
    subscribe(stack, expires_at="2027-06-25", started_at="2027-05-25")
    run(stack, "06-26")
    assert said(stack) == ["06-25 in 7"]


@pytest.mark.parametrize(
    "sign",
    [
        lambda day: {},
        lambda day: {"interval": "day"},
        lambda day: {"started_at": f"2027-06-{day - 1}"},
    ],
)
def test_a_daily_plan_gets_a_reminder_each_term(begin, sign):
    stack = begin("06-20", steps=[0])
    for day in (20, 21, 22):
        subscribe(stack, expires_at=f"2027-06-{day}", **sign(day))
        run(stack, f"06-{day} 12:00")
    assert said(stack) == ["06-20 in 0", "06-21 in 0", "06-22 in 0"]


@pytest.mark.parametrize(
    ("sign", "mails"),
    [({}, 1), ({"interval": "day", "interval_count": 2}, 2), ({"started_at": "2027-06-29"}, 2)],
)
def test_a_small_move_ahead_of_the_last_day_is_a_renewal_only_with_a_sign(begin, sign, mails):
    stack = begin("06-29", steps=[1])
    subscribe(stack, started_at="2027-06-28")
    run(stack, "06-29 12:00")
    subscribe(stack, expires_at="2027-07-02", **{"started_at": "2027-06-28", **sign})
    run(stack, "07-03")
    assert len(said(stack)) == mails


@pytest.mark.parametrize("by_file", [True, False])
@pytest.mark.parametrize("started_at", ["2027-06-30", "2027-06-28"])
def test_after_a_refund_the_remaining_steps_go(begin, tmp_path, by_file, started_at):
    stack = begin("06-23")
    subscribe(stack)
    run(stack, "06-24")
    subscribe(stack, expires_at="2028-06-30", started_at=started_at)
    run(stack, "06-25")
    if by_file:
        (tmp_path / "f.csv").write_text("id,email,expires_at\nann,ann@example.com,2027-06-30\n")
        flags = ("--local", stack.url, "--allow-mass-change")
        assert forewarn("import", tmp_path / "f.csv", *flags).code == 0
    else:
        subscribe(stack, started_at=started_at)
    run(stack, "07-01")
    assert said(stack) == ["06-30 in 7", "06-30 in 3", "06-30 in 1"]


@pytest.mark.parametrize("expiry", ["06-30", "07-02"])
def test_a_former_systems_step_is_not_repeated_after_a_put_without_it(begin, expiry):
    stack = begin("06-23 12:00", steps=(7, 1))
    subscribe(stack, last_reminded_at="2027-06-23")
    subscribe(stack, expires_at=f"2027-{expiry}")
    run(stack, "07-03")
    assert said(stack) == [f"{expiry} in 1"]


def test_a_deleted_subscription_refuses_an_older_write_and_remembers_its_term(begin):
    stack = begin("06-23")
    subscribe(stack, updated_at="2027-06-22")
    run(stack, "06-23 12:00")
    assert api(stack, "DELETE", "/v1/subscriptions/ann")[0] == 200
    body = {"email": "ann@example.com", "expires_at": "2027-06-30", "updated_at": "2027-06-01"}
    assert "deletion" in api(stack, "PUT", "/v1/subscriptions/ann", body)[1]["ignored"]
    assert api(stack, "GET", "/v1/subscriptions/ann")[0] == 404

    run(stack, "06-24")
    subscribe(stack, expires_at="2027-07-01", updated_at="2027-06-24")
    run(stack, "06-27")
    assert states(stack) == ["sent"]


def test_show_tells_an_extension_a_renewal_and_a_refund_apart(begin):
    stack = begin("05-01", steps=[3])
    subscribe(stack)
    subscribe(stack, expires_at="2027-07-15")
    run(stack, "07-15 12:00")
    subscribe(stack, expires_at="2028-07-15")
    subscribe(stack, expires_at="2027-08-15")
    shown = json.loads(forewarn("show", "ann", "--local", stack.url, "--json").out)
    terms = shown["person"]["subscriptions"][0]["terms"]
    assert [term["move"] for term in terms] == ["extension", "renewal", "refund", None]
    page = forewarn("show", "ann", "--all", "--local", stack.url).out
    assert "Term to 2027-06-30 (UTC), extended" in page


NEW_YORK = "America/New_York"
LATE_IN_NEW_YORK = "T23:59:59-04:00"  # the next day in UTC


@pytest.mark.parametrize("first", ["", LATE_IN_NEW_YORK])
@pytest.mark.parametrize("second", ["", LATE_IN_NEW_YORK])
def test_a_former_systems_step_is_not_repeated_after_a_correction(begin, first, second):
    stack = begin("06-23 20:00", steps=(7, 6, 1))
    subscribe(stack, "ann", f"2027-06-30{first}", timezone=NEW_YORK, last_reminded_at="2027-06-23")
    subscribe(stack, "ann", f"2027-07-01{second}", timezone=NEW_YORK)
    run(stack, "06-26")
    assert said(stack) == ["07-01 in 6"]


@pytest.mark.parametrize("mended", ["06-28", "06-30", "07-01"])
def test_mending_a_mistyped_year_repeats_nothing(begin, mended):
    stack = begin("06-23", steps=[7])
    subscribe(stack)
    run(stack, "06-24")
    subscribe(stack, expires_at=f"2026-{mended}")
    run(stack, hours=1)
    subscribe(stack, expires_at=f"2027-{mended}")
    run(stack, "06-26")
    assert said(stack) == ["06-30 in 7"]


@pytest.mark.parametrize("part", ["owed_since", "subscription"])
@pytest.mark.parametrize("repaired", [f"06-30{LATE_IN_NEW_YORK}", "06-28", "07-02"])
def test_repairing_a_damaged_subscription_repeats_nothing(begin, part, repaired):
    stack = begin("06-23", steps=[7])
    subscribe(stack, timezone=NEW_YORK)
    run(stack, "06-24")
    damage(stack, "SubscriptionsTable", "ann", **{part: {"S": "?"}})
    subscribe(stack, "ann", f"2027-{repaired}", timezone=NEW_YORK)
    run(stack, "06-26")
    assert said(stack) == ["06-30 in 7"]
