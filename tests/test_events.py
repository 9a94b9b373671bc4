"""The samples in events/, which docs/deploying.md gives to `sam local invoke`."""

import json
from pathlib import Path

from forewarn_cli.local import template
from forewarn_cli.local.lambdas import invoke
from tests.support import api, recipients

EVENTS = Path(__file__).parents[1] / "events"


def sample(name):
    return json.loads((EVENTS / f"{name}.json").read_text("utf-8"))


def follow_one_mail(run, get, mailed):
    """The walk in the manual. `run(function, event)` invokes; `get(path)` asks the API."""
    worked = {"batchItemFailures": []}
    assert run("api", sample("api"))["statusCode"] == 202
    assert run("validate", sample("validate-urgent")) == worked
    assert run("validate", sample("validate")) == worked
    assert get("/v1/contacts/ann@example.com")["verdict"] == "valid"
    assert run("scan", sample("scan"))["Scans"] == 1
    assert run("plan", sample("plan")) == worked
    assert mailed() == []
    assert run("send", sample("send-urgent")) == worked
    assert mailed() == ["ann"]
    assert run("send", sample("send")) == worked
    assert mailed() == ["ann"]
    assert "delivered" not in json.dumps(get("/v1/messages/hello"))
    assert run("feedback", sample("feedback")) == worked
    assert "delivered" in json.dumps(get("/v1/messages/hello"))
    assert run("links", sample("links"))["statusCode"] == 200
    assert get("/v1/contacts/ann@example.com")["unsubscribed"] == ["news"]


def test_the_samples_take_one_mail_through_every_function(stack):
    follow_one_mail(
        run=lambda function, event: invoke(stack, function, event),
        get=lambda path: api(stack, "GET", path)[1],
        mailed=lambda: recipients(stack),
    )


def test_every_function_and_every_queue_trigger_has_a_sample():
    with template.with_parameters(template.EVERYTHING_ON):
        functions = template.functions()
    for function in functions.values():
        samples = [sample(path.stem) for path in EVENTS.glob(f"{function.name}*.json")]
        assert samples, function.name
        queues = {r["eventSourceARN"] for event in samples for r in event.get("Records", [])}
        streams = {template.stream_arn(source.table) for source in function.streams}
        assert queues - streams == {template.arn("sqs", each.queue) for each in function.sources}
        assert streams <= queues
        assert {event["routeKey"] for event in samples if function.routes} <= set(function.routes)


def test_the_environment_file_sets_only_variables_that_sam_lets_it_override():
    with template.with_parameters(template.EVERYTHING_ON):
        declared = {name for each in template.functions().values() for name in each.variables}
    declared |= template.raw()["Globals"]["Function"]["Environment"]["Variables"].keys()
    assert sample("env")["Parameters"].keys() - declared == set()
