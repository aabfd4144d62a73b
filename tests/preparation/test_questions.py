"""Each limit in the user's files is in force, waived by name, or asked about."""

from dataclasses import replace
from functools import cache
from math import inf

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman.errors import InputError, QuestionError
from roundsman.planning.arguments import make_settings
from roundsman.preparation.preparing import describe
from roundsman.preparation.waivers import known_waivers
from roundsman.samples import SAMPLES

PLACES = {"id": ["A", "B", "C"], "lat": [52.41, 52.42, 52.35], "lon": [4.78, 4.76, 4.82]}
TIMES, LATER = ["08:00", "09:30", "13:00"], ["10:00", "12:00", "17:00"]
STAMPS = ["2025-06-02 08:13:27", "2025-06-02 21:02:54", "2025-06-03 06:41:09"]
AMOUNTS = [10, 25, 40]
CARS = b"name,capacity\nAnn,50\n"


def csv(columns):
    return pd.DataFrame(columns).to_csv(index=False).encode()


@cache
def stops_of(data, **columns):
    return roundsman.read_stops(data, **columns)


fleet_of = cache(roundsman.read_fleet)


def job(stops, fleet=None, columns=None, **settings):
    """Each file is read once. A fleet that is a table already, as in an answer, is read anew."""
    read = stops_of(csv(PLACES | stops), **columns or {})
    if isinstance(fleet, dict):
        fleet = csv({"name": ["Ann", "Bob"]} | fleet)
    settings = {"speed": 30, **settings}
    if isinstance(fleet, bytes):
        return describe(read, replace(make_settings(read, **settings), fleet=fleet_of(fleet)))
    return describe(read, make_settings(read, fleet=fleet, **settings))


def asked(problem):
    return [question.about for question in problem.questions]


def in_force(problem):
    limits = [(each.values.tolist(), each.upper.tolist()) for each in problem.constraints.limits]
    bans = [(ban.stops.tolist(), ban.allowed.tolist()) for ban in problem.rules.bans]
    days = [problem.windows, problem.service, problem.pickup]
    return repr((limits, bans, days, problem.fleet.kinds, problem.travel.has_clock))


ORDINARY_STOPS = {
    "Phone": ["555 0100", "+31 20 555 0101", "0612345678"],
    "Telefon": ["030-1234", "0171-555", "12-14"],
    "order_time": TIMES,
    "Order placed at": STAMPS,
    "Ordered": TIMES,
    "created_at": STAMPS,
    "Bestellzeit": TIMES,
    "hora_pedido": TIMES,
    "Last updated": TIMES,
    "timestamp": [1741078800, 1741082400, 1741093200],
    "Utworzono": STAMPS,
    "Date": ["2025-06-02 10:13", "2025-06-02 17:47", "2025-06-03 09:05"],
    "Lineitem requires shipping": ["true"] * 3,
    "Actual arrival": TIMES,
    "ETA": TIMES,
    "Order date": ["2025-06-02"] * 3,
    "delivery_date": ["03/06/2025"] * 3,
    "Due date": ["2025-06-03"] * 3,
    "Postcode": ["1012", "1071", "1098"],
    "Kod pocztowy": ["00-950", "01-120", "12-130"],
    "PSČ": ["11000", "60200", "70030"],
    "Price": [12.30, 8.45, 19.00],
    "Total (€)": [12.30, 8.45, 19.00],
    "Order value": AMOUNTS,
    "Amount due": AMOUNTS,
    "Credit limit": [500, 1000, 250],
    "Notes": ["before 10:00", "08:00-12:00", "ring twice"],
    "Delivery instructions": ["after 14:00", "", "back door"],
    "Requires signature": ["yes", "no", "yes"],
    "Service": ["express", "standard", "standard"],
    "Service level": [1, 2, 2],
    "Priority": [1, 3, 2],
    "Floor": [0, 3, 12],
    "House no": ["12a", "7", "9h"],
    "Street": ["1 High St", "2 Abbey Rd", "10 Park Ave"],
    "Status": ["open", "open", "closed"],
    "Open": ["yes", "no", "yes"],
    "Email": ["a@b.c", "d@e.f", "g@h.i"],
    "ROUTE_ID": [2946091] * 3,
    "Driver": ["Kim", "Kim", "Lee"],
    "Sales rep": ["Kim", "Kim", "Lee"],
    "Bin slot": ["A-12", "B-03", "C-09"],
    "Time zone": ["CET"] * 3,
    "Lead time (days)": [2, 3, 2],
    "Customer since": [2019, 2021, 2008],
    "Chilled": ["yes", "no", "no"],
    "skills": ["", "none", ""],
    "Length (cm)": AMOUNTS,
    "Gate code": ["12:34", "0815", ""],
}
ORDINARY_FLEET = {
    "Phone": ["555 0100", "555 0101"],
    "Plate": ["AB-12", "CD-34"],
    "Year": [2019, 2022],
    "Make": ["Ford", "MAN"],
    "Odometer (km)": [81000, 12500],
    "Fuel tank (l)": [80, 120],
    "Consumption l/100km": [9.5, 14],
    "Last service": ["2025-01-03", "2025-02-11"],
    "Insurance until": ["2026-01-03", "2026-02-11"],
    "Purchase price": [30000, 52000],
    "Driver no": [17, 23],
    "ROUTE_ID": [2946091] * 2,
    "RESULT_DRIVING_WEIGHT_KG": [2, 3],
    "Chilled": ["yes", "no"],
    "Skills": ["crane", ""],
    "Height (m)": [2.6, 3.4],
    "Notes": ["back by 14:00", ""],
}


