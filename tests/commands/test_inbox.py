from datetime import timedelta

import pytest

from forewarn.wiring import now
from tests.support import START, at, http, recipients, subscribe

OWN = {"host": "127.0.0.1:8025", "origin": "http://127.0.0.1:8025"}


def press(stack, button, headers=OWN):
    return http(stack, "POST", "/_local/forward", f"by={button}".encode(), headers)


def test_the_buttons_move_the_clock_or_stop_at_the_next_mail(stack):
    subscribe(stack, "ann", "2027-12-01")
    assert press(stack, "week").status == 303
    assert now() == START + timedelta(weeks=1)
    for number, day in enumerate(["11-01", "11-24", "11-28", "11-30"], 1):
        assert press(stack, "mail").headers["Location"] == "/"
        assert len(recipients(stack)) == number
        assert timedelta(0) <= now() - at(f"{day} 09:00") < timedelta(minutes=1)
    last = now()
    assert press(stack, "mail").headers["Location"] == "/?none"
    assert now() - last < timedelta(days=1)
    assert press(stack, "century").status == 400


def test_a_paused_stack_is_not_searched_for_its_next_mail(start):
    stack = start(paused=True)
    subscribe(stack)
    press(stack, "mail")
    assert (now(), b"Sending is paused" in http(stack, "GET", "/").body) == (START, True)


@pytest.mark.parametrize(
    "headers",
    [
        OWN | {"origin": "http://127.0.0.1:3000"},
        OWN | {"origin": "null"},
        {"host": "site.example:8025", "origin": "http://site.example:8025"},
    ],
)
def test_a_page_of_another_origin_cannot_move_the_clock(stack, headers):
    by_json = http(stack, "POST", "/_local/clock", {"now": "2028-01-01T00:00:00Z"}, headers)
    assert (press(stack, "day", headers).status, by_json.status, now()) == (403, 403, START)
