"""Small random working days with their features mixed, and their optima by enumeration."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from roundsman.errors import NoPlanError
from roundsman.model.constraints import Constraints
from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel, TableTravel
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.settings import Settings
from tests.routing.jobs import solved, with_rule

OBJECTIVES = ("cost", "distance", "longest", "load-distance")


def random_day(seed, count, vehicles=2, rule=None, **fields):
    """Each feature is there about half of the time. ``fields`` overrule the draw."""
    random = np.random.default_rng(seed)

    def sometimes(value, otherwise, chance=0.5):
        return value if random.random() < chance else otherwise

    def vehicle():
        start, share = int(random.integers(2)), count / vehicles
        return Vehicle(
            capacity=float(round(share * random.uniform(4, 9))),
            trips=sometimes(2, 1),
            max_trip_distance=sometimes(80 + 25 * share, np.inf, 0.2),
            max_distance=sometimes(100 + 30 * share, np.inf, 0.2),
            weight=float(random.integers(5)),
            start=start,
            end=sometimes(start, sometimes(None, 1 - start)),
            earliest=sometimes(float(random.integers(60)), 0.0),
            latest=sometimes(horizon + 80, np.inf),
            max_minutes=sometimes(horizon * random.uniform(0.7, 1), np.inf),
            reload_minutes=sometimes(15.0, 0.0),
            break_minutes=sometimes(25.0, 0.0),
            break_from=0.35 * horizon,
            break_until=0.55 * horizon,
            fixed_cost=sometimes(float(random.integers(80)), 0.0),
            distance_cost=random.uniform(0.5, 2),
            hour_cost=sometimes(30.0, 0.0),
        )

    horizon = 150 + 50 * count / vehicles
    points = random.uniform(-30, 30, (count + 2, 2))
    stops = Stops.from_arrays(points[:count], random.integers(1, 10, count))
    edges = np.sort(random.uniform(0, horizon, (count, 4)), axis=1).round()
    edges += [0, 30, 40, 60]
    windows = sometimes(edges.reshape(count, 2, 2), edges[:, None, 1:3])
    windows[random.random(count) < 0.3] = -np.inf, np.inf
    lengths = np.linalg.norm(points[:, None] - points, axis=2)
    table, times = lengths * random.uniform(1, 1.4, (2, *lengths.shape))
    closed = sometimes(random.random(table.shape) < 0.1, False) & (lengths > 0)
    table, times = np.where(closed, np.inf, table), np.where(closed, np.inf, times)
    straight = StraightTravel(points, False, speed=60, dimacs=sometimes(True, False))
    prizes = np.where(random.random(count) < 0.6, random.uniform(10, 90, count), np.inf)
    hours = sometimes((20.0, horizon + 100), ())
    drawn = {
        "stops": stops,
        "depots": (Depot("A", tuple(points[-2])), Depot("B", tuple(points[-1]), *hours)),
        "fleet": Fleet(tuple(vehicle() for _ in range(vehicles)), (1,) * vehicles),
        "travel": sometimes(straight, TableTravel(table, speed=50, times=sometimes(times, None))),
        "service": random.integers(0, 12, count).astype(float),
        "windows": sometimes(windows, None, 0.8),
        "pickup": sometimes(random.integers(0, 9, count).astype(float), None),
        "prizes": sometimes(prizes, None, 0.3),
        "leave_out": sometimes(True, False, 0.3),
        "objective": OBJECTIVES[seed % 4],
        "settings": Settings(tidiness=0, threads=1),
    }
    problem = Job(**drawn | fields)
    return with_rule(problem, rule, random) if rule else problem


def rank(plan):
    """What the search lowers: the stops left out without a prize, and then the objective."""
    prizes = plan.problem.prizes
    unpaid = len(plan.left_out) if prizes is None else np.isinf(prizes[plan.left_out]).sum()
    return int(unpaid), plan.objective


def best_rank(problem):
    """Of all the plans that the checker passes; None if there is none."""
    count, fleet = len(problem.stops), problem.fleet
    by_day = replace(problem, leave_out=True, prizes=None, rules=Constraints())

    @cache
    def days(vehicle, stops):
        """The ways to drive these stops that are legal but for the rules, the best first."""
        if not stops:
            return [[]]
        cuts = range(len(stops) if fleet.vehicle(vehicle).trips > 1 else 1)
        ways = (
            [Route(vehicle, trip) for trip in np.split(np.array(order), [cut]) if len(trip)]
            for order in itertools.permutations(stops)
            for cut in cuts
        )
        plans = [plan for way in ways if (plan := judge(by_day, way)).legal]
        best = {}  # rules see which stops share a trip, and not their order
        for plan in sorted(plans, key=lambda plan: plan.objective):
            trips = frozenset(frozenset(route.stops.tolist()) for route in plan.routes)
            best.setdefault(trips if problem.rules else None, list(plan.routes))
        return list(best.values())

    choices = [range(-int(optional), fleet.size) for optional in problem.optional]
    ranks = []
    for owners in itertools.product(*choices):
        shares = [tuple(s for s in range(count) if owners[s] == v) for v in range(fleet.size)]
        for ways in itertools.product(*(days(*share) for share in enumerate(shares))):
            plan = judge(problem, itertools.chain(*ways))
            ranks += [rank(plan)] * plan.legal
    return min(ranks, default=None)


def assert_optimal(problem):
    if (best := best_rank(problem)) is None:
        with pytest.raises(NoPlanError):
            solved(problem, iterations=100)
    else:
        assert rank(solved(problem, iterations=2000)) == pytest.approx(best, rel=1e-5)
