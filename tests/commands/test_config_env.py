"""Finding a second stack as `sam deploy --config-env` does."""

import re
import tomllib

import pytest

from forewarn.domain.errors import BadInput
from forewarn_cli.stack.connection import _samconfig
from forewarn_cli.stack.project import ROOT
from tests.support import forewarn

CONFIG = """
version = 0.1
default.global.parameters = { stack_name = "live", region = "eu-west-1", profile = "owner" }
staging.global.parameters = { stack_name = "first" }
staging.deploy.parameters = { stack_name = "copy", region = "us-east-1" }
"""


@pytest.fixture
def configured(tmp_path, monkeypatch):
    (tmp_path / "samconfig.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)


def test_an_environment_names_its_own_stack_and_inherits_nothing(configured):
    assert _samconfig(None)["stack_name"] == "live"
    assert _samconfig("staging") == {"stack_name": "copy", "region": "us-east-1"}


@pytest.mark.parametrize("name", ["stagign", "version", ""])
def test_a_mistyped_environment_never_means_the_live_stack(configured, name):
    with pytest.raises(BadInput, match=f"the environment {name!r}"):
        _samconfig(name)


def test_an_environment_cannot_be_given_with_a_local_stack():
    ran = forewarn("pause", "--config-env", "staging", "--local", "http://127.0.0.1")
    assert (ran.code, "cannot be given with" in ran.err) == (2, True)


def test_the_shipped_staging_stack_has_its_own_name_and_artifacts_and_mails_no_customer():
    config = tomllib.loads((ROOT / "samconfig.toml").read_text("utf-8"))
    live, staging = (
        config[name]["global"]["parameters"] | config[name]["deploy"]["parameters"]
        for name in ("default", "staging")
    )
    assert staging["stack_name"] != live["stack_name"]
    assert staging["s3_prefix"] != live.get("s3_prefix")
    assert re.search(r'OnlyMailTo="?[^ "]*@', staging["parameter_overrides"])
