"""A mail that a fake SES accepted, as the inbox and a simulation's report show it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class CapturedMail:
    to: str
    subject: str
    text: str
    html: str | None
    headers: dict[str, str]
    sent_at: datetime