@pytest.mark.parametrize("name", ORDINARY_STOPS)
def test_an_ordinary_column_of_the_stops_raises_no_question(name):
    problem = job({name: ORDINARY_STOPS[name]}, CARS, {"id": "id"}, speed=None)
    assert (problem.questions, problem.stops.windows, problem.stops.service) == ((), None, None)


@pytest.mark.parametrize("name", ORDINARY_FLEET)
def test_an_ordinary_column_of_the_fleet_raises_no_question(name):
    problem = job({"kg": AMOUNTS, "ROUTE_ID": [2946091] * 3}, {name: ORDINARY_FLEET[name]})
    assert (problem.questions, problem.constraints.limits) == ((), ())


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_raise_no_question(name):
    stops = SAMPLES[name].read()
    settings = {key: value for key, value in SAMPLES[name].settings.items() if key != "roads"}
    settings["on"] = next(iter(stops.days), None)
    assert describe(stops, make_settings(stops, **settings)).questions == ()


@pytest.mark.parametrize(
    "names",
    [
        ("arrive_after", "arrive_before"),
        ("order_start_time", "order_end_time"),
        ("Open from", "Open until"),
        ("Appointment start", "Appointment end"),
        ("Earliest arrival", "Latest arrival"),
        ("CUSTOMER_TIME_WINDOW_FROM_MIN", "CUSTOMER_TIME_WINDOW_TO_MIN"),
    ],
)
def test_a_pair_of_times_with_plain_names_is_the_window(names):
    problem = job(dict(zip(names, (TIMES, LATER), strict=True)))
    assert (problem.questions, problem.windows[:, 0].tolist()[0]) == ((), [480, 600])


