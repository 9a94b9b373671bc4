"""Text that stays text when a spreadsheet opens it."""

import re

# Spreadsheets skip leading space, and some take the full-width signs for the plain ones.
_FORMULA = re.compile("'*(?:[\t\r\n]|\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20])")


def safe_cell(text: str) -> str:
    """The text for a CSV cell, behind an apostrophe if it could be taken for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    """The inverse of `safe_cell`, and of the ="007" with which exports keep leading zeros."""
    if text.startswith("'") and _FORMULA.match(text):
        return text[1:]
    if text.startswith('="') and text.endswith('"') and text.count('"') == 2:
        return text[2:-1]
    return text
