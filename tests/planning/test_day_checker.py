"""The checker on a working day, against trying every minute at which it could start."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe


def on_a_line(positions, vehicle=None, demand=None, rules=None, **day):
    """A unit of distance takes a minute."""
    stops = Stops.from_arrays([(x, 0) for x in positions], demand)
    problem = describe(stops, make_settings(depot=(0, 0), speed=60, rules=rules))
    return replace(problem, fleet=Fleet.of(vehicle or Vehicle(), 2), **day)


def judged(problem, *trips):
    return judge(problem, [Route(0, np.array(trip)) for trip in trips])


def least_minutes(tasks, vehicle):
    """``tasks`` are (driving, windows, takes). All times are whole minutes."""
    rest = [(vehicle.break_from, vehicle.break_until)], vehicle.break_minutes
    days = [(tasks, min(vehicle.latest, vehicle.break_until))]
    for i, (driving, *task) in enumerate(tasks[1:] if vehicle.break_minutes else [], 1):
        for driven in range(driving + 1):
            leg = [(driven, *rest), (driving - driven, *task)]
            days.append(([*tasks[:i], *leg, *tasks[i + 1 :]], vehicle.latest))
    least = math.inf
    for (day, latest), start in itertools.product(days, range(int(vehicle.earliest), 200)):
        clock = start
        for driving, windows, takes in day:
            clock += driving
            clock = min((max(clock, a) for a, b in windows if clock <= b), default=math.inf) + takes
            if clock > latest:
                break
        if clock <= latest:
            least = min(least, clock - start)
    return least


@pytest.mark.parametrize("seed", range(60))
def test_the_day_is_the_shortest_that_keeps_every_time(seed):
    random = np.random.default_rng(seed)
    positions, service = random.integers(-9, 10, 4), random.integers(0, 6, 4).astype(float)
    windows = (random.integers(3, 35, (4, 4)).cumsum(axis=1) + np.c_[[0, 10, 30, 50]]).reshape(
        4, 2, 2
    )
    vehicle = Vehicle(
        trips=2, end=[0, None][seed % 2], earliest=seed % 20, latest=170, reload_minutes=7
    )
    if seed % 3:
        vehicle = replace(vehicle, break_minutes=12, break_from=50, break_until=50 + seed // 4)
    hours = (5, 140 + seed)
    depots = (Depot("yard", (0, 0), *hours),)
    problem = on_a_line(positions, vehicle, service=service, windows=windows * 1.0, depots=depots)
    visits = [(0, [hours], 0), *zip(positions, windows.tolist(), service, strict=True)]
    visits.insert(3, (0, [hours], 7))
    visits += [(0, [hours], 0)] * (vehicle.end is not None)
    places = [0, *(visit[0] for visit in visits)]
    tasks = [(abs(x - was), *rest) for was, (x, *rest) in zip(places, visits, strict=False)]

    plan, least = judged(problem, [0, 1], [2, 3]), least_minutes(tasks, vehicle)
    assert plan.legal == (least < math.inf)
    if plan.legal:
        assert plan.minutes == pytest.approx(least)
        for trip in plan.trips:
            schedule = trip.schedule
            on_the_way = schedule.legs + 12 * (np.arange(3) == schedule.break_leg)
            assert schedule.arrivals[1:-1] == pytest.approx(
                schedule.departures[:-2] + on_the_way[:-1]
            )
            assert 50 <= (schedule.break_start or 50) <= vehicle.break_until
            assert (trip.departures >= trip.starts + service[trip.stops] - 1e-9).all()


def test_a_day_starts_late_rather_than_wait_and_a_late_stop_is_named():
    problem = on_a_line([10, 20], windows=np.array([[[600.0, 630]], [[700, 705]]]))
    (trip,) = judged(problem, [0, 1]).trips
    assert trip.schedule.departures[0] == 620
    assert (trip.arrivals.tolist(), trip.starts.tolist()) == ([630, 640], [630, 700])
    (fault,) = judged(problem, [1, 0]).faults
    assert fault.message == "Vehicle 1 comes too late to stop 1 at 11:50 (closes 10:30)."


@pytest.mark.parametrize(
    ("distance", "start", "leg"),
    [(240, 690, 0), (195, 735, None), (140, 700, None), (115, 690, 1)],
    ids=["on the way out", "on arriving", "on leaving", "on the way back"],
)
def test_a_break_is_taken_by_the_road_only_where_no_place_is_in_time(distance, start, leg):
    lorry = Vehicle(earliest=540, break_minutes=30, break_from=690, break_until=750)
    windows = np.array([[[0.0, 540 + distance + 30 * (distance > 150)]]])
    plan = judged(on_a_line([distance], lorry, service=np.array([20.0]), windows=windows), [0])
    schedule = plan.trips[0].schedule
    assert (plan.faults, plan.minutes) == ((), 2 * distance + 50)
    assert (schedule.break_start, schedule.break_leg) == (start, leg)


def test_pick_ups_count_along_the_whole_trip():
    problem = on_a_line([1, 2], Vehicle(capacity=10), [2, 8], pickup=np.array([5.0, 0.0]))
    assert judged(problem, [1, 0]).trips[0].schedule.aboard.tolist() == [10, 2, 5]
    assert judged(problem, [1, 0]).faults == ()
    (fault,) = judged(problem, [0, 1]).faults
    assert "carries 13 after stop 1" in fault.message


def test_the_cost_counts_the_fleet_and_the_prizes_that_are_lost():
    vehicle = Vehicle(end=None, fixed_cost=100, distance_cost=2, hour_cost=30)
    problem = on_a_line([10, 20, 30], vehicle, prizes=np.array([np.inf, 7, 9]))
    plan = judged(problem, [0, 1])
    assert (plan.faults, plan.cost) == ((), 100 + 2 * 20 + 10 + 9)
    assert (plan.summary()["left_out"], list(plan.reasons)) == (["3"], [2])
    assert [fault.rule for fault in judged(problem, [1]).faults] == ["visits"]


@pytest.mark.parametrize("rule", ["must serve 2", "together 1, 2"])
def test_rules_protect_stops_from_being_left_out(rule):
    problem = on_a_line([1, 2, 3], rules=rule, leave_out=True)
    assert judged(problem, [0, 1]).faults == ()
    assert [fault.rule for fault in judged(problem, [0, 2]).faults] == [rule]
