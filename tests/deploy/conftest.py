import os
import shutil

import pytest

from tests.deploy.sam import LAMBDA_PYTHON, ROOT, sam


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy of the shipped project, after `sam build`."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, folder)
    for name in ("functions", "layers"):
        shutil.copytree(ROOT / name, folder / name)
    path = os.pathsep.join([str(LAMBDA_PYTHON.parent), os.environ["PATH"]])
    assert sam("build", folder=folder, PATH=path) == 0
    return folder
