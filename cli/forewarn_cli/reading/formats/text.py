"""Bytes as text: which encoding they are in, and their lines."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from forewarn.domain.errors import BadInput
from forewarn_cli.reading.formats.unpacking import BLOCK, head
from forewarn_cli.reading.records import MAX_ROW

_STEP = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF32_BE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF16_LE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF16_BE, "utf-16", "UTF-16"),
)
_BINARY = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1d]")
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]"  # bytes that Windows-1252 lacks
    rb"|[\xa1-\xff]{5}"  # a whole word of accented letters: another alphabet
    rb"|[A-Za-z][\x87\x88\xb3\xb9\xbe\xbf][a-z\xe0-\xff]"  # a sign inside a word, as in S¿ren
    rb"|[a-z][\x8a\x8e\x9f]|[A-Z]\x9f[a-z]"  # a capital inside one, as in RenŽ or MŸller
)
_STRAY = re.compile("[\udc80-\udcff]")
_WINDOWS = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(0x80, 0x100)}


@dataclass(frozen=True)
class Text:
    data: IO[bytes]
    codec: str
    name: str
    mixed: bool = False  # UTF-8, to which some lines were added in Windows-1252


def as_text(data: IO[bytes], encoding: str | None) -> Text:
    start = head(data, _STEP)
    text = _declared(data, start, encoding)
    sample = start.decode(text.codec if text else "latin-1", "replace")
    if not sample.strip("\ufeff\xef\xbb\xbf\x1a \t\r\n") and len(start) < _STEP:
        raise BadInput("the file is empty")
    if len(_BINARY.findall(sample)) > 1 + len(sample) // 100:
        raise BadInput("the file is binary, not CSV, TSV, xlsx, JSON or JSON Lines")
    return text or _detected(data)


def blocks(text: Text) -> Iterator[str]:
    """The text from its start, with every kind of line end as a line feed."""
    plain = codecs.getincrementaldecoder(text.codec)("surrogateescape" if text.mixed else "strict")
    decoder = io.IncrementalNewlineDecoder(plain, translate=True)
    position = 0
    while True:
        text.data.seek(position)  # another pass may be under way on the same file
        raw = text.data.read(_STEP)
        try:
            block = decoder.decode(raw, final=not raw)
        except UnicodeError:
            raise BadInput(
                f"the file is cut off or is not {text.name}; name its encoding with --encoding"
            ) from None
        if text.mixed:
            block = block.translate(_WINDOWS)
        yield block if position else block.lstrip("\ufeff")
        if not raw:
            return
        position += len(raw)


def line_blocks(text: Text) -> Iterator[list[str]]:
    """Whole lines without their ends, many at a time."""
    rest, count = "", 0
    for block in blocks(text):
        lines = (rest + block).split("\n")
        if len(lines[0]) > MAX_ROW:
            raise BadInput(f"line {count + 1:,} is longer than {MAX_ROW:,} characters")
        rest = lines.pop()
        count += len(lines)
        yield lines
    if rest := rest.rstrip("\x1a"):  # the end-of-file mark of DOS
        yield [rest]


def is_open_ended(text: Text) -> bool:
    text.data.seek(max(0, text.data.seek(0, 2) - 4))
    return not text.data.read().rstrip(b"\x00\x1a").endswith((b"\n", b"\r"))


def _declared(data: IO[bytes], start: bytes, encoding: str | None) -> Text | None:
    for mark, codec, name in _MARKS:
        if start.startswith(mark):
            return Text(data, codec, name)
    if encoding:
        return Text(data, encoding, encoding)
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return Text(data, "utf-16-le" if odd > even else "utf-16-be", "UTF-16")
    return None


def _detected(data: IO[bytes]) -> Text:
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    stray = sound = 0
    foreign = False
    data.seek(0)
    while raw := data.read(BLOCK):
        block = decoder.decode(raw)
        if not block.isascii():
            strays = len(_STRAY.findall(block))
            stray += strays
            sound += len(block) - len(block.encode("ascii", "ignore")) - strays
            foreign = foreign or bool(strays and _NOT_WESTERN.search(raw))
    stray += len(decoder.decode(b"", final=True))
    if not stray:
        return Text(data, "utf-8", "UTF-8")
    if sound >= stray or head(data, 3) == codecs.BOM_UTF8:
        return Text(data, "utf-8", "UTF-8 mixed with Windows-1252", mixed=True)
    if foreign:
        raise BadInput(
            "the file is not UTF-8, UTF-16 or Windows-1252; name its encoding with --encoding, "
            "such as cp1250, cp1251, shift_jis or mac_roman"
        )
    return Text(data, "cp1252", "Windows-1252")
