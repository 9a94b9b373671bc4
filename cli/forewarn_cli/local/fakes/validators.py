"""Fakes of SES's address insights and ZeroBounce v2. They keep their own count of fees.

An address that starts with invalid, risky or inconclusive gets that verdict.
"""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from forewarn.wiring import now
from forewarn_cli.local.fakes.wire import Reply, Request, aws_error, json_reply

API_KEY = "local-validator-key"
MISBEHAVIOURS = ("throttle", "error_page", "page_in_200", "no_credits", "charge_then_hang_up")

_CONFIDENCE = {"valid": "HIGH", "risky": "MEDIUM", "invalid": "LOW"}
_STATUS = {
    "valid": ("valid", ""),
    "risky": ("catch-all", ""),
    "invalid": ("invalid", "mailbox_not_found"),
    "inconclusive": ("unknown", "greylisted"),
}
_PAGES = {
    "error_page": Reply(503, {"Content-Type": "text/html"}, b"<h1>Service Unavailable</h1>"),
    "page_in_200": Reply(200, {"Content-Type": "text/html"}, b"<h1>Back soon</h1>"),
}


@dataclass
class Validators:
    misbehave: Callable[[str], str | None] = lambda _: None  # one of MISBEHAVIOURS, or None
    before_reply: Callable[[str], object] = lambda _: None  # may block, to be slow
    insights_per_second: float = 1
    paid: list[tuple[datetime, str]] = field(default_factory=list)
    throttled: int = 0
    insights_free_at: datetime | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def insights(state: Validators, request: Request) -> Reply | None:
    address = json.loads(request.body)["EmailAddress"]
    misbehaviour = state.misbehave(address)
    if misbehaviour == "throttle" or _too_fast(state):
        return aws_error(429, "TooManyRequestsException", "Too many requests.")
    if misbehaviour == "no_credits":
        return aws_error(403, "AccessDeniedException", "Not authorized.")
    if misbehaviour in _PAGES:
        return _PAGES[misbehaviour]
    state.paid.append((now(), address))
    state.before_reply(address)
    confidence = _CONFIDENCE.get(_verdict(address))
    validation = {"IsValid": {"ConfidenceVerdict": confidence}} if confidence else {}
    return None if misbehaviour else json_reply(200, {"MailboxValidation": validation})


def zerobounce(state: Validators, request: Request) -> Reply | None:
    if request.headers.get("user-agent", "").startswith("Python-urllib"):
        return Reply(403, {"Content-Type": "text/plain"}, b"error code: 1010")  # Cloudflare's
    url = urlsplit(request.target)
    form = {k: v[0] for k, v in parse_qs(f"{url.query}&{request.body.decode()}").items()}
    if url.path.endswith("/getcredits"):
        return json_reply(200, {"Credits": "10000" if form.get("api_key") == API_KEY else "-1"})
    address = form.get("email", "")
    misbehaviour = state.misbehave(address)
    if misbehaviour == "throttle":
        return json_reply(429, {"message": "Too many requests"})
    if misbehaviour == "no_credits" or form.get("api_key") != API_KEY:
        return json_reply(200, {"error": "Invalid API Key or your account ran out of credits"})
    if misbehaviour in _PAGES:
        return _PAGES[misbehaviour]
    status, sub_status = _STATUS[_verdict(address)]
    if status != "unknown":
        state.paid.append((now(), address))
    state.before_reply(address)
    answer = {"address": address, "status": status, "sub_status": sub_status, "mx_found": "true"}
    return None if misbehaviour else json_reply(200, answer)


def _verdict(address: str) -> str:
    return next((v for v in ("invalid", "risky", "inconclusive") if address.startswith(v)), "valid")


def _too_fast(state: Validators) -> bool:
    """The stated rate, with room for one early call."""
    with state.lock:
        gap, moment = timedelta(seconds=1 / state.insights_per_second), now()
        free_at = max(state.insights_free_at or moment, moment)
        if free_at - moment > gap:
            state.throttled += 1
            return True
        state.insights_free_at = free_at + gap
        return False
