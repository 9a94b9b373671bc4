"""What each command says without credentials, a stack or rights. AWS is a server on loopback."""

import os

import pytest

from forewarn_cli.local.fakes.wire import Reply, aws_error, serving
from tests.support import forewarn

COMMANDS = [
    ["status"],
    ["show", "ann@example.com"],
    ["report"],
    ["forecast"],
    ["doctor"],
    ["suppress", "ann@example.com", "--yes"],
    ["export", "--out", "out"],
    ["erase", "ann@example.com", "--yes"],
]
TABLE = "<member><OutputKey>ControlTable</OutputKey><OutputValue>control</OutputValue></member>"


def refusal(status, code):
    error = f"<Error><Code>{code}</Code><Message>As AWS\nwords it.</Message></Error>"
    return Reply(status, {}, f"<ErrorResponse>{error}</ErrorResponse>".encode())


def described(outputs):
    stack = f"<StackStatus>ROLLBACK_COMPLETE</StackStatus><Outputs>{outputs}</Outputs>"
    result = (
        f"<DescribeStacksResult><Stacks><member>{stack}</member></Stacks></DescribeStacksResult>"
    )
    return Reply(200, {}, f"<DescribeStacksResponse>{result}</DescribeStacksResponse>".encode())


@pytest.fixture
def error_of(monkeypatch, tmp_path):
    """Runs a command against an account whose CloudFormation gives one reply."""
    for name in [name for name in os.environ if name.upper().startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)

    def error_of(arguments, reply, **changes):
        def route(request):
            denied = aws_error(400, "AccessDeniedException", "no policy allows dynamodb:GetItem")
            return denied if "x-amz-target" in request.headers else reply

        with serving(route) as url:
            usual = {
                "AWS_ENDPOINT_URL": url,
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                "BOTO_CONFIG": os.devnull,
                "AWS_ACCESS_KEY_ID": "dummy",
                "AWS_SECRET_ACCESS_KEY": "dummy",
                "AWS_DEFAULT_REGION": "eu-west-1",
                "NO_PROXY": "*",
            }
            for name, value in (usual | changes).items():
                if value:
                    monkeypatch.setenv(name, value)
            ran = forewarn(*arguments, "--json")
        assert (ran.code, ran.out, list(tmp_path.iterdir())) == (2, "", [])
        (line,) = ran.err.splitlines()
        return line

    return error_of


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda arguments: arguments[0])
def test_every_command_names_the_remedy_in_one_line(error_of, arguments):
    arguments = [*arguments, "--stack", "mail"]
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    assert "sign in (`aws configure`" in error_of(arguments, None, **no_keys)
    missing = error_of(arguments, refusal(400, "ValidationError"))
    assert "no stack 'mail' in eu-west-1; run `sam deploy`" in missing
    assert "AWS refused GetItem; allow it in IAM" in error_of(arguments, described(TABLE))


@pytest.mark.parametrize(
    ("arguments", "reply", "changes", "words"),
    [
        ([], None, {}, "pass --stack NAME or --local URL"),
        (["--stack", "m"], refusal(403, "AccessDenied"), {}, "DescribeStacks; allow it in IAM"),
        (["--stack", "m"], refusal(403, "ExpiredToken"), {}, "(ExpiredToken); sign in"),
        (["--stack", "m"], described(""), {}, "not a finished Forewarn stack (ROLLBACK_COMPLETE)"),
        (["--stack", "m"], None, {"AWS_DEFAULT_REGION": None}, "pass --region"),
        (["--stack", "m"], None, {"AWS_SECRET_ACCESS_KEY": None}, "sign in"),
        (["--stack", "m", "--profile", "work"], None, {}, "(work) could not be found; sign in"),
        (["--stack", "m", "--local", "http://127.0.0.1"], None, {}, "cannot be given with"),
    ],
)
def test_other_ways_not_to_reach_a_stack(error_of, arguments, reply, changes, words):
    assert words in error_of(["status", *arguments], reply, **changes)


def test_a_local_url_that_is_no_stack_is_told_so():
    for reply in (Reply(404, {}, b""), Reply(200, {}, b"{}"), Reply(200, {}, b"[]"), None):
        with serving(lambda _, reply=reply: reply) as url:
            ran = forewarn("status", "--local", url)
        assert (ran.code, "start one: forewarn local" in ran.err) == (2, True)
