"""A file's rows as a command takes them: counted, and under a progress bar."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from forewarn.domain.errors import BadInput
from forewarn_cli.output import terminal
from forewarn_cli.output.formatting import plural
from forewarn_cli.reading import Reading, ReadOptions, Reject, Row, read_file
from forewarn_cli.reading.output import explained
from forewarn_cli.reading.summary import Tally, tallied


def watched(
    reading: Reading, label: str, tally: Tally, refuse: Callable[[Reject], object]
) -> AbstractContextManager[Iterator[Row | Reject]]:
    def rows() -> Generator[Row | Reject, None, None]:
        with terminal.progress(label, reading.count) as show:
            for done, row in enumerate(tallied(reading.rows(), tally, refuse)):
                if not done % 500:
                    show(done)
                yield row

    return closing(rows())


@contextmanager
def good_rows(file: str, options: ReadOptions, tally: Tally) -> Iterator[Iterator[Row]]:
    """For a command that leaves refused rows out. It tells of them once the block has read all."""
    with (
        read_file(file, options) as reading,
        watched(reading, "Reading", tally, lambda _: None) as rows,
    ):
        yield (row for row in rows if isinstance(row, Row))
    note_rejects(tally.rejects)
    require_rows(tally.good)
    if tally.refused:
        refused = plural(tally.refused, "row")
        terminal.note(f"Left out: {refused} that cannot be read; see `forewarn read`.")


def note_rejects(rejects: Iterable[Reject]) -> None:
    for reject in rejects:
        terminal.note(f"line {reject.line}: {explained(reject)}")


def require_rows(good: int) -> None:
    if not good:
        raise BadInput("no row could be read")
