"""The large table: loaded once, and copied for each part that needs it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from benchmarks import dynalite, machine, subscribers
from benchmarks import rig as rigs
from forewarn.wiring import now
from forewarn_cli.local import stack, template
from forewarn_cli.local.fakes import wire
from forewarn_cli.stack.project import SHIPPED_CONTENT

SIZE = 30_000 if machine.QUICK else 1_000_000
FOLDER = machine.BUILD / f"table-{SIZE}"
EXPIRY_FILE = FOLDER.with_suffix(".txt")  # written last, so it also says that the table is whole
AHEAD = timedelta(days=400)  # all expire on one day, so far ahead that nothing is due for months


def measure() -> dict[str, float]:
    """Load it with the real `forewarn import`."""
    EXPIRY_FILE.unlink(missing_ok=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    expiry = now().date() + AHEAD
    with (
        stack.running((SHIPPED_CONTENT,), None),  # for an environment that leads only to loopback
        dynalite.serving(FOLDER) as tables,
        wire.serving(_describe_stack) as cloudformation,
        tempfile.TemporaryDirectory() as folder,
    ):
        file = Path(folder, "subscriptions.csv")
        with file.open("w") as rows:
            rows.write("id,email,expires_at,name,plan,confirmed\n")
            for s in subscribers.people("all", range(SIZE), expiry):
                rows.write(f"{s.id},{s.email},{s.expires_at},{s.name},{s.plan},true\n")
        os.environ["AWS_ENDPOINT_URL_CLOUDFORMATION"] = cloudformation
        os.environ["AWS_ENDPOINT_URL_DYNAMODB"] = tables.url
        figures = _import(file) | {"dynalite_cpu_seconds": machine.cpu_seconds(tables.pid)}
    EXPIRY_FILE.write_text(expiry.isoformat())
    return {f"import_{name}": value for name, value in figures.items()}


def table() -> tuple[Path, date]:
    """Its folder, and the day on which its subscriptions expire."""
    if not EXPIRY_FILE.exists():  # written in batches, which is quicker than the import
        shutil.rmtree(FOLDER, ignore_errors=True)
        expiry = now().date() + AHEAD
        with rigs.running() as rig, dynalite.serving(FOLDER) as tables:
            subscribers.store(
                replace(rig, tables=tables), subscribers.people("all", range(SIZE), expiry)
            )
        EXPIRY_FILE.write_text(expiry.isoformat())
    return FOLDER, date.fromisoformat(EXPIRY_FILE.read_text())


def _import(file: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "forewarn_cli", "import", file.name, "--stack", "forewarn"]
    output, started = file.with_suffix(".log"), time.monotonic()
    seconds = megabytes = 0.0
    compared = None  # the seconds after which it showed its plan
    with (
        output.open("w") as log,
        subprocess.Popen(
            command, cwd=file.parent, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process,
    ):
        while process.poll() is None:
            seconds = time.monotonic() - started
            megabytes = max(megabytes, machine.peak_megabytes(process.pid))
            if not compared and output.stat().st_size:
                compared = seconds
            time.sleep(0.2)
    if not compared or process.returncode or f"Done: {SIZE:,} added" not in output.read_text():
        raise RuntimeError(f"the import failed:\n{output.read_text()}")
    return {
        "rows": SIZE,
        "compare_seconds": compared,
        "write_seconds": seconds - compared,
        "rows_per_second": SIZE / seconds,
        "peak_megabytes": megabytes,  # of the main process
    }


def _describe_stack(_: wire.Request) -> wire.Reply:
    """The command finds its tables as it does on AWS, and so writes straight to dynalite."""
    outputs = "".join(
        f"<member><OutputKey>{key}</OutputKey><OutputValue>{value}</OutputValue></member>"
        for key, value in template.outputs().items()
    )
    stacks = f"<Stacks><member><Outputs>{outputs}</Outputs></member></Stacks>"
    result = f"<DescribeStacksResult>{stacks}</DescribeStacksResult>"
    return wire.Reply(200, {}, f"<Response>{result}</Response>".encode())
