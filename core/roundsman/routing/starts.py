"""Plans to start the search from: the territories, savings, strips, and tightly packed trips."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman.routing.budget import Budget
from roundsman.routing.building import ranks_among_equals
from roundsman.routing.dispatching import packed, shares_of_shift
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.primitives import records
from roundsman.routing.kernels.tours import TRIP_END, join_trips
from roundsman.routing.solution import Solution, Start
from roundsman.routing.touring import QUICK_KICKS, members, shortest_round

_BY_LENGTH = ("distance", "cost")
_GAPS_TRIED = 2
_SIZES_TRIED = 5
_RECENT_TRIPS = 8
_MOST_TO_PACK = 30_000  # packing takes quadratic time
_SAVINGS_PAIRS = 3_000_000
_SAVINGS_SECONDS = 4  # with less time than this for the starts, fewer pairs are weighed
_NEARLY_FULL = 0.95
_LAST_STOPS = 4  # about this many of a trip's stops are chosen for their demand
_CHOICES = 12  # from among this many, by trying every subset


def starting_solutions(
    instance: Instance, start: Start | None, budget: Budget
) -> Iterator[Solution]:
    """Solutions that keep the fleet, the bans and the bundles, if need be by leaving stops out."""

    def dealt(trips: list[IntArray], ordered: bool = False) -> Solution:
        return _on_vehicles(instance, _toured(instance, trips, budget, ordered))

    if start is not None and start.routes:
        yield given_solution(instance, start)
    if start is not None and len(start.vehicles):
        yield _from_territories(instance, start, budget)
        if instance.homes.bind or budget.is_over() or instance.even:
            return
    if instance.has_day:
        yield Solution.of([])  # the search puts each stop in its cheapest place
    if instance.has_windows or not instance.has_one_depot:
        return
    if instance.rules.trip_rules:
        yield dealt(_first_fit(instance, budget))
    if instance.objective in ("longest", "waiting"):
        yield dealt(_sectors(instance))
    if instance.objective == "load-distance":
        yield from (_on_vehicles(instance, trips) for trips in _banded_strips(instance))
    if instance.objective in _BY_LENGTH or not budget.is_over():
        pairs = _SAVINGS_PAIRS if instance.objective in _BY_LENGTH else _SAVINGS_PAIRS / 5
        if budget.iterations is None:
            pairs *= min(budget.seconds_left / _SAVINGS_SECONDS, 1)
        sizes = _capacities_to_try(instance)
        neighbours = int(np.clip(pairs / len(instance) / len(sizes), 6, 100))
        yield from (dealt(trips, True) for trips in _savings(instance, neighbours, sizes))
    if len(instance) <= _MOST_TO_PACK and (trips := _packed_trips(instance, budget)):
        yield dealt(trips)


def given_solution(instance: Instance, start: Start) -> Solution:
    """The start's own routes, as far as the fleet, the bans and the bundles allow."""
    routes = [route for route in start.routes if route.vehicle >= 0]
    vehicles = np.array([route.vehicle for route in routes], dtype=np.int64)
    solution = Solution.of([route.stops for route in routes], vehicles)
    repeated = np.ones(len(solution.stops), dtype=bool)
    repeated[np.unique(solution.stops, return_index=True)[1]] = False
    solution = solution.without(repeated)
    if not instance.coupled:
        solution = replace(solution, vehicles=np.arange(len(solution)))
    territories = solution.nearest_territories(start.labels, len(start.vehicles))
    return _within_hard_rules(instance, replace(solution, territories=territories))


def _from_territories(instance: Instance, start: Start, budget: Budget) -> Solution:
    """A trip for each territory. With windows it is left to the search to put each in order."""
    territories = np.arange(len(start.vehicles))
    vehicles = start.vehicles if instance.coupled else territories
    trips = members(start.labels, len(vehicles))
    if instance.has_windows:
        widths = np.ptp(instance.windows, axis=(1, 2))
        trips = [stops[widths[stops].argsort(kind="stable")] for stops in trips]
    else:
        trips = _toured(instance, trips, budget, depots=instance.terms(vehicles).start)
    solution = _within_hard_rules(instance, Solution.of(trips, vehicles, territories))
    if instance.has_windows:
        return replace(solution, ordered=False)
    return solution if start.drawn else _within_shifts(instance, solution)


def _within_shifts(instance: Instance, solution: Solution) -> Solution:
    """Where more vehicles are to be had for any trip, on as many as the shifts call for."""
    numbers = instance.vehicles
    if not len(solution) or len(numbers) < len(instance) or instance.twins(numbers).any():
        return solution
    if np.bincount(solution.vehicles, shares_of_shift(instance, solution)).max() <= 1:
        return solution
    apart = replace(solution, vehicles=np.arange(len(solution)))
    return replace(solution, vehicles=packed(instance, apart))


