"""Imports point one way: functions and cli -> wiring -> usecases -> adapters -> domain."""

import ast
import re
import sys
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ROOT / "layers/core/forewarn"
ORDER = ["domain", "adapters", "usecases", "wiring"]
OUTSIDE_WORLD = {"http", "io", "os", "pathlib", "random", "secrets", "socket", "threading", "time"}


def imports(path):
    """The full name of everything a file imports, at its top or inside a function."""
    package = ".".join(path.relative_to(CORE.parent if CORE in path.parents else ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def offences(pattern, is_wrong):
    paths = sorted(ROOT.glob(pattern))
    assert paths, f"no file matches {pattern}"
    return [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in paths
        for name in imports(path)
        if is_wrong(*name.split("."))
    ]


@pytest.mark.parametrize("part", ORDER[:-1])
def test_no_part_imports_one_above_it(part):
    above = ORDER[ORDER.index(part) + 1 :]

    def points_up(package, inner="", *_):
        return package == "forewarn" and inner in above

    assert offences(f"layers/core/forewarn/{part}/**/*.py", points_up) == []


def test_the_domain_imports_nothing_that_reaches_the_outside_world():
    allowed = (sys.stdlib_module_names - OUTSIDE_WORLD) | {"forewarn", "email_validator"}
    domain = "layers/core/forewarn/domain/**/*.py"
    assert offences(domain, lambda package, *_: package not in allowed) == []


@pytest.mark.parametrize("pattern", ["layers/core/forewarn/**/*.py", "functions/*/*.py"])
def test_deployed_code_imports_only_what_the_layer_holds(pattern):
    pinned = set(re.findall(r"(?m)^(\S+)==", (CORE.parent / "requirements.txt").read_text()))
    held = {"forewarn", *sys.stdlib_module_names} | {
        package
        for package, distributions in packages_distributions().items()
        if pinned & {name.lower().replace("_", "-") for name in distributions}
    }
    assert offences(pattern, lambda package, *_: package not in held) == []


def test_the_layer_has_the_versions_that_the_tests_run_with():
    tested = set(re.findall(r"(?m)^\S+==\S+", (ROOT / "requirements/dev.txt").read_text()))
    assert set((CORE.parent / "requirements.txt").read_text().split()) - tested == set()
