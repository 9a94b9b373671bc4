"""Text that stays text when a spreadsheet opens it."""

from forewarn.domain.cells.text import FORMULA


def safe_cell(text: str) -> str:
    """The text for a CSV cell, behind an apostrophe if it could be taken for a formula."""
    return "'" + text if FORMULA.match(text) else text
