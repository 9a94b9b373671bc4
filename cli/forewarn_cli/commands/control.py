"""Commands that stop and start mail, and decide on mail that is held."""

from typing import Annotated

import typer

from forewarn.adapters import control_store
from forewarn.domain import control
from forewarn.domain.control import FeedbackStats, SendingState
from forewarn.domain.errors import BadInput
from forewarn.domain.message import HELD
from forewarn_cli.commands.flags import JsonOption, YesOption
from forewarn_cli.operations import resolve as resolving
from forewarn_cli.operations.resume import waiting_now
from forewarn_cli.output import terminal
from forewarn_cli.output.formatting import plural
from forewarn_cli.stack.connection import Target, connect


def pause(target: Target, json: JsonOption = False) -> None:
    """Stop all mail and all paid checks, within a second or two. What falls due waits."""
    rt = connect(target)
    control_store.change(
        rt, SendingState, lambda s: s if s.paused else control.pause(s, "operator")
    )
    if json:
        terminal.print_json({"paused": True})
    else:
        terminal.say("Paused. Mail that falls due waits until `forewarn resume`, or its deadline.")


def resume(target: Target, yes: YesOption = False, json: JsonOption = False) -> None:
    """Say what would go out, ask, and start sending. A new stack is paused."""
    rt = connect(target)
    sending, waiting = control_store.get(rt, SendingState), {}
    if sending.paused:
        waiting = waiting_now(rt)
        if sending.paused_by == "reputation":
            terminal.note(f"The reputation guard paused sending: {sending.note}.")
        terminal.note(
            f"At once, up to {plural(waiting['reminders'], 'reminder')} and "
            f"{plural(waiting['other_mail'], 'other mail')} will go, "
            f"from {rt.settings.sender.address}, and up to "
            f"{plural(waiting['checks'], 'address', 'addresses')} will be checked."
        )
        terminal.confirm("Start sending?", yes)
    if sending.paused and sending.paused_by == "reputation":  # or the next event would pause again
        control_store.change(rt, FeedbackStats, control.forget_reputation)
    control_store.change(rt, SendingState, control.resume)
    if json:
        terminal.print_json({"paused": False, "was_paused": sending.paused, **waiting})
    else:
        terminal.say("Sending." if sending.paused else "It was not paused.")


def resolve(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Messages, as listed.")
    ] = None,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send again. An unknown mail may then arrive twice.")
    ] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Give up on them.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Every held message.")] = False,
    state: Annotated[
        str | None, typer.Option(metavar="failed|unknown", help="Only those in this state.")
    ] = None,
    tidy: Annotated[
        bool, typer.Option("--tidy", help="Only clear what is settled from the dead letters.")
    ] = False,
    discard_unreadable: Annotated[
        bool,
        typer.Option("--discard-unreadable", help="Also delete dead letters that are noise."),
    ] = False,
    *,
    target: Target,
    yes: YesOption = False,
    json: JsonOption = False,
) -> None:
    """Resend or drop failed and unknown mail. With no flags, list it.

    After resending or dropping, what is settled is cleared from the dead-letter queues.
    """
    acting = resend or drop
    if resend and drop:
        raise BadInput("choose one of --resend and --drop")
    if acting and bool(ids) == every:
        raise BadInput("name the messages, or pass --all")
    if state not in (None, *HELD):
        raise BadInput("--state is failed or unknown")
    rt = connect(target)
    held = resolving.held(rt, ids, [name for name in HELD if state in (None, name)])
    rows = [resolving.describe(message) for message in held]
    if not json and rows:
        terminal.print_table(list(rows[0]), [list(row.values()) for row in rows])
    done = 0
    if acting and held:
        unknown = sum(message.state == "unknown" for message in held)
        risk = f" {unknown:,} of them may already have arrived." if unknown else ""
        terminal.confirm(
            f"{'Resend' if resend else 'Drop'} {plural(len(held), 'message')}?{risk}", yes
        )
        done = resolving.decide(rt, held, resend)
    dead_letters = {}
    if acting or tidy or discard_unreadable:
        dead_letters = resolving.tidy_dead_letters(rt, discard_unreadable)
    verb = "resent" if resend else "dropped"
    if json:
        terminal.print_json({"messages": rows, **({verb: done} if acting else {}), **dead_letters})
    else:
        listed = plural(len(held), "message is", "messages are")
        terminal.say(f"{done:,} {verb}." if acting else f"{listed} held.")
        for name, count in dead_letters.items():
            terminal.say(f"{count:,} {name.replace('_', ' ')}.")
    if acting and done < len(held):
        terminal.note("The others were settled meanwhile, by SES's events or another operator.")
        raise typer.Exit(1)
