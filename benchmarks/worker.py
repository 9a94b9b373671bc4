"""One Lambda execution environment: `python worker.py HANDLER_FILE`.

It reads one invocation a line, and answers on standard output. The handler's own output goes to
standard error. It imports next to nothing, so that a cold start is the handler's own.
"""

import json
import os
import runpy
import sys
import time
from types import SimpleNamespace
from typing import Any


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    handler = runpy.run_path(sys.argv[1])["handler"]
    print("ready", file=answers)
    for line in sys.stdin:
        call = json.loads(line)
        _set_clock(call["clock_ahead"] + time.monotonic())
        result = handler(call["event"], _context(time.monotonic() + call["timeout_seconds"]))
        sys.stdout.flush()
        print(json.dumps(result), file=answers)


def _context(deadline: float) -> Any:
    return SimpleNamespace(
        aws_request_id="benchmark",
        get_remaining_time_in_millis=lambda: int((deadline - time.monotonic()) * 1000),
    )


def _set_clock(moment: float) -> None:
    """Follow the stack's clock when it has skipped ahead."""
    if abs(moment - time.time()) > 1:
        before = time.monotonic()
        sys.modules["pytest"] = None  # type: ignore[assignment]  # or time_machine loads it
        import time_machine

        time_machine.travel(moment + time.monotonic() - before).start()
        time.time()  # it starts ticking when it is first read


if __name__ == "__main__":
    main()
