"""Time and memory of `forewarn read --json`, against a bare csv.DictReader and json.dumps loop.

    python -m benchmarks.reading [--rows N] [--shape NAME] [--repeats N]

Times are of whole processes, start-up included: Forewarn's, then the bare loop's. The two take
turns, and the run of each with the least CPU time counts. Exits 1 if a target is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

MAX_RATIO = 4
MAX_MEGABYTES = 300
MAX_GROWTH = 1.25  # of the time per row, from a quarter of the rows to all of them

BARE = """
import csv, json, sys
with open(sys.argv[1], newline="", encoding="utf-8") as file:
    for row in csv.DictReader(file):
        sys.stdout.write(json.dumps(row) + "\\n")
"""
FOREWARN = "from forewarn_cli.main import run; run()"

SHAPES: dict[str, tuple[str, Callable[[int, datetime], str]]] = {
    "typical": (
        "id,email,expires_at,name,plan,confirmed",
        lambda n, at: f"sub_{n},person{n}@example.com,{at:%Y-%m-%d},Person {n},annual,{n % 2}",
    ),
    "narrow": ("email,expires_at", lambda n, at: f"person{n}@example.com,{at:%d/%m/%Y}"),
    "instants": (
        "username,email,validts,confirmed,checked,valid",
        lambda n, at: f"user{n},person{n}@example.com,{at.timestamp():.0f},{n % 2},1,1",
    ),
    "stripe": (
        "id,Customer Email,Customer Name,Plan,Product,Status,Current Period Start (UTC),"
        "Current Period End (UTC),Cancel At Period End",
        lambda n, at: (
            f'sub_{n},person{n}@example.com,"Lee, {n}",annual,Pro,active,'
            f"{at.year - 1}-{at:%m-%d %H:%M},{at:%Y-%m-%d %H:%M},false"
        ),
    ),
}


def generate(path: Path, shape: str, rows: int) -> None:
    header, row = SHAPES[shape]
    chance, start = random.Random(1), datetime(2027, 1, 1, tzinfo=UTC).timestamp()
    with path.open("w", encoding="utf-8") as file:
        file.write(header + "\n")
        for number in range(rows):
            expiry = datetime.fromtimestamp(start + chance.randrange(365 * 86_400), UTC)
            file.write(row(number, expiry) + "\n")


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def measure(rows: int, *arguments: str) -> Cost:
    """Of a Python process that must print a line for each row."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    with tempfile.TemporaryFile() as output:
        command, start = [sys.executable, "-c", *arguments], time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if child.returncode or sum(1 for _ in output) != rows:
            sys.exit(f"{arguments[1:]} did not read every row")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak_bytes / 1e6)


def run(shape: str, rows: int, repeats: int) -> bool:
    per_row: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "subscriptions.csv")
        for count in (rows // 4, rows):
            generate(path, shape, count)
            commands = [(BARE, str(path)), (FOREWARN, "read", str(path), "--json")]
            turns = [[measure(count, *command) for command in commands] for _ in range(repeats)]
            bare, ours = min(turn[0] for turn in turns), min(turn[1] for turn in turns)
            ratio = ours.cpu_seconds / bare.cpu_seconds
            per_row.append(ours.cpu_seconds / count)
            print(
                f"{shape:<9}{count:>10,} rows  CPU {ours.cpu_seconds:4.1f} s / "
                f"{bare.cpu_seconds:3.1f} s = {ratio:3.1f}x  wall {ours.wall_seconds:4.1f} s / "
                f"{bare.wall_seconds:4.1f} s  {ours.megabytes:3.0f} MB",
                flush=True,
            )
    linear = per_row[1] <= per_row[0] * MAX_GROWTH
    return linear and ratio <= MAX_RATIO and ours.megabytes < MAX_MEGABYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--repeats", type=int, default=2)
    flags = parser.parse_args()
    met = [run(shape, flags.rows, flags.repeats) for shape in flags.shape or SHAPES]
    sys.exit(0 if all(met) else 1)
