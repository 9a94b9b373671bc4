"""A file of subscribers whose expiry dates are counted from today."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"  # where it is about noon


def write(file, people):
    """Each person is an address, days left, confirmed, locale and status."""
    today = datetime.now(ZoneInfo(ZONE)).date()
    file.write_text(
        "email,expires_at,plan,confirmed,locale,status\n"
        + "".join(
            f"{address},{today + timedelta(days)},Pro,{','.join(rest)}\n"
            for address, days, *rest in people
        )
    )
    return file
