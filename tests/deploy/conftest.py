import shutil
from itertools import chain

import pytest

from tests.deploy import emulator, stacks
from tests.deploy.sam import ROOT


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy of the shipped project, after `sam build`."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, folder)
    for name in ("cli", "functions", "layers"):
        shutil.copytree(ROOT / name, folder / name)
    stacks.build(folder)
    return folder


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    """An emulated account for one test module."""
    with emulator.account(tmp_path_factory.mktemp("emulator")) as account:
        yield account


@pytest.fixture(autouse=True)
def show_the_logs_of_a_failure(request):
    aws = request.getfixturevalue("aws") if "aws" in request.fixturenames else None
    yield
    if aws:
        print((aws.folder / "emulator.log").read_text("utf-8"))
        print(*chain(*emulator.logs(aws).values()), sep="\n")
