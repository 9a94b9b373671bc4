"""The command, installed by pip outside the checkout, with only the dependencies it declares."""

import json
import shutil
import sys

import pytest

from tests.deploy.processes import output_of
from tests.deploy.sam import ROOT

PIP = [sys.executable, "-m", "pip"]


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


def wheel(source, folder):
    output_of(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def git_url(source, folder):
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        output_of(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_runs_with_no_checkout(package, venv, tmp_path):
    source = tmp_path / "source"
    unwanted = shutil.ignore_patterns(".*", "build", "__pycache__", "forewarn-demo")
    shutil.copytree(ROOT, source, ignore=unwanted)
    pip = [*PIP, "--python", venv / "bin/python"]
    output_of(*pip, "uninstall", "--yes", "forewarn")
    pins = ROOT / "requirements/dev.txt"
    output_of(*pip, "install", "--constraint", pins, package(source, tmp_path))
    shutil.rmtree(source)

    output_of(venv / "bin/forewarn", "demo", "--out", "out", cwd=tmp_path)

    messages = json.loads((tmp_path / "out/summary.json").read_text("utf-8"))["messages"]
    sent = [message for message in messages if message["state"] == "sent"]
    assert len(list(tmp_path.glob("out/mail/*.eml"))) == len(sent) > 0
    assert "<html" in (tmp_path / "out/report.html").read_text("utf-8")
