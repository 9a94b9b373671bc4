"""Secrets Manager, read at most every few minutes per process."""

import threading
from datetime import datetime, timedelta
from typing import Any

from forewarn.adapters.runtime import Runtime
from forewarn.domain.errors import TryLater

MAX_AGE = timedelta(minutes=5)

_lock = threading.RLock()
_cache: dict[tuple[Any, str], tuple[datetime, str]] = {}


def read(rt: Runtime, variable: str, max_age: timedelta = MAX_AGE) -> str:
    with _lock:
        client, name = rt.client("secretsmanager"), rt.names[variable]
        cached = _cache.get((client, name))
        if cached is None or rt.now() - cached[0] >= max_age:
            value = client.get_secret_value(SecretId=name)["SecretString"]
            if not value.strip():
                raise TryLater(f"the secret in {variable} is blank")
            cached = _cache[client, name] = (rt.now(), value)
        return cached[1]