KG, YES_NO = {"kg": AMOUNTS}, ["yes", "no"]
# The stops' columns, the fleet's, what the question is about, and how many answers it has.
DOUBTS = [
    ({"Od": TIMES, "Do": LATER}, None, ("Od", "Do"), 1),
    ({"Başlangıç": TIMES, "Bitiş": LATER}, None, ("Başlangıç", "Bitiş"), 1),
    ({"Loppu": LATER, "Alku": TIMES}, None, ("Alku", "Loppu"), 1),
    ({"Booked slot": ["8:00-12:00", "", ""]}, None, ("Booked slot",), 1),
    ({"Max height": [2.8, "", 4]}, {"Height": [2.6, 3.4]}, ("Max height", "Height"), 1),
    ({"Last delivery time": LATER}, None, ("Last delivery time",), 2),
    ({"Cutoff": ["10.30", "12.00", ""]}, None, ("Cutoff",), 2),
    ({"Godziny": ["8-12", "9-5", "8-12, 14-18"]}, None, ("Godziny",), 1),
    ({"t0": [1741078800] * 3, "t1": [1741082400] * 3}, None, ("t0", "t1"), 1),
    (KG, {"Size": [50, 60]}, ("Size",), 1),
    (KG, {"capacity": [90, 90], "Battery range": [150, 200]}, ("Battery range",), 1),
    ({"Until": LATER}, None, ("Until",), 2),
    ({"Promised": ["9:15 AM", "2:40 PM", ""]}, None, ("Promised",), 2),
    ({"Godziny": ["8:00-12:00", "", "9:00-17:00"]}, None, ("Godziny",), 1),
    ({"TimeWindow": ["mornings", "not at lunch", ""]}, None, ("TimeWindow",), 0),
    ({"When": ["AM", "PM", "AM"]}, None, ("When",), 0),
    ({"Rozładunek": ["10 min", "5 min", "15 min"]}, None, ("Rozładunek",), 1),
    ({"Purku (min)": AMOUNTS}, None, ("Purku (min)",), 1),
    ({"skills": ["crane", "", ""]}, None, ("skills",), 0),
    ({"Max vehicle height": [2.1, "", 3]}, None, ("Max vehicle height",), 0),
    (
        {"pickup_lat": [52.1234] * 3, "pickup_lon": [4.1234] * 3},
        None,
        ("pickup_lat", "pickup_lon"),
        0,
    ),
    (
        KG | {"type": ["pickup", "delivery", "delivery"], "Zlecenie": ["Z1", "Z1", "Z2"]},
        None,
        ("Zlecenie",),
        0,
    ),
    ({"Skrzynki": AMOUNTS}, {"capacity": [50, 60]}, ("Skrzynki",), 1),
    ({"Kierowca": ["Ann", "", "bob"]}, {}, ("Kierowca",), 1),
    ({"skills": ["crane", "crane, adr", ""]}, {"skills": ["adr;crane", "crane"]}, ("skills",), 1),
    (
        {"needs_tail_lift": ["x", "", ""]},
        {"Tail lift": YES_NO},
        ("needs_tail_lift", "Tail lift"),
        1,
    ),
    ({"zone": ["N", "S", "S"]}, {"zone": ["N", "S"]}, ("zone",), 1),
    (KG | {"Vaten": [1, 5, 2]}, {"capacity": [90, 90], "Vaten": [6, 4]}, ("Vaten",), 1),
    (KG, {"Kantavuus": [50, 60]}, ("Kantavuus",), 1),
    (KG, {"Boxes": [12, 20]}, ("Boxes",), 1),
    ({"pallets": [1, 2, 3]}, {"capacity_kg": [900, 800]}, ("capacity",), 1),
    (KG, {"capacity": [90, 90], "Max stops": [2, 1]}, ("Max stops",), 1),
    (KG, {"capacity": [90, 90], "Driving hours": [8, 9]}, ("Driving hours",), 1),
    (KG, {"capacity": [90, 90], "Koniec": ["15:00", "16:00"]}, ("Koniec",), 2),
    (KG, {"capacity": [90, 90], "Zmiana": ["6:00-14:00", ""]}, ("Zmiana",), 1),
    (KG, {"capacity": [90, 90], "lat": [52.1, 52.2], "lon": [4.1, 4.2]}, ("lat", "lon"), 0),
    (KG, {"capacity": [90, 90], "speed": [15, 40]}, ("speed",), 0),
    (KG | {"m3": [1, "big", 2]}, {"kg": [90, 90], "m3": [5, 5]}, ("m3",), 0),
    (KG, {"break_minutes": [30, ""]}, ("break_minutes",), 1),
    (KG, {"break_from": ["12:00", ""], "break_until": ["13:00", ""]}, ("break_minutes",), 1),
]


@pytest.mark.parametrize(
    ("stops", "fleet", "about", "answers"), DOUBTS, ids=[d[2][0] for d in DOUBTS]
)
def test_a_question_is_settled_by_each_answer_and_by_waiving(stops, fleet, about, answers):
    problem = job(stops, fleet)
    assert asked(problem) == [about]
    assert len(problem.questions[0].answers) == answers
    for answer in problem.questions[0].answers:
        settings = {"fleet": fleet, **answer.settings}
        answered = job(stops, columns=answer.columns, **settings)
        assert answered.questions == ()
        assert in_force(answered) != in_force(problem)
    waived = job(stops, fleet, waive=[name.upper() for name in about if name.isascii()] + [*about])
    assert waived.questions == ()
    assert about[0] in waived.caveats[0]


