"""The stand-in must refuse what SES refuses, or the other tests prove too little."""

import pytest
from botocore.exceptions import ClientError


def send(stack, subject="Hi", headers=(), **changes):
    simple = {
        "Subject": {"Data": subject},
        "Body": {"Text": {"Data": "Hello"}},
        "Headers": [{"Name": name, "Value": value} for name, value in headers],
    }
    request = {
        "FromEmailAddress": "billing@example.com",
        "Destination": {"ToAddresses": ["ann@example.com"]},
        "Content": {"Simple": simple},
    }
    try:
        stack.rt.client("sesv2").send_email(**request | changes)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return "accepted"


@pytest.mark.parametrize(
    "request_",
    [
        {"FromEmailAddress": "Søren <billing@example.com>"},
        {"FromEmailAddress": "Lee, Ann <billing@example.com>"},
        {"Destination": {"ToAddresses": ["zoë@example.com"]}},
        {"EmailTags": [{"Name": "id", "Value": "a:b"}]},
        {"subject": "Hi\nBcc: eve@example.com"},
        {"subject": "Grüße"},
        {"headers": [("Subject", "Again")]},
        {"headers": [("X-Long", "x" * 995)]},
    ],
)
def test_a_malformed_request_is_refused(stack, request_):
    assert (send(stack, **request_), stack.ses.mail) == ("BadRequestException", [])


def test_an_unknown_configuration_set_is_refused(stack):
    assert send(stack, ConfigurationSetName="other") == "NotFoundException"


@pytest.mark.parametrize(("limit", "refusal"), [("per_second", "throttle"), ("per_day", "quota")])
def test_rate_and_quota_are_enforced(stack, limit, refusal):
    setattr(stack.ses, limit, 2)
    assert [send(stack) for _ in range(3)] == ["accepted", "accepted", "TooManyRequestsException"]
    assert stack.ses.counts[refusal] == 1
