"""The public pages behind unsubscribe and confirmation links."""

from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from forewarn import wiring
from forewarn.adapters import http, metrics, telemetry
from forewarn.domain.errors import BadInput, TryLater
from forewarn.usecases import links


def handler(event: dict[str, Any], context: Any) -> http.Response:
    rt = wiring.runtime(context)
    method, path = event["routeKey"].split()
    step = links.confirm if path.startswith("/confirm") else links.unsubscribe
    try:
        action = (http.form_field(event, "action") or links.STOP) if method == "POST" else None
        page = step(rt, event["pathParameters"]["token"], action)
    except BadInput:
        page = links.Page(400, "damaged")
    except (BotoCoreError, ClientError, TryLater) as error:
        telemetry.log_error("links", error, route=event["routeKey"])
        metrics.publish({"error": 1})
        page = links.Page(503, "unavailable")
    language = event.get("headers", {}).get("accept-language", "")
    return http.page_response(page.status, links.render(rt, page, language))
