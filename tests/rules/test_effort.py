"""An effort of the user's own: what it measures, who counts it, and how it goes wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman import InputError, advice
from roundsman.comparison import compare
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.project import Project, open_project, project_bytes
from roundsman.rules import RuleError, rewriting

LINE = "effort distance + 8 * rise(elevation) + 2 * change(district)"
QUICK = {"vehicles": 3, "capacity": 14, "iterations": 1500, "threads": 1}


def town(size=36):
    """The depot is the file's fourth row."""
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.uniform(0, 10, (size + 1, 2)).round(2), columns=["x", "y"])
    table["id"] = ["A0", "A1", "A2", "depot", *(f"A{n}" for n in range(3, size))]
    table["elevation"] = random.integers(0, 4, size + 1).astype(float)
    return table.assign(district=random.choice(["Old", "New"], size + 1))


def job(table=None, **settings):
    stops = roundsman.read_stops(town() if table is None else table, geographic=False)
    return describe(stops, make_settings(stops, **settings))


def efforts(problem):
    places = np.arange(len(problem.places))
    return problem.travel.efforts(places[:, None], places)


def by_hand(leg, table=None):
    """The table over the job's places, a leg at a time."""
    table = town() if table is None else table
    rows = list(table.sort_values("id", key=lambda ids: ids == "depot", kind="stable").itertuples())
    return np.array(
        [[0 if a is b else leg(a, b, np.hypot(a.x - b.x, a.y - b.y)) for b in rows] for a in rows]
    )


def as_the_line(a, b, distance):
    return distance + 8 * max(b.elevation - a.elevation, 0) + 2 * (a.district != b.district)


@roundsman.effort
def climbing(start, end, distance):
    rise = (end["elevation"] - start["elevation"]).clip(lower=0)
    return distance + 8 * rise + 2 * (start["district"] != end["district"])


@pytest.mark.parametrize(
    ("rules", "leg"),
    [
        (LINE, as_the_line),
        (climbing, as_the_line),
        ("Effort = distance+8*rise(Elevation)+change(district)*2e0  # up", as_the_line),
        ("effort fall(elevation) / 4", lambda a, b, d: max(a.elevation - b.elevation, 0) / 4),
        ("effort 1 + minutes", lambda a, b, d: 1 + 2 * d),
        ("effort distance * change(district)", lambda a, b, d: d * (a.district != b.district)),
        ("effort 3 - fall(elevation)", lambda a, b, d: 3 - max(a.elevation - b.elevation, 0)),
        ("effort rise(x)", lambda a, b, d: max(b.x - a.x, 0)),
    ],
)
def test_an_effort_is_what_its_definition_gives_for_each_leg(rules, leg):
    problem = job(rules=rules, speed=30)
    np.testing.assert_allclose(efforts(problem), by_hand(leg))
    copy = pickle.loads(pickle.dumps(problem.travel))
    assert copy.efforts(2, 5) == pytest.approx(by_hand(leg)[2, 5])


def test_the_form_writes_a_line_that_is_read_back():
    table = town().rename(columns={"elevation": "height + roof"})
    line = rewriting.effort_line(1e-5, "rise", "height + roof")
    expected = by_hand(lambda a, b, d: d + 1e-5 * max(b.elevation - a.elevation, 0))
    np.testing.assert_allclose(efforts(job(table, rules=line)), expected, rtol=1e-12)


def test_a_depot_without_a_row_is_as_high_as_its_nearest_stop_and_in_no_district():
    table = town().query("id != 'depot'")
    near = table.iloc[7]
    problem = job(table, rules=LINE, depot=(near.x, near.y))
    assert efforts(problem)[-1, 7] == efforts(problem)[7, -1] == 2
    assert any(f"nearest stop, {near.id}" in notice for notice in problem.notices)


def test_a_function_sees_where_a_typed_depot_is():
    eastward = roundsman.effort(lambda start, end, _: (end["x"] - start["x"]).abs())
    problem = job(rules=eastward, depot=(-5, 0))
    np.testing.assert_allclose(efforts(problem)[-1, :-1], problem.stops.coordinates[:, 0] + 5)


@pytest.mark.parametrize(
    ("line", "column", "words"),
    [
        ("effort", 7, "Expected a number, distance"),
        ("effort distnace", 8, "Did you mean distance"),
        ("effort distance + rise(elevaton)", 24, "Did you mean elevation"),
        ("effort distance + rise(district)", 24, "needs numbers"),
        ("effort distance rise(elevation)", 17, "Join terms with"),
        ("effort distance / 0", 19, "divides by zero"),
        ("effort 2 * minutes", 12, "Minutes need a speed"),
        ("effort distance\neffort rise(elevation)", 1, "A job has one effort"),
    ],
)
def test_a_mistake_in_the_line_is_shown_at_its_place(line, column, words):
    with pytest.raises(RuleError, match=words) as caught:
        job(rules=line)
    assert caught.value.column == column


