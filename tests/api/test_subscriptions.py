"""PUT, GET and DELETE /v1/subscriptions/{id}."""

from tests.api.contract import mark_erased, stored
from tests.support import api, recipients, run, subscribe

ANN = {"email": " Ann@Example.com", "expires_at": "2027-06-30T12:00:00+02:00"}


def test_put_replaces_the_owners_fields_and_get_gives_them_back(stack):
    path = "/v1/subscriptions/-?id=shop%2F7%20%C3%A4"
    _, first = api(stack, "PUT", path, ANN | {"name": "Ann", "fields": {"seats": 3, "vat": 0.19}})
    assert (first["id"], first["email"]) == ("shop/7 ä", "ann@example.com")
    assert first["expires_at"] == "2027-06-30T10:00:00Z"
    assert api(stack, "GET", path) == api(stack, "PUT", path, first) == (200, first)
    assert api(stack, "PUT", path, ANN) == (200, first | {"name": None, "fields": {}})


def test_a_write_that_arrives_late_is_ignored_and_says_so(stack):
    subscribe(stack, expires_at="2028-06-30", updated_at="2027-06-02T00:00:00Z")
    old = ANN | {"updated_at": "2027-06-01T00:00:00Z"}
    status, answer = api(stack, "PUT", "/v1/subscriptions/ann", old)
    assert (status, answer["expires_at"], "ignored" in answer) == (200, "2028-06-30", True)
    assert stack.metrics["StaleWrites"] == 1


def test_a_deleted_subscription_gets_no_more_reminders(stack):
    subscribe(stack)
    run(stack, days=1)
    assert api(stack, "DELETE", "/v1/subscriptions/ann")[0] == 200
    run(stack, "07-01")
    assert recipients(stack) == ["ann"]


def test_a_refused_write_names_its_cause_and_changes_nothing(stack):
    mark_erased(stack, "gone@example.com")
    before = stored(stack)
    for body, status, cause in [
        ({"email": "ann@example.com"}, 400, "expires_at is required"),
        (ANN | {"expires_at": "2027-06-30T12:00:00"}, 400, "no offset"),
        (ANN | {"expiry": 1}, 400, "unknown key 'expiry'"),
        (ANN | {"id": "other"}, 400, "id: differs"),
        (ANN | {"email": "zoë@example.com"}, 400, "non-ASCII"),
        (ANN | {"email": "gone@example.com"}, 409, "erased"),
    ]:
        answer = api(stack, "PUT", "/v1/subscriptions/ann", body)
        assert (answer[0], cause in answer[1]["error"]) == (status, True), answer
    assert stored(stack) == before
