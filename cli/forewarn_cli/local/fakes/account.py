"""Fakes of the parts of an AWS account that only `doctor` asks about.

Unless told otherwise, the account is ready: every domain is verified, with its DNS records set.
"""

from dataclasses import dataclass, field
from typing import Any

from forewarn_cli.local.fakes.dns import Dns
from forewarn_cli.local.fakes.wire import Reply, Request, aws_error, json_reply
from forewarn_cli.stack.connection import LOCAL_REGION

DKIM_TOKENS = ("local1", "local2", "local3")
SNS_ACTION = "ListSubscriptionsByTopic"  # the only one that is faked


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
    return request.body.startswith(f"Action={SNS_ACTION}&".encode())


def sns(account: FakeAccount) -> Reply:
    pending = account.alarm_subscription == "pending"
    arn = "PendingConfirmation" if pending else "arn:aws:sns:::AlarmTopic:1"
    member = (
        f"<member><SubscriptionArn>{arn}</SubscriptionArn><Protocol>email</Protocol>"
        "<Endpoint>alarms@example.com</Endpoint></member>"
    )
    listed = f"<Subscriptions>{member if account.alarm_subscription else ''}</Subscriptions>"
    result = f"<{SNS_ACTION}Result>{listed}</{SNS_ACTION}Result>"
    return Reply(200, {}, f"<{SNS_ACTION}Response>{result}</{SNS_ACTION}Response>".encode())


def _publish_records(dns: Dns, domain: str) -> None:
    add_if_absent = dns.records.setdefault
    for token in DKIM_TOKENS:
        add_if_absent((f"{token}._domainkey.{domain}", "CNAME"), [f"{token}.dkim.amazonses.com."])
    add_if_absent((f"bounces.{domain}", "MX"), [f"10 feedback-smtp.{LOCAL_REGION}.amazonses.com."])
    add_if_absent((f"bounces.{domain}", "TXT"), ['"v=spf1 include:amazonses.com ~all"'])
    add_if_absent((f"_dmarc.{domain}", "TXT"), ['"v=DMARC1; p=none"'])