def _capacities_to_try(instance: Instance) -> FloatArray:
    """The largest; and where costs differ, smaller ones too, which may be the cheaper."""
    sizes = np.unique(instance.terms(instance.vehicles).capacity)[::-1]
    count = min(len(sizes), _SIZES_TRIED) if instance.objective == "cost" else 1
    return np.asarray(sizes[np.linspace(0, len(sizes) - 1, count).astype(int)])


def _toured(
    instance: Instance,
    trips: list[IntArray],
    budget: Budget,
    ordered: bool = False,
    depots: IntArray | None = None,
) -> list[IntArray]:
    """Each trip in a good order from its depot. Short ones that are ``ordered`` stay so."""

    def toured(trip: int) -> IntArray:
        stops = trips[trip]
        if ordered and (len(stops) < 40 or budget.is_over()):
            return stops
        distances = instance.distances.part(stops, 0 if depots is None else depots[trip])
        # Under a limit, repeat the tour that `tour` gave EM, which is known to be short enough.
        kicks = QUICK_KICKS if instance.limits_length and not ordered else 0
        return stops[shortest_round(distances, kicks, ordered=ordered, stopped=budget.is_over)]

    batches = [(b,) for b in np.array_split(np.arange(len(trips)), len(instance) // 5000 + 1)]
    done = run_jobs(lambda batch: list(map(toured, batch)), batches, threads=budget.threads)
    return [stops for batch in done for stops in batch]


def _first_fit(instance: Instance, budget: Budget) -> list[IntArray]:
    """Sweep round the depot, giving each stop to a recent trip that the Python rules allow it on.

    The other starts cannot see those rules. If time runs out, the remaining stops are left out.
    """
    rules = instance.rules
    values = np.column_stack([instance.demand, rules.values])
    upper = np.append(rules.capacity.max(), rules.upper.max(axis=0))

    def fits(stops: IntArray) -> bool:
        within = bool((values[stops].sum(axis=0) <= upper).all())
        return within and all(rule.excess(stops) <= 0 for rule in rules.trip_rules)

    trips: list[IntArray] = []
    for stop in instance.distances.bearings().argsort(kind="stable"):
        for index in range(len(trips))[::-1][:_RECENT_TRIPS]:
            if budget.is_over():
                return trips
            if fits(longer := np.append(trips[index], stop)):
                trips[index] = longer
                break
        else:
            trips.append(np.array([stop]))
    return trips


def _sectors(instance: Instance) -> list[IntArray]:
    """As many slices around the depot as there are vehicles, or as the capacity calls for."""
    needed = int(np.ceil(instance.demand.sum() / instance.rules.capacity.max()))
    count = min(max(len(instance.vehicles), needed), len(instance))
    return np.array_split(instance.distances.bearings().argsort(kind="stable"), count)


def _banded_strips(instance: Instance) -> Iterator[list[IntArray]]:
    """Strips through all the stops; then the same within two bands, split at a gap in range."""
    outward, bearings = instance.distances.outward, instance.distances.bearings()
    by_range = outward.argsort(kind="stable")
    nearer = np.arange(1, len(instance))
    widths = np.diff(outward[by_range]) * np.minimum(nearer, len(instance) - nearer)
    for cut in (0, *nearer[np.argsort(-widths)[:_GAPS_TRIED]]):
        bands = (band[bearings[band].argsort(kind="stable")] for band in np.split(by_range, [cut]))
        strips = [strip for band in bands for strip in _filled(instance, band)]
        yield [strip[outward[strip].argsort(kind="stable")] for strip in strips]


def _filled(instance: Instance, stops: IntArray) -> Iterator[IntArray]:
    """Cut a sequence of stops wherever the next would not fit."""
    loads: FloatArray = np.append(0.0, instance.demand[stops].cumsum())
    first = 0
    while first < len(stops):
        fitting = int(loads.searchsorted(loads[first] + instance.rules.capacity.max(), "right")) - 1
        last = max(fitting, first + 1)
        yield stops[first:last]
        first = last


def _on_vehicles(instance: Instance, trips: list[IntArray]) -> Solution:
    """Deal the trips out, the heaviest to the largest vehicles, or else to the cheapest."""
    trips = sorted(trips, key=lambda s: (instance.demand[s].sum(), len(s)), reverse=True)
    capacities = instance.terms(instance.vehicles).capacity
    largest = instance.vehicles[np.argsort(-capacities, kind="stable")]
    solution = Solution.of(trips, np.resize(largest, len(trips)))
    if instance.objective == "cost":
        solution = replace(solution, vehicles=_cheapest_vehicles(instance, solution))
    return _within_hard_rules(instance, solution)


def _cheapest_vehicles(instance: Instance, solution: Solution) -> IntArray:
    """For each trip in turn, of the vehicles with a trip left that are overloaded the least."""
    fleet, chosen = instance.terms(instance.vehicles), []
    capacities, rates = fleet.capacity.copy(), fleet.length_cost.copy()
    left, fixed = fleet.max_trips.copy(), fleet.fixed_cost.copy()
    loads = np.bincount(solution.trip_of_entry, instance.demand[solution.stops])
    for load, length in zip(loads, solution.lengths(instance.distances), strict=True):
        excess = np.where(left > 0, np.maximum(load - capacities, 0.0), np.inf)
        chosen.append(np.where(excess == excess.min(), fixed + rates * length, np.inf).argmin())
        left[chosen[-1]] -= 1
        fixed[chosen[-1]] = 0.0
    return instance.vehicles[chosen]


def _within_hard_rules(instance: Instance, solution: Solution) -> Solution:
    """Without the trips that the fleet cannot drive, and the stops that break a ban or a bundle."""
    vehicles = solution.vehicles
    within_trips = ranks_among_equals(vehicles) < instance.terms(vehicles).max_trips
    solution = solution.select(within_trips & (vehicles < len(instance.vehicles)))

    rules, trips = instance.rules, solution.trip_of_entry
    bundles = rules.bundles[solution.stops]
    trip_of_bundle = np.zeros(len(instance), dtype=np.int64)
    trip_of_bundle[bundles] = trips
    allowed = rules.allowed[rules.access[solution.stops], rules.column(solution.vehicles)[trips]]
    return solution.without(~allowed | (trip_of_bundle[bundles] != trips))


def _savings(instance: Instance, neighbours: int, sizes: FloatArray) -> Iterator[list[IntArray]]:
    """Trips within each capacity and the limits on length. Other rules are left to the search."""
    count, distances = len(instance), instance.distances.both_ways()
    near, outward = distances.neighbours(neighbours), distances.outward
    blocks = np.array_split(np.arange(count), near.size // 200_000 + 1)
    apart = np.concatenate([distances.legs(rows[:, None], near[rows]) for rows in blocks])
    saved = (outward[:, None] + outward[near] - apart).ravel()
    order, fleet = np.argsort(-saved), instance.terms(instance.vehicles)
    pairs = np.stack([order // near.shape[1], near.ravel()[order]], axis=1, dtype=np.int32)
    saved, loosest = saved[order], fleet[0]
    loosest.max_length, loosest.max_shift = fleet.max_length.max(), fleet.max_shift.max()
    for capacity in sizes:
        trips, joined = records(count, TRIP_END), np.zeros(len(pairs), dtype=bool)
        trips.load, trips.length, trips.stops = instance.demand, 2 * outward, 1
        trips.far_end, loosest.capacity = np.arange(count), capacity
        join_trips(pairs, saved, np.asarray(trips), loosest, joined)
        # Each trip is a path in this graph. It is read from the end that has the lower number.
        links = csr_array((np.ones(joined.sum()), tuple(pairs[joined].T)), shape=(count, count))
        firsts = np.flatnonzero(trips.far_end >= np.arange(count))
        steps, _, first = dijkstra(links, False, firsts, return_predecessors=True, min_only=True)
        stops = np.lexsort((steps, first))
        yield np.split(stops, np.flatnonzero(steps[stops] == 0)[1:])


def _packed_trips(instance: Instance, budget: Budget) -> list[IntArray]:
    """Fill one trip at a time around the farthest stop left. Empty unless the fleet is tight.

    Stops that find no room, or for which there is no time, are left out.
    """
    sizes, total = instance.terms(instance.vehicles).capacity, instance.demand.sum()
    if total < _NEARLY_FULL * sizes.clip(max=2 * total + 1).sum() * instance.most_trips:
        return []
    capacities = np.sort(np.repeat(sizes, instance.most_trips))[::-1]
    spare = capacities.sum() - total
    left = np.argsort(-instance.distances.outward, kind="stable")
    trips: list[IntArray] = []
    for done, capacity in enumerate(capacities):
        if not len(left) or budget.is_over():
            break
        apart = instance.distances.legs(left[0], left)
        order = apart.argsort(kind="stable")
        waste = spare / (len(capacities) - done)
        taken = order[_filling(instance.demand[left[order]], apart[order], capacity, waste)]
        trips.append(left[taken])
        spare -= capacity - instance.demand[trips[-1]].sum()
        left = np.delete(left, taken)
    return trips


def _filling(demand: FloatArray, apart: FloatArray, capacity: float, waste: float) -> IntArray:
    """The first stops, then the nearest few that leave at most ``waste``, or else the least."""
    fitting = int(demand.cumsum().searchsorted(capacity, "right"))
    if fitting == len(demand):
        return np.arange(fitting)
    head = max(fitting - _LAST_STOPS, min(fitting, 1))
    choices = np.arange(head, min(head + _CHOICES, len(demand)))
    rooms, lengths = np.array([capacity - demand[:head].sum()]), np.zeros(1)
    for stop in choices:  # subset s holds choices[b] if bit b of s is set
        rooms = np.append(rooms, rooms - demand[stop])
        lengths = np.append(lengths, lengths + apart[stop])
    wasted = np.where(rooms < 0, np.inf, np.maximum(rooms, waste))
    subset = np.where(wasted == wasted.min(), lengths, np.inf).argmin()
    return np.append(np.arange(head), choices[subset >> np.arange(len(choices)) & 1 == 1])
