"""Windows, service times, pick-ups, depots and fleets."""

import datetime
import json
from dataclasses import replace
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

from roundsman.errors import InputError
from roundsman.project.parts import stops_from_dict, stops_to_dict
from roundsman.reading import (
    parse_clock,
    read_fleet,
    read_sheet,
    read_stops,
    stops_from_sheet,
    written_like,
)
from tests.reading.test_other_formats import workbook

DAY = b"""id,lat,lon,kg,pickup,window,service,reward,type
depot,52.39,4.83,,,06:00-20:00,,,
A,52.41,4.78,5,1,"08:00-12:00, 14:00-18:00",10,,
B,52.42,4.76,6,,,,40,
South,52.30,4.80,,,,,,depot
C,52.35,4.82,7,2,before 10:00,5,,
"""


def read(size=1, options=None, **columns):
    frame = pd.DataFrame({"lat": [52.41] * size, "lon": 4.78, "kg": 3, **columns})
    return read_stops(frame.to_csv(index=False).encode(), **options or {})


@pytest.mark.parametrize(
    "names",
    [
        "opens closes",
        "ventana_desde ventana_hasta",
        "TW_START TW_END",
        "READY_TIME DUE_DATE",
        "delivery_start delivery_end",
        "TimeWindowStart1 TimeWindowEnd1",
        "earliest latest",
        "from to",
        "janela_início janela_fim",
        "Créneau_début Créneau_fin",
        "heure_ouverture heure_fermeture",
        "Zeitfenster_von Zeitfenster_bis",
        "Öffnungszeit_von Öffnungszeit_bis",
        "orario_apertura orario_chiusura",
        "venster_van venster_tot",
    ],
)
def test_the_names_of_a_window(names):
    first, second = names.split()
    stops = read(**{first: "8:00", second: "12:00"})
    assert stops.windows.tolist() == [[[480, 720]]]
    assert first == "opens" or f"'{first}' as when service may start" in stops.notices[0]


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("8:30:00", "14:30:00"),
        ("8:30 AM", "2:30 p. m."),
        ("8h30", "14.30 Uhr"),
        ("8u30", "14:30h"),
        ("2022-03-17T8:30:00", "2022-03-17T14:30:00+01:00"),
        ("12/30/1899 8:30:00", "12/30/1899 2:30:00 PM"),
        ("17.03.2022 08:30", "17.03.2022 14:30"),
        ("2026-02-10T08:30-05:00", "2026-02-10T14:30-05:00"),
        ("2026-02-10 08:30:00 -0330", "2026-02-10 14:30:00 -0330"),
        ("2026-02-10 08:30:00+02", "2026-02-10 14:30:00+02"),
        ("510", "870"),
        ("30600", "52200"),
        ("8.5", "14,5"),
        ("8.30", "14.30"),
        ("0830", "1430"),
        ("0.354166666667", "0.604166666667"),
    ],
)
def test_the_spellings_of_a_time(opens, closes):
    stops = read(opens=opens, closes=closes)
    assert stops.windows.tolist() == [[[510, 870]]]
    assert bool(stops.notices) == opens.replace(".", "").isdecimal() * (closes != "14.30 Uhr")


@pytest.mark.parametrize(
    ("cell", "windows"),
    [
        ("13:05-14:05", [[785, 845]]),
        ("14:00 – 18:00; 08:00 to 12:00", [[480, 720], [840, 1080]]),
        ("08:00-12:00,11:00-13:00", [[480, 780]]),
        ("de 8h à 12h et 14h-16h30", [[480, 720], [840, 990]]),
        ("8-12,14-18", [[480, 720], [840, 1080]]),
        ("1-5 pm", [[780, 1020]]),
        ("9-5pm", [[540, 1020]]),
        ("9-12 Uhr", [[540, 720]]),
        ("[[28800,36000]]", [[480, 600]]),
        ("22:00-02:00", [[1320, 1560]]),
        ("18:00-00:00", [[1080, 1440]]),
        ("2022-03-17 22:00 - 2022-03-18 02:00", [[1320, 1560]]),
        ("2022-03-17T09:00-11:00", [[540, 660]]),
        ("03/04/2022 22:00 - 03/05/2022 02:00", [[1320, 1560]]),
        ("after 14:00", [[840, inf]]),
        ("9-5", [[540, 1020]]),
        ("9:30-5:30", [[570, 1050]]),
        ("8-12, 9-1", [[480, 780]]),
        ("11-1, 2-5", [[660, 780], [840, 1020]]),
        ("10:00-02:00", [[600, 1560]]),
        ("2026-02-10T09:00-05:00/2026-02-10T10:00-05:00", [[540, 600]]),
        ("before noon", [[-inf, 720]]),
    ],
)
def test_the_spellings_of_a_window(cell, windows):
    assert read(TimeWindow=cell).windows.tolist() == [windows]


