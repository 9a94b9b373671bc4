"""Imports point one way: functions and cli -> wiring -> usecases -> adapters -> domain."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ROOT / "layers/core/forewarn"
CLI = ROOT / "cli/forewarn_cli"
# Each package of the command may import only those before it.
CLI_ORDER = [
    "output",
    "stack",
    "reading",
    "importing",
    "reports",
    "operations",
    "doctor",
    "local",
    "commands",
]
ORDER = ["domain", "adapters", "usecases", "wiring"]
OUTSIDE_WORLD = {"http", "io", "os", "pathlib", "random", "secrets", "socket", "threading", "time"}
CLOCK_READS = {"now", "today", "utcnow"}


def module_name(path):
    source_root = next((top.parent for top in (CORE, CLI) if top in path.parents), ROOT)
    return ".".join(path.relative_to(source_root).with_suffix("").parts)


def imports(path):
    """The full name of everything a file imports, at its top or inside a function."""
    package = module_name(path).rpartition(".")[0]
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
    allowed = (sys.stdlib_module_names - OUTSIDE_WORLD) | {"forewarn", "babel", "email_validator"}
    domain = "layers/core/forewarn/domain/**/*.py"
    assert offences(domain, lambda package, *_: package not in allowed) == []


def test_the_domain_never_reads_the_clock():
    reads = [
        f"{path.name}:{node.lineno}"
        for path in (CORE / "domain").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr in CLOCK_READS
        and ast.unparse(node.value).rpartition(".")[2] in ("date", "datetime")
    ]
    assert reads == []


def test_the_command_has_no_module_beside_main_and_no_package_without_a_rank():
    assert {path.stem for path in CLI.glob("*.py")} == {"__init__", "__main__", "main"}
    assert {path.relative_to(CLI).parts[0] for path in CLI.glob("*/**/*.py")} == set(CLI_ORDER)


@pytest.mark.parametrize("part", CLI_ORDER)
def test_no_package_of_the_command_imports_one_above_it(part):
    allowed = CLI_ORDER[: CLI_ORDER.index(part) + 1]

    def points_up(package, inner="", *_):
        return package == "forewarn_cli" and inner not in allowed

    assert offences(f"cli/forewarn_cli/{part}/**/*.py", points_up) == []


def test_no_modules_import_each_other_in_a_cycle():
    paths = [path for top in (CORE, CLI) for path in top.rglob("*.py")]
    modules = {module_name(path).removesuffix(".__init__"): path for path in paths}

    def source_of(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {name: set(map(source_of, imports(path))) for name, path in modules.items()}
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, naming the cycle
    assert order.index("forewarn.wiring") < order.index("forewarn_cli.main")


@pytest.mark.parametrize(
    ("outer", "inner", "allowed"), [("local", "fakes", ["template"]), ("reading", "formats", [])]
)
def test_an_inner_package_imports_nothing_from_the_one_around_it(outer, inner, allowed):
    def points_out(package, part="", module="", *_):
        return (package, part) == ("forewarn_cli", outer) and module not in [inner, *allowed]

    assert offences(f"cli/forewarn_cli/{outer}/{inner}/**/*.py", points_out) == []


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