def on_one_leg(value):
    def odd(start, end, distance):
        return np.where((start["id"] == "A5") & (end["id"] == "depot"), value, distance)

    return roundsman.effort(odd)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (on_one_leg(-1), "gives -1 for the leg from A5 to depot"),
        (on_one_leg(np.nan), "gives no number for the leg from A5 to depot"),
        (on_one_leg(np.inf), "gives inf for the leg from A5 to depot"),
        (on_one_leg(None), "gives no number for the leg from A5 to depot"),
        (roundsman.effort(lambda a, b, d: d[:3]), r"shape \(3,\) for 1,332 legs.* A0 to A1"),
        (roundsman.effort(lambda a, b, d: None), "returned None .* from A0 to A1"),
        (roundsman.effort(lambda a, b, d: a["slope"]), "KeyError: 'slope'.* The columns are"),
        ("effort distance - 50 * fall(elevation)", r"gives -[\d.]+ for the leg from A\d+ to A"),
    ],
)
def test_an_unusable_value_names_its_leg(rules, words):
    with pytest.raises(InputError, match=words):
        job(rules=rules)


@pytest.mark.parametrize("rules", [LINE, climbing])
def test_a_blank_cell_names_a_leg(rules):
    table = town()
    table.loc[table["id"] == "A9", "elevation"] = np.nan
    with pytest.raises(InputError, match=r"leg from \w+ to A9"):
        job(table, rules=rules)


def test_a_job_too_large_for_python_is_refused_before_any_call_and_a_line_takes_it():
    table, never = town(4001), roundsman.effort(lambda *_: pytest.fail("it was called"))
    with pytest.raises(InputError, match="up to 4,000 stops"):
        job(table, rules=never)
    assert job(table, rules=LINE).travel.efforts(0, 1) == pytest.approx(
        by_hand(as_the_line, table[:2])[0, 1]
    )


def test_a_column_that_the_effort_reads_is_not_suspected_of_being_the_demand():
    table = town().assign(e=np.arange(37) * 7 % 23 + 0.5)
    assert [question.about for question in job(table, capacity=20).questions] == [("e",)]
    upwards = roundsman.effort(lambda start, end, _: (end["e"] - start["e"]).clip(lower=0))
    for rules in ("effort rise(e)", upwards):
        assert not job(table, capacity=20, rules=rules).questions


def test_an_estimator_refuses_an_effort():
    with pytest.raises(InputError, match="no legs"):
        roundsman.KMeans(2, rules=[climbing]).fit(town()[["x", "y"]])


def test_an_objective_that_does_not_count_the_effort_says_so():
    assert any("not lowered" in notice for notice in job(rules=LINE, objective="cost").notices)


@pytest.fixture(scope="module")
def plan():
    return roundsman.solve(job().stops, rules=LINE, **QUICK)


def test_a_line_a_function_and_an_array_give_plans_that_beat_the_shortest(plan):
    stops, table = plan.problem.stops, by_hand(as_the_line)
    paths = [trip.schedule.places for trip in plan.trips]
    assert plan.effort == pytest.approx(sum(table[p[:-1], p[1:]].sum() for p in paths))
    shortest = roundsman.solve(stops, **QUICK)
    assert plan.distance > shortest.distance
    limit = 0.8 * judge(plan.problem, shortest.routes).effort
    rows = [0, 1, 2, 36, *range(3, 36)]
    assert roundsman.solve(stops, matrix=table[np.ix_(rows, rows)], **QUICK).distance < limit
    assert max(plan.effort, roundsman.solve(stops, rules=climbing, **QUICK).effort) < limit


def test_an_array_is_in_the_order_of_the_files_rows_skipped_ones_included():
    table = town(5).astype({"x": object})
    table.loc[1, "x"] = "?"
    cells = np.arange(36.0).reshape(6, 6) * (1 - np.eye(6))
    expected = cells[np.ix_([0, 2, 4, 5, 3], [0, 2, 4, 5, 3])]
    for given in (cells, np.delete(np.delete(cells, 1, 0), 1, 1).tolist()):
        np.testing.assert_array_equal(efforts(job(table, matrix=given)), expected)
    with pytest.raises(InputError, match=r"shape \(4, 4\), but the file has 5 rows"):
        job(table, matrix=np.ones((4, 4)))


def test_the_explanations_speak_of_effort(plan):
    why = advice.explain_stop(plan, 4)
    second = why.others[0]
    moved = advice.move_stops(plan, [4], second.trip.vehicle)
    assert moved.effort - plan.effort <= second.extra_effort + 1e-9
    assert f"{abs(round(second.extra_effort, 2)):g} in effort" in why.sentence


def test_a_rule_costs_effort():
    rule, stops, options = "apart x < 5 from x >= 5", job().stops, QUICK | {"capacity": 24}
    near, dear = (
        advice.rule_costs(roundsman.solve(stops, rules=rules, **options), [rule])[rule]
        for rules in ([rule], [rule, "effort 64 * distance"])
    )
    assert dear == pytest.approx(64 * near, rel=0.2)
    assert near > 0


@pytest.mark.parametrize(
    ("objective", "key"),
    [("distance", "effort"), ("longest", "longest_effort"), ("waiting", "waiting")],
)
def test_compare_is_about_what_the_objective_lowers(objective, key):
    comparison = compare(job().stops, make_settings(rules=LINE, objective=objective, **QUICK))
    assert comparison.headline == key
    assert "Effort" in comparison.scorecard().index
    for outcome in comparison.outcomes.values():
        assert outcome.scores[key] == pytest.approx(outcome.plan.objective)


def test_a_project_keeps_the_effort_and_the_memberships(plan):
    opened = open_project(project_bytes(Project.of(plan))).plan
    assert opened.effort == plan.effort
    assert opened.territories.feature_names == plan.territories.feature_names
    for ours, theirs in zip(
        *(each.territories.history.soft_memberships(-1, 2) for each in (opened, plan)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
