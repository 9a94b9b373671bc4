"""The tokens in links: secret, tamper-proof, and good across key rotations and releases."""

import base64

from forewarn_cli.local import runner
from tests.api.contract import checked, contact, heading, last_link, press, sign_up, stored
from tests.support import queue_mail, run, states, subscribe

# Links like these are in people's mailboxes for good. Never change these three values.
FROZEN_KEY = "the-first-releases-test-key"
FROZEN_UNSUBSCRIBE = (
    "/unsubscribe/gAAAAABrLijPIEMzJYo0TceFhtE1pl_Zyqrvp5lxI98Y37tklqcjAyjOvaDUYf8JXW0fYD-8fNbEf"
    "eERAGgbvHbCVwiGEVkWcUUP3yXhUn3J5RtH1GuWFffLRtYGBpFBzL09Qm6c9hW6sM61MPafuqj5Ga58A1w0UP7Qcgs"
    "EnqwKHEHpIpB2WBiO0Ri44mrC7uzJ8uzKbWld"
)
FROZEN_CONFIRM = (
    "/confirm/gAAAAABrLijPjPzvNjqKfPPy_iX5yGWIGF4UkKWNpIff19I2FUgzYgUooqrHRxFVDWoOoilEoiAp_cZDF"
    "Jknuc6mJgJULyM1eIMbjkEoooxaWt2jtCds8niGYAljbyC-KQU7c4zuu8LCEDS70EmUQYibLNgH69uu0Q"
)


def store_keys(stack, *keys):
    secrets = stack.rt.client("secretsmanager")
    secrets.put_secret_value(SecretId="LinkSecret", SecretString=" ".join(keys))


def mailed_link(stack, who):
    queue_mail(stack, who, category="news")
    return last_link(stack)


def test_links_from_the_first_release_still_mean_the_same(stack):
    store_keys(stack, "a-newer-key", FROZEN_KEY)
    subscribe(stack)
    assert heading(press(stack, FROZEN_UNSUBSCRIBE, "mute")).startswith("Keine Erinnerung")
    run(stack, days=1)
    assert states(stack) == ["unsubscribed"]
    press(stack, FROZEN_UNSUBSCRIBE, "stop")
    press(stack, FROZEN_CONFIRM, "confirm")
    assert (contact(stack)["unsubscribed"], contact(stack)["opted_in"]) == (["reminders"], ["news"])
    run(stack, "06-23")
    press(stack, mailed_link(stack, "ann"), "stop")  # or the page would say "confirmed"
    assert checked(stack, "GET", FROZEN_CONFIRM).status == 410


def test_links_survive_a_key_rotation_until_their_key_is_removed(stack):
    store_keys(stack, "old")
    old = mailed_link(stack, "ann")
    store_keys(stack, "new", "old")
    run(stack, minutes=5)
    new = mailed_link(stack, "bob")
    assert [checked(stack, "GET", link).status for link in (old, new)] == [200, 200]
    store_keys(stack, "new")
    run(stack, minutes=5)
    assert [checked(stack, "GET", link).status for link in (old, new)] == [404, 200]


def test_a_link_under_a_new_key_works_while_the_old_keys_are_still_cached(stack):
    mailed_link(stack, "ann")
    store_keys(stack, FROZEN_KEY)
    run(stack, seconds=5)
    assert checked(stack, "GET", FROZEN_UNSUBSCRIBE).status == 200


def test_forged_tokens_do_not_each_cost_a_read_of_the_secret(stack):
    calls = []
    stack.intercept = calls.append
    for _ in range(5):
        assert checked(stack, "GET", FROZEN_UNSUBSCRIBE).status == 404
    assert [call.action for call in calls] == ["secretsmanager:GetSecretValue"]


def test_an_unsubscribe_link_does_not_expire(stack):
    link = mailed_link(stack, "ann")
    run(stack, "2047-01-01")
    assert heading(press(stack, link, "stop")) == "You are unsubscribed"


def test_neither_the_token_the_page_nor_the_log_shows_who_it_is(stack):
    subscribe(stack, "customer-77", email="annabel@example.com")
    run(stack, days=1)
    link = last_link(stack)
    token = link.rpartition("/")[2]
    pages = checked(stack, "GET", link).body + press(stack, link, "stop").body
    seen = link.encode() + base64.urlsafe_b64decode(token + "==") + pages
    logs = "".join(stack.logs)
    assert [word for word in ("annabel", "customer-77") if word.encode() in seen] == []
    assert [word for word in ("annabel", token[:40]) if word in logs] == []


def test_a_damaged_token_gets_a_polite_page_and_changes_nothing(stack):
    sign_up(stack)
    confirm, unsubscribe = last_link(stack), mailed_link(stack, "ann")
    runner.drain(stack)
    before = stored(stack)
    base, _, token = unsubscribe.rpartition("/")
    changed = (token[:n] + "AB"[token[n] == "A"] + token[n + 1 :] for n in range(len(token)))
    damaged = [
        token[:-1],
        token[:40],
        f"{token}.",
        f"{token}A",
        f"{token[:9]}%0A{token[9:]}",
        "%FF",
    ]
    for link in (
        *(f"{base}/{text}" for text in (*changed, *damaged)),
        confirm.replace("/confirm/", "/unsubscribe/"),
        unsubscribe.replace("/unsubscribe/", "/confirm/"),
    ):
        reply = checked(stack, "POST", link)
        assert (reply.status, heading(reply)) == (404, "This link does not work"), link
    assert stored(stack) == before
