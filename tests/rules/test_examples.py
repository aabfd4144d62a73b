"""The examples of docs/rules.md, run as they are printed, and every kind of rule at once."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import roundsman
from roundsman.planning.checker import judge
from roundsman.samples import SAMPLES
from tests.rules.jobs import rulebook, town

MANUAL = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
EFFORT, LIMIT, RULE, PENALTY = re.findall(r"```python\n(.*?)```", MANUAL, flags=re.DOTALL)
STOPS = town(150)
TABLE = STOPS.table.astype({"demand": float, "floor": float, "volume": float})
MODELS = pytest.mark.parametrize("model", ["gmm", "kmeans"])


@pytest.fixture
def solved(tmp_path):
    def solve(source, *lines, **settings):
        assert len(source.splitlines()) < 15
        (tmp_path / "rules.py").write_text(source)
        rules = [tmp_path / "rules.py", *lines]
        plan = roundsman.solve(STOPS, rules=rules, **{"vehicles": 4, "iterations": 200} | settings)
        return plan, TABLE.join(plan.visits())

    return solve


def test_the_manuals_lines_compile():
    table = MANUAL.split("## Rule lines")[1].split("##")[0]
    lines = re.findall(r"^\| `(.+?)` \|", table, flags=re.MULTILINE)
    assert len(lines) > 10
    rows = {"id": [f"A{n}" for n in range(1, 21)], "lat": np.linspace(52.3, 52.4, 20), "lon": 4.9}
    rows |= {"kind": ["dry"] * 17 + ["frozen", "paint", "urgent"], "postcode": "P1"}
    stops = roundsman.read_stops(pd.DataFrame(rows).assign(demand=1, volume=0.5, floor=4))
    books = [rulebook(line, stops, 5) for line in lines]
    assert all(book.constraints or book.effort for book in books)


@MODELS
def test_the_limit_is_priced_and_holds(solved, model):
    plan, rows = solved(LIMIT, model=model)
    minutes = 3 + 0.2 * rows["floor"] * rows["demand"]
    assert minutes.groupby(rows["vehicle"]).sum().max() <= 240 + 1e-6
    assert any(step.prices.max() > 0 for step in plan.territories.history)


@MODELS
def test_the_rule_holds(solved, model):
    _, rows = solved(RULE, model=model, vehicles=3)
    assert rows.groupby("vehicle")["bank"].nunique().max() == 1


@MODELS
def test_the_penalty_draws_heavy_parcels_to_the_first_crews(solved, model):
    heavy = TABLE["demand"].to_numpy() >= 9
    plan, _ = solved(PENALTY, model=model)
    plain = roundsman.solve(STOPS, vehicles=4, model=model, iterations=0)
    shares = [np.mean(each.territories.labels[heavy] < 2) for each in (plain, plan)]
    assert shares[1] > shares[0] + 0.1


@MODELS
@pytest.mark.parametrize(("tidiness", "seed"), [(0, 0), (1, 0), (1, 1), (1, 3)])
def test_every_kind_of_rule_holds_at_once(solved, model, tidiness, seed):
    """Each bank needs exactly three vans, and EM often starts with four on one of them."""
    west, east = (TABLE["id"][TABLE["bank"] == bank].tolist() for bank in ("west", "east"))
    lines = f"""
        pin {west[0]} to 2
        together {west[1]}, {west[2]}, {west[3]}
        apart {east[0]}, {east[1]}
        only 1-5 may take kind == "frozen"
        sum(volume) <= 10
        sum(demand) >= 60
        count() <= 32
        count(kind == "frozen") <= 8
        distinct(postcode) <= 6
    """
    job = {"vehicles": 6, "capacity": 170, "model": model, "tidiness": tidiness, "seed": seed}
    _, rows = solved(RULE, lines, **job)
    vehicle, trips = rows.set_index("id")["vehicle"], rows.groupby("vehicle")
    frozen = rows[rows["kind"] == "frozen"]["vehicle"]
    assert vehicle.between(1, 6).all()
    assert (vehicle[west[0]], vehicle[west[1:4]].nunique(), vehicle[east[:2]].nunique()) == (
        2,
        1,
        2,
    )
    assert frozen.max() <= 5
    assert frozen.value_counts().max() <= 8
    assert trips["volume"].sum().max() <= 10 + 1e-6
    assert trips["demand"].sum().between(60, 170).all()
    assert trips.size().max() <= 32
    assert trips["postcode"].nunique().max() <= 6
    assert trips["bank"].nunique().max() == 1


def test_an_exception_in_a_rule_ends_the_run_with_its_name():
    @roundsman.rule
    def careless(trip):
        return 1 // 0

    with pytest.raises(roundsman.InputError, match="careless failed with ZeroDivisionError"):
        roundsman.solve(STOPS, vehicles=3, rules=careless, iterations=10)


def test_the_steepness_example_lowers_what_it_charges_for(tmp_path):
    (path := tmp_path / "steep.py").write_text(EFFORT)
    stops, job = SAMPLES["hills"].read(), {"vehicles": 6, "capacity": 200, "iterations": 2000}
    plan, shortest = roundsman.solve(stops, rules=path, **job), roundsman.solve(stops, **job)
    assert plan.effort < judge(plan.problem, shortest.routes).effort / 2
