"""Fakes of the parts of an AWS account that only `doctor` asks about.

Unless told otherwise, the account is ready: every domain is verified, with its DNS records set.
"""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs

from forewarn_cli.local.fakes.dns import Dns
from forewarn_cli.local.fakes.wire import Reply, Request, aws_error, json_reply
from forewarn_cli.stack.connection import LOCAL_REGION

DKIM_TOKENS = ("local1", "local2", "local3")


@dataclass
class FakeAccount:
    # By name: what GetEmailIdentity answers in place of the usual, or None for no such identity.
    identities: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    alarm_subscription: str | None = "confirmed"  # or pending
    lambda_concurrency: int = 1000


def email_identity(account: FakeAccount, dns: Dns, name: str) -> Reply:
    is_address = "@" in name
    overrides = account.identities.get(name, None if is_address else {})
    if overrides is None:
        return aws_error(404, "NotFoundException", f"Email identity <{name}> does not exist.")
    identity: dict[str, Any] = {"VerifiedForSendingStatus": True, "DkimAttributes": {}}
    if not is_address:
        _publish_records(dns, name)
        identity["DkimAttributes"] = {
            "SigningEnabled": True,
            "Status": "SUCCESS",
            "SigningAttributesOrigin": "AWS_SES",
            "Tokens": DKIM_TOKENS,
        }
        identity["MailFromAttributes"] = {
            "MailFromDomain": f"bounces.{name}",
            "MailFromDomainStatus": "SUCCESS",
            "BehaviorOnMxFailure": "USE_DEFAULT_VALUE",
        }
    return json_reply(200, identity | overrides)


def lambda_settings(account: FakeAccount) -> Reply:
    names = ("ConcurrentExecutions", "UnreservedConcurrentExecutions")
    return json_reply(200, {"AccountLimit": dict.fromkeys(names, account.lambda_concurrency)})


def is_for_sns(request: Request) -> bool:
    """Of the services that Forewarn calls, only SNS takes a form."""
    return request.target == "/" and request.body.startswith(b"Action=")


def sns(account: FakeAccount, request: Request) -> Reply:
    action = "ListSubscriptionsByTopic"
    if parse_qs(request.body.decode(errors="replace")).get("Action") != [action]:
        error = "<Code>InvalidAction</Code><Message>the SNS fake has no such action</Message>"
        return _xml(400, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>")
    pending = account.alarm_subscription == "pending"
    arn = "PendingConfirmation" if pending else "arn:aws:sns:::AlarmTopic:1"
    member = (
        f"<member><SubscriptionArn>{arn}</SubscriptionArn><Protocol>email</Protocol>"
        "<Endpoint>alarms@example.com</Endpoint></member>"
    )
    listed = f"<Subscriptions>{member if account.alarm_subscription else ''}</Subscriptions>"
    result = f"<{action}Result>{listed}</{action}Result>"
    return _xml(200, f"<{action}Response>{result}</{action}Response>")


def _publish_records(dns: Dns, domain: str) -> None:
    records = {
        (f"{token}._domainkey.{domain}", "CNAME"): [f"{token}.dkim.amazonses.com."]
        for token in DKIM_TOKENS
    } | {
        (f"bounces.{domain}", "MX"): [f"10 feedback-smtp.{LOCAL_REGION}.amazonses.com."],
        (f"bounces.{domain}", "TXT"): ['"v=spf1 include:amazonses.com ~all"'],
        (f"_dmarc.{domain}", "TXT"): ['"v=DMARC1; p=none"'],
    }
    dns.records = records | dns.records


def _xml(status: int, text: str) -> Reply:
    return Reply(status, {"Content-Type": "text/xml"}, text.encode())
