"""Commands that make one mail: preview and send."""

import secrets
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from forewarn.adapters import control_store
from forewarn.adapters.runtime import Runtime
from forewarn.domain import values
from forewarn.domain.control import SendingState, stopped_by
from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import MAX_DAYS_BEFORE
from forewarn.usecases import compose, queued_mail
from forewarn.usecases.api import message_json
from forewarn.wiring import now
from forewarn_cli.commands.flags import ContentOption, JsonOption
from forewarn_cli.output import terminal
from forewarn_cli.stack.connection import Target, connect
from forewarn_cli.stack.content_check import SAMPLE_LINK, checked_settings, sample_subscription
from forewarn_cli.stack.project import content_folders


def preview(
    to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Mail it, as a test.")] = None,
    locale: Annotated[str | None, typer.Option(help="The reader's language, such as de.")] = None,
    days_left: Annotated[int, typer.Option(min=0, max=MAX_DAYS_BEFORE)] = 3,
    renews: Annotated[bool, typer.Option("--renews", help="Word it for auto-renewal.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the HTML part.")] = None,
    content: ContentOption = None,
    *,
    target: Target,
    json: JsonOption = False,
) -> None:
    """Show a reminder as your templates word it. Needs a stack only with --to."""
    folders = content_folders(content)
    settings = checked_settings(folders)
    sample = sample_subscription(now(), days_left, locale and values.parse_locale(locale), renews)
    wording = compose.reminder(folders, settings, sample, now(), SAMPLE_LINK).content
    parts = {"subject": wording.subject, "text": wording.text, "html": wording.html}
    if html:
        html.write_text(wording.html or "", "utf-8")
    if to:
        rt = connect(target)
        _queue(rt, None, {"to": to, "confirmed": True, **parts}, json)
    elif json:
        terminal.print_json(parts)
    else:
        terminal.say(f"Subject: {wording.subject}\n\n{wording.text}")


def send(
    to: Annotated[str, typer.Option(metavar="ADDRESS")],
    subject: Annotated[str | None, typer.Option()] = None,
    text: Annotated[str | None, typer.Option(help="The text part; - reads standard input.")] = None,
    html: Annotated[str | None, typer.Option(help="The HTML part.")] = None,
    template: Annotated[str | None, typer.Option(help="In place of subject and text.")] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A value for the template.")
    ] = None,
    message_id: Annotated[
        str | None, typer.Option("--id", help="Makes the command safe to repeat. Default: random.")
    ] = None,
    send_at: Annotated[str | None, typer.Option(metavar="INSTANT", help="Not before.")] = None,
    send_by: Annotated[str | None, typer.Option(metavar="INSTANT", help="Not after.")] = None,
    category: Annotated[str | None, typer.Option(help="Adds an unsubscribe link.")] = None,
    confirmed: Annotated[bool, typer.Option("--confirmed", help="Needs no check.")] = False,
    sender: Annotated[str | None, typer.Option("--from", metavar="ADDRESS")] = None,
    reply_to: Annotated[str | None, typer.Option(metavar="ADDRESS")] = None,
    locale: Annotated[str | None, typer.Option()] = None,
    content: ContentOption = None,
    *,
    target: Target,
    json: JsonOption = False,
) -> None:
    """Queue one message, for now or for later, as PUT /v1/messages does."""
    if any("=" not in pair for pair in data or ()):
        raise BadInput("--data takes NAME=VALUE")
    request = {
        "to": to,
        "subject": subject,
        "text": sys.stdin.read() if text == "-" else text,
        "html": html,
        "template": template,
        "data": dict(pair.split("=", 1) for pair in data) if data else None,
        "send_at": send_at,
        "send_by": send_by,
        "category": category,
        "confirmed": confirmed,
        "from": sender,
        "reply_to": reply_to,
        "locale": locale,
    }
    rt = connect(target)
    _queue(
        replace(rt, content=content_folders(content)) if content else rt, message_id, request, json
    )


def _queue(rt: Runtime, message_id: str | None, request: dict[str, Any], json: bool) -> None:
    caller_id = values.parse_id(message_id or f"cli-{secrets.token_hex(8)}")
    message, created = queued_mail.queue(rt, caller_id, request)
    if json:
        terminal.print_json(message_json(message))
    else:
        done = "Queued" if created else f"Already {message.state}:"
        terminal.say(f"{done} {caller_id} for {message.to}. Follow it: forewarn show {caller_id}")
    if created and stopped_by(control_store.get(rt, SendingState), rt.now()):
        terminal.note("Sending is stopped, so it will wait. See `forewarn status` and `resume`.")
