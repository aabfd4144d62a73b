"""Territories learnt from many days, and days planned on them."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman import (
    InputError,
    Learnt,
    NoPlanError,
    advice,
    lessons,
    read_stops,
    solve,
    solve_days,
)
from roundsman._support.progress import Progress
from roundsman.learning import learning, sample_days, steps
from roundsman.planning.arguments import make_settings
from roundsman.planning.flow import make_territories
from roundsman.player import Run, build_payload
from roundsman.plots import learning as figures
from roundsman.project import open_project, save_project
from tests.learning.history import JOB, orders

pytestmark = pytest.mark.xdist_group("learning")
QUICK = {"iterations": 2000}


@pytest.fixture(scope="module")
def found():
    stops = read_stops(orders(12))
    return learning(stops, make_settings(stops, **JOB))


@pytest.fixture(scope="module")
def learnt(found):
    return found.learnt


@pytest.fixture(scope="module")
def tomorrow():
    return orders(1, seed=5, first=30)


def usual_vehicles(learnt, table):
    """The slow obvious way: that of the nearest place, from 1."""
    gaps = np.linalg.norm(table[["x", "y"]].to_numpy()[:, None] - learnt.places, axis=2)
    return learnt.memberships[gaps.argmin(axis=1)].argmax(axis=1) + 1


def test_new_days_keep_their_drivers_and_are_as_forecast(learnt):
    later = orders(10, seed=7, first=20)
    kept = solve_days(later, learnt=learnt, **QUICK)
    free = solve_days(later, tidiness=0, **JOB, **QUICK)
    assert kept.same_driver > 0.85 > 0.6 > free.same_driver
    assert kept.same_driver == pytest.approx(learnt.same_driver, abs=0.07)
    assert kept.distance / free.distance - 1 == pytest.approx(learnt.extra_distance, abs=0.05)

    table = later.assign(vehicle=np.concatenate([p.visits()["vehicle"] for p in kept.values()]))
    visits = table.groupby("customer")["vehicle"].agg(list)
    pairs = [a == b for own in visits for a, b in combinations(own, 2)]
    assert kept.same_driver == pytest.approx(np.mean(pairs))


def test_the_stated_risks_are_those_of_many_new_days(learnt):
    later = orders(400, seed=3)
    loads = later.groupby(["date", usual_vehicles(learnt, later)])["kg"].sum().unstack(fill_value=0)
    loads = loads.reindex(columns=range(1, 5), fill_value=0)
    stated = pd.DataFrame(learnt.territories)
    assert np.abs((loads > 60).mean().to_numpy() - stated["risk"]).mean() < 0.06
    assert stated["mean_load"].tolist() == pytest.approx(loads.mean().tolist(), abs=7)


def test_without_vehicles_it_takes_the_fewest_that_keep_the_risk():
    past, job = orders(8), {"capacity": 60, "depot": (0, 0)}
    careful = roundsman.learn(past, risk=0.03, **job)
    assert max(each.risk for each in careful.territories) <= 0.03
    assert careful.drivers_needed == len(careful.territories)
    assert careful.drivers_needed > roundsman.learn(past, risk=0.5, **job).drivers_needed
    fewer = roundsman.learn(past, risk=0.03, vehicles=careful.drivers_needed - 1, **job)
    assert "no territories were found that each overflow on at most 3%" in fewer.notices[-1]


def test_it_is_the_same_on_any_number_of_threads_and_stops_on_request(learnt):
    assert roundsman.learn(orders(12), threads=1, **JOB) == learnt
    progress = Progress(lambda report: "round 1" in report.stage and progress.stop())
    stopped = roundsman.learn(orders(12), progress=progress, **JOB)
    assert "stopped early" in stopped.notices[-1]
    assert solve(orders(1), learnt=stopped, **QUICK).distance > 0


@pytest.mark.parametrize(
    ("table", "job", "message"),
    [
        (orders(4), JOB, "4 days are too few"),
        (orders(6).drop(columns="date"), JOB, "have no dates"),
        (orders(6), {}, "Nothing says how many"),
        (orders(6), {"risk": 10}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(table, job, message):
    with pytest.raises(InputError, match=message):
        roundsman.learn(table, **job)


def test_with_no_limit_every_vehicle_still_gets_a_territory(tomorrow):
    learnt = roundsman.learn(orders(5), vehicles=3)
    assert len(learnt.zones) == solve(tomorrow, learnt=learnt, **QUICK).vehicles == 3


def test_days_without_a_plan_are_named():
    past = orders(8)
    past.loc[0, "kg"] = 500
    assert "1 day has no plan (2026-03-02)" in roundsman.learn(past, **JOB).notices[0]
    with pytest.raises(NoPlanError, match="8 days have no plan"):
        roundsman.learn(past, **JOB | {"vehicles": 1})


def test_the_file_holds_no_names_and_gives_the_same_plan(tmp_path, tomorrow):
    fleet = pd.DataFrame({"name": ["Anna", "Bo", "Cy", "Di"], "capacity": 60})
    learnt = roundsman.learn(orders(6), fleet=fleet, depot=(0, 0))
    learnt.save(path := tmp_path / "town.learnt.json")
    assert not any(word in path.read_text() for word in ("Anna", "Shop", "555-", "O0-"))
    plan = solve(tomorrow, learnt=path, fleet=fleet, **QUICK)
    assert plan.visits().equals(solve(tomorrow, learnt=learnt, fleet=fleet, **QUICK).visits())

    turned = solve(tomorrow, learnt=path, fleet=fleet[::-1], **QUICK)
    assert (turned.visits()["vehicle"] == 5 - plan.visits()["vehicle"]).mean() > 0.85
    assert "learnt with a fleet table" in " ".join(solve(tomorrow, learnt=path, **QUICK).notices)
    with pytest.raises(InputError, match="None of the vehicles"):
        solve(tomorrow, learnt=path, fleet=fleet.assign(name=list("WXYZ")))


def test_a_file_of_version_1_opens(tomorrow):
    path = Path(__file__).with_name("version_1.learnt.json")
    learnt = Learnt(json.loads(path.read_text()))
    plan = solve(tomorrow, learnt=path, **QUICK)
    assert (plan.visits()["vehicle"] == usual_vehicles(learnt, tomorrow)).mean() > 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not learnt territories"),
        ({"version": 2}, "Update Roundsman"),
        ({"visits": [1]}, "damaged"),
        ({"memberships": [[[9, 1000]]]}, "damaged"),
        ({"strength": "firm"}, "damaged"),
        ({"settings": {"rules": "x.py"}}, "damaged"),
        ({"settings": {"capacity": -1}}, "capacity"),
        ({"geographic": True, "places": None}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(learnt, tomorrow, change, message):
    with pytest.raises(InputError, match=message):
        solve(tomorrow, learnt=json.dumps(learnt | change).encode())


def test_limits_hold_on_a_busy_day_and_each_stop_that_moves_has_its_reason(learnt, tomorrow):
    busy = tomorrow.assign(kg=tomorrow["kg"] * 225 // tomorrow["kg"].sum() + 1).head(200)
    busy = busy[busy["kg"].cumsum() <= 230]
    plan = solve(busy, learnt=learnt, **QUICK)
    assert max(trip.load for trip in plan.trips) <= 60
    away = busy["id"][plan.visits()["vehicle"].to_numpy() != usual_vehicles(learnt, busy)]
    reasons = {each["id"]: each["reason"] for each in plan.summary()["away"]}
    assert list(reasons) == away.tolist()
    assert "on its usual vehicle it would break the capacity" in reasons.values()


def test_at_tidiness_1_only_limits_move_a_stop_and_a_stranger_goes_by_position(learnt, tomorrow):
    strangers = tomorrow.assign(x=tomorrow["x"] + 3, customer="new", kg=1)
    plan = solve(strangers, learnt=learnt, tidiness=1, **QUICK)
    assert plan.visits()["vehicle"].tolist() == usual_vehicles(learnt, strangers).tolist()


@pytest.mark.parametrize(
    "more",
    [{}, {"contiguous": True}, {"balance": "load"}, {"speed": 900, "max_shift_minutes": 300}],
)
def test_an_absent_drivers_territory_is_shared_out(learnt, tomorrow, more):
    usual = usual_vehicles(learnt, tomorrow)
    absent = int(np.bincount(usual).argmax())
    plan = solve(tomorrow, learnt=learnt, absent=[absent], **more, **QUICK)
    assert absent not in plan.days
    orphans = [each.stop for each in plan.left_zone if each.reason == "its usual vehicle is absent"]
    assert orphans == np.flatnonzero(usual == absent).tolist()
    assert len(make_territories(plan.problem)) <= 3


def test_a_day_unlike_the_past_is_named(learnt, tomorrow):
    def notice(table, **more):
        notices = solve(table, learnt=learnt, iterations=0, **more).notices
        return next((each for each in notices if "unlike" in each), "")

    assert not any(notice(orders(1, seed)) for seed in range(8))
    assert "its demand is 10," in notice(tomorrow.head(10).assign(kg=1))
    assert "lie far from any past order" in notice(tomorrow.assign(x=tomorrow["x"] + 900))
    assert "the depot has moved" in notice(tomorrow, depot=(900, 900))


def test_a_project_keeps_the_territories_and_the_day(learnt, tmp_path):
    plan = solve(orders(3), on="2026-03-03", learnt=learnt, absent="2", **QUICK)
    save_project(plan, path := tmp_path / "day.roundsman.json")
    again = open_project(path).plan
    assert again.summary()["away"] == plan.summary()["away"]
    assert (again.distance, again.problem.stops.days) == (plan.distance, ("2026-03-03",))


def test_the_figures_and_the_player_show_what_was_learnt(found, learnt):
    problem = steps.map_of(found)
    history = steps.history_of(found, problem)
    best, shares = history.memberships(len(history) - 1)
    assert best[:, 0].tolist() == learnt.memberships.argmax(axis=1).tolist()
    assert shares[:, 0] == pytest.approx(learnt.memberships.max(axis=1), abs=0.002)
    assert b"Agreement among the days" in build_payload([Run(history)], problem)

    colours = ["#111111", "#222222", "#333333", "#444444"]
    days = sample_days(found.past, learnt, Progress())
    assert len(figures.cores_figure(learnt, problem, colours, days).frames) == 12
    drawn = figures.loads_figure(found, problem, colours).data
    assert sum(sum(t.y) for t in drawn if t.mode == "markers") == orders(12)["kg"].sum()
    assert list(figures.curve_figure(learnt).data[1].y) == [t.extra_distance for t in learnt.curve]


def test_territories_are_learnt_on_an_effort_that_the_map_does_not_show():
    random = np.random.default_rng(0)
    town = pd.DataFrame(random.uniform((-900, -300), (900, 300), (120, 2)), columns=["x", "y"])
    town = town.assign(level=town.index % 2, customer=town.index, kg=1)
    days = [town[random.random(120) < 0.4].assign(date=day) for day in range(1, 13)]
    past, later = (pd.concat(each, ignore_index=True) for each in (days[:8], days[8:]))
    rules = ["effort distance + 1000 * change(level)"]
    job = {"vehicles": 4, "capacity": 15, "depot": (0, -350), "rules": rules}
    learnt = roundsman.learn(past, **job)
    territories = pd.crosstab(usual_vehicles(learnt, town), town["level"])
    assert territories.max(axis=1).sum() > 0.95 * len(town)
    free = solve_days(later, tidiness=0, **job, **QUICK).summary()["effort"]
    assert solve_days(later, learnt=learnt, **job, **QUICK).summary()["effort"] < 1.08 * free


def test_why_here_speaks_of_the_learnt_memberships(learnt, tomorrow):
    plan = solve(tomorrow, learnt=learnt, **QUICK)
    usual = usual_vehicles(learnt, tomorrow)
    for stop in range(0, len(tomorrow), 5):
        likeliest = max(advice.explain_stop(plan, stop).choices, key=lambda each: each.membership)
        assert likeliest.trip.vehicle == usual[stop]
    torn = Learnt(learnt | {"memberships": [[[2, 600], [0, 400]]] * len(learnt.places)})
    border = advice.borderline_stops(solve(tomorrow, learnt=torn, **QUICK))
    assert border.iloc[:, 2:].drop_duplicates().to_numpy().tolist() == [[3, 0.6, 1, 0.4]]


def test_the_lesson_on_overfitting_follows_its_formula():
    lesson, days = lessons.overfit_lesson(), np.array(lessons.PAST_DAYS)
    variance = lessons.SHARE * (1 - 1 / lessons.DRIVERS)  # binomial
    assert lesson.past_misses == pytest.approx(np.sqrt(variance * (1 - 1 / days)), abs=0.4)
    assert lesson.new_misses == pytest.approx(np.sqrt(variance * (1 + 1 / days)), abs=0.4)
