"""Commands about people's data: export and erase."""

from pathlib import Path
from typing import Annotated

import typer

from forewarn.adapters import subscription_store
from forewarn.domain.address import parse_address
from forewarn.domain.errors import BadInput, NotFound
from forewarn.domain.values import quote
from forewarn.usecases import lookup
from forewarn_cli.commands.flags import JsonOption, YesOption
from forewarn_cli.operations import erase as erasing
from forewarn_cli.operations import export as exporting
from forewarn_cli.output import terminal
from forewarn_cli.output.formatting import plural
from forewarn_cli.stack.connection import Target, connect


def export(
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="One person. Default: everybody.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the files go. Without it, one person is printed."),
    ] = None,
    *,
    target: Target,
    json: JsonOption = False,
) -> None:
    """Write subscriptions, contacts, messages and unsent bodies as files of JSON Lines.

    `forewarn import DIR/subscriptions.jsonl` reads the subscriptions back unchanged.
    """
    if address is None and out is None:
        raise BadInput("name a folder with --out DIR, or one person's address")
    rt = connect(target, bulk=True)
    damaged: list[str] = []
    if address is None:
        parts = exporting.everything(rt, damaged)
    elif lookup.is_empty(person := lookup.gather(rt, parse_address(address))):
        raise NotFound(f"nothing is stored for {quote(address)}; check the spelling")
    else:
        parts = exporting.one_person(rt, person)
    if out is None:
        terminal.print_json(parts, indent=None if json else 2)
        return
    counts = exporting.write_parts(parts, out)
    for fault in damaged:
        terminal.note(f"Left out: {fault}")
    if json:
        terminal.print_json({"out": out, **counts, "damaged": len(damaged)})
    else:
        terminal.say("\n".join(f"{n:9,}  {out / name}.jsonl" for name, n in counts.items()))
    raise typer.Exit(1 if damaged else 0)


def erase(
    address: Annotated[str, typer.Argument(metavar="ADDRESS")],
    target: Target,
    yes: YesOption = False,
    json: JsonOption = False,
) -> None:
    """Remove a person's data from every table. This cannot be undone.

    A hash of the address stays, so that no import or API call brings them back. Only their own
    confirmed sign-up does. Exits with 1 if the address is the id of another's subscription.
    """
    address = parse_address(address)
    rt = connect(target)
    person = lookup.gather(rt, address)
    others = erasing.other_addresses(rt, person)
    found = f"{plural(len(person.subscriptions), 'subscription')} and "
    terminal.note(f"{address} has {found}{plural(len(person.messages), 'message')}.")
    terminal.confirm("Erase this person for good?", yes)
    counts = erasing.erase(rt, address)
    is_an_id = subscription_store.get(rt, address) is not None
    if json:
        terminal.print_json({**counts, "other_addresses": others, "complete": not is_an_id})
    else:
        terminal.say("Erased. Only a hashed marker stays.")
    for other in others:
        terminal.note(f"Their subscription has also used {other}; erase that too if it is theirs.")
    if is_an_id:
        terminal.note(f"Until then, {address} stays as that subscription's id.")
        raise typer.Exit(1)
