"""Plans to start the search from: the territories, savings, and strips that point at the depot."""

from collections.abc import Iterator

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman.model.problem import DEPOT
from roundsman.routing.budget import Budget
from roundsman.routing.draft import Draft
from roundsman.routing.job import Job
from roundsman.routing.packing import packed_trips
from roundsman.routing.savings import savings_trips
from roundsman.routing.start import Start
from roundsman.routing.touring import QUICK_KICKS, lightest_order, members, shortest_round

_GAPS_TRIED = 2
_RECENT_TRIPS = 8
_MOST_TO_PACK = 30_000  # packing takes quadratic time
_SAVINGS_PAIRS = 3_000_000
_SAVINGS_SECONDS = 4  # with less time than this for the starts, fewer pairs are weighed


def starting_drafts(job: Job, start: Start | None, budget: Budget, threads: int) -> Iterator[Draft]:
    """Drafts that keep the fleet, the bans and the bundles, if need be by leaving stops out."""
    if start is not None:
        vehicles = start.vehicles if job.fleet.coupled else np.arange(len(start.vehicles))
        trips = _toured(job, members(start.labels, len(vehicles)), budget, threads)
        yield _sound(job, Draft.of(trips, vehicles, np.arange(len(vehicles))))
        if job.homes.bind or budget.is_over():
            return
    if job.rules.trip_rules:
        yield _on_vehicles(job, _toured(job, _first_fit(job, budget), budget, threads))
    if job.objective == "longest":
        yield _on_vehicles(job, _toured(job, _sectors(job), budget, threads))
    if job.objective == "load-distance":
        yield from (_on_vehicles(job, trips) for trips in _banded_strips(job))
    if job.objective == "distance" or not budget.is_over():
        pairs = _SAVINGS_PAIRS if job.objective == "distance" else _SAVINGS_PAIRS / 5
        if budget.iterations is None:
            pairs *= min(budget.seconds_left / _SAVINGS_SECONDS, 1)
        trips = savings_trips(job, int(np.clip(pairs / len(job), 6, 100)))
        yield _on_vehicles(job, _toured(job, trips, budget, threads, ordered=True))
    if len(job) <= _MOST_TO_PACK and (trips := packed_trips(job, budget)):
        yield _on_vehicles(job, _toured(job, trips, budget, threads))


def _toured(
    job: Job, trips: list[IntArray], budget: Budget, threads: int, ordered: bool = False
) -> list[IntArray]:
    def toured(stops: IntArray) -> IntArray:
        if ordered and (len(stops) < 40 or budget.is_over()):
            return stops
        ground = job.ground.part(stops)
        # Under a limit, a territory gets the very tour by which it was found to be short enough.
        kicks = QUICK_KICKS if job.limits_length and not ordered else 0
        order = shortest_round(ground, kicks, ordered=ordered, interrupted=budget.is_over)
        if job.objective == "load-distance" and not job.limits_length:
            order = lightest_order(ground, order, job.demand[stops], job.length_cost)
        return stops[order]

    def batch(first: int, last: int) -> list[IntArray]:
        return [toured(stops) for stops in trips[first:last]]

    size = 1 + 5000 * len(trips) // len(job)
    batches = [(first, first + size) for first in range(0, len(trips), size)]
    return [stops for done in run_jobs(batch, batches, threads=threads) for stops in done]


def _first_fit(job: Job, budget: Budget) -> list[IntArray]:
    """Sweep round the depot, giving each stop to a recent trip that the Python rules allow it on.

    The other starts cannot see those rules. If time runs out, the remaining stops are left out.
    """
    rules = job.rules
    values = np.column_stack([job.demand, rules.values])
    upper = np.append(rules.capacity.max(), rules.upper.max(axis=0))

    def fits(stops: IntArray) -> bool:
        within = bool((values[stops].sum(axis=0) <= upper).all())
        return within and all(rule.excess(stops) <= 0 for rule in rules.trip_rules)

    trips: list[IntArray] = []
    for stop in job.ground.bearings().argsort(kind="stable"):
        for index in range(len(trips))[::-1][:_RECENT_TRIPS]:
            if budget.is_over():
                return trips
            if fits(longer := np.append(trips[index], stop)):
                trips[index] = longer
                break
        else:
            trips.append(np.array([stop]))
    return trips


def _sectors(job: Job) -> list[IntArray]:
    """As many slices around the depot as there are vehicles, or as the capacity calls for."""
    count = max(len(job.fleet.numbers), int(np.ceil(job.demand.sum() / job.rules.capacity.max())))
    return np.array_split(job.ground.bearings().argsort(kind="stable"), min(count, len(job)))


def _banded_strips(job: Job) -> Iterator[list[IntArray]]:
    """Strips through all the stops; and those with the stops beyond a wide gap in range apart."""
    outward, bearings = job.ground.legs(DEPOT, np.arange(len(job))), job.ground.bearings()
    by_range = outward.argsort(kind="stable")
    nearer = np.arange(1, len(job))
    widths = np.diff(outward[by_range]) * np.minimum(nearer, len(job) - nearer)
    for cut in (0, *nearer[np.argsort(-widths)[:_GAPS_TRIED]]):
        bands = (band[bearings[band].argsort(kind="stable")] for band in np.split(by_range, [cut]))
        strips = [strip for band in bands for strip in _filled(job, band)]
        yield [strip[outward[strip].argsort(kind="stable")] for strip in strips]


def _filled(job: Job, stops: IntArray) -> Iterator[IntArray]:
    """Cut a sequence of stops wherever the next would not fit."""
    loads: FloatArray = np.append(0.0, job.demand[stops].cumsum())
    first = 0
    while first < len(stops):
        fitting = int(loads.searchsorted(loads[first] + job.rules.capacity.max(), "right")) - 1
        last = max(fitting, first + 1)
        yield stops[first:last]
        first = last


def _on_vehicles(job: Job, trips: list[IntArray]) -> Draft:
    """Deal the trips out, the heaviest to the largest vehicles."""
    loads = [(job.demand[stops].sum(), len(stops)) for stops in trips]
    order = sorted(range(len(trips)), key=loads.__getitem__, reverse=True)
    numbers = job.fleet.numbers
    largest = numbers[np.argsort(-job.rules.capacity[job.rules.column(numbers)], kind="stable")]
    return _sound(job, Draft.of([trips[trip] for trip in order], np.resize(largest, len(trips))))


def _sound(job: Job, draft: Draft) -> Draft:
    """Without the trips that the fleet cannot drive, and the stops that break a ban or a bundle."""
    order = draft.vehicles.argsort(kind="stable")
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(order)) - draft.vehicles[order].searchsorted(
        draft.vehicles[order]
    )
    draft = draft.select((earlier < job.fleet.trips) & (draft.vehicles < len(job.fleet.numbers)))

    rules, trips = job.rules, draft.trip_of_entry
    bundles = rules.bundles[draft.stops]
    trip_of_bundle = np.zeros(len(job), dtype=np.int64)
    trip_of_bundle[bundles] = trips
    allowed = rules.allowed[rules.access[draft.stops], rules.column(draft.vehicles)[trips]]
    return draft.without(~allowed | (trip_of_bundle[bundles] != trips))
