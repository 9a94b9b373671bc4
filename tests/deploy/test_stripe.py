"""A stack with Stripe on, deployed by SAM and set up as docs/stripe.md says, against the fake.

The tests tell one story, in order. test_deployed.py has the stacks with Stripe off.
"""

import json
import re
import time

import pytest

from forewarn_cli.local.fakes import stripe, stripe_account
from tests.deploy import people
from tests.deploy.emulator import logs, mail
from tests.deploy.processes import eventually
from tests.deploy.stacks import api, deploy, forewarn, invoke, parts, scan


@pytest.fixture(scope="module")
def stack(aws, project):
    settings = {"reminders": {"timezone": people.ZONE}, "sources.stripe": {}}
    stack = deploy(aws, project, "StripeSync=true", **settings)
    scan(stack)  # which tells the command of the settings
    return stack


def sell(aws, who):
    soon = int(time.time()) + 3 * 86400
    given = {"email": f"{who}@example.com", "period_end": soon, "amount_due": 11900}
    return stripe_account.put(aws.stripe, f"sub_{who}", **given)


def post(stack, request):
    event = {"headers": dict(request.headers), "body": request.body.decode()}
    return invoke(stack, "WebhookFunction", event)["statusCode"]


def test_connect_and_sync_load_what_stripe_has(aws, stack):
    sell(aws, "ann")
    keys = f"{stripe.API_KEY}\n{stripe.SIGNING_SECRET}\n"
    assert forewarn(stack, "connect", "stripe", input=keys)["live"] is False
    assert forewarn(stack, "sync", "stripe")["added"] == 1


def test_only_a_signed_event_stores_its_subscription(aws, stack):
    event = stripe_account.event(sell(aws, "bob"), "created")
    assert post(stack, stripe_account.signed(event, secret="whsec_other")) == 400
    assert post(stack, stripe_account.signed(event)) == 200
    eventually(lambda: api(stack, "GET /v1/subscriptions/{id}", id="sub_bob")[0] == 200, "a fetch")


def test_the_look_stops_one_mail_and_prices_the_other(aws, stack):
    stripe_account.put(aws.stripe, "sub_bob", status="canceled")
    forewarn(stack, "resume", "--yes")

    def has_settled():
        scan(stack)
        bob = api(stack, "GET /v1/subscriptions/{id}", id="sub_bob")[1]
        return mail(aws) and bob["status"] == "ended"

    eventually(has_settled, "both looks")
    (letter,) = mail(aws)
    assert letter["To"] == ["ann@example.com"]
    assert "You will be charged $119.00." in letter["BodyText"]


def test_its_functions_logged_no_error_address_or_key(aws, stack):
    for group in ("WebhookLogs", "StripeLogs", "SendLogs"):
        lines = logs(aws)[parts(stack)[group]]
        assert lines
        assert not re.search(r"ERROR|Traceback|@\S*example|sk_test|whsec", json.dumps(lines))
