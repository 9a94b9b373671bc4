"""Working through records so that one that fails holds up no other."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TypeVar

from forewarn.adapters import queues, telemetry
from forewarn.adapters.queues import Job
from forewarn.adapters.runtime import Runtime, parallel_map
from forewarn.adapters.table import PAGE

T = TypeVar("T")
R = TypeVar("R")

ERRORS = "Errors"


@dataclass(frozen=True)
class BatchResult:
    """What became of a batch of jobs."""

    counts: Counter[str]  # by metric name
    retry: list[Job]  # those that SQS must deliver again


def map_catching(
    rt: Runtime, action: str, work: Callable[[T], R], items: Iterable[T]
) -> list[R | str]:
    """The result for each item, or ERRORS for one whose work raised."""

    def guarded(item: T) -> R | str:
        try:
            return work(item)
        except Exception as error:
            telemetry.log_error(action, error)
            return ERRORS

    telemetry.logger()  # made before the threads: a race to make it garbles its lines
    return parallel_map(rt, guarded, items)


def pages(rt: Runtime, keys: Iterator[str], until: datetime) -> Iterator[list[str]]:
    """The keys, a page at a time, for as long as there is time. The next scan does the rest."""
    while rt.now() < until and (page := list(islice(keys, PAGE))):
        yield page


def dead_letter(rt: Runtime, queue: str, jobs: list[Job]) -> BatchResult:
    """Move jobs that cannot be read to a dead-letter queue."""

    def move(job: Job) -> str:
        queues.forward(rt, queue, job.body)
        telemetry.log("unreadable_job", job=job.id)
        return "Unreadable"

    results = map_catching(rt, "dead_letter", move, jobs)
    return BatchResult(
        Counter(results), [j for j, r in zip(jobs, results, strict=True) if r == ERRORS]
    )


def tally(results: Iterable[object]) -> Counter[str]:
    """Count the results that are metric names."""
    return Counter(result for result in results if isinstance(result, str) and result)
