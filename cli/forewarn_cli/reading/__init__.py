"""Subscriptions from the files that people have: exports, spreadsheets and JSON."""

from forewarn_cli.output.csv_escape import safe_cell
from forewarn_cli.reading.options import ReadOptions, read_options
from forewarn_cli.reading.reader import Reading, read_file
from forewarn_cli.reading.records import Reject, Row, Table
from forewarn_cli.reading.tables import open_table

__all__ = [
    "ReadOptions",
    "Reading",
    "Reject",
    "Row",
    "Table",
    "open_table",
    "read_file",
    "read_options",
    "safe_cell",
]
