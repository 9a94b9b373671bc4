"""Rows as they are written out again: as JSON Lines, and the refused ones as a CSV."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from pathlib import Path
from typing import Any

from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import Subscription, as_json
from forewarn.domain.values import format_moment, one_line
from forewarn_cli.output import files
from forewarn_cli.reading.records import Reject, Row

_DEFAULTS = {k: json.dumps(v) for k, v in as_json(Subscription("", "", None)).items()}
_day = lru_cache(1 << 13)(date.isoformat)
_PADDED = [f"{number:02}" for number in range(60)]


def _instant(moment: datetime) -> str:
    if moment.microsecond:
        return f'"{format_moment(moment)}"'
    hour, minute, second = _PADDED[moment.hour], _PADDED[moment.minute], _PADDED[moment.second]
    return f'"{_day(moment.date())}T{hour}:{minute}:{second}Z"'  # rows hold only UTC


_ENCODERS: dict[type, Callable[[Any], str]] = {
    str: encode_basestring_ascii,
    bool: {True: "true", False: "false"}.__getitem__,
    type(None): {None: "null"}.__getitem__,
    date: lambda day: f'"{_day(day)}"',
    datetime: _instant,
    dict: json.dumps,
}


def json_line(row: Row | Reject) -> str:
    """For a good row, the text of `as_json`, made several times faster than by way of it."""
    if isinstance(row, Reject):
        return json.dumps(reject_as_json(row))
    template, values_of = _shape(*row.given)
    return template % tuple([_ENCODERS[type(value)](value) for value in values_of(row.given)])


@lru_cache(1 << 10)
def _shape(*given: str) -> tuple[str, Callable[[dict[str, Any]], tuple[Any, ...]]]:
    entries = (f'"{name}": {"%s" if name in given else text}' for name, text in _DEFAULTS.items())
    return "{" + ", ".join(entries) + "}", itemgetter(*(n for n in _DEFAULTS if n in given))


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
        file = path.open("w", encoding=files.CSV_ENCODING, errors="backslashreplace", newline="")
    except OSError as error:
        raise BadInput(f"cannot write {str(path)!r}: {error.strerror}") from None
    with file:
        add = files.csv_rows(file, ["line", "column", "reason", *header])
        yield lambda reject: add([reject.line, reject.column, reject.reason, *reject.cells])
