"""The names that users' programs depend on. Add to interface.txt; never take a name away."""

from dataclasses import fields, is_dataclass
from pathlib import Path

from typer.main import get_command

from forewarn.domain.settings import Mailbox, Settings
from forewarn.domain.subscription import PARSERS
from forewarn_cli.local import template
from forewarn_cli.main import build_app

RELEASED = {
    f"{kind}: {name}"
    for line in Path(__file__).with_name("interface.txt").read_text("utf-8").splitlines()
    for kind, _, names in [line.partition(": ")]
    for name in names.split()
}


def offered():
    """The names of each kind, such as the flags of one command."""
    for name, command in get_command(build_app()).commands.items():
        flags = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        yield f"forewarn {name}", flags
    for function in template.functions().values():
        for method, path in map(str.split, function.routes):
            yield path, [method]
    for name, section in vars(Settings(Mailbox(""))).items():
        if is_dataclass(section):
            yield f"[{name}]", [field.name for field in fields(section)]
    yield "subscription", PARSERS
    yield "stack parameters", template.raw()["Parameters"]
    yield "stack outputs", template.outputs()


def current():
    return {f"{kind}: {name}" for kind, names in offered() for name in names}


def test_every_released_name_is_still_there():
    assert RELEASED - current() == set()


def test_every_new_name_is_recorded():
    assert current() - RELEASED == set()
