"""The local stack's clock. It replaces the process's own, which Powertools and moto also read."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from unittest.mock import patch

import time_machine

from forewarn.wiring import now


@contextmanager
def controlled(frozen_at: datetime | None) -> Iterator[Callable[[datetime], None]]:
    """Yields a function that moves the clock forward.

    A frozen clock moves only by that, and by `time.sleep`, which then takes no real time.
    """
    lock = threading.Lock()
    with ExitStack() as undo:
        traveller = frozen_at and undo.enter_context(time_machine.travel(frozen_at, tick=False))

        def move_to(moment: datetime) -> None:
            nonlocal traveller
            with lock:
                if moment <= now():
                    return
                traveller = traveller or undo.enter_context(time_machine.travel(moment, tick=True))
                traveller.move_to(moment)

        def sleep(seconds: float) -> None:
            move_to(now() + timedelta(milliseconds=math.ceil(seconds * 1000)))

        if frozen_at:
            undo.enter_context(patch("time.sleep", sleep))
        yield move_to
