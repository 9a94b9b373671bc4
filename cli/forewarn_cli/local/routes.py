"""The local stack's one port: AWS, the validators, the product's routes, and the inbox."""

import json
from dataclasses import asdict
from urllib.parse import unquote

from forewarn.domain.errors import BadInput
from forewarn.domain.values import format_moment, parse_instant, parse_keys
from forewarn.wiring import now
from forewarn_cli.local import gateway, inbox, runner
from forewarn_cli.local.fakes import account, aws, ses, validators
from forewarn_cli.local.fakes.wire import Reply, Request, json_reply
from forewarn_cli.local.state import Stack
from forewarn_cli.local.template import outputs, parameters
from forewarn_cli.output import pages
from forewarn_cli.output.captured import CapturedMail

INBOX_LENGTH = 200


def route(stack: Stack, request: Request) -> Reply | None:
    path = request.target.partition("?")[0].rstrip("/")
    if path.startswith(("/v2/", "/zerobounce/")):
        return _outside_service(stack, request, path)
    if path == "/2016-08-19/account-settings":
        return account.lambda_settings(stack.account)
    if account.is_for_sns(request):
        return account.sns(stack.account)
    try:
        if target := request.headers.get("x-amz-target"):
            return aws.answer(stack.aws, target, request.body)
        return _own(stack, request, path) or gateway.forward(stack, request)
    except BadInput as error:
        return json_reply(400, {"error": str(error)})
    finally:
        stack.nudge.set()


def local_outputs(url: str, dns_server: str) -> dict[str, str]:
    own = {"ApiUrl": url, "ZerobounceUrl": f"{url}/zerobounce", "DnsServer": dns_server}
    return parameters() | outputs() | own


def _outside_service(stack: Stack, request: Request, path: str) -> Reply | None:
    if path.startswith("/zerobounce/"):
        return validators.zerobounce(stack.validators, request)
    match path.removeprefix("/v2/email/"):
        case "outbound-emails":
            stack.nudge.set()
            return ses.send_email(stack.ses, request)
        case "account":
            return ses.get_account(stack.ses)
        case "email-address-insights":
            return validators.insights(stack.validators, request)
        case operation if operation.startswith("identities/") and request.method == "GET":
            name = unquote(operation.removeprefix("identities/"))
            return account.email_identity(stack.account, stack.dns, name)
    return json_reply(404, {"message": "the SES fake has no such operation"})


def _own(stack: Stack, request: Request, path: str) -> Reply | None:
    match request.method, path:
        case "GET", "":
            letters = _captured_mail(stack)
            newest = letters[::-1][:INBOX_LENGTH]
            page = pages.render("inbox.html", letters=newest, total=len(letters), now=now())
            return Reply(200, {"Content-Type": "text/html; charset=utf-8"}, page.encode())
        case "GET", "/_local/mail":
            mail = [
                asdict(m) | {"sent_at": format_moment(m.sent_at)} for m in _captured_mail(stack)
            ]
            return json_reply(200, mail)
        case "GET", "/_local/stack":
            _keep_heartbeat(stack)
            about = {
                "outputs": local_outputs(stack.url, stack.variables["DNS_SERVER"]),
                "content": [str(folder) for folder in stack.rt.content],
                "now": now().isoformat(),
                "frozen": stack.frozen,
            }
            return json_reply(200, about)
        case "POST", "/_local/clock":
            return _advance(stack, request.body)
    return None


def _keep_heartbeat(stack: Stack) -> None:
    """The runner leaves out scans that have no work, which `status` would take for a fault."""
    is_stale = stack.scanned_at and now() - stack.scanned_at > runner.MINUTE
    if is_stale and not stack.frozen and "scan" not in stack.down:
        runner.scan(stack)


def _captured_mail(stack: Stack) -> list[CapturedMail]:
    runner.drain(stack)
    return [inbox.captured(mail) for mail in stack.ses.mail]


def _advance(stack: Stack, body: bytes) -> Reply:
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        raise BadInput('the body must be JSON like {"now": "2027-06-30T09:00:00Z"}') from None
    moment = parse_keys(given, {"now": parse_instant}, required=["now"])["now"]
    with stack.lock:
        # Waiting for the sending rate may have carried the clock a little past the last call.
        if moment < now() - runner.LONGEST_GAP:
            raise BadInput(f"now: the clock only moves forward, and shows {format_moment(now())}")
        runner.run_until(stack, moment)
        if "scan" not in stack.down:
            runner.scan(stack)  # for what fell due since the last whole minute
        runner.drain(stack)
        aws.expire(stack.aws)
    return json_reply(200, {"now": format_moment(now())})
