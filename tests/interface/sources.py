"""The keys of a source's table in forewarn.toml."""

from forewarn.domain.sources import PARSERS


def offered(folder):
    yield "[sources.NAME]", PARSERS
