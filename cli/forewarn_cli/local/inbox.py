"""The mail that the SES stand-in accepted, as its readers would see it."""

from dataclasses import dataclass
from datetime import datetime
from email.header import decode_header, make_header

from forewarn_cli.local.fakes import ses_mail
from forewarn_cli.local.fakes.ses import Accepted


@dataclass(frozen=True)
class Letter:
    to: str
    subject: str
    text: str
    html: str | None
    headers: dict[str, str]
    sent_at: datetime


def letter(mail: Accepted) -> Letter:
    parts = mail.request["Content"]["Simple"]["Body"]
    headers = ses_mail.headers_of(mail.request, mail.ses_id, mail.at)
    for name in headers.keys() & {"From", "Reply-To", "Subject"}:
        headers[name] = str(make_header(decode_header(headers[name])))
    text, html = (parts.get(name, {}).get("Data") for name in ("Text", "Html"))
    return Letter(mail.to, headers["Subject"], text, html, headers, mail.at)
