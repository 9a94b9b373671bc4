"""The signed calls in docs/api.md, run as they are printed there."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from forewarn_cli.local import gateway, runner
from tests.api.contract import DOCS
from tests.support import recipients

EXAMPLES = re.findall(r"```\w+\n(.*?)```", (DOCS / "api.md").read_text("utf-8"), re.DOTALL)
CURL = ["bash", "-c", next(code for code in EXAMPLES if code.startswith("curl"))]
PYTHON = [sys.executable, "-c", next(code for code in EXAMPLES if code.startswith("import"))]


def assert_signed(stack, request):
    """Recompute the signature from what arrived, as API Gateway would."""
    names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=local/\d+/eu-west-1/execute-api/aws4_request, "
        r"SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["authorization"],
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    arrived = AWSRequest(request.method, stack.url + request.target, headers, request.body)
    arrived.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials("local", "local"), "execute-api", "eu-west-1")
    text = auth.string_to_sign(arrived, auth.canonical_request(arrived))
    assert auth.signature(text, arrived) == signature


@pytest.mark.parametrize(
    ("command", "token", "who"), [(CURL, None, "ann"), (CURL, "t", "ann"), (PYTHON, "t", "bob")]
)
def test_the_example_is_signed_and_sends_its_mail(stack, monkeypatch, command, token, who):
    if command is CURL and not (shutil.which("curl") and shutil.which("bash")):
        pytest.skip("needs curl and bash")
    requests, forward = [], gateway.forward
    monkeypatch.setattr(gateway, "forward", lambda s, r: requests.append(r) or forward(s, r))
    variables = {"FOREWARN_URL": stack.url, "AWS_REGION": "eu-west-1"}
    variables |= {"AWS_SESSION_TOKEN": token} if token else {}
    ran = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    assert json.loads(ran.stdout)["state"] == "pending"
    (request,) = requests
    assert_signed(stack, request)
    assert request.headers.get("x-amz-security-token") == token
    runner.drain(stack)
    assert recipients(stack) == [who]
