"""A reminder says what Stripe said within the hour before it, even if every event was lost."""

import json

import pytest

from forewarn_cli.local import runner
from tests.stripe.shop import calls_to, change, command, open_shop, said, seconds, sell, tell
from tests.support import at, letters, run, send_times, ses_answers, states, subscribe


@pytest.fixture
def stack(start):
    return open_shop(start)


def gist(stack):
    return [f"{one.to} {one.verb} {one.date[5:]} {one.amount}" for one in said(stack)]


def fail(stack, how="error", ending=""):
    stack.stripe.misbehave = lambda path: how if path.endswith(ending) else None


def problems(stack):
    return [p["problem"] for p in json.loads(command(stack, "status", "--json").out)["problems"]]


def test_every_lost_change_is_found_before_the_mail_and_only_a_renewal_is_previewed(stack):
    lost = {
        "same": {},
        "dearer": {"amount_due": 14280},
        "moved": {"email": "new@example.com"},
        "later": {"period_end": seconds("07-01 12:00")},
        "leaving": {"cancel_at_period_end": True},
        "gone": {"status": "canceled"},
        "renewed": {"period_end": seconds("2028-06-30 12:00")},
        "paused": {"pause_collection": {"behavior": "void"}},
        "nameless": {"email": None},
    }
    for who, changes in lost.items():
        sell(stack, who)
        change(stack, who, **changes)
    stack.stripe.calls.clear()
    run(stack, "06-27 08:59")
    assert stack.stripe.calls == []
    run(stack, "07-02")
    assert sorted(gist(stack)) == [
        "dearer@example.com renews 06-30 142.80",
        "later@example.com renews 07-01 119.00",
        "leaving@example.com ends 06-30 None",
        "new@example.com renews 06-30 119.00",
        "same@example.com renews 06-30 119.00",
    ]
    assert calls_to(stack, "create_preview") == 4


def test_mail_that_will_not_go_and_other_sources_cost_no_call(stack):
    sell(stack)
    assert command(stack, "suppress", "ann@example.com", "--yes").code == 0
    subscribe(stack, "bob", amount="5", currency="EUR")
    stack.stripe.calls.clear()
    run(stack, "06-28")
    assert (gist(stack), stack.stripe.calls) == (["bob@example.com ends 06-30 5"], [])


@pytest.mark.parametrize(("wait", "amount"), [(40, "119.00"), (70, "50.00")])
def test_mail_that_waits_over_an_hour_looks_again(stack, wait, amount):
    sell(stack)
    ses_answers(stack, "throttle")
    run(stack, "06-27 09:00:30")
    stack.down = {"scan"}
    assert (gist(stack), calls_to(stack, "create_preview")) == ([], 1)
    change(stack, amount_due=5000)
    run(stack, minutes=wait)
    stack.down = set()
    run(stack, minutes=5)
    assert gist(stack) == [f"ann@example.com renews 06-30 {amount}"]


def test_an_event_after_the_look_makes_the_mail_look_again(stack):
    sell(stack)
    ses_answers(stack, "throttle")
    run(stack, "06-27 09:00:30")
    tell(stack, change(stack, amount_due=5000))  # a discount, which changes no stored field
    run(stack, minutes=5)
    assert gist(stack) == ["ann@example.com renews 06-30 50.00"]


@pytest.mark.parametrize("how", ["error", "throttle", "denied"])
def test_without_a_preview_the_mail_goes_at_once_and_names_no_amount(stack, how):
    sell(stack)
    if how == "denied":
        stack.stripe.keys["sk_test_local"].add("invoice")
    else:
        fail(stack, how, "create_preview")
    run(stack, "06-27 09:01")
    assert gist(stack) == ["ann@example.com renews 06-30 None"]


def test_mail_waits_out_a_short_outage_and_then_learns_of_the_cancellation(stack):
    sell(stack)
    change(stack, status="canceled")
    fail(stack, "error_page")
    run(stack, "06-27 14:00")
    assert "Stripe to confirm" in command(stack, "show", "sub_ann").out
    fail(stack, None)
    run(stack, "06-28")
    assert (gist(stack), states(stack)) == ([], ["ended"])


