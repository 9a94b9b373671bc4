"""Running a server in a thread."""

import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import TCPServer


@contextmanager
def running(server: TCPServer) -> Iterator[None]:
    """Unlike `serve_forever`, this does not poll, and so stops at once."""
    server.timeout = 0
    stop, stopped = socket.socketpair()
    with stop, stopped, selectors.DefaultSelector() as selector:
        selector.register(server, selectors.EVENT_READ)
        selector.register(stopped, selectors.EVENT_READ)

        def serve() -> None:
            while all(key.fileobj is server for key, _ in selector.select()):
                server.handle_request()

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.send(b".")
            thread.join()
