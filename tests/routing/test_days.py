"""The search of a working day, against enumeration and against the checker's recount."""

from dataclasses import replace

import numpy as np
import pytest

from roundsman._support.progress import Progress
from roundsman.model.constraints import Constraints, Limit
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.routing import Start, improving, tour
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance, needs_day
from roundsman.routing.kernels import annealing, costs, editing, insertion
from roundsman.routing.recombining import Pool
from roundsman.routing.solution import Solution
from tests.routing.days import assert_optimal, random_day, rank
from tests.routing.jobs import RULE_KINDS, make, scattered, sectors, solved, territory_of_stops


@pytest.mark.parametrize("seed", range(30, 48))
def test_small_days_are_solved_to_the_optimum(seed):
    assert_optimal(random_day(seed, 4, rule=RULE_KINDS[seed // 3 % 8] if seed % 3 == 0 else None))


def annealer_for(problem):
    instance = Instance.of(problem, None)
    annealer = Annealer(instance, Solution.of([]), instance.neighbours())
    annealer.set_penalties()
    return annealer


@pytest.mark.parametrize("seed", range(8))
def test_running_totals_agree_with_the_checker(seed):
    problem = random_day(seed, 16, vehicles=4, leave_out=seed % 3 > 0)
    annealer = annealer_for(problem)
    search, heat = annealer.search, annealer.instance.unit
    for _ in range(8):
        annealer.cool(Budget(np.inf, 300), heat, heat)
        current = annealer.current()
        plan = judge(problem, map(Route, current.vehicles, current.trips))
        assert annealer.legal == plan.legal
        assert list(np.flatnonzero(search.visits["left_out"])) == list(plan.left_out)
        if plan.legal:
            assert search.state.length == pytest.approx(plan.distance)
        if plan.legal and problem.objective in ("cost", "distance"):
            assert search.state.cost + search.state.prizes_lost == pytest.approx(plan.objective)


@pytest.mark.parametrize("seed", range(12))
def test_an_insertion_costs_what_was_offered(seed, interpreted):
    problem = random_day(seed, 14, vehicles=3, rule="upper", prizes=None, leave_out=False)
    # The one estimate: a new last trip makes the one before it end elsewhere.
    kinds = tuple(replace(k, trips=1) if k.end != k.start else k for k in problem.fleet.kinds)
    problem = replace(problem, fleet=replace(problem.fleet, kinds=kinds), even_minutes=seed > 8)
    search = interpreted(annealer_for(problem).search)
    if problem.even_minutes:
        search.state.mean_work, search.state.uneven_penalty = 150.0, 2.0

    def cost():
        editing.refresh(search)
        return costs.move_cost(search)

    for lifted in (range(9), range(7, 14)):
        for stop in lifted:
            editing.lift(search, stop)
        for stop in lifted:
            before = cost()
            offered, anchor = insertion.cheapest_place(search, stop, np.inf)
            annealing.take_offer(search, stop, anchor)
            mended = cost()
            assert mended - before == pytest.approx(offered, rel=1e-6, abs=1e-4)
            for vehicle in range(len(search.vehicles)):
                editing.settle(search, vehicle)
            assert cost() == pytest.approx(mended)
        editing.commit(search)


def with_windows(count, **fields):
    """Stops that are each open for two hours of a day of ten."""
    problem = scattered(count, speed=60, service_minutes=3, **fields)
    opens = np.random.default_rng(0).uniform(80, 480, count)
    return replace(problem, windows=np.column_stack([opens, opens + 120])[:, None])


def test_a_plain_job_is_not_searched_as_a_day():
    plain = scattered(9, vehicles=3, capacity=(30, 20), trips=2, speed=60, max_shift_minutes=400)
    assert not needs_day(plain)
    assert needs_day(replace(plain, service=np.arange(9.0)))


def test_a_tour_keeps_the_windows_and_ends_where_its_vehicle_does():
    problem, planted = with_windows(9, vehicles=1), Route(0, np.arange(9))
    arrivals = judge(replace(problem, windows=None), [planted]).trips[0].arrivals
    problem = replace(problem, windows=np.add.outer(arrivals, [[-40, 40]]))
    assert not judge(problem, [Route(0, tour(problem, np.arange(9), timed=False))]).legal
    assert judge(problem, [Route(0, tour(problem, np.arange(9)))]).legal
    one_way = scattered(7, vehicles=1).with_vehicles(end=None)
    driven = judge(one_way, [Route(0, tour(one_way, np.arange(7)))]).distance
    assert driven == pytest.approx(solved(one_way).distance)


def test_tidiness_and_locks_hold_in_a_day():
    problem = with_windows(30, vehicles=8, tidiness=1)
    start = sectors(problem, 8)
    assert list(territory_of_stops(solved(problem, start))) == list(start.labels)
    kept = solved(problem.with_options(tidiness=0), replace(start, locked=np.ones(30, bool)))
    assert all((start.labels[trip.stops] == trip.vehicle - 1).all() for trip in kept.trips)


def test_regions_keep_windows_and_left_out_stops_on_any_number_of_threads():
    problem = with_windows(1500, vehicles=30, capacity=200)
    problem = replace(problem, prizes=np.random.default_rng(1).uniform(0, 8, 1500))
    one, two = (solved(problem.with_options(threads=n), iterations=8000) for n in (1, 2))
    assert 0 < len(one.left_out) < 1000
    assert one.objective == two.objective < solved(problem, iterations=0).objective


def test_no_stop_is_left_out_of_a_full_fleet_that_has_room_for_all():
    problem = scattered(60, vehicles=6)
    full = problem.with_vehicles(capacity=np.ceil(problem.stops.demand.sum() / 6))
    assert not len(solved(replace(full, leave_out=True), iterations=8000).left_out)


def test_nothing_is_served_if_no_prize_is_worth_it():
    plan = solved(replace(scattered(8), prizes=np.full(8, 0.1)))
    assert (plan.trips, plan.objective) == ((), pytest.approx(0.8))


def test_the_cheapest_of_many_kinds_drives():
    kinds = tuple(Vehicle(capacity=50, fixed_cost=cost) for cost in (900, 500, 10))
    problem = replace(scattered(30), fleet=Fleet(kinds, (200,) * 3), objective="cost")
    vehicles = list(solved(problem).days)
    assert vehicles == list(range(401, 401 + len(vehicles)))


@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
def test_working_minutes_are_made_even(tidiness):
    problem = scattered(120, vehicles=4, speed=60, service_minutes=2, tidiness=tidiness)
    labels = np.minimum(sectors(problem, 5).labels, 3)
    start = Start(labels, np.arange(4), labels[:, None], np.ones((120, 1)))
    plan = solved(replace(problem, even_minutes=True), start, iterations=10_000)
    assert len(plan.days) == 4


def test_a_search_that_is_stopped_at_once_still_evens_out_the_minutes():
    problem = scattered(120, vehicles=4, speed=60, service_minutes=2, tidiness=0.3)
    labels, progress = np.minimum(sectors(problem, 5).labels, 3), Progress()
    start = Start(labels, np.arange(4), labels[:, None], np.ones((120, 1)))
    progress.stop()
    plan = solved(replace(problem, even_minutes=True), start, None, 3600, progress=progress)
    assert np.ptp([trip.minutes for trip in plan.trips]) < 0.11 * plan.minutes / 4


def test_a_trip_that_needs_several_stops_is_opened_though_stops_may_be_left_out():
    floor = Limit("at least three", np.ones(10), np.array([4.0]), 3.0)
    problem = scattered(10, vehicles=2, rules=Constraints(limits=(floor,)))
    assert len(solved(replace(problem, leave_out=True), iterations=300).left_out) == 2


def with_far_cluster(prize, vehicles):
    """One stop by the depot that must be served, and 40 with this prize at 100 from it."""
    cluster = [(100 + x, y) for x in range(8) for y in range(5)]
    problem = make([(1, 0), *cluster], vehicles=vehicles)
    return replace(problem, prizes=np.append(np.inf, np.full(40, prize)))


def test_a_far_cluster_is_left_out_whole_if_its_prizes_do_not_pay_for_the_way():
    assert solved(with_far_cluster(5.0, vehicles=1)).objective == pytest.approx(202)


def test_a_far_cluster_is_taken_up_if_its_prizes_pay_only_together():
    problem = with_far_cluster(9.0, vehicles=2)
    start = replace(sectors(problem, 1), routes=(Route(0, np.array([0])),))
    assert not len(solved(problem, start).left_out)


def test_a_start_of_many_short_trips_is_legal_at_once():
    assert annealer_for(with_windows(200, capacity=12)).legal


def test_the_best_halves_of_two_plans_are_recombined():
    east = [(50, 0), (51, 0), (50, 30), (51, 30)]
    problem = make([*east, *(-np.array(east))], capacity=2, vehicles=4, objective="cost")
    instance = Instance.of(problem, None)
    pool = Pool(instance)
    for trips in ([0, 1, 2, 3, 4, 6, 5, 7], [0, 2, 1, 3, 4, 5, 6, 7], range(8)):
        sizes = 2 if isinstance(trips, list) else 4  # the last is the shortest, but overloaded
        pool.gather(Annealer(instance, Solution.of(list(np.reshape(trips, (-1, sizes))))))
    found = pool.recombined(np.random.default_rng(0))
    assert sorted(trip.tolist() for trip in found.trips) == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert sorted(found.vehicles) == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(4))
def test_recombined_days_keep_the_fleet_and_the_rules(seed, monkeypatch):
    monkeypatch.setattr(improving, "_POOLED_EFFORT", 20)
    objective, rule = ("cost", "waiting")[seed % 2], ("together", "ban")[seed // 2]
    problem = random_day(seed, 50, vehicles=6, rule=rule, objective=objective, leave_out=True)
    problem = problem.with_vehicles(start=0, end=0)
    assert rank(solved(problem, iterations=1500)) < rank(solved(problem, iterations=0))
