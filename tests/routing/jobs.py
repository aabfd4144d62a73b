"""Small random routing jobs, and their optima by enumeration."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

from roundsman.model.constraints import Apart, Ban, Constraints, Distinct, Limit, Together, TripRule
from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel, TableTravel
from roundsman.planning.checker import judge
from roundsman.routing import SearchOptions, Start, find_routes
from roundsman.settings import Settings

MEASURES = {"distance": "distance", "longest": "longest", "load-distance": "load_distance"}
RULE_KINDS = ("sizes", "upper", "lower", "ban", "together", "apart", "distinct", "python")


def make(points, demand=None, capacity=None, rules=None, geographic=False, depot=(0, 0), **fields):
    """A problem, built directly so that nothing is refused beforehand."""
    stops = Stops.from_arrays(points, demand, geographic=geographic)
    vehicle = Vehicle(
        trips=fields.pop("trips", 1),
        max_trip_distance=fields.pop("max_distance", np.inf),
        max_minutes=fields.get("max_shift_minutes", np.inf),
        weight=fields.get("vehicle_weight", 0.0),
    )
    size, matrix = fields.pop("vehicles", None), fields.pop("matrix", None)
    fleet = Fleet.of(replace(vehicle, capacity=capacity or np.inf), size)
    if isinstance(capacity, tuple):  # the last for all further vehicles
        counts = (*[1] * (len(capacity) - 1), size - len(capacity) + 1)
        fleet = Fleet(tuple(replace(vehicle, capacity=own) for own in capacity), counts)
    pace = {"speed": fields.get("speed"), "rounded": fields.get("round", False)}
    straight = StraightTravel(np.vstack([stops.coordinates, depot]), geographic, **pace)
    return Job(
        stops=stops,
        depots=(Depot("depot", depot),),
        fleet=fleet,
        travel=straight if matrix is None else TableTravel(matrix, **pace),
        service=np.full(len(stops), fields.get("service_minutes", 0.0)),
        rules=rules or Constraints(),
        objective=fields.get("objective", "distance"),
        stop_allowance=fields.pop("stop_allowance", 0.0),
        settings=Settings(**{"tidiness": 0, "threads": 1, **fields}),
    )


def scattered(count, seed=0, **fields):
    random = np.random.default_rng(seed)
    return make(random.uniform(-50, 50, (count, 2)), random.integers(1, 10, count), **fields)


def sectors(problem, count, certainty=0.9):
    """A start of equal slices around the depot, on the vehicles in turn."""
    x, y = problem.stops.coordinates.T
    labels = np.arctan2(y, x).argsort().argsort() * count // len(x)
    candidates = np.column_stack([labels, (labels + 1) % count])
    shares = np.tile([certainty, 1 - certainty], (len(x), 1))
    return Start(labels, np.arange(count) % (problem.fleet.size or count), candidates, shares)


def solved(problem, start=None, iterations=3000, seconds=None, **helpers):
    settings = problem.settings
    options = SearchOptions(settings.tidiness, seconds, iterations, settings.threads)
    plan = judge(problem, find_routes(problem, start, options, **helpers))
    assert plan.faults == ()
    return plan


def territory_of_stops(plan):
    labels = np.empty(len(plan.problem.stops), dtype=np.int64)
    for trip in plan.trips:
        labels[trip.stops] = trip.territory
    return labels


def with_rule(problem, kind, random):
    """The problem with one more random rule of this kind."""
    count, demand = len(problem.stops), problem.stops.demand
    pair, codes = random.choice(count, 2, replace=False), random.integers(-1, 3, count)
    values, unlimited = random.uniform(-0.2, 1, count).round(1), np.array([np.inf])
    rules = {
        "sizes": {"limits": (Limit(kind, demand, demand.sum() * np.array([0.3, 0.8, 0.5])),)},
        "upper": {"limits": (Limit(kind, values, np.array([count / 4])),)},
        "lower": {"limits": (Limit(kind, demand, unlimited, demand.sum() / 4),)},
        "ban": {"bans": (Ban(kind, pair, random.permutation([True, False, False])),)},
        "together": {"together": (Together(kind, pair),)},
        "apart": {"apart": (Apart(kind, pair),)},
        "distinct": {"distinct": (Distinct(kind, codes, 2, random.integers(2)),)},
        "python": {"trip_rules": (TripRule(kind, lambda stops: np.ptp(codes[stops]) - 2.0),)},
    }[kind]
    return replace(problem, rules=problem.rules + Constraints(**rules))


def optimum(problem):
    """The least objective of any legal plan; infinite if there is none."""
    settings, demand, trips = problem.settings, problem.stops.demand, problem.fleet.trips
    everywhere = np.arange(len(demand) + 1)
    depot = len(demand)
    legs = problem.travel.distances(everywhere[:, None], everywhere).tolist()

    @cache
    def driven(stops):
        """The objective and the length of the best order that is within the distance limit."""
        options = [(np.inf, np.inf)]
        for order in itertools.permutations(stops):
            length = haul = 0.0
            for here, there in itertools.pairwise((depot, *order, depot)):
                length += legs[here][there]
                haul += 0 if there == depot else demand[there] * length
            if length + problem.stop_allowance * len(stops) <= problem.fleet.max_trip_distance:
                minimise_load_distance = settings.objective == "load-distance"
                options.append(
                    (
                        haul + settings.vehicle_weight * length
                        if minimise_load_distance
                        else length,
                        length,
                    )
                )
        return min(options)

    @cache
    def day(vehicle, stops):
        costs = [np.inf]
        for numbers in itertools.product(range(trips), repeat=len(stops)):
            parts = [part for part in _groups(stops, numbers, trips) if part]
            if all(legal(vehicle, part) for part in parts):
                length = sum(driven(part)[1] for part in parts)
                minutes = 60 * length / (settings.speed or 1) + settings.service_minutes * len(
                    stops
                )
                if minutes <= (settings.max_shift_minutes or np.inf):
                    costs.append(sum(driven(part)[0] for part in parts))
        return min(costs)

    legal = cache(
        lambda vehicle, stops: _keeps_rules(problem.constraints, vehicle, np.array(stops))
    )
    total, fleet = max if settings.objective == "longest" else sum, problem.fleet.size
    return min(
        total(day(*own) for own in enumerate(_groups(range(len(demand)), vehicles, fleet)))
        for vehicles in itertools.product(range(fleet), repeat=len(demand))
    )


def _groups(items, labels, count):
    pairs = list(zip(items, labels, strict=True))
    return [tuple(item for item, own in pairs if own == label) for label in range(count)]


def _keeps_rules(rules, vehicle, stops):
    def aboard(rule):
        return np.isin(rule.stops, stops).sum()

    return all(
        [
            *(
                r.lower - 1e-9 <= r.values[stops].sum() <= r.upper_for(vehicle) + 1e-9
                for r in rules.limits
            ),
            *(r.allowed.take(vehicle, mode="clip") or not aboard(r) for r in rules.bans),
            *(aboard(r) in (0, len(r.stops)) for r in rules.together),
            *(aboard(r) <= 1 for r in rules.apart),
            *(r.lower <= len(set(r.codes[stops]) - {-1}) <= r.upper for r in rules.distinct),
            *(r.excess(stops) <= 0 for r in rules.trip_rules),
        ]
    )
