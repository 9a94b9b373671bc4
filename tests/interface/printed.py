"""Public names that only a run shows: JSON keys, CSV columns, files, and templates' values.

One short story runs every command and route, with data that fills each list and optional part.
"""

import csv
import json
import re
from pathlib import PurePosixPath
from unittest.mock import patch

from jinja2 import Template

from forewarn_cli.local import runner
from forewarn_cli.local.stack import running
from tests import support
from tests.support import START, api, forewarn, http, letters, link_in, queue_mail, run

ROWS = """\
id,email,expires_at,name,plan,confirmed
ann,ann@example.com,2027-06-23,Ann,Pro,false
bounce,bounce@example.com,2027-06-23,Bea,Pro,true
later,later@example.com,2027-06-28,Lee,Pro,true
refused,no address,2027-06-23,Ray,Pro,true
"""


def offered(folder):
    content = support.content_folder(
        folder / "content", reminders={"days_before": [3]}, delivery={"keep_copies": True}
    )
    rows = folder / "rows.csv"
    rows.write_text(ROWS, "utf-8")
    with patch.object(Template, "render", autospec=True, side_effect=Template.render) as render:
        yield from without_a_stack(rows, content[0], folder)
        with running(content, START) as stack:
            yield from writing(stack, rows)
            yield from routes(stack)
            yield from reading(stack, folder)
            yield from operating(stack, rows)
    for template, *values in (call.args for call in render.call_args_list):
        if template.name.startswith("en/"):  # the command's own pages have no language
            yield f"values in {PurePosixPath(template.name).name}", values[0]


def keys(kind, value, path=""):
    """The keys of every object in a JSON value, under the object's path. A date as a key is DAY."""
    if isinstance(value, list):
        for entry in value:
            yield from keys(kind, entry, f"{path}[]")
    elif isinstance(value, dict):
        for key, entry in value.items():
            name = re.sub(r"\d{4}-\d\d-\d\d", "DAY", key).replace(" ", "+")
            yield f"{kind} {path}".strip(), [name]
            yield from keys(kind, entry, f"{path}.{name}")


def printed(command, *arguments, stack=None):
    target = ["--local", stack.url] if stack else []
    ran = forewarn(command, *arguments, *target, "--json")
    assert ran.code in (0, 1) and ran.out, ran.err
    for line in ran.out.splitlines():
        yield from keys(f"forewarn {command} --json", json.loads(line))


def written(command, folder):
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = re.sub(r"\d", "N", path.relative_to(folder).as_posix())
        yield f"files of {command}", [name]
        text = path.read_text("utf-8-sig")
        if path.suffix == ".csv":
            header = next(csv.reader(text.splitlines()))
            yield f"columns of {name}", [f"{n}.{column}" for n, column in enumerate(header, 1)]
        elif path.suffix == ".json":
            yield from keys(name, json.loads(text))
        elif path.suffix == ".jsonl":
            for line in text.splitlines():
                yield from keys(name, json.loads(line))


def answered(stack, route, name="", body=b""):
    method, path = route.split()
    _, answer = api(stack, method, re.sub("{.+}", name, path), body)
    yield from keys(route, answer)


def without_a_stack(rows, content, folder):
    (folder / "read").mkdir()
    yield from printed("read", rows, "--rejects", folder / "read/rejects.csv")
    yield from written("read", folder / "read")
    yield from printed("preview", "--content", content)
    period = ["--start", START.date(), "--days", 1, "--content", content]
    yield from printed("forecast", rows, *period, "--quota", 1)
    yield from printed("simulate", rows, *period, "--out", folder / "simulate")
    yield from written("simulate", folder / "simulate")
    with patch("forewarn_cli.commands.local.DEMO_DAYS", 0):
        yield from printed("demo", "--out", folder / "demo")
    with patch.object(runner, "keep_running"), patch("signal.signal"):
        yield from printed("local", "--port", 0, "--content", content)


def writing(stack, rows):
    yield from printed("import", rows, "--yes", stack=stack)
    run(stack, "06-20T10:00")
    http(stack, "POST", link_in(letters(stack)[0]), b"action=undo")
    yield from answered(stack, "POST /v1/signups", body={"email": "ann@example.com"})
    run(stack, minutes=1)
    http(stack, "POST", link_in(letters(stack)[-1]))
    mail = ["--to", "ann@example.com", "--template", "welcome", "--data", "name=Ann"]
    yield from printed("send", *mail, "--category", "news", stack=stack)
    run(stack, minutes=1)
    support.ses_answers(stack, "reject")
    queue_mail(stack, "held")
    run(stack, minutes=1)


def routes(stack):
    subscription = {"email": "cy@example.com", "expires_at": "2028-01-01"}
    for updated_at in ("2027-06-02T00:00:00Z", "2027-06-01T00:00:00Z"):  # the second is ignored
        body = subscription | {"updated_at": updated_at}
        yield from answered(stack, "PUT /v1/subscriptions/{id}", "cy", body)
    for method in ("GET", "DELETE", "GET"):  # the last is an error
        yield from answered(stack, f"{method} /v1/subscriptions/{{id}}", "cy")
    mail = {"to": "ann@example.com", "subject": "Hi", "text": "Hello"}
    later = mail | {"send_at": "2028-01-01T00:00:00Z", "from": "Shop <shop@example.com>"}
    for name, body in {"now": mail, "later": later, "withdrawn": later}.items():
        yield from answered(stack, "PUT /v1/messages/{id}", name, body)
    yield from answered(stack, "DELETE /v1/messages/{id}", "withdrawn")
    yield from answered(stack, "POST /_local/clock", body={"now": "2027-06-20T11:00:00Z"})
    yield from answered(stack, "GET /v1/messages/{id}", "now")
    yield from answered(stack, "GET /v1/contacts/{email}", "ann@example.com")
    yield from answered(stack, "GET /_local/mail")


def reading(stack, folder):
    for name in ("ann@example.com", "bounce@example.com", "now"):
        yield from printed("show", name, stack=stack)
    yield from printed("status", stack=stack)
    yield from printed("doctor", "--wait", 0, stack=stack)
    yield from printed("forecast", stack=stack)
    yield from printed("export", "ann@example.com", stack=stack)
    yield from printed("proof", "ann@example.com", "--out", folder / "proof", stack=stack)
    yield from written("proof", folder / "proof")
    for command in ("report", "export"):
        yield from printed(command, "--out", folder / command, stack=stack)
        yield from written(command, folder / command)


def operating(stack, rows):
    yield from printed("pause", stack=stack)
    yield from printed("resume", "--yes", stack=stack)
    yield from printed("resolve", "--resend", "--all", "--yes", stack=stack)
    yield from printed("resolve", "--drop", "--all", "--yes", stack=stack)
    yield from printed("preview", "--to", "ann@example.com", stack=stack)
    yield from printed("suppress", rows, "--every-row", "--yes", stack=stack)
    yield from printed("erase", "ann@example.com", "--yes", stack=stack)
