"""A first `forewarn import` beside the last release's, against an endpoint that is not the limit.

Each is timed as a whole command, from its start to its exit, on the same file.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from benchmarks import machine, release, subscribers
from forewarn.wiring import now
from forewarn_cli.stack.project import ROOT

ROWS = 20_000 if machine.QUICK else 50_000
TURNS = 3


@dataclass(frozen=True)
class Run:
    rows_per_second: float
    endpoint_busy_share: float  # of one core; near 1, the endpoint was the limit


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "subscriptions.csv")
        people = subscribers.people("all", range(ROWS), now().date() + timedelta(days=400))
        lines = (f"{s.id},{s.email},{s.expires_at},{s.name},{s.plan},true\n" for s in people)
        file.write_text("id,email,expires_at,name,plan,confirmed\n" + "".join(lines))
        turns = [
            (_import(file, ROOT, {}), _import(file, release.checkout(), release.variables()))
            for _ in range(TURNS)
        ]
    rate = median(ours.rows_per_second for ours, _ in turns)
    release_rate = median(theirs.rows_per_second for _, theirs in turns)
    return {
        "import_speedup": rate / release_rate,
        "import_rate_rows_per_second": rate,
        "import_rate_release_rows_per_second": release_rate,
        "import_rate_endpoint_busy_share": max(r.endpoint_busy_share for t in turns for r in t),
    }


def _import(file: Path, source: Path, variables: Mapping[str, str]) -> Run:
    port = machine.free_port()
    endpoint = [sys.executable, "-m", "benchmarks.empty_stack", port, source / "layers/content"]
    command = [sys.executable, "-m", "forewarn_cli", "import", file.name]
    with machine.server(endpoint, port, cwd=ROOT) as pid:
        idle, started = machine.cpu_seconds(pid), time.monotonic()
        done = subprocess.run(
            [*command, "--local", f"http://127.0.0.1:{port}"],
            cwd=file.parent,
            env={**os.environ, "AWS_EC2_METADATA_DISABLED": "true", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - started
        busy, written = machine.cpu_seconds(pid) - idle, _count_written(port)
    if done.returncode or written != ROWS:
        raise RuntimeError(f"{source} wrote {written:,} of {ROWS:,}:\n{done.stdout}{done.stderr}")
    return Run(ROWS / seconds, busy / seconds)


def _count_written(port: int) -> int:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/written")
        return int(connection.getresponse().read())
