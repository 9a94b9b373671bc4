"""What one check found."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warn", "fail", "skipped", "error"]  # error: the check could not run


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    text: str
    fix: str = ""
    records: tuple[str, ...] = ()  # for DNS, as lines of a zone file
