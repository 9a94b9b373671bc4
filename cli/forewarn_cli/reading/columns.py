"""Which column gives which field: by the flags first, then a known export, then the names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from forewarn.domain.errors import BadInput
from forewarn.domain.subscription import PARSERS
from forewarn_cli.reading import headers
from forewarn_cli.reading.formats.table import HEADER_WITHIN, MAX_COLUMNS, Reject, Table
from forewarn_cli.reading.layouts import Layout, recognise
from forewarn_cli.reading.options import ReadOptions

REQUIRED = ("email", "expires_at")
# In a known export, a column of another name means what its vendor means by it. These are safe.
_ADDED_BY_HAND = (
    "name",
    "plan",
    "timezone",
    "locale",
    "renew_url",
    "confirmed",
    "last_reminded_at",
)


@dataclass(frozen=True)
class Columns:
    header: Sequence[str]
    places: Mapping[str, int]  # by field, or by input of the layout
    layout: Layout | None
    derived: Mapping[str, Sequence[str]]  # the fields that the layout works out, from which inputs


def is_header(options: ReadOptions, cells: Sequence[str]) -> bool:
    if any("@" in cell and " " not in cell.strip() for cell in cells):
        return False
    names = [cell.strip() for cell in cells]
    found = headers.candidates(names)

    def has(field: str) -> bool:
        if wanted := options.maps.get(field):
            has_letters = any(map(str.isalpha, "".join(names)))
            return has_letters and bool(headers.columns_named(names, wanted))
        return field in found or field in options.sets

    return all(map(has, REQUIRED)) or recognise(names) is not None


def choose_columns(table: Table, options: ReadOptions) -> Columns:
    header = table.header or _likeliest_header(table, options)
    if len(header) > MAX_COLUMNS:
        raise BadInput(f"the file has more than {MAX_COLUMNS:,} columns")
    settled = options.maps.keys() | options.sets.keys()
    mapped = {field: name for field, name in options.maps.items() if name}
    chosen = {f: headers.column_for(header, name, f"--map {f}=") for f, name in mapped.items()}
    layout = recognise(header)
    derived: dict[str, Sequence[str]] = {}
    if layout:
        found = {key: headers.columns_named(header, name) for key, name in layout.columns.items()}
        for field, inputs in layout.derived.items():
            if field not in settled and (present := [key for key in inputs if found[key]]):
                derived[field] = present
        needed = {key for inputs in derived.values() for key in inputs}
        found = {k: places for k, places in found.items() if places and k in {*PARSERS, *needed}}
        for field in _ADDED_BY_HAND:
            if field not in derived and (places := headers.columns_named(header, field)):
                found[field] = places
    else:
        taken = {index for field, index in chosen.items() if field in REQUIRED}
        found = headers.candidates(["" if i in taken else n for i, n in enumerate(header)])
    places_of = {
        k: headers.only(at, header, f"--map {k}=") for k, at in found.items() if k not in settled
    }
    places_of |= chosen
    for field in REQUIRED:
        if field not in {*places_of, *derived, *options.sets}:
            raise BadInput(
                f"no column gives {field}; name one with --map {field}=COLUMN. "
                f"The columns are {headers.listed(header)}"
            )
    return Columns(header, places_of, layout, derived)


def _likeliest_header(table: Table, options: ReadOptions) -> list[str]:
    """Numbers for a file with no header, or the row that the complaint should be about."""
    rows = [row[1] for row in islice(table.rows(), HEADER_WITHIN) if not isinstance(row, Reject)]
    if not rows:
        raise BadInput("the file has no rows that can be read")
    if headers.is_column_number(options.maps.get("email", "")):
        return [f"#{number + 1}" for number in range(max(map(len, rows)))]
    worded = [row for row in rows if not any("@" in cell for cell in row)]
    if not worded or (any("@" in cell for cell in rows[0]) and not headers.candidates(worded[0])):
        raise BadInput(
            "the file has no header; add one, or name its columns by number, "
            "such as --map 'email=#1' --map 'expires_at=#2'"
        )
    for row in worded:
        if not any(row[1:]) and is_header(options, re.split("[,;\t]", row[0])):
            raise BadInput(
                "every row is in a single cell, as when a spreadsheet opens a CSV with the wrong "
                "separator; give the original file, or split the column with Text to Columns"
            )
    likeliest = max(worded, key=lambda row: (len(headers.candidates(row)), sum(map(bool, row))))
    return [cell.strip() for cell in likeliest]
