"""What `connect` and `sync` print."""

import io
from unittest.mock import patch

from forewarn_cli.local.fakes import stripe
from forewarn_cli.local.stack import running
from tests.interface.printed import printed
from tests.stripe.shop import ON
from tests.support import START, content_folder


def offered(folder):
    with running(content_folder(folder, **ON), START) as stack:
        with patch("sys.stdin", io.StringIO(f"{stripe.API_KEY}\n{stripe.SIGNING_SECRET}\n")):
            yield from printed("connect", "stripe", stack=stack)
        yield from printed("sync", "stripe", stack=stack)
