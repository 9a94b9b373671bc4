"""DynamoDB's typed JSON as a file, and one item of the owner's table."""

import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from forewarn.domain.cells.records import from_dynamodb, read_record
from forewarn.domain.errors import BadInput
from tests.reading.files import picked, read, refusals, subscriptions

PATHS = {"id": "userId", "email": "contact.email", "expires_at": "validUntil"}
NINE = datetime(2027, 6, 30, 9, tzinfo=UTC)


def item(number, expiry):
    return {
        "userId": {"N": str(number)},
        "contact": {"M": {"email": {"S": f"P{number}@example.com"}}},
        "validUntil": expiry,
        "confirmed": {"BOOL": True},
        "photo": {"B": "AAEC"},
        "tags": {"L": [{"S": "a"}, {"N": "1.5"}]},
    }


ITEMS = [item(1, {"N": "1814346000"}), item(2, {"NULL": True})]
EXPORT = "".join(json.dumps({"Item": each}) + "\n" for each in ITEMS)
FORMS = {
    "export": EXPORT,
    "gzipped export": gzip.compress(EXPORT.encode()),
    "scan": json.dumps({"Items": ITEMS, "Count": 2, "ConsumedCapacity": None}, indent=4),
    "two pages of a scan": "\n".join(json.dumps({"Items": [i]}, indent=4) for i in ITEMS),
    "bare items": json.dumps(ITEMS),
}


@pytest.mark.parametrize("form", FORMS)
def test_dynamodbs_typed_json_is_read_as_plain_records(tmp_path, form):
    found = subscriptions(tmp_path, FORMS[form], maps=["id=userId"])
    assert picked(found, "id", "email", "expires_at", "confirmed") == [
        ("1", "p1@example.com", "2027-06-30T09:00:00Z", True),
        ("2", "p2@example.com", None, True),
    ]


@pytest.mark.parametrize("expiry", [{"N": "soon"}, {"N": "1e999999999"}, {"M": {"a": 1}}])
def test_an_item_that_is_not_well_typed_spoils_only_its_line(tmp_path, expiry):
    rows = read(tmp_path, EXPORT + json.dumps({"Item": item(3, expiry)}))
    assert (len(rows), refusals(rows)) == (3, [(3, None)])


def test_a_record_is_read_through_its_map_and_set_values():
    fixed = {"confirmed": True, "source": "table"}
    assert read_record(from_dynamodb(ITEMS[0]), PATHS, fixed) == {
        "id": "1",
        "email": "p1@example.com",
        "expires_at": NINE,
        **fixed,
    }


def record_with(field, value, path="x", **fixed):
    record = {"userId": "u", "contact": {"email": "a@example.com"}, "validUntil": None, path: value}
    return read_record(record, PATHS | {field: path}, fixed)


@pytest.mark.parametrize(
    ("field", "value", "parsed"),
    [
        ("expires_at", Decimal("1814346000000"), {"expires_at": NINE}),
        ("expires_at", "2027-06-30T11:00:00+02:00", {"expires_at": NINE}),
        ("expires_at", "30 June 2027", {"expires_at": date(2027, 6, 30)}),
        ("expires_at", "6/30/2027 00:00", {"expires_at": date(2027, 6, 30)}),
        ("expires_at", 0, {"expires_at": None}),
        ("email", "Ann <ANN@example.com>", {"email": "ann@example.com"}),
        ("auto_renew", Decimal(1), {"auto_renew": True}),
        ("status", "past_due", {"status": "active", "payment_failed": True, "trial": False}),
        ("interval", "quarterly", {"interval": "month", "interval_count": 3}),
        ("amount", "9,50 €", {"amount": "9.50", "currency": "EUR"}),
        ("fields.seats", 5, {"fields": {"seats": "5"}}),
    ],
)
def test_a_records_values_are_read_as_a_files_are(field, value, parsed):
    assert parsed.items() <= record_with(field, value).items()


def test_a_number_has_a_decimal_point_unless_its_name_says_minor_units():
    assert record_with("amount", Decimal("1.234"), currency="KWD")["amount"] == "1.234"
    assert record_with("amount", 1999, "priceCents", currency="USD")["amount"] == "19.99"


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("expires_at", "01/02/2027", "day or the month"),
        ("expires_at", "2027-06-30 09:00", "no zone"),
        ("expires_at", {"a": Decimal(1)}, "not a date"),
        ("email", None, "empty"),
        ("status", "cancelled", "does not say"),
        ("amount", 10, "currency"),
    ],
)
def test_a_doubtful_value_is_refused_by_its_fields_name(field, value, cause):
    with pytest.raises(BadInput, match=f"^{field}: .*{cause}"):
        record_with(field, value)


def test_an_attribute_that_is_gone_resets_its_field_but_the_expiry_must_be_there():
    record = from_dynamodb(ITEMS[1])
    assert read_record(record, PATHS | {"name": "contact.name"})["name"] is None
    del record["validUntil"]
    with pytest.raises(BadInput, match="'validUntil' is missing"):
        read_record(record, PATHS)
