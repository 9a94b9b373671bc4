"""Writing files that hold people's data: atomically, and readable only by their owner."""

import csv
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TextIO

from forewarn.domain.errors import BadInput
from forewarn.domain.values import format_moment
from forewarn_cli.output.csv_escape import safe_cell

CSV_ENCODING = "utf-8-sig"  # the byte-order mark is what makes Excel read it as UTF-8

AddRow = Callable[[Sequence[object]], object]


@contextmanager
def new_file(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """An earlier file of that name stays until this one is complete."""
    if path.parent.is_file():
        raise BadInput(f"{path.parent} is a file; name a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "w", encoding=encoding, errors="replace", newline="") as file:
            yield file
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def new_csv(path: Path, header: Sequence[str]) -> Iterator[AddRow]:
    with new_file(path, CSV_ENCODING) as file:
        yield csv_rows(file, header)


def csv_rows(file: TextIO, header: Sequence[str]) -> AddRow:
    """Write the header, and return a function that adds a row. No cell will run as a formula."""
    # All quoted, or a spreadsheet that splits at semicolons could find a formula mid-cell.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, header))
    return lambda row: writer.writerow(map(_cell, row))


def _cell(value: object) -> str | None:
    if isinstance(value, date):
        return format_moment(value)
    return "" if value is None else safe_cell(str(value))