@pytest.mark.parametrize(
    "cell", ["soon", "8:61-9:00", "8:00", "#N/A", "1 " * 200 + "x", "31/31/2022 8:00-9:00"]
)
def test_an_unreadable_window_is_never_any_time(cell):
    stops = read(3, window=["8:00-9:00", cell, "any time"])
    assert [row.line for row in stops.skipped] == [3]
    assert stops.windows.tolist() == [[[480, 540]], [[-inf, inf]]]


def test_a_second_pair_of_columns_is_a_second_window():
    times = {"tw_start_1": "8:00", "tw_end_1": "9:00", "tw_start_2": ["14:00", ""]}
    stops = read(2, **times, tw_end_2=["15:00", ""])
    assert stops.windows.tolist() == [[[480, 540], [840, 900]], [[480, 540]] * 2]


def test_small_numbers_on_a_plane_are_minutes():
    assert read_stops(b"x,y,opens,closes\n1,1,5,20\n").windows.tolist() == [[[5, 20]]]


def test_a_workbooks_times():
    rows = [["x", "y", "opens", "closes", "service"]]
    rows.append([1, 1, datetime.time(8), datetime.timedelta(hours=26), datetime.time(0, 10)])
    stops = read_stops(workbook(Stops=rows))
    assert (stops.windows.tolist(), stops.service.tolist()) == ([[[480, 1560]]], [10])


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("ServiceTime", "90"),
        ("tempo_estimado_entrega_min", "90"),
        ("service_s", "5400"),
        ("Duration (h)", "1,5"),
        ("tiempo de servicio", "1:30"),
        ("Durée", "1h30"),
        ("Standzeit", "90 min"),
        ("durata", "PT1H30M"),
        ("lostijd", "12/30/1899 1:30:00"),
    ],
)
def test_service_times(name, cell):
    assert read(**{name: cell}).service.tolist() == [90]


def test_a_service_time_follows_a_clock_in_seconds():
    stops = read(opens=28800, closes=36000, service=300)
    assert stops.service.tolist() == [5]
    assert "'300' in 'service' was read as 5 minutes" in stops.notices[1]


def test_pick_ups():
    assert read(Leergut=4).pickup.tolist() == [4]
    marked = read(2, type=["Pickup", "Delivery"])
    assert (marked.demand.tolist(), marked.pickup.tolist()) == ([0, 3], [3, 0])
    alone = read_stops(b"x,y,pickup_kg\n1,1,4\n")
    assert (alone.demand.tolist(), alone.pickup) == ([4], None)
    with pytest.raises(InputError, match="Paired pick-up"):
        read(2, type=["pickup", "delivery"], pair_id=7)
    with pytest.raises(InputError, match="'order' ties them"):
        read(2, type=["pickup", "delivery"], order=7, lat=[52.1, 52.2])
    with pytest.raises(InputError, match="'shipment' ties them"):
        read(2, type=["pickup", "delivery"], shipment="S1", lat=[52.1, 52.2])
    assert read(2, type=["pickup", "delivery"], order=7).pickup.tolist() == [3, 0]


def test_a_bad_pick_up_or_prize_is_reported_as_a_bad_demand_is():
    stops = read(3, {"prize": "reward"}, pickup=[1, -2, 3], reward=["", 5, "high"])
    reasons = [row.reason for row in stops.skipped]
    assert reasons == ["its pickup '-2' is negative", "its prize 'high' is not a number"]


def test_names_alone_give_no_role():
    stops = read(service="express", open="yes", start="Main St", prize=3, TimeWindow="mornings")
    assert (stops.windows, stops.service, stops.prize) == (None, None, None)


def test_times_with_different_offsets_are_put_on_one_clock():
    opens = ["2025-06-03T07:00:00Z", "2025-06-03T08:00:00+02:00", "2025-06-02T22:30:00Z"]
    stops = read(3, opens=opens)
    assert stops.windows[:, 0, 0].tolist() == [540, 480, 30]
    assert "on the clock of UTC+02:00" in stops.notices[0]


@pytest.mark.parametrize("scale", [1, 1000])
def test_unix_times(scale):
    stops = read(tw_start=1741078800 * scale, tw_end=1741082400 * scale, service=300)
    assert (stops.windows.tolist(), stops.service.tolist()) == ([[[540, 600]]], [5])
    assert "Unix timestamps, and were read on the clock of UTC." in " ".join(stops.notices)


@pytest.mark.parametrize("midnight", ["", " 00:00:00"])
def test_a_date_at_midnight(midnight):
    opens = [f"2025-06-03{midnight}", "2025-06-03 20:00:00"]
    stops = read(2, opens=opens, closes=["2025-06-03 06:00:00", f"2025-06-04{midnight}"])
    assert stops.windows[:, 0].tolist() == [[0, 360], [1200, 1440]]


