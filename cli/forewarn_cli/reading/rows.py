"""One row of cells as a subscription's fields, or as the reason why it cannot be one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from forewarn.domain.contact import VerdictResult
from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import PARSERS, parse_fields
from forewarn_cli.reading import cells as read
from forewarn_cli.reading.columns import REQUIRED, Columns
from forewarn_cli.reading.dates import DateRules, date_reader
from forewarn_cli.reading.formats.table import ABSENT, Reject, Table
from forewarn_cli.reading.headers import fold, is_repeat
from forewarn_cli.reading.layouts import INPUT_PARSERS
from forewarn_cli.reading.options import EXTRA, ReadOptions
from forewarn_cli.reading.survey import Survey

CellParser = Callable[[str], Any]

_PARSERS: Mapping[str, CellParser] = {
    "id": read.read_id,
    "email": read.read_address,
    "confirmed": read.read_flag,
    "name": read.read_text,
    "plan": read.read_text,
    "renew_url": read.read_url,
    "timezone": read.read_timezone,
    "locale": read.read_locale,
    "auto_renew": read.read_flag,
    "source": lambda cell: read.read_id(cell) or "default",
    "fields": read.read_fields,
    **INPUT_PARSERS,
}
_EXACT: Mapping[str, CellParser] = {
    "id": read.read_exact_id,
    "name": read.read_exact_text,
    "plan": read.read_exact_text,
    "source": lambda cell: read.read_exact_id(cell) or "default",
}
_FEW_VALUES = {"confirmed", "auto_renew", "status", "timezone", "locale", "plan", "source"}
_FEW_VALUES |= INPUT_PARSERS.keys() - {"person"}
_REMARK = re.compile(
    r"#|//|```|\+?-{3,}|={3,}|(grand |sub)?totals?\b|sum\b|count\b|end of\b|notes?:|source:|page \d"
    r"|(report )?(generated|exported|printed)\b|\(?\d[\d,.]* (rows?|records?)\b",
    re.IGNORECASE,
)
_HINT = re.compile(r"\(.*\)|\[.*\]|\W+")  # such as (required), [days] or $, below a header
_SIGNATURE = re.compile(r"(report )?(generated|exported|printed) (by|on|at|for) ", re.IGNORECASE)


class Row(NamedTuple):
    """A good row. A tuple, because a million frozen dataclasses take a second longer to make."""

    line: int
    given: dict[str, Any]  # parsed Subscription fields; always id, email and expires_at
    verdict: VerdictResult | None = None  # if a check of the address was paid for


@dataclass(frozen=True)
class RowParser:
    columns: Columns
    steps: Sequence[tuple[str, int, CellParser]]
    fixed: Mapping[str, Any]
    inputs: Sequence[str]  # the keys among these that are only for the layout
    extras: Sequence[str]  # and those that go into `fields`
    id_of: Callable[[list[str]], str | None]
    table: Table
    survey: Survey


def id_reader(
    table: Table, columns: Columns, options: ReadOptions
) -> Callable[[list[str]], str | None]:
    """A quick way to a row's id, which works whatever else is wrong with the row."""
    places, layout = columns.places, columns.layout
    parse = read.read_exact_id if _is_own(table) else read.read_id
    id_at, email_at = places.get("id"), places.get("email")
    inputs = columns.derived.get("id", ())

    def id_of(cells: list[str]) -> str | None:
        try:
            if id_at is not None:
                found = parse(cells[id_at])
            elif layout and inputs:
                found = layout.derive({key: parse(cells[places[key]]) for key in inputs})["id"]
            else:
                found = parse(options.sets["id"]) if "id" in options.sets else None
            if found:
                return found
            return read.read_address(options.sets["email"] if email_at is None else cells[email_at])
        except BadInput:
            return None

    return id_of


def make_row_parser(
    table: Table,
    columns: Columns,
    options: ReadOptions,
    rules: Mapping[str, DateRules],
    found: Survey,
) -> RowParser:
    parsers = {**_PARSERS, **(_EXACT if _is_own(table) else {})}
    parsers["status"] = partial(read.read_status, _statuses(table, columns, options))
    parsers |= {key: date_reader(rule) for key, rule in rules.items()}
    steps = []
    for key, index in sorted(columns.places.items(), key=lambda place: place[1]):
        parse = parsers.get(key, read.read_extra)
        if key in _FEW_VALUES and parse is not read.read_exact_text:
            parse = lru_cache(1 << 13)(parse)
        steps.append((key, index, parse))
    fixed = {}
    for key, text in options.sets.items():
        try:
            fixed[key] = parsers.get(key, read.read_extra)(text)
        except BadInput as error:
            raise BadInput(f"--set {key}: {error}") from None
    others = [key for key in (*columns.places, *fixed) if key not in PARSERS]
    inputs = [key for key in others if not key.startswith(EXTRA)]
    extras = [key for key in others if key.startswith(EXTRA)]
    id_of = id_reader(table, columns, options)
    return RowParser(columns, steps, fixed, inputs, extras, id_of, table, found)


