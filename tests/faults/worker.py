"""One invocation of the sender in a process of its own: `worker.py NOW < event.json`."""

import json
import runpy
import sys
from datetime import datetime
from types import SimpleNamespace

import time_machine

from forewarn_cli.stack.project import ROOT

with time_machine.travel(datetime.fromisoformat(sys.argv[1])):
    handler = runpy.run_path(str(ROOT / "functions/send/app.py"))["handler"]
    handler(
        json.load(sys.stdin),
        SimpleNamespace(aws_request_id="test", get_remaining_time_in_millis=lambda: 120_000),
    )
