"""A file of several days: planned, written and checked day by day."""

import io
import json
import zipfile

import gpxpy
import pandas as pd
import pytest

from roundsman import InputError, NoPlanError, read_stops, solve, solve_days, write_zones
from roundsman.cli import main
from roundsman.writing import plan_bytes
from roundsman.writing.maps import zones_bytes
from tests.learning.history import JOB, orders

QUICK = {"iterations": 500}
DAYS = ["2026-03-02", "2026-03-03", "2026-03-04"]


def run(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code, *capsys.readouterr()


@pytest.fixture(scope="module")
def broken():
    """Three days in degrees, of which the second has an order that no vehicle can carry."""
    table = orders(3)
    table = table.assign(lat=46 + table.pop("y") / 1e4, lon=11 + table.pop("x") / 1e4)
    table.loc[table["date"].eq(DAYS[1]).idxmax(), "kg"] = 500
    with pytest.warns(UserWarning, match=f"{DAYS[1]} has no plan"):
        return table, solve_days(table, **JOB | {"depot": (46, 11)}, **QUICK)


def test_each_day_is_planned_as_it_would_be_alone():
    table = orders(3)
    days = solve_days(table, **JOB, **QUICK)
    assert list(days) == DAYS
    for day, own in table.groupby("date"):
        assert days[day].visits().equals(solve(own, **JOB, **QUICK).visits())
    assert solve(table, on="3 March 2026", **JOB, **QUICK).distance == days[DAYS[1]].distance
    with pytest.raises(InputError, match=r'on=.*date="".*solve_days'):
        solve(table, **JOB)
    with pytest.raises(InputError, match="No stop falls on"):
        solve(table, on="2026-04-01", **JOB)


def test_all_days_start_at_one_depot_and_a_rule_may_name_any_days_stops():
    table = orders(3)
    pinned = table.groupby("date")["id"].first().tolist()
    rule = f"pin {', '.join(map(json.dumps, pinned[:2]))} to 3"
    days = solve_days(table, vehicles=4, capacity=60, rules=rule, **QUICK)
    assert len({plan.problem.depots[0].position for plan in days.values()}) == 1
    assert [days[day].visits()["vehicle"][0] for day in DAYS[:2]] == [3, 3]


def test_a_fleet_with_dates_gives_each_day_its_vehicles():
    fleet = {"Date": ["02.03.2026", "03.03.2026", ""], "name": list("ABC"), "capacity": 120}
    days = solve_days(orders(2), fleet=pd.DataFrame(fleet), **QUICK)
    names = [[kind.name for kind in plan.problem.fleet.kinds] for plan in days.values()]
    assert names == [["A", "C"], ["B", "C"]]


def test_a_day_without_a_plan_does_not_lose_the_others(broken):
    table, days = broken
    assert (list(days), list(days.failures), days.legal) == (DAYS[::2], [DAYS[1]], False)
    with pytest.raises(NoPlanError):
        solve_days(table.assign(kg=500), **JOB | {"depot": (46, 11)})


def test_every_export_holds_every_day(broken):
    table, days = broken
    written = pd.read_csv(io.BytesIO(plan_bytes(days, ".csv")))
    assert written["id"].tolist() == table["id"].tolist()
    for day, plan in days.items():
        assert (
            written["vehicle"][table["date"] == day].tolist() == plan.visits()["vehicle"].tolist()
        )
    assert written["note"][table["date"] == DAYS[1]].str.contains("its day has no plan").all()

    book = pd.read_excel(io.BytesIO(plan_bytes(days, ".xlsx")), None, engine="calamine")
    assert (list(book), len(book["Plan"])) == (["Summary", "Plan", *days], len(table))
    trips = [day for day, plan in days.items() for _ in plan.trips]
    features = json.loads(plan_bytes(days, ".geojson"))["features"]
    assert [f["properties"]["date"] for f in features if f.get("drawing") == "route"] == trips
    assert [f["properties"]["date"] for f in json.loads(zones_bytes(days))["features"]] == trips
    gpx = gpxpy.parse(plan_bytes(days, ".gpx").decode())
    assert [route.name[:10] for route in gpx.routes] == trips
    assert DAYS[1] in gpx.description
    page = plan_bytes(days, ".html").decode()
    assert all(f", {day}</h1>" in page for day in days)
    assert f"No plan for {DAYS[1]}" in page
    names = zipfile.ZipFile(io.BytesIO(plan_bytes(days, ".zip"))).namelist()
    assert [name[:10] for name in names if name.endswith(".html")] == trips


@pytest.mark.parametrize("how", ["zones", "keep", None])
def test_an_absent_vehicle_keeps_its_number_and_takes_nothing(how, tmp_path):
    day = orders(1)
    before = solve(day, **JOB, **QUICK)
    write_zones(before, zones := tmp_path / "zones.geojson")
    given = {"zones": {"zones": zones}, "keep": {"keep": before}, None: {}}[how]
    after = solve(day, absent="2", **given, **JOB, **QUICK)
    was, now = before.visits()["vehicle"], after.visits()["vehicle"]
    assert 2 in set(was) - set(now)
    assert how is None or (was == now)[was != 2].mean() > 0.8
    with pytest.raises(InputError, match="the vehicles are 1 to 4"):
        solve(day, absent="Bo", **given, **JOB)
    with pytest.raises(NoPlanError, match="Proved impossible"):
        solve(day, absent="1,2,3", **given, **JOB, **QUICK)


def test_the_commands_learn_plan_and_check(tmp_path, capsys):
    past, coming, learnt, plan = (tmp_path / n for n in ("a.csv", "b.csv", "t.json", "plan.csv"))
    orders(6).to_csv(past, index=False)
    orders(3, seed=2).to_csv(coming, index=False)
    job = "--vehicles", 4, "--capacity", 60, "--depot", "0,0"
    assert json.loads(run(capsys, "inspect", past, "--json")[1])["days"] == 6
    zones = "--zones-out", tmp_path / "z.geojson"
    code, out, _ = run(capsys, "learn", past, *job, "--out", learnt, *zones, "--json")
    assert (code, [each["vehicle"] for each in json.loads(out)["territories"]]) == (0, [1, 2, 3, 4])
    assert solve(orders(1), zones=zones[1], **JOB, **QUICK).vehicles >= 3

    more = "--iterations", 500, "--out", plan, "--json"
    code, out, _ = run(capsys, "plan", coming, "--learnt", learnt, *more)
    planned = json.loads(out)
    assert (code, [day["date"] for day in planned["days"]]) == (0, DAYS)
    assert planned["distance"] == pytest.approx(sum(day["distance"] for day in planned["days"]))
    pd.read_csv(plan).sample(frac=1, random_state=0).to_csv(plan, index=False)
    code, out, _ = run(capsys, "check", coming, plan, *job, "--json")
    assert (code, json.loads(out)["faults"]) == (0, [])
    assert json.loads(out)["same_driver"] == planned["same_driver"]
    assert json.loads(out)["distance"] == pytest.approx(planned["distance"])
    out = run(capsys, "check", coming, plan, *job, "--on", DAYS[2], "--json")[1]
    assert json.loads(out)["distance"] == pytest.approx(planned["days"][2]["distance"])
    code, out, said = run(capsys, "check", coming, plan, "--capacity", 20)
    assert (code, "NOT LEGAL: 3 days" in out, f"{DAYS[1]}: Vehicle" in said) == (3, True, True)


def test_two_dates_are_not_driven_as_one_morning():
    table = {"x": [10, 10], "y": [0, 5], "delivery_date": ["2025-06-03", "2025-06-04"]}
    table |= {"opens": ["14:00", "09:00"], "closes": ["15:00", "10:00"]}
    stops = read_stops(pd.DataFrame(table), geographic=False)
    days = solve_days(stops, vehicles=1, speed=60, depot=(0, 0), **QUICK)
    assert [plan.trips[0].starts.tolist() for plan in days.values()] == [[840], [540]]
