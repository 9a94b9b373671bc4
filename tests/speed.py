"""Keeps a process that starts a thousand stacks quick and small."""

import gc
from functools import partial

import jinja2
import pytest
from botocore.hooks import BaseEventHooks, EventAliaser

from forewarn.adapters import idempotency, secret_store, templates
from forewarn.usecases import sources


@pytest.fixture(scope="session", autouse=True)
def rare_garbage_collection():
    """The collector would otherwise walk the loaded modules and service models again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 4, 4)


@pytest.fixture(autouse=True)
def stopped_stacks_freed():
    """These are kept by client or by folder, and would hold each stack's memory and sockets."""
    yield
    idempotency._utility.cache_clear()
    secret_store._cache.clear()
    sources._last_read.clear()
    templates.environment.cache_clear()


@pytest.fixture(scope="session", autouse=True)
def quick_boto3_sessions():
    """A new session inspects each of botocore's own hooks, and works out each event's name."""
    with pytest.MonkeyPatch.context() as patch:
        names, usual = EventAliaser(None), EventAliaser._alias_event_name
        patch.setattr(EventAliaser, "_alias_event_name", staticmethod(partial(usual, names)))
        patch.setattr(BaseEventHooks, "_verify_accept_kwargs", lambda *_: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def templates_compiled_once(tmp_path_factory):
    """Jinja uses the compiled form only for the same name, path and text."""
    compiled = jinja2.FileSystemBytecodeCache(str(tmp_path_factory.mktemp("jinja")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2, "Environment", partial(jinja2.Environment, bytecode_cache=compiled))
        yield
