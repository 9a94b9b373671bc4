"""The unreadable items that a command has met. `main` names them when the command ends."""

from collections.abc import Iterator, Mapping
from itertools import islice

NAMED = 20

FOUND: dict[tuple[str, str], str] = {}  # the `damaged` of every runtime that `connect` makes


def notes(damaged: Mapping[tuple[str, str], str]) -> Iterator[str]:
    for (_, key), fault in islice(damaged.items(), NAMED):
        yield f"Left out: {fault}; its key is {key!r}."
    if len(damaged) > NAMED:
        yield f"And {len(damaged) - NAMED:,} more."
    if damaged:
        yield "See docs/runbook.md#damaged-items, and `forewarn repair KEY`."
