"""An endpoint that costs almost nothing: a stack whose tables read as empty and take every write.

It stores no item. It counts the subscriptions that were written on a condition, and refuses any
other write. `python -m benchmarks.empty_stack PORT CONTENT_FOLDER` serves it, for `--local`.
"""

import asyncio
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from forewarn.wiring import now
from forewarn_cli.local import template

TARGET = re.compile(rb"(?i)x-amz-target: *\w+\.(\w+)")
LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
READS = {b"GetItem": b"{}", b"BatchGetItem": b'{"Responses": {}}', b"Query": b'{"Items": []}'}


async def serve(port: int, content: str) -> None:
    about = {"outputs": template.outputs(), "content": [content], "frozen": False}
    converse = partial(_converse, about, set())
    server = await asyncio.start_server(converse, "127.0.0.1", port, backlog=512)
    await server.serve_forever()


async def _converse(
    about: Mapping[str, object],
    written: set[str],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = LENGTH.search(head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            status, reply = _answer(about, written, head, body)
            writer.write(
                b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(reply), reply)
            )
    writer.close()


def _answer(
    about: Mapping[str, object], written: set[str], head: bytes, body: bytes
) -> tuple[int, bytes]:
    if head.startswith(b"GET /written "):
        return 200, b"%d" % len(written)
    if not (target := TARGET.search(head)):
        return 200, json.dumps({**about, "now": now().isoformat()}).encode()
    if target[1] in READS:
        return 200, READS[target[1]]
    request = json.loads(body)
    if target[1] != b"PutItem" or "ConditionExpression" not in request:
        return 400, b'{"__type": "ValidationException", "message": "not a conditional put"}'
    if request["TableName"] == "SubscriptionsTable":
        written.add(request["Item"]["pk"]["S"])
    return 200, b"{}"


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), sys.argv[2]))
