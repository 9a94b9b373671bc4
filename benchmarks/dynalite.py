"""DynamoDB on dynalite, whose writes are atomic and whose queries do not grow with the table."""

import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks import machine
from forewarn_cli.local import template
from forewarn_cli.local.fakes.wire import Reply
from forewarn_cli.stack.connection import local_session

VERSION = "4.0.0"
HOME = machine.BUILD / f"dynalite-{VERSION}"
PROGRAM = HOME / "node_modules" / "dynalite" / "cli.js"

# dynalite would die with any worker that is killed in the middle of a request.
LAUNCHER = """
process.on("uncaughtException", (error) => { if (error.code !== "ECONNRESET") throw error });
require(process.argv[1]);
"""


@dataclass(frozen=True)
class Dynalite:
    url: str
    pid: int
    client: Any


def install() -> None:
    if not PROGRAM.exists():
        quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
        command = ["npm", "install", "--prefix", str(HOME), *quiet, f"dynalite@{VERSION}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def serving(folder: Path) -> Iterator[Dynalite]:
    """The template's tables, with whatever `folder` already holds."""
    port = machine.free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--path", folder, "--createTableMs", 0]
    with machine.server(["node", "-e", LAUNCHER, PROGRAM, *options], port) as pid:
        url = f"http://127.0.0.1:{port}"
        client = local_session().client("dynamodb", endpoint_url=url)
        present = client.list_tables()["TableNames"]
        for name, table in template.resources("DynamoDB::Table").items():
            keys = ("KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes", "BillingMode")
            if name not in present:
                client.create_table(TableName=name, **{k: table[k] for k in keys if k in table})
                client.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 0.1})
        yield Dynalite(url, pid, client)


def call(tables: Dynalite, operation: str, body: bytes) -> Reply:
    """One request without the SDK, which would take more CPU time than dynalite does."""
    headers = {
        "X-Amz-Target": f"DynamoDB_20120810.{operation}",
        "Content-Type": "application/x-amz-json-1.0",
        "Authorization": "AWS4-HMAC-SHA256 Credential=local, SignedHeaders=host, Signature=none",
        "X-Amz-Date": "20000101T000000Z",
    }
    with closing(HTTPConnection(tables.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/", body, headers)
        response = connection.getresponse()
        return Reply(response.status, {"Content-Type": headers["Content-Type"]}, response.read())
