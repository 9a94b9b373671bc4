from contextlib import ExitStack

import pytest

from forewarn_cli.local.stack import running
from forewarn_cli.project import content_folders
from tests.support import START, settings_text


@pytest.fixture
def start(tmp_path):
    """Starts a local stack. Keyword arguments are sections of forewarn.toml."""
    started = []
    with ExitStack() as undo:

        def start(now=START, paused=False, templates=None, **sections):
            folder = tmp_path / "content"
            for name, text in {
                "forewarn.toml": settings_text(**sections),
                **{f"templates/{name}": text for name, text in (templates or {}).items()},
            }.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, "utf-8")
            started.append(undo.enter_context(running(content_folders(folder), now, paused=paused)))
            return started[-1]

        yield start
    for stack in started:
        assert stack.denied == [], "a function needs a right that its role lacks"
        assert [line for line in stack.logs if "@" in line] == [], "a log line holds an address"


@pytest.fixture
def stack(start):
    """A running, unpaused local stack with steps of 30, 7, 3 and 1 days, frozen at START."""
    return start()
