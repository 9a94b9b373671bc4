"""No role has more than it uses. That none has less is checked after every test of the stack."""

from forewarn_cli.local import runner, template
from tests.support import (
    api,
    damage,
    deliver,
    deploy,
    http,
    letters,
    link_in,
    once,
    queue_mail,
    run,
    ses_answers,
    subscribe,
)

POLLING = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
POLLING += ("dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator")
POLLING += ("dynamodb:ListStreams",)


def used_by_others(function, action, resource):
    """Permissions that Lambda and SES use in the function's name, and Powertools' fallback read."""
    if action == "dynamodb:GetItem" and resource.endswith("/IdempotencyTable"):
        return True
    is_source = resource in (template.arn("sqs", source.queue) for source in function.sources)
    is_source |= resource in (template.stream_arn(source.table) for source in function.streams)
    return action.startswith(("logs:", "iam:")) or (is_source and action in POLLING)


def use_everything(stack):
    subscribe(stack, "ann")
    subscribe(stack, "bob", confirmed=False)
    subscribe(stack, "cy", "2027-07-25", confirmed=False)
    subscribe(stack, "dead", email="dead@nomail.example.com", confirmed=False)
    subscribe(stack, "typo", email="bounce@example.com")
    once(
        stack,
        lambda call: call.resource == "SubscriptionsTable" and call.function == "feedback",
        lambda: subscribe(stack, "typo"),
    )
    queue_mail(stack, "di", confirmed=False)
    run(stack, "06-20 10:00")
    link = link_in(next(letter for letter in letters(stack) if letter.to == "ann@example.com"))
    http(stack, "POST", link)
    once(stack, lambda call: "Item" in call.request and "subscription" in str(call), "lose_reply")
    http(stack, "POST", link, b"action=undo")

    for who, answer in (("ed", "hang_up"), ("flo", "accept_then_error"), ("gus", "reject")):
        ses_answers(stack, answer)
        queue_mail(stack, who, on_unknown="resend")
        run(stack, hours=1)
    queue_mail(stack, "hal")
    once(stack, lambda call: call.action == "ses:SendEmail", "die_before")
    run(stack, minutes=5)
    queue_mail(stack, "ida", send_at="2027-06-21T00:00:00Z", send_by="2027-06-21T00:01:00Z")
    queue_mail(stack, "jo", send_at="2027-07-01T00:00:00Z")
    api(stack, "DELETE", "/v1/messages/jo")
    api(stack, "POST", "/v1/signups", {"email": "kim@example.com"})
    api(stack, "DELETE", "/v1/subscriptions/ann")
    runner.drain(stack)
    damage(stack, "SubscriptionsTable", "bob")
    api(stack, "DELETE", "/v1/subscriptions/bob")
    subscribe(stack, "ned")
    subscribe(stack, "oz")
    damage(stack, "SubscriptionsTable", "oz")
    stack.intercept = lambda call: (
        "error" if call.action == "dynamodb:BatchGetItem" and call.function != "scan" else None
    )
    once(stack, lambda call: call.action == "ses:SendEmail", "die_before")
    run(stack, minutes=15)
    stack.intercept = lambda _: None
    api(stack, "DELETE", "/v1/subscriptions/oz")
    for function in ("send", "validate", "feedback"):
        deliver(stack, function, "noise")

    stack.down = {"scan"}
    run(stack, "06-21 01:00")
    stack.down = set()
    deploy(
        stack, validation={"provider": "zerobounce", "days_before": 40}, reminders={"combine": True}
    )
    once(
        stack,
        lambda call: call.function == "scan" and "subscription" in call.request.get("Item", {}),
        "lose_reply",
    )
    subscribe(stack, "max")
    once(
        stack,
        lambda call: call.action == "dynamodb:Query" and call.function == "send",
        lambda: subscribe(stack, "max2", email="max@example.com"),
    )
    queue_mail(stack, "lu", confirmed=False)
    run(stack, "06-26")
    stack.intercept = lambda call: "error" if call.action == "events:PutEvents" else None
    runner.published(stack)  # too late to be tried again, so these are dead letters
    queue_mail(stack, "mo")
    runner.drain(stack)


def test_every_permission_in_every_role_is_used(stack):
    use_everything(stack)
    unused = [
        (function.name, action, resource)
        for function in template.functions().values()
        for action, resource in sorted(function.grants)
        if (function.name, action, resource) not in stack.used
        and not used_by_others(function, action, resource)
    ]
    assert unused == [], "\n".join(map(str, unused))
