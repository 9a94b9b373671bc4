"""What one check found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    level: str  # ok, warn, fail, skipped, or error if the check could not be made
    text: str
    fix: str = ""
    records: tuple[str, ...] = ()  # for DNS, as lines of a zone file
