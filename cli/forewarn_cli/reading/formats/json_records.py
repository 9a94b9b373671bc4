"""JSON Lines, a JSON list, or an object around such a list, read one record at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from forewarn.domain.errors import BadInput
from forewarn.domain.values import quote
from forewarn_cli.reading.formats.text import Text, blocks, line_blocks
from forewarn_cli.reading.records import ABSENT, MAX_COLUMNS, MAX_ROW, NULL, Cells, Reject, Table

_START = re.compile(r"""(?:\s*(?://|#|```).*\n)*\s*(?:\[\s*[{\["\]]|\{\s*["'}])""")
_OBJECT_LINE = re.compile(r'\{\s*".*\},?')
_GAP = re.compile(r"(?:[\s,\x1a\x1e]+|(?://|#|```).*)*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_DEPTH = 3

Records = Iterator[tuple[int, Any] | Reject]


@dataclass
class _Cursor:
    source: Iterator[str]
    buffer: str = ""
    at: int = 0
    line: int = 1


def is_json(text: Text) -> bool:
    start = next(blocks(text))
    return bool(_START.match(start)) or _is_json_lines(start)


def json_table(text: Text) -> Table:
    """The records as rows under every key that any of them has; nested keys are joined by dots."""
    start = next(blocks(text)).strip()
    by_line = _is_json_lines(start)

    def records() -> Records:
        return _lines(text) if by_line else _document(text, one_line="\n" not in start)

    spelled: dict[str, str] = {}
    first_fault = None
    for record in records():
        if isinstance(record, Reject):
            first_fault = first_fault or record
            continue
        for key in _flat(record[1]):
            spelled.setdefault(_same(key), key)
        if len(spelled) > MAX_COLUMNS:
            raise BadInput(f"the records have more than {MAX_COLUMNS:,} different keys")
    if not spelled:
        cause = first_fault and f"line {first_fault.line}: {first_fault.reason}"
        raise BadInput(cause or "the file has no records")

    def rows() -> Iterator[Cells | Reject]:
        for record in records():
            if isinstance(record, Reject):
                yield record
            elif flat := _flat(record[1]):
                cells = {_same(key): _cell(value) for key, value in flat.items()}
                if len(cells) < len(flat):
                    yield Reject(record[0], None, "has one key twice, in different spellings")
                else:
                    yield record[0], [cells.get(key, ABSENT) for key in spelled]

    form = f"{'JSON Lines' if by_line else 'JSON'}, {text.name}"
    return Table(form, list(spelled.values()), rows, keyed=True)


def _is_json_lines(start: str) -> bool:
    """Whether one of the first two lines is a whole record; the other may be a broken one."""
    lines = [line.strip() for line in start.split("\n") if line.strip() and not _is_comment(line)]
    if len(lines) < 2 or lines[0].startswith("[") or lines[0].endswith(("[", "{")):
        return False
    return any(map(_OBJECT_LINE.fullmatch, lines[:2]))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("//", "#", "```"))


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                raise BadInput(f"has two values for {quote(key)}")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_no_repeats, strict=False)


def _fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')}"
    return str(error) if isinstance(error, BadInput) else "JSON that is too large or too deep"


def _record(line: int, value: Any) -> tuple[int, Any] | Reject:
    if isinstance(value, dict):
        return line, value
    if isinstance(value, str) and "@" in value:  # a plain list of addresses
        return line, {"email": value}
    return Reject(line, None, "is not a JSON object")


def _lines(text: Text) -> Records:
    for number, line in enumerate(chain.from_iterable(line_blocks(text)), 1):
        if (content := line.strip().strip("\ufeff\x1e,")) and not _is_comment(content):
            if content.endswith("}") and (inside := content[:-1].rstrip()).endswith(","):
                content = inside[:-1] + "}"
            try:
                yield _record(number, _DECODER.decode(content))
            except (ValueError, RecursionError) as error:
                yield Reject(number, None, _fault(error))


def _document(text: Text, one_line: bool) -> Records:
    """With everything on one line, a record's place in the list stands in for its line."""
    for place, (line, value) in enumerate(_top_level(_Cursor(blocks(text))), 1):
        yield _record(place if one_line else line, value)


def _top_level(cursor: _Cursor) -> Iterator[tuple[int, Any]]:
    while sign := _peek(cursor):
        if sign == "[":
            yield from _elements(cursor)
        elif sign == "{" and _is_wrapper(cursor):
            yield from _wrapped(cursor)
        else:
            yield cursor.line, _value(cursor)


def _is_wrapper(cursor: _Cursor) -> bool:
    try:
        members = _DECODER.raw_decode(cursor.buffer, cursor.at)[0]
    except (ValueError, RecursionError):
        return True  # too long for a record, or broken: walking it finds out which
    addressed = any("mail" in key.lower() and isinstance(v, str) for key, v in members.items())
    return not addressed and any(map(_holds_records, members.values()))


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _wrapped(cursor: _Cursor) -> Iterator[tuple[int, Any]]:
    found = None
    _advance(cursor, cursor.at + 1)
    while _peek(cursor) != "}":
        key = _value(cursor)
        if _peek(cursor) != ":":
            raise BadInput(f"line {cursor.line}: not valid JSON: Expecting ':'")
        _advance(cursor, cursor.at + 1)
        if _peek(cursor) and _LIST_OF_OBJECTS.match(cursor.buffer, cursor.at):
            if found is not None:
                raise BadInput(f"both {quote(found)} and {quote(key)} hold records; keep one")
            found = key
            yield from _elements(cursor)
        else:
            _value(cursor)
    if found is None:
        raise BadInput(f"line {cursor.line}: a record is not valid JSON, or is too long")
    _advance(cursor, cursor.at + 1)


def _elements(cursor: _Cursor) -> Iterator[tuple[int, Any]]:
    _advance(cursor, cursor.at + 1)
    while _peek(cursor) != "]":
        yield cursor.line, _value(cursor)
    _advance(cursor, cursor.at + 1)


def _peek(cursor: _Cursor) -> str:
    """The next sign that matters, with enough text behind it for the longest record allowed."""
    while True:
        if len(cursor.buffer) - cursor.at < MAX_ROW:
            more = [block for _, block in zip(range(32), cursor.source, strict=False)]
            if more:
                cursor.buffer, cursor.at = "".join([cursor.buffer[cursor.at :], *more]), 0
        gap = _GAP.match(cursor.buffer, cursor.at)
        if not gap or gap.end() == cursor.at:
            return cursor.buffer[cursor.at : cursor.at + 1]
        _advance(cursor, gap.end())


def _advance(cursor: _Cursor, to: int) -> None:
    cursor.line += cursor.buffer.count("\n", cursor.at, to)
    cursor.at = to


def _value(cursor: _Cursor) -> Any:
    if cursor.at == len(cursor.buffer):
        raise BadInput(f"line {cursor.line}: the JSON is cut off")
    try:
        value, end = _DECODER.raw_decode(cursor.buffer, cursor.at)
    except (ValueError, RecursionError) as error:
        end = getattr(error, "pos", cursor.at)
        ran_out = "Unterminated" in str(error) or len(cursor.buffer) - end < 100
        if not ran_out or len(cursor.buffer) - cursor.at < MAX_ROW:
            _advance(cursor, end)
            raise BadInput(f"line {cursor.line}: {_fault(error)}") from None
        end = len(cursor.buffer) + MAX_ROW
    if end - cursor.at > MAX_ROW:
        raise BadInput(f"line {cursor.line}: a record is longer than {MAX_ROW:,} characters")
    _advance(cursor, end)
    return value


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and value and _same(key) != "fields" and depth < _DEPTH:
            flat |= _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            flat[prefix + key] = value
    return flat


@lru_cache(MAX_COLUMNS)
def _same(key: str) -> str:
    return re.sub(r"[\s_-]+", "", key.casefold())


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how data frames write nothing
        return NULL
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value)
