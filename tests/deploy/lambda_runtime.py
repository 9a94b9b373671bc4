"""One invocation under awslambdaric, the client that runs handlers in Lambda's Python images."""

import json
import queue
import threading
import time
from contextlib import ExitStack

from forewarn_cli.local.fakes import wire
from tests.deploy.processes import background
from tests.deploy.sam import LAMBDA_PYTHON


def invoke(code, variables, event):
    """Start the function in the folder `code`, and return its result."""
    timeout_seconds = int(variables["AWS_LAMBDA_FUNCTION_TIMEOUT"])
    answers, answered, over = queue.Queue(), threading.Event(), threading.Event()

    def runtime_api(request):
        if request.method == "POST":
            answered.set()
            answers.put((request.target.rpartition("/")[2], json.loads(request.body)))
            return wire.json_reply(202, {})
        if answered.is_set():
            over.wait()  # there is no next event
            return None
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": "rehearsal",
            "Lambda-Runtime-Deadline-Ms": str(int((time.time() + timeout_seconds) * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": variables["AWS_LAMBDA_FUNCTION_NAME"],
        }
        return wire.Reply(200, headers, json.dumps(event).encode())

    with ExitStack() as undo:
        url = undo.enter_context(wire.serving(runtime_api, 0))
        undo.callback(over.set)
        command = [LAMBDA_PYTHON, "-m", "awslambdaric", variables["AWS_LAMBDA_FUNCTION_HANDLER"]]
        variables = variables | {"AWS_LAMBDA_RUNTIME_API": url.removeprefix("http://")}
        undo.enter_context(background(command, cwd=code, env=variables))
        kind, answer = answers.get(timeout=timeout_seconds + 30)
    assert kind == "response", answer
    return answer
