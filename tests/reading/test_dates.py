from datetime import date, datetime

import pytest

from forewarn.domain.errors import BadInput
from tests.reading.files import as_csv, as_xlsx, picked, read, refusals, subscriptions, workbook_of

NINE = "2027-06-30T09:00:00Z"


def file_of(*cells, header="expires_at"):
    return as_csv([["email", header], *([f"p{n}@example.com", c] for n, c in enumerate(cells))])


def expiries(folder, *cells, header="expires_at", **flags):
    return [s["expires_at"] for s in subscriptions(folder, file_of(*cells, header=header), **flags)]


@pytest.mark.parametrize(
    "cell",
    [
        *("2027-06-30", "2027/6/30", "2027.06.30", "20270630", "30/06/2027", "6/30/2027"),
        *("30-06-2027", "30. 6. 2027", "30 June 2027", "Jun 30, 2027", "30JUN2027", "'2027-06-30"),
        *("Wednesday, the 30th of June 2027", "30. Juni 2027", "30 de junio de 2027", "46568"),
    ],
)
def test_a_day_stays_a_day_however_it_is_written(tmp_path, cell):
    assert expiries(tmp_path, cell) == ["2027-06-30"]


@pytest.mark.parametrize(
    "cell",
    [
        *(NINE, "2027-06-30 11:00+02:00", "2027-06-30T14:30:00+0530", "2027-06-30 09:00:00+00"),
        *("2027-06-30 09:00:00 UTC", "2027-06-30 02:00:00 PDT", "2027-06-30 02:00:00 -0700 PDT"),
        *("1814346000", "1814346000000", "1814346000.0", "1,814,346,000", "20270630T090000Z"),
        *("Wed, 30 Jun 2027 09:00:00 GMT", "Wed Jun 30 09:00:00 UTC 2027", "6/30/2027 5am EDT"),
        "Wed Jun 30 2027 11:00:00 GMT+0200 (Central European Summer Time)",
        "June 30, 2027 at 6:00\u202fPM Asia/Tokyo",
    ],
)
def test_an_instant_is_the_same_however_it_is_written(tmp_path, cell):
    assert expiries(tmp_path, cell) == [NINE]


@pytest.mark.parametrize(
    "cell", ["", "never", "N/A", "0", "0000-00-00 00:00:00", "9999-12-31", "253402300799"]
)
def test_blank_and_never_mean_no_expiry(tmp_path, cell):
    assert expiries(tmp_path, cell) == [None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2027-02-30", "31/31/2027", "June 2027", "Jun-27", "2027", "30", "-1", "soon", "#N/A"),
        *("1970-01-01", "1970-01-01T00:00:00Z", "1.81E+09", "181434600", "2027-06-3", "12/31/99"),
        *("2027-06-30 25:00Z", "2027-06-30 09:00 IST", "2027-06-30 13:00 PM UTC", "9" * 400),
        *("2027-06-30T09:00:00+99:00", "0001-01-01T00:00:00+05:00", "30 June or July 2027"),
    ],
)
def test_what_is_not_certainly_a_date_is_refused_and_never_1970(tmp_path, cell):
    assert refusals(read(tmp_path, file_of("2027-01-01", cell))) == [(3, "expires_at")]


def test_one_clear_date_settles_the_order_of_all_however_late_it_comes(tmp_path):
    found = expiries(tmp_path, *["01/02/2027"] * 5000, "25/01/2027")
    assert set(found) == {"2027-02-01", "2027-01-25"}


def test_another_column_of_dates_can_settle_the_order(tmp_path):
    text = "email,expires_at,started_at\nann@example.com,01/02/2027,12/25/2026\n"
    assert picked(subscriptions(tmp_path, text), "expires_at") == [("2027-01-02",)]


@pytest.mark.parametrize(
    "cells", [["01/02/2027"], ["01/02/2027", "31/02/2027"], ["27-06-30"], ["1.2.2027", "46568"]]
)
def test_with_nothing_to_settle_the_order_the_file_is_refused(tmp_path, cells):
    with pytest.raises(BadInput, match=r"line 2.*--date-order"):
        read(tmp_path, file_of(*cells))