def test_after_six_hours_it_goes_on_stored_data_with_no_amount_and_an_alarm(start):
    stack = open_shop(start, reminders={"days_before": [7, 3]})
    sell(stack)
    run(stack, "06-24")
    fail(stack)
    run(stack, "06-27 14:59")
    assert len(gist(stack)) == 1
    run(stack, "06-27 15:05")
    assert gist(stack) == [f"ann@example.com renews 06-30 {n}" for n in ("119.00", "None")]
    assert stack.metrics["SentWithoutLook"] == 1
    assert "stripe" in problems(stack)


@pytest.mark.parametrize("down", ["stripe itself", "our worker"])
def test_it_goes_before_its_step_closes(start, down):
    stack = open_shop(start, reminders={"days_before": [3, 2], "send_hours": [9, 11]})
    sell(stack)
    if down == "our worker":
        stack.down = {"stripe"}
    fail(stack)
    run(stack, "06-28")
    (sent_at,) = send_times(stack)
    assert "06-27 10:30" <= sent_at < "06-27 11:00"
    assert (said(stack)[0].amount, stack.metrics["SentWithoutLook"]) == ("None", 1)


def test_after_a_pause_stripe_is_tried_again_before_it_is_given_up(stack):
    sell(stack)
    change(stack, status="canceled")
    fail(stack)
    run(stack, "06-27 09:05")
    command(stack, "pause")
    run(stack, "06-27 18:00")
    fail(stack, None)
    command(stack, "resume", "--yes")
    run(stack, "06-28")
    assert (gist(stack), states(stack)) == ([], ["ended"])


@pytest.mark.parametrize(("failing", "listed"), [("nothing", [3]), ("sub_second", [2])])
def test_a_combined_mail_waits_for_its_looks_but_not_for_one_that_fails(start, failing, listed):
    stack = open_shop(start, reminders={"days_before": [3], "combine": True})
    for who in ("first", "second", "gone"):
        sell(stack, who, customer="cus_1", email="ann@example.com")
    change(stack, "gone", status="canceled")
    subscribe(stack, "ann", "2027-06-30T12:00:00Z")
    fail(stack, ending=failing)
    run(stack, "06-27 09:30")
    assert [letter.text.count("[") for letter in letters(stack)] == listed
    assert {one.id: one.amount for one in said(stack)}["sub_first"] == "119.00"


def test_a_lost_job_is_asked_for_again(stack):
    sell(stack)
    stack.deliver = lambda queue, records: [] if queue == "StripeQueue" else records
    run(stack, "06-27 09:01")
    stack.deliver = lambda _, records: records
    run(stack, "06-27 09:05")
    assert gist(stack) == ["ann@example.com renews 06-30 119.00"]


def test_one_that_stripe_does_not_know_is_ended_with_an_alarm(stack):
    subscribe(stack, "stray", source="stripe")
    run(stack, "06-27 09:01")
    assert (states(stack), stack.metrics["StripeUnknown"]) == (["ended"], 1)
    assert problems(stack) == ["stripe"]


def test_looks_do_not_hide_that_events_have_stopped(start):
    stack = open_shop(start, **{"sources.stripe": {"max_silence_hours": 100}})
    sell(stack)
    run(stack, "06-27 10:00")
    runner.scan(stack)
    assert (len(gist(stack)), problems(stack)) == (1, ["source-silent"])


def test_the_shipped_wording_names_the_charge_or_the_invoice(start):
    stack = open_shop(start, templates=None)
    sell(stack, "card", product="Team", currency="eur")
    sell(stack, "invoice", collection_method="send_invoice")
    sell(stack, "yen", currency="jpy", preferred_locales=["de"])
    run(stack, "06-27 10:00")
    text = {letter.to.partition("@")[0]: letter.text for letter in letters(stack)}
    assert "Your Team subscription renews in 3 days" in text["card"]
    assert "You will be charged €119.00." in text["card"]
    assert "The invoice will be for $119.00." in text["invoice"]
    assert "charged" not in text["invoice"]
    assert "nothing you need to do" not in text["invoice"]
    assert "Wir berechnen Ihnen 11.900\xa0¥." in text["yen"]
    assert max(letter.sent_at for letter in letters(stack)) < at("06-27 09:01")
