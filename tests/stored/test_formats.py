"""What a release stored must open, whole, in every later one. Never edit the files beside this."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from forewarn.adapters import codec, control_store, table
from forewarn.domain.contact import Contact
from forewarn.domain.errors import UnreadableItem
from forewarn.domain.mail import Body, RequestRecord
from forewarn.domain.message import Message
from forewarn.domain.subscription import SubscriptionRecord
from forewarn_cli.local.fakes import aws
from tests.support import api, http, letters, queue_mail, recipients, run, subscribe

DERIVED = {"pk", "format", "lane", "address", "ttl"}
KINDS = {
    "SubscriptionsTable": SubscriptionRecord,
    "ContactsTable": Contact,
    "MessagesTable": Message,
}
PREFIXED = {"body": Body, "receipt": RequestRecord}
PREFIXED |= {key: kind for kind, key in control_store.KEYS.items()}


@pytest.fixture(params=range(1, table.FORMAT + 1))
def dump(request):
    return json.loads(Path(__file__).with_name(f"format_{request.param}.json").read_text())


def test_every_attribute_of_every_item_is_read(dump):
    for name in dump["tables"].keys() - {"IdempotencyTable"}:
        for item in dump["tables"][name]:
            prefix, colon, _ = item["pk"]["S"].partition(":")
            kind = PREFIXED[prefix] if colon or name not in KINDS else KINDS[name]
            record = table.read_item(table.Table(name, kind), item)
            assert codec.encode(record) == {key: item[key] for key in item.keys() - DERIVED}


def test_a_stack_carries_on_from_what_was_stored(start, dump):
    stack = start(datetime.fromisoformat(dump["now"]))
    for name, items in dump["tables"].items():
        for item in items:
            stack.rt.client("dynamodb").put_item(TableName=name, Item=item)
    for queue, jobs in dump["jobs"].items():
        for job in jobs:
            aws.push(stack.aws, queue, job)

    run(stack, minutes=1)
    assert recipients(stack) == ["queued"]

    queue_mail(stack, "sent", expect=200)
    subscribe(stack, "bob", name="Bob", confirmed=False)  # planned again, with its step still open
    run(stack, "06-24")
    assert recipients(stack) == ["ann", "bob", "later", "queued"]
    assert "Guten Tag Änn" in next(m.text for m in letters(stack) if m.to == "ann@example.com")
    assert stack.validators.paid == []
    assert (stack.last_scan["UnknownHeld"], stack.last_scan["FailedHeld"]) == (1, 1)
    assert api(stack, "GET", "/v1/contacts/di@example.com")[1]["opted_in"] == ["reminders"]

    assert http(stack, "POST", dump["link"]).status == 200
    assert api(stack, "GET", "/v1/contacts/bob@example.com")[1]["unsubscribed"] == ["reminders"]


def test_an_item_from_a_newer_release_is_left_alone():
    newer = {"format": {"N": str(table.FORMAT + 1)}, "key": {"S": "x"}}
    with pytest.raises(UnreadableItem, match="newer release"):
        table.read_item(table.Table("ContactsTable", Contact), newer)
