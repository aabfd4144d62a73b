"""Files of several days: which column is the date, and which rows are one day."""

import numpy as np
import pandas as pd
import pytest

from roundsman import InputError, read_stops
from roundsman.preparation.one_day import chosen_day


def read(choices=None, **columns):
    size = len(next(iter(columns.values())))
    places = {"x": 100 * np.arange(size) + 1000, "y": 100 * (np.arange(size) % 3)}
    return read_stops(pd.DataFrame(places | columns), geographic=False, **choices or {})


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-13", "2026-03-02", "2026-03-13"],
        ["13/03/2026", "02/03/2026", "13/3/26"],
        ["3/13/2026", "3/2/2026", "03/13/2026"],
        ["13.03.2026", "2.3.2026", "13.03.26"],
        ["Friday, 13 March 2026", "2 Mar 2026", "March 13th, 2026"],
        ["13-Mar-26", "02-Mar-26", "2026-03-13"],
        ["20260313", "20260302", "20260313"],
        ["2026-03-13 08:15:12", "2026-03-02T00:00:00", " 2026-03-13 "],
    ],
)
def test_dates_are_read_as_people_write_them(cells):
    stops = read(delivery_date=cells)
    assert stops.days == ("2026-03-02", "2026-03-13")
    assert stops.dates.tolist() == ["2026-03-13", "2026-03-02", "2026-03-13"]


@pytest.mark.parametrize(
    "name",
    ["Delivery date", "delivered_at", "Lieferdatum", "fecha_entrega", "Data", "Leverdatum", "day"],
)
def test_a_date_of_delivery_is_guessed(name):
    assert read(**{name: ["2026-03-02", "2026-03-03"]}).columns.date == name


@pytest.mark.parametrize(
    "name", ["order_date", "created_at", "Bestelldatum", "Invoice date", "Date"]
)
def test_a_date_of_ordering_is_only_named(name):
    stops = read(**{name: ["2026-03-02 10:13", "2026-03-03 17:47"]})
    assert stops.days == ()
    assert [name in notice for notice in stops.notices] == [True]


def test_other_columns_are_no_dates():
    stops = read(data=["a", "b"], birth_date=["1990-01-02", "1991-03-04"], day=["Mon, Wed", "Tue"])
    assert (stops.days, stops.notices) == ((), ())


def test_any_values_will_do_and_none_can_be_chosen():
    assert read({"date": "run"}, run=["10", "9", "10"]).days == ("9", "10")
    assert read(weekday=["Tue", "Mon", "tue"]).dates.tolist() == ["Tue", "Mon", "Tue"]
    assert read({"date": ""}, date=["2026-03-02", "2026-03-03"]).days == ()


def test_a_row_without_a_date_is_listed_unless_there_is_only_one_day():
    stops = read(date=["2026-03-02", "", "2026-03-03"])
    assert [(row.line, row.reason) for row in stops.skipped] == [(3, "it has no date in 'date'")]
    assert read(date=["2026-03-02", ""]).dates.tolist() == ["2026-03-02"] * 2


def test_day_and_month_are_asked_about_only_where_it_matters():
    stops = read(date=["03/04/2026", "02/04/2026", "3/4/2026"])
    assert stops.days == ("02/04/2026", "03/04/2026")
    assert chosen_day(stops, "3/4/26") == "03/04/2026"
    with pytest.raises(InputError, match="02 April or 04 February"):
        chosen_day(stops, "2026-04-03")
    assert chosen_day(read(date=["03/04/2026", "13/04/2026"]), "03/04/2026") == "2026-04-03"
    with pytest.raises(InputError, match="Write them all alike"):
        read(date=["03/04/2026", "2026-04-03", "2026-04-05"])


def test_dates_within_the_windows_part_the_days_and_each_counts_from_its_own_midnight():
    opens = ["2026-03-02 16:00", "2026-03-03 09:00", "2026-03-05 08:00"]
    closes = ["2026-03-02 17:00", "2026-03-03 10:00", "2026-03-05 12:00"]
    stops = read(opens=opens, closes=closes)
    assert stops.days == ("2026-03-02", "2026-03-03", "2026-03-05")
    assert stops.windows[:, 0].tolist() == [[960, 1020], [540, 600], [480, 720]]
    again = read({"date": stops.columns.date}, opens=opens, closes=closes)
    assert again.fingerprint == stops.fingerprint
    assert read({"date": ""}, opens=opens, closes=closes).windows[1, 0, 0] == 1440 + 540


def test_a_night_is_one_day():
    night = ["2026-03-02 22:00", "2026-03-03 02:00"]
    assert read(opens=night).days == ()
    stops = read(opens=[*night, "2026-03-03 23:00", "2026-03-06 01:00"])
    assert stops.dates.tolist() == ["2026-03-02", "2026-03-02", "2026-03-03", "2026-03-05"]
    assert stops.windows[:3, 0, 0].tolist() == [1320, 1560, 1380]


def test_the_customer_is_the_column_that_keeps_to_a_place():
    table = {
        "date": ["2026-03-02"] * 2 + ["2026-03-03"] * 2,
        "customer_number": ["1", "2", "1", "2"],  # it counts each day's rows
        "customer_code": ["A", "B", "B", "C"],
        "x": [0, 5, 5, 9],
        "y": [1, 2, 2, 7],
    }
    stops = read_stops(pd.DataFrame(table))
    assert (stops.columns.customer, stops.customers.tolist()) == ("customer_code", [0, 1, 1, 2])
    by_place = read_stops(pd.DataFrame(table), customer="")
    assert (by_place.columns.customer, by_place.customers.tolist()) == (None, [0, 1, 1, 2])
