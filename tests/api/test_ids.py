"""Every id that can be stored can be named in a request, though not every one in a path."""

from urllib.parse import quote, urlencode

from tests.api.contract import checked, stored
from tests.support import api

TERM = {"email": "ann@example.com", "expires_at": None}
MAIL = {"to": "ann@example.com", "subject": "Hi", "text": "Hello"}
ROUTABLE = ["7", "-", "a b", "a+b", "#1042", "50%", "%2F", "a,b&c=d", "ä", "ann@example.com"]
UNROUTABLE = ["gid://shop/7", "a?b", "/"]


def test_any_id_goes_in_and_comes_out_by_the_query(stack):
    for collection, body in {"subscriptions": TERM, "messages": MAIL}.items():
        for name in [*ROUTABLE, *UNROUTABLE, ".."]:
            target = f"/v1/{collection}/-?{urlencode({'id': name})}"
            assert checked(stack, "PUT", target, body).status in (200, 202)
            assert api(stack, "GET", target)[1]["id"] == name
            assert api(stack, "DELETE", target)[0] == 200


def test_an_id_that_a_path_can_carry_is_the_same_in_both_forms(stack):
    for name in ROUTABLE:
        api(stack, "PUT", f"/v1/subscriptions/{quote(name, safe='')}", TERM)
        assert api(stack, "GET", f"/v1/subscriptions/-?id={quote(name)}")[1]["id"] == name


def test_an_id_that_api_gateway_cannot_route_is_refused_with_the_remedy(stack):
    for name in UNROUTABLE:
        status, answer = api(stack, "PUT", f"/v1/subscriptions/{quote(name, safe='')}", TERM)
        assert (status, "-?id=VALUE" in answer["error"]) == (404, True)
    assert stored(stack) == [[], [], []]


def test_a_query_that_names_no_single_good_id_changes_nothing(stack):
    for query in ["id=", "id=a&id=b", "Id=a", "id=%00", "id=%FF", f"id={'x' * 255}"]:
        status, answer = api(stack, "PUT", f"/v1/subscriptions/-?{query}", TERM)
        assert (status, answer["error"].partition(":")[0]) == (400, "id"), query
    assert stored(stack) == [[], [], []]


def test_the_query_never_overrides_an_id_in_the_path(stack):
    assert api(stack, "PUT", "/v1/subscriptions/a?id=b", TERM)[1]["id"] == "a"


def test_an_address_can_go_in_the_query(stack):
    assert checked(stack, "GET", "/v1/contacts/-?email=a%2Fb%40example.com").status == 200