def read_row(parser: RowParser, line: int, cells: list[str]) -> Row | Reject | None:
    """None for a row that is not data."""
    count = len(cells)
    if count != len(parser.columns.header) and (fault := _check_width(parser, line, cells)):
        return None if is_remark(cells, parser.columns.header) else fault
    given = {}
    try:
        for key, index, parse in parser.steps:
            given[key] = parse(cells[index])
    except BadInput as error:
        if not parser.table.keyed and is_remark(cells, parser.columns.header):
            return None
        owner = _id_of_refused(parser, cells, count)
        return Reject(line, parser.columns.header[index], str(error), owner, cells)
    given.update(parser.fixed)
    return _derive(parser, line, cells, given)


def _derive(parser: RowParser, line: int, cells: list[str], given: dict[str, Any]) -> Row | Reject:
    columns, derived = parser.columns, parser.columns.derived
    if parser.table.keyed:
        for key, index, _ in parser.steps:
            if cells[index] is ABSENT:
                del given[key]
        derived = {key: inputs for key, inputs in derived.items() if given.keys() & inputs}
    if columns.layout and derived:
        for key, value in columns.layout.derive(given).items():
            if key in derived:
                given[key] = value
    for key in parser.inputs:
        given.pop(key, None)
    if "expires_at" not in given:
        reason = "is missing; write null for a subscription that never expires"
        return Reject(line, "expires_at", reason, parser.id_of(cells), cells)
    if parser.extras:
        extras = {key.removeprefix(EXTRA): given.pop(key) for key in parser.extras if key in given}
        try:
            given["fields"] = parse_fields({**given.get("fields", {}), **extras})
        except BadInput as error:
            return Reject(line, "fields", str(error), parser.id_of(cells), cells)
    given["id"] = given.get("id") or given["email"]
    verdict = given.pop("verdict", None)
    return Row(line, given, None if verdict == "invalid" and given.get("confirmed") else verdict)


def _check_width(parser: RowParser, line: int, cells: list[str]) -> Reject | None:
    """Pad a row that only leaves out empty cells at its end; refuse one that is out of step."""
    columns, count = parser.columns, len(cells)
    width = len(columns.header)
    if count > width:
        if not "".join(cells[width:]).strip() and (
            parser.survey.trailing_separators or not _may_be_shifted(parser, cells)
        ):
            return None
        reason = f"has {count} cells under {width} headers; is a separator in a cell not quoted?"
    else:
        missing = {key for key, index in columns.places.items() if index >= count}
        required = missing & {*REQUIRED, *columns.derived.get("expires_at", ())}
        cells += [""] * (width - count)
        may_be_cut = parser.table.open_ended and line == parser.survey.last_line
        if not required and not (missing and may_be_cut):
            return None
        reason = f"has only {count} of {width} cells; is it cut off?"
    return Reject(line, None, reason, _id_of_refused(parser, cells, count), cells)


def _may_be_shifted(parser: RowParser, cells: list[str]) -> bool:
    """Whether a row that is too long also makes sense with a separator as part of some text."""

    def values(row: list[str]) -> list[Any] | None:
        try:
            return [parse(row[index]) for _, index, parse in parser.steps]
        except BadInput:
            return None

    span, as_it_is = len(cells) - len(parser.columns.header) + 1, values(cells)
    for at in range(max(parser.columns.places.values(), default=-1) + 1):
        if as_it_is and all(pieces := cells[at : at + span]):
            joined = values([*cells[:at], ", ".join(pieces), *cells[at + span :]])
            if joined and joined != as_it_is:
                return True
    return False


def _id_of_refused(parser: RowParser, cells: list[str], count: int) -> str | None:
    """The id of a refused row of `count` cells, if it is sure enough to end others by."""
    places = parser.columns.places
    at = [places[key] for key in parser.columns.derived.get("id", ["id"]) if key in places]
    if not all(cells[index].strip() for index in at):
        return None
    leads = at == [0] if at else places.get("email") == 0
    if count != len(parser.columns.header) and (count < 2 or not leads):
        return None  # only a first cell that is followed by another is whole and in its place
    return parser.id_of(cells)


def is_remark(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether a row is a total, a comment, units or the header once more."""
    filled = [cell for cell in map(read.trimmed, cells) if cell]
    if not filled or (len(filled) == 1 and _SIGNATURE.match(filled[0])):
        return True
    if any("@" in cell for cell in filled):
        return False
    if is_repeat(filled, header) or all(map(_HINT.fullmatch, filled)):
        return True
    # A row with a date in it is somebody's, even if it lacks an address and is called "Count".
    dated = any(re.search(r"\d[-/.]\d+[-/.]\d|\d{8}", cell) for cell in filled[1:])
    return bool(_REMARK.match(filled[0])) and not dated and not re.match(r"#\d", filled[0])


def _is_own(table: Table) -> bool:
    return table.keyed and set(table.header or ()) == PARSERS.keys()


def _statuses(table: Table, columns: Columns, options: ReadOptions) -> dict[str, str]:
    known = read.STATUSES | dict(columns.layout.statuses if columns.layout else {})
    at = columns.places.get("status")
    if at is not None and fold(columns.header[at]) in ("active", "isactive"):
        known |= read.YES_OR_NO_STATUSES
        if not table.keyed:
            del known["empty"]  # under "Active", it may as well be a box that was not ticked
    return known | {fold(word): status for word, status in options.statuses.items()}
