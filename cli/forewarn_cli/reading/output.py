"""Rows as they are written out again: as JSON Lines, and the refused ones as a CSV."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii
from pathlib import Path
from typing import Any

from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import Subscription, as_json
from forewarn.domain.values import format_moment, one_line
from forewarn_cli.reading.records import Reject, Row
from forewarn_cli.reading.spreadsheet import safe_cell

_KEYS = {name: f'"{name}": ' for name in as_json(Subscription("", "", None))}
_DEFAULTS = {k: _KEYS[k] + json.dumps(v) for k, v in as_json(Subscription("", "", None)).items()}


@lru_cache(1 << 13)
def _day(day: date) -> str:
    return f'"{format_moment(day)}"'


def _instant(moment: datetime) -> str:
    return f'"{moment.date().isoformat()}T{moment.time().isoformat()}Z"'  # rows hold only UTC


_ENCODERS: dict[type, Callable[[Any], str]] = {
    str: encode_basestring_ascii,
    bool: {True: "true", False: "false"}.__getitem__,
    type(None): {None: "null"}.__getitem__,
    date: _day,
    datetime: _instant,
    dict: json.dumps,
}


def json_line(row: Row | Reject) -> str:
    """For a good row, the text of `as_json`, made several times faster than by way of it."""
    if isinstance(row, Reject):
        return json.dumps(reject_as_json(row))
    entries = _DEFAULTS.copy()
    for name, value in row.given.items():
        entries[name] = _KEYS[name] + _ENCODERS[type(value)](value)
    return "{" + ", ".join(entries.values()) + "}"


def reject_as_json(reject: Reject) -> dict[str, Any]:
    return {"line": reject.line, "error": explained(reject), "column": reject.column}


def explained(reject: Reject) -> str:
    return f"{one_line(reject.column)}: {reject.reason}" if reject.column else reject.reason


@contextmanager
def rejects_file(
    path: Path | None, source: str, header: Sequence[str]
) -> Iterator[Callable[[Reject], object]]:
    """A way to note refused rows. With their own cells they can be corrected and read again."""
    if path is None:
        yield lambda _: None
        return
    if source != "-" and path.exists() and path.samefile(source):
        raise BadInput("--rejects names the file that is being read; choose another")
    try:
        # The byte-order mark is what makes Excel read it as UTF-8.
        file = path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
    except OSError as error:
        raise BadInput(f"cannot write {str(path)!r}: {error.strerror}") from None
    with file:
        # All quoted, or a spreadsheet that splits at semicolons could find a formula mid-cell.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(["line", "column", "reason", *map(safe_cell, header)])
        yield lambda r: writer.writerow(
            [r.line, *map(safe_cell, [r.column or "", r.reason, *r.cells])]
        )
