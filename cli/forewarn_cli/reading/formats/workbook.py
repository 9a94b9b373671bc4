"""The sheets of an xlsx workbook as rows of text.

Calamine reads the values. It gives an error such as #REF! as an empty cell, which would pass for
"never expires", and it allocates a sheet's whole rectangle, so the XML is looked over first.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import IO
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from forewarn.domain.errors import BadInput
from forewarn_cli.reading.formats.table import MAX_ROW, Cells, Entries
from forewarn_cli.reading.formats.unpacking import (
    BLOCK,
    DAMAGED,
    size_of,
    too_large,
    unpacked_limit,
)

MAX_CELLS = 10_000_000
MAX_XML = 1_000_000_000
UNCALCULATED = "#FORMULA!"

_FILLED = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,8})"[^<>]*(?<!/)>')
_ERROR = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,8})"[^<>]* t="e"[^<>]*(?<!/)>.*?<v>([^<]*)', re.S)
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,8})"(?![^<>]* t="str")[^<>]*>'
    rb"<f[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)

Faults = dict[int, dict[int, str]]  # by row, then column, both from 0


@dataclass(frozen=True)
class Sheet:
    name: str
    hidden: bool
    rows: Entries


@dataclass(frozen=True)
class Workbook:
    sheets: list[Sheet]
    epoch_1904: bool


def open_workbook(data: IO[bytes]) -> Workbook:
    limit = min(MAX_XML, unpacked_limit(size_of(data)))
    try:
        with zipfile.ZipFile(data) as archive:
            if sum(part.file_size for part in archive.infolist()) > limit:
                raise too_large(limit)
            # Reading every part to its checksum also proves the sizes that it declares.
            surveys = {name: _survey(archive, name) for name in archive.namelist()}
            index = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
    except (*DAMAGED, KeyError, ElementTree.ParseError, CalamineError):
        raise BadInput("the workbook is damaged or cut off") from None
    parts = {
        link.get("Id"): link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links
    }
    sheets = []
    for entry in index.iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in entry.items() if key.endswith("}id")), None)
        if survey := surveys.get(f"xl/{parts.get(link)}"):
            name, (area, faults) = entry.get("name", ""), survey
            hidden = entry.get("state", "visible") != "visible"
            sheets.append(Sheet(name, hidden, _entries(book, name, area, faults)))
    in_1904 = any(p.get("date1904") in ("1", "true") for p in index.iterfind("{*}workbookPr"))
    return Workbook(sheets, in_1904)


def _survey(archive: zipfile.ZipFile, name: str) -> tuple[int, Faults]:
    """The size of a sheet's rectangle in cells, and the cells that have no usable value."""
    height = width = 0
    faults: Faults = {}
    rest = b""
    with archive.open(name) as part:
        while block := part.read(BLOCK):
            xml = rest + block
            rest = xml[-20_000:]  # a cell that the block cuts in two is seen whole next time
            if places := _FILLED.findall(xml):
                letters, numbers = zip(*places, strict=True)
                width = max(width, *(_column(column) + 1 for column in set(letters)))
                height = max(height, *map(int, set(numbers)))
            found = _ERROR.findall(xml) if b't="e"' in xml else []
            if b"<f" in xml:
                found += [(*place, UNCALCULATED.encode()) for place in _NO_RESULT.findall(xml)]
            for column, row, text in found:
                faults.setdefault(int(row) - 1, {})[_column(column)] = text.decode(errors="replace")
    return height * width, faults


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _entries(book: CalamineWorkbook, name: str, area: int, faults: Faults) -> Entries:
    load = cache(partial(_load, book, name, area))
    return lambda: _rows(load(), faults)


def _load(book: CalamineWorkbook, name: str, area: int) -> CalamineSheet:
    if area > MAX_CELLS:
        raise BadInput(f"sheet {name!r} spans more than {MAX_CELLS:,} cells; save it as CSV")
    try:
        return book.get_sheet_by_name(name)
    except CalamineError:
        raise BadInput(f"sheet {name!r} is damaged") from None


def _rows(sheet: CalamineSheet, faults: Faults) -> Iterator[Cells]:
    if sheet.start is None or sheet.end is None:
        return
    width = sheet.end[1] + 1
    merged: dict[int, list[tuple[int, int]]] = {}  # top row: column and bottom row
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top and left < width:
            merged.setdefault(top, []).append((left, bottom))
    carried: dict[int, tuple[str, int]] = {}
    for row, values in enumerate(sheet.iter_rows()):
        cells = [""] * (width - len(values)) + [_text(value) for value in values]
        for column, fault in faults.get(row, {}).items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = fault
        content = "".join(cells)
        if len(content) > MAX_ROW:
            raise BadInput(f"row {row + 1:,} is longer than {MAX_ROW:,} characters")
        if content.strip():
            # A cell merged down the sheet shows its value on each of its rows.
            carried |= {column: (cells[column], last) for column, last in merged.get(row, ())}
            for column, (value, last) in carried.items():
                if row <= last:
                    cells[column] = value
            yield row + 1, cells


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        # A workbook keeps 15 digits, so a longer number is shown as one that has lost some.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    return value.isoformat() if isinstance(value, date) else str(value)
