"""Much work at once: in batches, side by side, and patient when DynamoDB is busy."""

import random
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from botocore.exceptions import ClientError, ConnectionError, HTTPClientError

from forewarn.adapters.runtime import Runtime
from forewarn.domain.errors import TryLater

T = TypeVar("T")
R = TypeVar("R")

TRIES = 12  # on top of the SDK's own; the pauses add up to about a minute and a half
LONGEST_PAUSE_SECONDS = 20
_BUSY = {
    "ProvisionedThroughputExceededException",
    "ThrottlingException",
    "RequestLimitExceeded",
    "InternalServerError",
    "ServiceUnavailable",
}


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


def streamed(rt: Runtime, work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """The results in order. Unlike `side_by_side`, it takes only a few items ahead of them."""
    if rt.threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(rt.threads)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= 3 * rt.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def patiently(call: Callable[[], R]) -> R:
    """A new table throttles a large import until it has grown, for longer than the SDK waits."""
    for tried in range(TRIES):
        if tried:
            time.sleep(min(LONGEST_PAUSE_SECONDS, 0.2 * 2**tried) * random.uniform(0.5, 1))
        try:
            return call()
        except ClientError as error:
            if error.response["Error"].get("Code") not in _BUSY:
                raise
        except (TryLater, ConnectionError, HTTPClientError):
            pass
    raise TryLater("DynamoDB stayed busy or out of reach")
