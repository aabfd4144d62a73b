"""The search's settings for each kind of instance, and an instance laid out as a `Search`.

No kernel imports this, so changing a setting compiles nothing again.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.model.constraints import BALANCE_BAND
from roundsman.routing.day import KIND, Day
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.legs import PLACE
from roundsman.routing.kernels.records import NarrowArray, Record, Records, records
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.search import arrays
from roundsman.routing.search.arrays import (
    BREACH,
    LIFTED,
    NOWHERE,
    OVERLOAD,
    OVERRUN,
    TIME_WARP,
    DaySearch,
    Search,
)
from roundsman.routing.solution import Solution

_PLAIN = {
    "mean_lifted": 7,
    "longest_string": 5,
    "near": 20,
    "always_asked": 2,
    "rewiring_share": 0.6,
    "vehicle_share": 0.03,
    "cross_share": 0.5,
    "longest_crossing": 0.5,
}
# On one-way streets few stretches can turn round, and a far neighbour may still lie on the way.
_ONE_WAY = {"always_asked": 20, "rewiring_share": 0.25}
# Laden trips are full and run side by side, so most is gained by swapping stretches of equal load.
_LADEN = {
    "mean_lifted": 8,
    "longest_string": 9,
    "near": 12,
    "rewiring_share": 0.8,
    "cross_share": 0.75,
    "longest_crossing": 1.0,
}
_DAY = {"clearing_share": 0.01, "refit_share": 0.5, "most_recalled": 20}
# Against a clock a ruin costs several times as much, and a swap of tails does not.
_TIMED = {"mean_lifted": 8, "longest_string": 7, "near": 14, "rewiring_share": 0.75}
# Plans of equal cost differ mostly in which vehicle drives a trip, when, and which way round.
TIE_BREAKING = {
    "rewiring_share": 0.1,
    "vehicle_share": 0.85,
    "turning_share": 0.2,
    "refit_share": 0,
}
_SPARE_SLOTS = 16
_VERDICTS = 2**18


def mix_of_moves(instance: Instance) -> dict[str, float]:
    """Values for the fields of `STATE` and `DAY_STATE` that have these names."""
    mix = _PLAIN if instance.distances.is_symmetric else _PLAIN | _ONE_WAY
    if instance.day is None:
        return mix | _LADEN if instance.objective == "load-distance" else mix
    return mix | _DAY | {"mean_bonus": instance.unit} | (_TIMED if instance.day.timed else {})


class Schedule(NamedTuple):
    """How temperatures, penalties and regions are set."""

    hottest_effort: float = 200  # iterations per stop, beyond which the start is no hotter
    least_fall: float = 0.0  # of the penalties of broken limits, however large the plan
    overload_penalty: float = 1.0  # times the usual least
    sector_share: float = 0.3  # of the rounds, whose regions are sectors round the depot


# Full trips trade stops only by way of an overload, and room is worth little beside a laden detour.
_LADEN_SCHEDULE = Schedule(
    hottest_effort=1800, least_fall=0.004, overload_penalty=0.05, sector_share=0.9
)


def schedule(instance: Instance) -> Schedule:
    return _LADEN_SCHEDULE if instance.objective == "load-distance" else Schedule()


def empty_search(
    instance: Instance, solution: Solution, neighbours: NarrowArray, seed: tuple[int, ...]
) -> Search:
    """Slot ``t`` is ready for the solution's trip ``t``. More slots and idle vehicles follow."""
    count, rules, rng = len(instance), instance.rules, np.random.default_rng(seed)
    optional = instance.optional[solution.missing(count)]
    unplaced = len(optional) - (optional.sum() * 7 // 8 if len(solution) else 0)
    spare, day = _SPARE_SLOTS + len(solution) // 4 + int(unplaced), instance.day
    vehicles = _vehicles(instance, solution, spare)
    trips = _trips(instance, solution, vehicles, spare)
    nodes = _nodes(instance, len(trips), rng)
    state = _state(instance, rng)
    state.bundled = (nodes.mate[:count] != np.arange(count)).any()
    state.straying = state.idle_cost * (trips.needed.sum() + vehicles.needed.sum())
    places = records(len(instance.distances.points) if day else 0, PLACE)
    instance.distances.locate(places)
    return (DaySearch if day else Search)(
        state=state,
        nodes=np.asarray(nodes),
        trips=np.asarray(trips),
        vehicles=np.asarray(vehicles),
        penalties=np.asarray(_penalties(instance)),
        matrix=instance.distances.matrix,
        neighbours=neighbours,
        lifted=np.zeros(count, dtype=np.int64),
        sort_keys=np.zeros(count),
        noted_nodes=np.zeros(len(nodes), dtype=np.int64),
        noted_trips=np.zeros(len(trips), dtype=np.int64),
        noted_vehicles=np.zeros(len(vehicles), dtype=np.int64),
        stale_nodes=np.zeros(len(nodes), dtype=np.int64),
        old_trips=np.zeros(len(trips), dtype=np.asarray(trips).dtype),
        old_vehicles=np.zeros(len(vehicles), dtype=np.asarray(vehicles).dtype),
        # Fresh copies: a read-only or strided array would make numba compile everything again.
        candidates=np.array(instance.homes.candidates, dtype=np.int64, order="C"),
        stray_costs=np.array(instance.homes.costs, dtype=np.float64, order="C"),
        allowed=rules.allowed.copy(),
        values=rules.values.copy(),
        sums=np.zeros((len(trips), len(rules.lower))),
        lower=rules.lower.copy(),
        upper=rules.upper.copy(),
        weights=rules.weights.copy(),
        mark_starts=rules.marks.indptr.astype(np.int64),
        marks=rules.marks.indices.astype(np.int64),
        mark_groups=rules.mark_groups.copy(),
        mark_counts=np.zeros((len(trips), len(rules.mark_groups)), dtype=np.int32),
        variety=np.zeros((len(trips), len(rules.variety_bounds)), dtype=np.int32),
        variety_bounds=rules.variety_bounds.copy(),
        verdicts=np.zeros(_VERDICTS if rules.trip_rules else 0, dtype=arrays.VERDICT),
        visits=np.asarray(_visits(instance, len(nodes))),
        places=np.asarray(places),
        times=instance.distances.times,
        windows=np.array(day.windows, order="C") if day else np.zeros((0, 0, 0)),
        tasks=np.zeros(len(nodes) if day else 0, dtype=arrays.TASK),
    )


def _vehicles(instance: Instance, solution: Solution, spare: int) -> Records:
    """The solution's vehicles, and enough idle ones of every kind."""
    pool = instance.pool
    idle = np.setdiff1d(pool.numbers, solution.vehicles, assume_unique=not pool.coupled)
    if not pool.coupled:
        numbers = np.concatenate([solution.vehicles, idle[:spare]])
    elif instance.day:
        twins = instance.twins(idle)
        rank = twins.argsort(kind="stable").argsort() - np.sort(twins).searchsorted(twins)
        wanted = (rank < spare) | np.isin(idle, instance.homes.locks)
        numbers = np.union1d(solution.vehicles, idle[wanted])
    else:
        named = max(len(instance.rules.capacity), int(instance.homes.locks.max()) + 1)
        numbers = np.union1d(solution.vehicles, idle[: np.searchsorted(idle, named) + spare])
    vehicles = records(len(numbers), arrays.DAY_VEHICLE if instance.day else arrays.VEHICLE)
    vehicles.number, vehicles.column = numbers, instance.rules.column(numbers)
    instance.write_limits(vehicles, vehicles.column)
    if pool.coupled:
        called_out = instance.homes.owners[instance.homes.staffed]
        vehicles.needed = np.isin(numbers, np.intersect1d(called_out, solution.vehicles))
    if instance.day:
        _write_terms(instance, instance.day, solution, vehicles)
    return vehicles


def _write_terms(instance: Instance, day: Day, solution: Solution, vehicles: Records) -> None:
    numbers, kinds = vehicles.number, day.kinds[day.kind_of[vehicles.number]]
    for name in KIND.names or ():
        vehicles[name] = kinds[name]
    vehicles.max_length = np.minimum(vehicles.max_length, instance.distances.closed / 2)
    vehicles.start += len(instance)
    vehicles.end = np.where(kinds.end < 0, NOWHERE, kinds.end + len(instance))
    if day.even:  # one vehicle that does it all would be even too
        vehicles.needed = np.isin(numbers, solution.vehicles)
    single = vehicles.needed | np.isin(numbers, instance.homes.locks)
    differs = (np.diff(instance.twins(numbers)) != 0) | single[1:] | single[:-1]
    lasts = np.flatnonzero(np.append(differs, True))
    vehicles.last_twin = lasts[lasts.searchsorted(np.arange(len(numbers)))]


def _trips(instance: Instance, solution: Solution, vehicles: Records, spare: int) -> Records:
    driven, homes = len(solution), instance.homes
    slots = max(min(driven + spare, int(instance.max_trips(vehicles.number).sum())), 1)
    trips = records(slots, arrays.DAY_TRIP if instance.day else arrays.TRIP)
    trips.vehicle = np.arange(len(trips)) % len(vehicles)
    trips.territory = trips.owner = -1
    trips.territory[:driven] = solution.territories
    trips.least_stops = homes.least_stops.take(trips.territory, mode="wrap")
    if instance.pool.coupled:
        trips.vehicle[:driven] = np.searchsorted(vehicles.number, solution.vehicles)
        if homes.staffed.any():
            trips.owner[:driven] = trips.vehicle[:driven]
    else:
        trips.needed = np.isin(trips.territory, np.flatnonzero(homes.staffed))
    if instance.day:
        _line_up(trips, vehicles, driven)
    trips.best_vehicle = trips.vehicle
    trips.capacity = vehicles.capacity[trips.vehicle]
    trips.clashes = instance.rules.variety_bounds[:, 0].clip(min=0).sum()
    return trips


def _line_up(trips: Records, vehicles: Records, driven: int) -> None:
    """Put each slot on its vehicle's list. The free ones go to idle vehicles, if there are any."""
    idle = np.setdiff1d(np.arange(len(vehicles)), trips.vehicle[:driven])
    if len(idle):
        trips.vehicle[driven:] = idle[
            np.linspace(0, len(idle) - 1, len(trips) - driven).astype(int)
        ]
    order = trips.vehicle.argsort(kind="stable")
    owners = trips.vehicle[order]
    trips.following[order] = np.append(np.where(np.diff(owners), NOWHERE, order[1:]), NOWHERE)
    vehicles.first = NOWHERE
    vehicles.first[owners[::-1]] = order[::-1]
    trips.origin = trips.destination = vehicles.start[trips.vehicle]
    trips.length_cost = vehicles.length_cost[trips.vehicle]


def _visits(instance: Instance, nodes: int) -> Records:
    visits = records(nodes if instance.day else 0, arrays.VISIT)
    if day := instance.day:
        stops = visits[: len(instance)]
        stops.service, stops.pickup, stops.prize = day.service, day.pickup, day.prizes
        stops.opens, stops.closes = day.windows[:, 0, 0], day.windows[:, -1, 1]
        if instance.objective == "load-distance":  # the search's haul leaves this much out
            stops.prize -= instance.demand * instance.distances.outward
        stops.alone = day.lone_trip_bounds(instance.distances)
    return visits


def _nodes(instance: Instance, slots: int, rng: np.random.Generator) -> Records:
    count = len(instance)
    nodes = records(count + slots, arrays.NODE)
    instance.distances.locate(nodes)
    nodes.next = nodes.previous = nodes.best_next = np.arange(len(nodes))
    stops = nodes[:count]
    stops.trip, nodes.trip[count:] = LIFTED, np.arange(slots)
    stops.demand, stops.outward = instance.demand, instance.distances.outward
    stops.home, stops.lock = instance.homes.territories, instance.homes.locks
    stops.access, stops.mate = instance.rules.access, _rings(instance.rules.bundles)
    stops.key = rng.integers(1, 2**63, count)
    return nodes


def _rings(bundles: IntArray) -> IntArray:
    """For each stop the next of its bundle, and for the last the first."""
    order = np.argsort(bundles, kind="stable")
    firsts = np.flatnonzero(np.diff(bundles[order], prepend=-1))
    following = np.roll(order, -1)
    following[np.roll(firsts, -1) - 1] = order[firsts]
    return following[order.argsort()]


def _state(instance: Instance, rng: np.random.Generator) -> Record:
    state = records(1, arrays.DAY_STATE if instance.day else arrays.STATE)[0]
    state.seed = rng.integers(2**63)
    state.metric, state.stops = instance.distances.metric, len(instance)
    state.minimise_load_distance = instance.objective == "load-distance"
    state.minimise_longest = instance.objective == "longest"
    state.closed = min(instance.distances.closed, UNLIMITED)
    state.one_way = not instance.distances.is_symmetric
    state.directed = not instance.only_length_counts
    state.coupled, state.max_trips = instance.pool.coupled, instance.pool.trips
    state.tidy = instance.homes.bind
    state.has_rules = instance.rules.can_be_breached
    state.limits_length = state.minimise_longest or instance.limits_length
    state.length_cost, state.spacing = instance.length_cost, instance.spacing
    if len(instance.homes.owners):
        state.extra_trip_cost, state.handover_cost = instance.big_m, instance.unit
    state.big_m, state.mean_demand = instance.big_m, _typical_load(instance)
    state.idle_cost, state.target, state.best_score = 2 * instance.big_m, UNLIMITED, np.inf
    for name, value in mix_of_moves(instance).items():
        state[name] = value
    if day := instance.day:
        state.timed, state.pace, state.typical_minutes = (
            day.timed,
            day.pace,
            _typical_minutes(instance),
        )
        state.gapped = (day.windows != day.windows[:, :1]).any()
        state.collects, state.leaves_out, state.forfeit = (
            day.pickup.any(),
            day.optional.any(),
            day.forfeit,
        )
        state.even, state.even_band = day.even, BALANCE_BAND
        state.tidy |= day.even
    return state


def _typical_load(instance: Instance) -> float:
    return float(max(instance.demand.mean(), instance.day.pickup.mean() if instance.day else 0.0))


def _typical_minutes(instance: Instance) -> float:
    return (instance.spacing * instance.day.pace if instance.day else 0.0) or 1.0


def _penalties(instance: Instance) -> Records:
    """Penalties start at their highest, so that the first plan is legal if it easily can be."""
    typical = np.zeros(4)
    typical[[OVERLOAD, OVERRUN]] = _typical_load(instance) or 1.0, instance.spacing
    typical[[BREACH, TIME_WARP]] = 1.0, _typical_minutes(instance)
    penalties = records(len(typical), arrays.PENALTY)
    penalties.least = 0.1 * instance.unit / typical
    penalties.least[OVERLOAD] *= schedule(instance).overload_penalty
    penalties.value = penalties.most = 1e4 * instance.big_m / typical
    return penalties
