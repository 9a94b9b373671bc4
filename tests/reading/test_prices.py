"""Amounts, intervals and the other columns that only add to the wording."""

import json

import pytest

from tests.reading.files import as_csv, picked, read, reading_of, refusals, subscriptions

PRICE = ("amount", "currency")


def table(header, *rows):
    body = ([f"p{n}@example.com", "2027-06-30", *row] for n, row in enumerate(rows))
    return as_csv([["email", "expires", *header], *body])


@pytest.mark.parametrize(
    ("header", "cells", "price"),
    [
        (["Amount", "Currency"], ["1234.50", "usd"], ("1234.50", "USD")),
        (["Price", "Currency"], ["$1,234.50", "CAD"], ("1234.50", "CAD")),
        (["Price"], ["1.234,50 €"], ("1234.50", "EUR")),
        (["Price"], ["1\u202f234,5\xa0€"], ("1234.5", "EUR")),
        (["Fee"], ["CHF 1'234.\u2013"], ("1234", "CHF")),
        (["Fee", "Currency"], ["\uff11\uff12", "Eur."], ("12", "EUR")),
        (["Fee"], ["£12"], ("12", "GBP")),
        (["Fee"], ["₹1,23,456.00"], ("123456.00", "INR")),
        (["Fee"], ["$10 AUD"], ("10", "AUD")),
        (["Price (EUR)"], ["9,99"], ("9.99", "EUR")),
        (["price_usd"], ["0.10"], ("0.10", "USD")),
        (["Price", "Currency"], ["1,200", "JPY"], ("1200", "JPY")),
        (["amount_cents", "currency"], ["1999", "EUR"], ("19.99", "EUR")),
        (["Amount (minor units)", "currency"], ["1999", "JPY"], ("1999", "JPY")),
        (["amount_minor", "currency"], ["1999", "KWD"], ("1.999", "KWD")),
        (["Amount", "Currency"], ["", ""], (None, None)),
    ],
)
def test_an_amount_is_decimal_text_in_major_units(tmp_path, header, cells, price):
    assert picked(subscriptions(tmp_path, table(header, cells)), *PRICE) == [price]


@pytest.mark.parametrize(
    ("other", "flags", "amount"),
    [("9,50", {}, "1234"), ("9.50", {}, "1.234"), ("9", {"decimal_mark": ","}, "1234")],
)
def test_another_amount_or_the_flag_settles_the_decimal_mark(tmp_path, other, flags, amount):
    found = subscriptions(tmp_path, table(["Price (EUR)"], ["1.234"], [other]), **flags)
    assert found[0]["amount"] == amount


@pytest.mark.parametrize(
    ("header", "cells", "words"),
    [
        (["Price (EUR)"], ["1.234"], "--decimal-mark"),
        (["Price"], ["$10"], "--set currency="),
        (["Price (EUR)"], ["-10"], "line 2"),
        (["Price (EUR)"], ["10-"], "line 2"),
        (["Price (EUR)"], ["on request"], "line 2"),
        (["Price (EUR)"], ["£10"], "not in EUR"),
        (["Price", "Currency"], ["10", "Gold"], "ISO 4217"),
        (["Price (EUR)", "Fee (EUR)"], ["10", "12"], "--map amount="),
        (["amount_cents (EUR)"], ["19.99"], "minor units"),
        (["Interval"], ["biweekly"], "not an interval"),
        (["Interval", "Interval count"], ["month", "some"], "line 2"),
        (["Trial"], ["14 days"], "not yes or no"),
        (["Cancel link"], ["by post"], "line 2"),
    ],
)
def test_a_column_that_cannot_be_read_is_left_out_with_a_note(tmp_path, header, cells, words):
    text = table(header, cells)
    assert subscriptions(tmp_path, text) == subscriptions(tmp_path, table([], []))
    assert words in " ".join(reading_of(tmp_path, text).notes)


def test_a_column_that_a_flag_asks_for_refuses_its_bad_rows_instead(tmp_path):
    text = table(["Cost"], ["10"], ["ten"])
    rows = read(tmp_path, text, maps=["amount=Cost"], sets=["currency=eur"])
    assert (rows[0].given["amount"], refusals(rows)) == ("10", [(3, "amount")])


def test_a_column_that_is_kept_for_templates_still_arrives_there(tmp_path):
    (found,) = subscriptions(tmp_path, table(["Price"], ["9,99 €"]), fields=["Price"])
    assert (found["fields"], found["amount"]) == ({"price": "9,99 €"}, "9.99")


@pytest.mark.parametrize(
    ("header", "cells", "interval"),
    [
        (["Billing cycle"], ["Annually"], ("year", 1)),
        (["Frequency"], ["Quarterly"], ("month", 3)),
        (["Interval"], ["every 2 weeks"], ("week", 2)),
        (["interval", "interval_count"], ["month", "6"], ("month", 6)),
        (["interval", "interval_count"], ["3 months", "3"], ("month", 3)),
        (["Interval"], ["Lifetime"], (None, 1)),
    ],
)
def test_an_interval_is_a_unit_and_a_count(tmp_path, header, cells, interval):
    found = subscriptions(tmp_path, table(header, cells))
    assert picked(found, "interval", "interval_count") == [interval]


def test_the_other_fields_come_by_their_usual_headers_or_by_flags(tmp_path):
    header = ["Domain", "Is trial", "Past due", "Cancellation URL"]
    text = table(header, ["example.org", "yes", "1", "https://example.com/c"])
    found = subscriptions(tmp_path, text, sets=["interval=quarterly"])
    assert picked(found, "item", "trial", "payment_failed", "cancel_url", "interval_count") == [
        ("example.org", True, True, "https://example.com/c", 3)
    ]


def test_stripes_price_is_the_amount_only_for_one_unit_with_no_coupon(tmp_path):
    text = "id,Customer Email,Status,Current Period End (UTC),Amount,Currency,Interval,Quantity,"
    text += "Coupon\n"
    for number, rest in enumerate(["1,", "3,", "1,HALF"]):
        text += f"{number},ann@example.com,active,2027-06-30 09:00,49.00,eur,year,{rest}\n"
    found = picked(subscriptions(tmp_path, text), "amount", "interval")
    assert found == [("49.00", "year"), (None, "year"), (None, "year")]


def test_woocommerce_brings_its_total_its_period_and_its_trials(tmp_path):
    text = """\
subscription_id,subscription_status,billing_email,next_payment_date,end_date,trial_end_date,\
order_total,order_currency,billing_period,billing_interval
1,wc-active,ann@example.com,2027-06-30 09:00:00,0,2027-06-30 09:00:00,12.50,GBP,month,3
2,wc-active,bo@example.com,2027-06-30 09:00:00,0,2026-06-30 09:00:00,99,GBP,year,1
"""
    assert picked(subscriptions(tmp_path, text), *PRICE, "interval", "interval_count", "trial") == [
        ("12.50", "GBP", "month", 3, True),
        ("99", "GBP", "year", 1, False),
    ]


def test_an_export_from_before_these_fields_still_comes_back_exactly(tmp_path):
    (entry,) = subscriptions(tmp_path, table([], []))
    older = dict(list(entry.items())[:16]) | {"name": " NULL "}
    assert "amount" not in older
    assert subscriptions(tmp_path, json.dumps(older)) == [entry | {"name": " NULL "}]
