import json
import os
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

from forewarn.wiring import now
from forewarn_cli.local import template
from tests.support import jobs_in, queue_mail, recipients, run, states

MAILS, THREADS, KILLS = 40, 6, 3


def start_sender(stack, jobs):
    variables = template.functions()["send"].variables | stack.variables
    worker = subprocess.Popen(
        [sys.executable, Path(__file__).with_name("worker.py"), now().isoformat()],
        env={**os.environ, **variables, "THREADS": str(THREADS)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    records = [{"messageId": f"{worker.pid}-{n}", "body": job} for n, job in enumerate(jobs)]
    with worker.stdin:
        worker.stdin.write(json.dumps({"Records": records}).encode())
    return worker


def kill_in_flight(stack, jobs):
    """Kill a sender while SES holds back its answer to a mail from each thread."""
    in_flight, killed = threading.Barrier(THREADS + 1), threading.Event()
    stack.ses.before_reply = lambda _: (in_flight.wait(60), killed.wait(60))
    worker = start_sender(stack, jobs)
    try:
        in_flight.wait(60)
    finally:
        worker.kill()
        worker.wait()
        stack.ses.before_reply = lambda _: None
        killed.set()
    assert worker.returncode == -signal.SIGKILL


def test_senders_killed_with_mail_in_flight_and_racing_each_other_repeat_nothing(stack):
    stack.ses.per_second = 1000
    for number in range(MAILS):
        queue_mail(stack, f"r{number}")
    jobs = jobs_in(stack, "urgent")

    for _ in range(KILLS):
        kill_in_flight(stack, jobs)
        stack.move_clock(now() + timedelta(minutes=3))  # Powertools would run these again now
    assert states(stack).count("sending") == len(stack.ses.mail) == KILLS * THREADS

    racing = [start_sender(stack, jobs) for _ in range(2)]
    assert [worker.wait(120) for worker in racing] == [0, 0]
    run(stack, hours=1)

    assert recipients(stack) == sorted(f"r{number}" for number in range(MAILS))
    assert states(stack) == ["sent"] * MAILS
