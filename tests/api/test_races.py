"""Requests that die or overlap at every outside call, and withdrawals that race the sender."""

from itertools import count

import pytest

from forewarn_cli.local import runner
from tests.api.contract import stored
from tests.support import (
    api,
    at_call,
    http,
    is_write,
    once,
    queue_mail,
    recipients,
    run,
    ses_answers,
)


def put(stack, who, text="Hello"):
    body = {"to": f"{who}@example.com", "subject": "Hi", "text": text, "confirmed": True}
    return http(stack, "PUT", f"/v1/messages/{who}", body).status


def withdraw(stack, who="ann"):
    return api(stack, "DELETE", f"/v1/messages/{who}")[0]


def test_a_withdrawal_at_any_call_of_the_sender_gets_409_or_the_mail_never_goes(stack):
    answers = []
    for number in count():
        who = f"reader{number}"
        queue_mail(stack, who, category="news")
        raced = at_call(stack, "send", number, lambda who=who: answers.append(withdraw(stack, who)))
        run(stack, minutes=6)
        if not raced:
            break
        state = api(stack, "GET", f"/v1/messages/{who}")[1]["state"]
        outcome = answers[-1], state, recipients(stack).count(who)
        assert outcome in [(200, "skipped", 0), (409, "sent", 1)], raced
    assert set(answers) == {200, 409}


def test_a_send_at_any_call_of_a_withdrawal_gives_409_or_the_mail_never_goes(stack):
    outcomes = set()
    for number in count():
        who = f"reader{number}"
        queue_mail(stack, who)
        raced = at_call(stack, "api", number, lambda: runner.drain(stack))
        answer = withdraw(stack, who)
        if not raced:
            break
        run(stack, minutes=5)
        outcomes.add((answer, recipients(stack).count(who)))
    assert outcomes == {(200, 0), (409, 1)}


def test_mail_that_may_have_gone_cannot_be_withdrawn_even_while_it_waits_to_be_resent(stack):
    ses_answers(stack, "hang_up")
    queue_mail(stack, on_unknown="resend")
    run(stack, minutes=1)
    assert withdraw(stack) == 409
    answers = []
    queue_mail(stack, "later")  # its events show that the event path works
    run(stack, minutes=1)
    once(stack, lambda call: is_write(call, "sending"), lambda: answers.append(withdraw(stack)))
    run(stack, hours=1)
    assert (answers, recipients(stack)) == ([409], ["ann", "later"])


def test_withdrawn_mail_stays_withdrawn_when_either_request_is_repeated(stack):
    queue_mail(stack, send_at="2027-07-01T00:00:00Z")
    assert withdraw(stack) == withdraw(stack) == 200
    assert queue_mail(stack, expect=200, send_at="2027-07-01T00:00:00Z")["reason"] == "withdrawn"
    run(stack, "07-02")
    assert recipients(stack) == []


@pytest.mark.parametrize("fault", ["die_before", "die_after", "lose_reply"])
def test_a_put_that_fails_at_any_call_and_is_repeated_sends_one_mail(stack, fault):
    for number in count():
        who = f"reader{number}"
        failed = at_call(stack, "api", number, fault)
        put(stack, who)
        if not failed:
            break
        assert put(stack, who) in (200, 202), failed
        run(stack, minutes=3)
        assert recipients(stack).count(who) == 1, failed
    assert number > 5


def test_a_crash_between_storing_and_enqueueing_loses_nothing_though_nobody_repeats_it(stack):
    once(stack, lambda call: call.action == "sqs:SendMessage", "die_before")
    assert put(stack, "ann") == 500
    run(stack, minutes=3)
    assert recipients(stack) == ["ann"]


def test_mail_is_accepted_while_its_queue_is_down(stack):
    stack.intercept = lambda call: "error" if call.action == "sqs:SendMessage" else None
    assert put(stack, "ann") == 202
    stack.intercept = lambda _: None
    run(stack, minutes=3)
    assert recipients(stack) == ["ann"]


@pytest.mark.parametrize(("second_text", "loser_gets"), [("Hello", 200), ("Other", 409)])
def test_of_two_puts_that_overlap_at_any_call_one_wins(stack, second_text, loser_gets):
    for number in count():
        who, texts = f"reader{number}", {}

        def overlap(who=who, texts=texts):
            texts[put(stack, who, second_text)] = second_text
            runner.drain(stack)

        overlapped = at_call(stack, "api", number, overlap)
        texts[put(stack, who)] = "Hello"
        if not overlapped:
            break
        runner.drain(stack)
        sent = [m.request for m in stack.ses.mail if m.to == f"{who}@example.com"]
        assert texts.keys() == {202, loser_gets}, overlapped
        assert [r["Content"]["Simple"]["Body"]["Text"]["Data"] for r in sent] == [texts[202]]
    assert number > 5
    runner.drain(stack)
    assert "Hello" not in str(stored(stack)), "no body outlives its mail"


@pytest.mark.parametrize("fault", ["die_before", "overlap"])
def test_a_sign_up_that_dies_or_overlaps_at_any_call_and_is_repeated_sends_one_mail(stack, fault):
    for number in count():

        def sign_up(number=number):
            return http(stack, "POST", "/v1/signups", {"email": f"reader{number}@example.com"})

        disturbed = at_call(stack, "api", number, sign_up if fault == "overlap" else fault)
        sign_up()
        if not disturbed:
            break
        assert sign_up().status == 202
        run(stack, minutes=3)
        assert recipients(stack).count(f"reader{number}") == 1, disturbed
    assert number > 4
