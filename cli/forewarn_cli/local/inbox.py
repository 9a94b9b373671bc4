"""The mail that the SES fake accepted, as its readers would see it."""

from email.header import decode_header, make_header

from forewarn_cli.local.fakes import ses_mail
from forewarn_cli.local.fakes.ses import Accepted
from forewarn_cli.output.captured import CapturedMail


def captured(mail: Accepted) -> CapturedMail:
    parts = mail.request["Content"]["Simple"]["Body"]
    headers = ses_mail.headers_of(mail.request, mail.ses_id, mail.at)
    for name in headers.keys() & {"From", "Reply-To", "Subject"}:
        headers[name] = str(make_header(decode_header(headers[name])))
    text, html = (parts.get(name, {}).get("Data") for name in ("Text", "Html"))
    return CapturedMail(mail.to, headers["Subject"], text, html, headers, mail.at)
