"""The /v1 routes, for the owner's application. API Gateway has checked its IAM signature."""

from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from forewarn import wiring
from forewarn.adapters import http, metrics, telemetry
from forewarn.domain.errors import BadInput, Conflict, NotFound, TryLater, UnreadableItem
from forewarn.domain.values import parse_id, parse_keys
from forewarn.usecases.api import ROUTES

STATUSES = {BadInput: 400, NotFound: 404, Conflict: 409}


def handler(event: dict[str, Any], context: Any) -> http.Response:
    route = event["routeKey"]
    try:
        path = parse_keys(event.get("pathParameters") or {}, {"id": parse_id, "email": parse_id})
        body = http.json_of(event) if route.startswith(("PUT", "POST")) else None
        reply = ROUTES[route](wiring.runtime(context), "".join(path.values()), body)
    except (BadInput, NotFound, Conflict) as error:
        reply = STATUSES[type(error)], {"error": str(error)}
    except UnreadableItem as error:
        metrics.publish({"damaged": 1})
        reply = 409, {"error": f"{error}; see `forewarn status` and `forewarn repair`"}
    except (BotoCoreError, ClientError, TryLater) as error:
        telemetry.log_error("api", error, route=route)
        metrics.publish({"error": 1})
        reply = 503, {"error": "storage is not available; the request is safe to repeat"}
    return http.json_response(*reply)
