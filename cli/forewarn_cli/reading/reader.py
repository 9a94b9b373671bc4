"""A file as what was understood of it and a stream of rows.

Whatever spoils the whole file is found before the first row is handed out.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import compress

from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import PARSERS
from forewarn.domain.values import quote
from forewarn_cli.reading.columns import Columns, choose_columns, is_header
from forewarn_cli.reading.formats.table import Reject, Table
from forewarn_cli.reading.headers import fold
from forewarn_cli.reading.options import EXTRA, ReadOptions
from forewarn_cli.reading.rows import Row, RowParser, id_reader, make_row_parser, read_row
from forewarn_cli.reading.survey import choose_date_rules, survey
from forewarn_cli.reading.tables import open_table

_OPT_OUT_HEADERS = ("unsubscribe", "optout", "optedout", "donotemail", "donotcontact", "bounce")

Rows = Iterator[Row | Reject]
Clashes = Mapping[str, tuple[int, int]]  # by id: two lines that disagree about it


@dataclass(frozen=True)
class Reading:
    form: str
    layout: str | None  # the export that it was recognised as
    header: Sequence[str]
    columns: Mapping[str, Sequence[str]]  # by field: the columns that it comes from
    fixed: Mapping[str, str]  # by field: the value from --set
    defaulted: Sequence[str]  # the fields that nothing gives
    ignored: Sequence[str]  # the columns that nothing uses
    notes: Sequence[str]  # what was decided for the file as a whole
    count: int  # rows, good or not
    rows: Callable[[], Rows]  # no id is on two good rows; each call starts again
    every_row: Callable[[], Rows]  # the same, and also the rows that only repeat an earlier one


@contextmanager
def read_file(path: str, options: ReadOptions | None = None) -> Iterator[Reading]:
    options = options or ReadOptions()
    with open_table(path, options, partial(is_header, options)) as table:
        columns = choose_columns(table, options)
        found = survey(table, columns, id_reader(table, columns, options))
        if not found.count:
            raise BadInput("the file has a header but no rows")
        rules, notes = choose_date_rules(found, table, columns, options)
        parser = make_row_parser(table, columns, options, rules, found)
        clashes, repeats = _compare_repeated(table, parser, found.maybe_repeated)
        sources = _sources(columns)
        used = {name for names in sources.values() for name in names}
        ignored = [name for name in columns.header if name and name not in used]
        given = {"fields" if key.startswith(EXTRA) else key for key in [*sources, *options.sets]}
        yield Reading(
            form=table.form,
            layout=columns.layout.name if columns.layout else None,
            header=columns.header,
            columns=sources,
            fixed=options.sets,
            defaulted=[field for field in PARSERS if field not in given],
            ignored=ignored,
            notes=[*table.notes, *notes, *_notes(ignored, len(repeats))],
            count=found.count,
            rows=partial(_rows, table, parser, clashes, repeats),
            every_row=partial(_rows, table, parser, clashes, set()),
        )


def _rows(table: Table, parser: RowParser, clashes: Clashes, left_out: set[int]) -> Rows:
    for place, entry in enumerate(table.rows()):
        if isinstance(entry, Reject):
            yield entry
        elif (row := read_row(parser, *entry)) is None:
            continue
        elif isinstance(row, Reject):
            yield row
        elif clashes and row.given["id"] in clashes:
            yield _clash(parser.columns, row, entry[1], clashes[row.given["id"]])
        elif place not in left_out:
            yield row


def _compare_repeated(
    table: Table, parser: RowParser, maybe_repeated: bytes
) -> tuple[Clashes, set[int]]:
    """The ids whose rows disagree, and the places of rows that only say the same again."""
    first: dict[str, tuple[int, int | None]] = {}
    clashes: dict[str, tuple[int, int]] = {}
    repeats: set[int] = set()
    for place, entry in compress(enumerate(table.rows()), maybe_repeated):
        if isinstance(entry, Reject) or not (row := read_row(parser, *entry)):
            continue
        line, key = row.line, parser.id_of(entry[1]) or ""
        content = None
        if isinstance(row, Row):
            content = hash(repr((sorted(row.given.items()), row.verdict)))
        if key not in first:
            first[key] = line, content
        elif first[key][1] != content:
            clashes.setdefault(key, (first[key][0], line))
        elif content:
            repeats.add(place)
    return clashes, repeats


def _clash(columns: Columns, row: Row, cells: list[str], lines: tuple[int, int]) -> Reject:
    key, sources = row.given["id"], _sources(columns)
    other = lines[1] if row.line == lines[0] else lines[0]
    if row.line not in lines:
        reason = f"{quote(key)} is also on lines {lines[0]:,} and {lines[1]:,}, which disagree"
    else:
        reason = f"{quote(key)} is also on line {other:,}, which says something else"
    if "id" not in sources:
        reason += "; if one person has several subscriptions, tell them apart with --map id=COLUMN"
    names = sources.get("id") or sources.get("email") or ["id"]
    return Reject(row.line, names[0], reason, key, cells)


def _sources(columns: Columns) -> dict[str, list[str]]:
    keys = {key: [key] for key in columns.places if key in PARSERS or key.startswith(EXTRA)}
    named = {
        field: list(dict.fromkeys(columns.header[columns.places[key]] for key in inputs))
        for field, inputs in {**keys, **columns.derived}.items()
    }
    return {field: named[field] for field in [*PARSERS, *named] if field in named}


def _notes(ignored: Sequence[str], repeats: int) -> Iterator[str]:
    if repeats:
        yield f"Rows that only repeat an earlier one, and count once: {repeats:,}."
    for name in ignored:
        if any(word in fold(name) for word in _OPT_OUT_HEADERS):
            yield f"{quote(name)} is not read; load opt-outs and bounces with `forewarn suppress`."
