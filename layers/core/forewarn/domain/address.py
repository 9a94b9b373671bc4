"""Email addresses in the one form that is stored, compared and mailed."""

import re

from forewarn.domain.errors import BadInput
from forewarn.domain.values import digest, quote

MAX_LENGTH = 254

# Nearly every address is this plain. Matching it first keeps a million-row import quick and
# email-validator out of the sender's cold start.
_PLAIN = re.compile(
    r"(?=[^@]{1,64}@)[a-z0-9_+-]+(?:\.[a-z0-9_+-]+)*@"
    r"(?:(?=[^.]{1,63}\.)[a-z0-9]+(?:-[a-z0-9]+)*\.)+[a-z]{2,63}"
)


def parse_address(value: object) -> str:
    """Lower case, without surrounding space, and with the domain in Punycode as SES needs it."""
    if not isinstance(value, str):
        raise BadInput(f"{quote(value)} is not an email address")
    given = value.strip()
    if len(given) > MAX_LENGTH:
        raise BadInput(f"an email address has at most {MAX_LENGTH} characters")
    if given.isascii() and _PLAIN.fullmatch(address := given.lower()):
        return address
    return _parse_unusual(given)


def _parse_unusual(given: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    if "@" in given and not given.rpartition("@")[0].isascii():
        raise BadInput(f"{quote(given)} has non-ASCII characters before the @, which SES refuses")
    if "=?" in given:
        raise BadInput(f"{quote(given)} would be read as an encoded word in a mail header")
    try:
        checked = validate_email(
            given, allow_smtputf8=False, check_deliverability=False, strict=True
        )
    except (EmailNotValidError, UnicodeError) as error:
        raise BadInput(f"{quote(given)} is not an email address: {error}") from None
    return str(checked.ascii_email).lower()


def address_key(address: str) -> str:
    """Hash of the address, used in keys, indexes and logs."""
    return digest("address", address)


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]
