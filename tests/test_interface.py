"""The names that users' programs depend on. Add to the lists; never take a name away.

Each tests/interface/*.txt lists names, as lines of `KIND: NAME NAME ...`. Each module beside
them has `offered(folder)`, which yields the same pairs from the code as it is now.
"""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).with_name("interface")


def recorded():
    for path in FOLDER.glob("*.txt"):
        for line in path.read_text("utf-8").splitlines():
            kind, _, names = line.partition(": ")
            yield from ((kind, name) for name in names.split())


def current(folder):
    for path in sorted(FOLDER.glob("*.py")):
        (folder / path.stem).mkdir()
        module = import_module(f"tests.interface.{path.stem}")
        for kind, names in module.offered(folder / path.stem):
            yield from ((kind, name) for name in names)


def as_lines(pairs):
    by_kind = defaultdict(list)
    for kind, name in sorted(pairs):
        by_kind[kind].append(name)
    return "".join(f"{kind}: {' '.join(names)}\n" for kind, names in by_kind.items())


def test_every_released_name_is_still_there_and_every_new_one_is_recorded(tmp_path):
    before, now = set(recorded()), set(current(tmp_path))
    report = ""
    if before - now:
        report += f"\nThese names are gone, which breaks their users:\n{as_lines(before - now)}"
    if now - before:
        report += f"\nAdd these lines to a .txt file in tests/interface/:\n{as_lines(now - before)}"
    is_unchanged = before == now  # named, so that pytest prints the report and not both sets
    assert is_unchanged, report
