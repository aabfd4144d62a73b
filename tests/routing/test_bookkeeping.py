"""Every figure that the search keeps or estimates, against a full recount."""

import numpy as np
import pytest

from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance
from roundsman.routing.kernels import costs, editing, insertion, rewiring
from roundsman.routing.kernels.arrays import NOWHERE, leg
from roundsman.routing.solution import Solution
from roundsman.routing.touring import members
from tests.routing.jobs import MEASURES, make, scattered, sectors, with_rule

TIMED = {"max_distance": 260.0, "stop_allowance": 2.0, "speed": 60, "max_shift_minutes": 420}
METRICS = {
    "plane": {},
    "rounded": {"round": True},
    "sphere": {"geographic": True, "max_distance": 26_000.0, "speed": 6000},
    "one-way": {"matrix": np.random.default_rng(0).uniform(10, 60, (31, 31))},
}


def busy_problem(objective, where):
    fields = TIMED | METRICS[where] | {"objective": objective, "vehicle_weight": 4, "tidiness": 0.3}
    problem = scattered(30, vehicles=3, trips=2, capacity=(45, 35), service_minutes=2, **fields)
    for kind in ("upper", "apart", "apart", "distinct", "lower"):
        problem = with_rule(problem, kind, np.random.default_rng(len(problem.constraints.apart)))
    return problem


def loaded(problem, count):
    start = sectors(problem, count)
    instance = Instance.of(problem, start, problem.settings.tidiness)
    solution = Solution.of(members(start.labels, count), start.vehicles, np.arange(count))
    annealer = Annealer(instance, solution, instance.neighbours())
    annealer.set_penalties()
    return annealer


def stops_of(search, slot):
    stops, stop = [], search.nodes["next"][search.state.stops + slot]
    while stop < search.state.stops:
        stops.append(int(stop))
        stop = search.nodes["next"][stop]
    return np.array(stops, dtype=np.int64)


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("where", METRICS)
def test_running_totals_after_many_moves(objective, where):
    problem = busy_problem(objective, where)
    annealer = loaded(problem, 5)
    annealer.cool(Budget(np.inf, 3000), annealer.instance.unit, annealer.instance.unit)
    search, rules = annealer.search, annealer.instance.rules
    trips = {slot: stops_of(search, slot) for slot in np.flatnonzero(search.trips["stops"])}
    for slot, stops in trips.items():
        trip, path = search.trips[slot], problem.path(0, stops)
        lengths = problem.travel.distances(path[:-1], path[1:])
        assert trip["stops"] == len(stops)
        assert trip["load"] == problem.stops.demand[stops].sum()
        assert trip["length"] == pytest.approx(lengths.sum(), rel=1e-11)
        assert search.sums[slot] == pytest.approx(rules.values[stops].sum(axis=0))
        assert list(search.mark_counts[slot]) == list(rules.marks[stops].sum(axis=0))
        away = stops[annealer.instance.homes.territories[stops] != trip["territory"]]
        choice = np.where(search.candidates[away, 1] == trip["territory"], 1, 2)
        assert trip["straying"] == pytest.approx(search.stray_costs[away, choice].sum(), abs=1e-6)

    plan = judge(problem, [Route(search.trips["vehicle"][s], stops) for s, stops in trips.items()])
    assert annealer.legal == plan.legal
    assert search.state.length == pytest.approx(plan.distance)
    assert search.vehicles["length"].max() == pytest.approx(plan.longest)
    if objective == "load-distance":
        direct = search.nodes["demand"] @ search.nodes["outward"]
        assert search.state.cost + direct == pytest.approx(plan.load_distance)


def attempt(search, threshold, move, *cuts):
    search.state.threshold = threshold
    for slot in (0, 1):
        editing.summarise(search, slot)
    cost = settled_cost(search) if move(search, *cuts) else None
    editing.undo(search)
    return cost


def settled_cost(search):
    editing.refresh(search)
    return costs.move_cost(search)


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("where", METRICS)
def test_an_insertion_costs_what_was_offered(objective, where, interpreted):
    search = interpreted(loaded(busy_problem(objective, where), 5).search)
    for first in (0, 11):
        lifted = [first, *stops_of(search, 4)]
        for stop in dict.fromkeys(lifted):
            editing.lift(search, stop)
        for stop in dict.fromkeys(lifted):
            before = settled_cost(search)
            offered, anchor = insertion.cheapest_place(search, stop, np.inf)
            assert anchor != NOWHERE
            editing.place(search, stop, anchor)
            assert settled_cost(search) - before == pytest.approx(offered, rel=1e-7, abs=1e-5)
        editing.commit(search)


@pytest.mark.parametrize("objective", MEASURES)
def test_a_rewiring_costs_what_was_estimated(objective, interpreted):
    problem = scattered(14, vehicles=2, objective=objective, vehicle_weight=4, **TIMED)
    search = interpreted(loaded(problem, 2).search)
    search.state.target, search.state.spacing = 300.0, 1000.0
    first, second = stops_of(search, 0), stops_of(search, 1)
    moves = [
        (rewiring._swap_tails, first[2], second[4], False),
        (rewiring._cross, first[1], second[2]),
    ]
    if objective != "load-distance":
        moves.append((rewiring._swap_tails, first[4], second[1], True))

    for move in moves:
        cost = attempt(search, np.inf, *move)
        assert attempt(search, cost + 1e-6, *move) == pytest.approx(cost)
        assert attempt(search, cost - 1e-6, *move) is None
    assert list(stops_of(search, 0)) == list(first)


def test_great_circles_at_every_range(interpreted):
    latitudes = [89.9999999, 89.0, 78.6, 78.4, 0.0, -78.0, -79.0, -89.9999999, -90.0, 90.0]
    points = [(latitude, 179.9) for latitude in latitudes]
    problem = make(points, geographic=True, depot=(90, 0), vehicles=1)
    search = interpreted(loaded(problem, 1).search)
    found = [leg(search, len(points), stop) for stop in range(len(points))]
    assert found == pytest.approx(np.radians(90 - np.array(latitudes)) * 6371, rel=1e-12, abs=1e-9)


def test_one_way_moves_cost_what_was_estimated(interpreted):
    problem = scattered(30, vehicles=2, **METRICS["one-way"])
    search = interpreted(loaded(problem, 2).search)
    first, second = stops_of(search, 0), stops_of(search, 1)
    for move, *cuts in [
        (rewiring._reverse_between, first[2], first[9]),
        (rewiring._shift_between, first[3], first[7]),
        (rewiring._swap_tails, first[10], second[3], True),
    ]:
        cost = attempt(search, 1e9, move, *cuts)
        if move is not rewiring._swap_tails:  # which must pay before the turning is counted too
            assert attempt(search, cost + 1e-6, move, *cuts) == pytest.approx(cost)
        assert attempt(search, cost - 1e-6, move, *cuts) is None