def test_a_fleets_quantity_is_asked_about_when_the_demand_has_that_name():
    stops = {"Quantity": AMOUNTS}
    (question,) = job(stops, {"Quantity": [12, 50]}).questions
    sized, counted = (job(stops, **answer.settings) for answer in question.answers)
    assert (sized.questions, sized.fleet.capacities.tolist()) == ((), [12, 50])
    assert (counted.questions, counted.fleet.size) == ((), 62)


def test_hours_need_a_clock_or_a_waiver():
    stops = {"opens": TIMES, "closes": LATER}
    (question,) = job(stops, speed=None).questions
    assert (question.about, question.answers[0].needs) == (("hours",), "speed")
    assert asked(job({}, {"latest": ["15:00", ""]}, speed=None)) == [("hours",)]
    with pytest.raises(QuestionError, match="--waive hours"):
        roundsman.solve(csv(PLACES | stops))
    for settings in ({"waive": "hours"}, {"waive": ["opens", "closes"]}):
        assert job(stops, speed=None, **settings).questions == ()
    untimed = job({"service": AMOUNTS}, speed=None, start="8:00")
    assert untimed.questions == ()
    assert "no use of the start time and the service times" in " ".join(untimed.notices)


def test_a_waived_column_is_not_in_force():
    stops = KG | {"opens": TIMES, "closes": LATER, "service": AMOUNTS, "m3": [1, 2, 3]}
    fleet = {"Capac. Kg": [50, 60], "m3": [4, 5], "Shift end": ["18:00", ""]}
    assert job(stops, fleet, waive="closes").windows[0].tolist() == [[480, inf]]
    assert job(stops, fleet, waive="service").service.tolist() == [0, 0, 0]
    assert job(stops, fleet, waive="m3").rules.limits == ()
    for name in ("kg", "capacity", "capac. kg"):
        assert job(stops, fleet, waive=name).capacity is None
    assert job(stops, fleet, waive="Shift end").fleet.kinds[0].latest == inf
    free = job(stops, fleet, waive="hours")
    assert (free.windows, free.fleet.limits_driving) == (None, False)
    with pytest.raises(InputError, match=r"no column 'close' to waive\. Did you mean 'closes'"):
        job(stops, fleet, waive="close")
    assert known_waivers(free.stops, None, ["Closes", "Shift end", "hours"]) == ("Closes", "hours")
    assert known_waivers(job(KG).stops, None, ["hours"]) == ()


def test_choosing_no_column_settles_a_question():
    off = job({"window": ["8:00-9:00"] * 3}, columns={"window": ""})
    assert (off.questions, off.windows, "'window'" in off.caveats[0]) == ((), None, True)
    assert job({"Skrzynki": AMOUNTS}, columns={"demand": ""}, capacity=2).questions == ()


def test_a_column_to_cluster_on_is_not_taken_for_the_demand():
    assert asked(job({"income": AMOUNTS}, capacity=2)) == [("income",)]
    assert asked(job({"income": AMOUNTS}, capacity=2, features="income")) == []


def test_only_a_rule_that_reads_the_column_settles_it():
    stops = {"skills": ["crane", "", ""], "note": ["skills", "", ""]}
    assert asked(job(stops, rules='only 1 may take note == "skills"')) == [("skills",)]
    assert asked(job(stops, rules='only 1 may take SKILLS == "crane"')) == []