def test_nine_to_five_on_a_plane_and_in_two_columns():
    for text in (b"x,y,window\n1,1,9-5\n", b"x,y,opens,closes\n1,1,9,5\n"):
        stops = read_stops(text)
        assert stops.windows.tolist() == [[[540, 1020]]]
        assert "12-hour clock" in " ".join(stops.notices)


@pytest.mark.parametrize(("load", "ids"), [("", ["B"]), ("0", ["B"]), ("4", ["depot", "B"])])
def test_a_former_depot_is_a_stop_only_if_it_has_a_demand(load, ids):
    sheet = read_sheet(f"id,x,y,kg\ndepot,0,0,{load}\nA,1,1,2\nB,2,2,3\n".encode())
    stops = stops_from_sheet(replace(sheet, depot_rows=(1,)))
    assert (list(stops.ids), stops.depots[0].id, stops.skipped) == (ids, "A", ())


def test_a_few_stops_on_another_continent_are_named():
    lon = [4.7, 4.8, 4.9, 4.75, 4.85, -73.9, -74.0, -73.8]
    stops = read(8, id=list("ABCDEFGH"), lon=lon)
    assert "F (line 7), G (line 8) and H (line 9)" in stops.notices[0]


def test_a_bad_row_is_not_taken_for_a_second_header():
    stops = read_stops(b"id,name,lat,lon,kg\nA,Inn,40.4,-3.7,5\nX1,Bad Mill,north,-3.7,5\n")
    assert [row.line for row in stops.skipped] == [3]


def test_an_empty_fleet_file_is_called_the_fleet():
    with pytest.raises(InputError, match="The fleet cannot be read"):
        read_fleet(b"")


def test_a_day_and_its_project():
    stops = read_stops(DAY, prize="reward")
    assert [(d.id, d.hours) for d in stops.depots] == [
        ("depot", (360, 1200)),
        ("South", (-inf, inf)),
    ]
    np.testing.assert_equal(stops.service, [10, nan, 5])
    assert (stops.pickup.tolist(), stops.prize.tolist()) == ([1, 0, 2], [inf, 40, inf])
    book = workbook(Stops=[["x", "y"], [1, 2.5]], Fleet=[["trips", "chilled"], ["any", "yes"]])
    for each in (stops, read_stops(book)):
        again = stops_from_dict(json.loads(json.dumps(stops_to_dict(each), allow_nan=False)))
        assert again.fingerprint == each.fingerprint
        assert stops_to_dict(again) == stops_to_dict(each)


def test_late_and_cancelled_orders_read_the_same_from_their_table():
    stops = read_stops(DAY.replace(b"reward", b"Volume"))
    late = read_stops(b"Latitude;Longitude;Weight;from;to;volume\n52,4;4,8;2,5;22:00;1:00;0,5\n")
    both = stops.appended(written_like(stops, late, ["L"])).subset(np.arange(4) != 1)
    assert (list(both.ids), both.table["Volume"].iloc[-1]) == (["A", "C", "L"], "0.5")
    assert both.windows[-1].tolist() == [[1320, 1500]] * 2
    assert read_stops(both.table).fingerprint == both.fingerprint


def test_a_fleet():
    fleet = read_fleet(
        b"vehiculo;cantidad;capacidad_m3;capacidad_kg;costo_km;StartDepotName;end;turno;max_hours;"
        b"trips;break_from;break_until;chilled\n"
        b"Van;2;8;1.200,5;0,4;N;Last stop;22:00-06:00;7,5;any;01:00;03:00;yes\n"
        b"Spare;0;;;;;;;;;;;\nLorry;;;;;;;;;;;;\nTotal;3;8;1.200,5;;;;;;;;;\n"
    )
    assert fleet.iloc[0].dropna().to_dict() == {
        **{"name": "Van", "start": "N", "end": "last stop", "count": 2, "capacity": 1200.5},
        **{"trips": inf, "distance_cost": 0.4, "max_minutes": 450, "earliest": 1320},
        **{"latest": 1800, "break_from": 1500, "break_until": 1620},
        **{"capacidad_m3": "8", "chilled": "yes", "capacity_unit": "kg"},
    }
    assert fleet.index.tolist() == [2, 3, 4]
    assert "'costo_km' as distance_cost" in fleet.attrs["notices"][0]
    assert read_fleet(fleet).set_axis(fleet.index).equals(fleet)


@pytest.mark.parametrize(
    "cells", ["1.5,5,8:00", "1,-5,8:00", "1,many,8:00", "1,5,dawn", "1,5,8:00,extra"]
)
def test_an_unreadable_fleet_row_is_named(cells):
    with pytest.raises(InputError, match="Line 3 of the fleet"):
        read_fleet(f"count,capacity,earliest\n1,5,7:00\n{cells}\n1,5,\n".encode())


def test_a_time_of_day_as_an_option():
    assert [parse_clock(text) for text in ("8:30 PM", "480", "01:15 +1")] == [1230, 480, 1515]
    with pytest.raises(InputError, match="08:30"):
        parse_clock("soon")
