"""CSV and its relatives. A stray quote spoils its own line, never the lines after it."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice, repeat
from operator import contains

from forewarn_cli.reading.formats.text import Text, line_blocks
from forewarn_cli.reading.records import HEADER_WITHIN, MAX_ROW, Cells, HeaderTest, Reject

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)


def find_separator(text: Text, is_header: HeaderTest) -> str:
    """The declared one, else the one that reveals a header, else the one that splits evenly."""
    filled = filter(str.strip, chain.from_iterable(line_blocks(text)))
    lines = [line[:20_000] for line in islice(filled, HEADER_WITHIN)]
    if lines and (declared := _DECLARED.fullmatch(lines[0])) and declared[1] != '"':
        return declared[1]

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [_lenient(line, separator) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return any(len(row) > 1 and is_header(row) for row in rows), count, width

    return max(SEPARATORS, key=merit)


def delimited_rows(text: Text, separator: str) -> Iterator[Cells | Reject]:
    source, line = line_blocks(text), 1
    for lines in source:
        if line == 1 and lines and _DECLARED.fullmatch(lines[0]):
            lines[0] = ""
        rows = _at_once(lines, separator)
        if len(rows) == len(lines):  # one row to a line, as nearly always
            if all(map(contains, lines, repeat("@"))):
                yield from enumerate(rows, line)
            else:
                yield from [row for row in enumerate(rows, line) if "".join(row[1]).strip()]
            line += len(lines)
            continue
        waiting = deque(lines)
        while waiting:
            cells, used = _next_row(waiting, source, separator)
            if isinstance(cells, str):
                yield Reject(line, None, cells)
            elif "".join(cells).strip():
                yield line, cells
            line += used


def _at_once(lines: list[str], separator: str) -> list[list[str]]:
    text = "".join(lines)
    if '"' not in text and len(text) <= csv.field_size_limit():
        return [line.split(separator) for line in lines]
    try:
        return list(_strict(iter(lines), separator))
    except csv.Error:
        return []


def _next_row(
    waiting: deque[str], source: Iterator[list[str]], separator: str
) -> tuple[list[str] | str, int]:
    """The cells of the next row or what is wrong with it, and how many lines it takes."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while size <= MAX_ROW:
            if not waiting:
                waiting.extend(next(filter(None, source), []))
            if not waiting:
                return
            taken.append(waiting.popleft())
            size += len(taken[-1]) + 1
            yield taken[-1] + "\n"

    try:
        cells = next(_strict(feed(), separator))
        if not _swallows_rows(taken, len(cells), separator):
            return cells, len(taken)
    except csv.Error:
        pass
    waiting.extendleft(reversed(taken[1:]))
    if len(taken[0]) > csv.field_size_limit():
        return f"a cell is longer than {csv.field_size_limit():,} characters", 1
    if len(taken) > 1 or taken[0].replace('\\"', "").count('"') % 2:
        return "a quote is opened and never closed", 1
    return _lenient(taken[0], separator), 1  # such as "Ann Lee" <ann@example.com>


def _swallows_rows(lines: list[str], width: int, separator: str) -> bool:
    """Whether two stray quotes have made one row of lines that are each a row themselves."""
    whole = ("@" in line and line.count(separator) >= width - 1 for line in lines if line)
    return len(lines) > 1 and width > 1 and all(whole)


def _strict(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)


def _lenient(line: str, separator: str) -> list[str]:
    line = line.replace('\\"', '""')  # as MySQL and PHP write a quote
    return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