@pytest.mark.parametrize(
    ("stops", "fleet", "capacities", "further"),
    [
        ({"Boxes": AMOUNTS}, {"Boxes": [12, 50]}, [12, 50], {}),
        ({"kg": AMOUNTS}, {"Van": ["A", "B"], "kg": [12, 50]}, [12, 50], {}),
        (KG | {"Raum": ["1 m3"] * 3}, {"capacity_m3": [5, 6]}, [inf, inf], {"Raum": [5, 6]}),
        ({"peso": AMOUNTS}, {"Capac. Kg": [50, 60]}, [50, 60], {}),
        ({"Waga": AMOUNTS}, {"Ładowność": [50, 60]}, [50, 60], {}),
        ({"demand": AMOUNTS}, {"Pallets": [50, 60]}, [50, 60], {}),
        (KG, {"Payload (t)": [1.1, 0.5]}, [1100, 500], {}),
        (KG, {"capacity": ["1.1 t", "0.5 t"]}, [1100, 500], {}),
        ({"weight": [900, 400, 700]}, {"capacity_t": [3.5, 7]}, [3500, 7000], {}),
        ({"weight": [0.9, 4, 7]}, {"capacity_t": [24, 7]}, [24, 7], {}),
        ({"weight_t": [0.9, 0.4, 0.7]}, {"max weight": [1000, 2000]}, [1, 2], {}),
        ({"Weight (lbs)": AMOUNTS}, {"capacity_kg": [45.359237, ""]}, [100, inf], {}),
        (
            KG | {"litres": AMOUNTS},
            {"kg": [50, 60], "Volume m³": [0.05, ""]},
            [50, 60],
            {"litres": [50, inf]},
        ),
        (KG | {"m3": AMOUNTS}, {"capacity_m3": [50, 60]}, [inf, inf], {"m3": [50, 60]}),
        (
            {"demand": AMOUNTS, "kg": AMOUNTS},
            {"capacity_kg": [50, 60]},
            [inf, inf],
            {"kg": [50, 60]},
        ),
        (
            KG | {"Paletten": AMOUNTS},
            {"Nutzlast": [90, 80], "Stellplätze": [50, 60]},
            [90, 80],
            {"Paletten": [50, 60]},
        ),
    ],
)
def test_amounts_of_one_measure_in_both_files_are_a_limit(stops, fleet, capacities, further):
    problem = job(stops, fleet)
    assert (problem.questions, problem.fleet.capacities.tolist()) == ((), capacities)
    limits = {limit.name: limit.upper.tolist() for limit in problem.rules.limits}
    assert limits == {f"capacity for {name}": sizes for name, sizes in further.items()}


def test_no_plan_overloads_a_second_measure():
    stops = csv(PLACES | KG | {"volume": [3, 3, 1]})
    fleet = b"name,count,capacity_kg,volume\nVan,2,1000,4\n"
    plan = roundsman.solve(stops, fleet=fleet, territories=2, iterations=50)
    assert sorted(np.array([3, 3, 1])[trip.stops].sum() for trip in plan.trips) == [3, 4]
    with pytest.raises(roundsman.NoPlanError, match="volume"):
        roundsman.solve(stops, fleet=fleet, vehicles=1, iterations=50)


def test_an_unreadable_fleet_beside_the_stops_is_a_question():
    text = b'{"stops": [{"x": 1, "y": 1}, {"x": 2, "y": 2}], "vehicles": [{"capacity": "big"}]}'
    stops = roundsman.read_stops(text)
    (question,) = describe(stops, make_settings(stops)).questions
    assert (question.about, "'big'" in question.text) == (("vehicles",), True)
    for settings in ({"waive": "vehicles"}, {"fleet": b"capacity\n5\n"}):
        assert describe(stops, make_settings(stops, **settings)).questions == ()


@pytest.mark.parametrize(
    ("opens", "closes"),
    [([8, 9, 13], [12, 17, 15.5]), ([480, 540, 780], [720, 1020, 930]), ([800] * 3, [1730] * 3)],
)
def test_plain_numbers_that_run_like_hours_are_asked_about(opens, closes):
    (question,) = job({"Od": opens, "Do": closes}).questions
    answered = job({"Od": opens, "Do": closes}, columns=question.answers[0].columns)
    assert answered.windows[0, 0, 0] == 480
    assert not job({"Od": closes, "Do": [1, 2, 99]}).questions


def test_a_fleets_miles_become_kilometres():
    (van, _) = job({}, {"max_miles": [100, 100], "cost_per_mile": [1.609344] * 2}).fleet.kinds
    assert (van.max_distance, van.distance_cost) == pytest.approx((160.9344, 1.0))