def test_with_both_orders_the_file_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"both orders.*line 2.*line 3"):
        read(tmp_path, file_of("25/01/2027", "01/25/2027"))


def test_the_flag_or_the_header_settles_the_order(tmp_path):
    assert expiries(tmp_path, "01/02/2027", date_order="mdy") == ["2027-01-02"]
    assert expiries(tmp_path, "01/02/2027", header="Expiry (DD/MM/YYYY)") == ["2027-02-01"]


def test_a_date_that_reads_the_same_both_ways_needs_no_order(tmp_path):
    assert expiries(tmp_path, "05/05/2027") == ["2027-05-05"]


def test_an_order_that_the_file_disproves_is_refused(tmp_path):
    with pytest.raises(BadInput, match="cannot be right"):
        read(tmp_path, file_of("01/02/2027", "25/01/2027"), date_order="mdy")


def test_with_both_orders_and_the_flag_rows_in_the_other_order_are_refused(tmp_path):
    rows = read(tmp_path, file_of("25/01/2027", "01/25/2027"), date_order="dmy")
    assert refusals(rows) == [(3, "expires_at")]


def test_a_workbook_in_which_excel_swapped_the_dates_that_it_could_is_refused(tmp_path):
    def sheet(*cells):
        rows = ([f"p{n}@example.com", cell] for n, cell in enumerate(cells))
        return as_xlsx(workbook_of([["email", "expires"], *rows]))

    cells = ["25/01/2027", *(date(2027, month, 2) for month in (1, 5, 7, 11))]
    with pytest.raises(BadInput, match=r"swapped day and month.*--date-order"):
        read(tmp_path, sheet(*cells))
    assert len(subscriptions(tmp_path, sheet(*cells), date_order="dmy")) == 5
    assert len(subscriptions(tmp_path, sheet(*cells, date(2027, 1, 13)))) == 6


def test_midnight_among_an_exports_times_stays_an_instant_after_a_spreadsheet(tmp_path):
    meant = [NINE, "2027-06-30T00:00:00Z"]
    assert expiries(tmp_path, "46568.375", "46568", header="Expires (UTC)") == meant
    rows = [[f"p{n}@example.com", datetime.fromisoformat(t[:-1])] for n, t in enumerate(meant)]
    found = subscriptions(tmp_path, as_xlsx(workbook_of([["email", "Expires (UTC)"], *rows])))
    assert [entry["expires_at"] for entry in found] == meant


def test_a_column_of_times_with_no_zone_is_refused_naming_the_flag(tmp_path):
    with pytest.raises(BadInput, match=r"line 2.*--times-in"):
        read(tmp_path, file_of("2027-06-30 09:00", "2027-06-30 00:00"))


def test_one_time_with_no_zone_refuses_only_its_row(tmp_path):
    assert refusals(read(tmp_path, file_of(NINE, "2027-06-30 09:00"))) == [(3, "expires_at")]


def test_the_flag_or_the_header_settles_the_zone(tmp_path):
    cells = ["2027-06-30 11:00", "30/01/2027 10:00", "2027-06-30T09:00:00Z"]
    found = expiries(tmp_path, *cells, times_in="Europe/Berlin")
    assert found == [NINE, "2027-01-30T09:00:00Z", NINE]
    assert expiries(tmp_path, "2027-06-30 09:00", header="Expires (UTC)") == [NINE]
    assert expiries(tmp_path, "2027-06-30 17:00 CST", times_in="Asia/Shanghai") == [NINE]


def test_a_date_is_kept_as_that_day_in_a_zone_behind_utc(tmp_path):
    text = "email,expires_at,timezone\nann@example.com,2027-06-30,America/New_York\n"
    assert picked(subscriptions(tmp_path, text, times_in="UTC"), "expires_at") == [("2027-06-30",)]
