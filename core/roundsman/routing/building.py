"""The search's settings for each kind of instance, and an instance laid out as a `Search`.

No kernel imports this, so changing a setting compiles nothing again.
"""

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.model.constraints import BALANCE_BAND
from roundsman.routing.instance import Instance
from roundsman.routing.kernels import arrays
from roundsman.routing.kernels.arrays import LIFTED, NOWHERE, OVERLOAD, OVERRUN, TIME_WARP
from roundsman.routing.kernels.primitives import PLACE, NarrowArray, Record, Records, records
from roundsman.routing.kernels.segments import UNLIMITED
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
_DAY = {"clearing_share": 0.01, "refit_share": 0.5}
# Against a clock a ruin costs several times as much, and a swap of tails does not.
_TIMED = {"mean_lifted": 11, "longest_string": 7, "near": 14, "rewiring_share": 0.75}
# Plans of equal cost differ mostly in which vehicle drives a trip, when, and which way round.
TIE_BREAKING = {
    "rewiring_share": 0.1,
    "vehicle_share": 0.85,
    "turning_share": 0.2,
    "refit_share": 0,
}
_RULE_TABLES = ("allowed", "values", "lower", "upper", "weights", "mark_groups", "variety_bounds")
_SHARED = ("coupled", "timed", "may_wait", "even", "length_cost", "spacing", "big_m", "forfeit")
_SPARE_SLOTS = 16
_VERDICTS = 2**18


def _mix_of_moves(instance: Instance) -> dict[str, float]:
    """Values for the fields of `STATE` that have these names."""
    mix = _PLAIN if instance.distances.is_symmetric else _PLAIN | _ONE_WAY
    if not instance.has_day:
        return mix | _LADEN if instance.objective == "load-distance" else mix
    return mix | _DAY | {"mean_bonus": instance.unit} | (_TIMED if instance.timed else {})


def empty_search(
    instance: Instance, solution: Solution, neighbours: NarrowArray, seed: tuple[int, ...]
) -> arrays.Search:
    """Slot ``t`` is ready for the solution's trip ``t``. More slots and idle vehicles follow."""
    count, rules, distances = len(instance), instance.rules, instance.distances
    optional = instance.optional[solution.missing(count)]
    unplaced = len(optional) - (optional.sum() * 7 // 8 if len(solution) else 0)
    spare, rng = _SPARE_SLOTS + len(solution) // 4 + int(unplaced), np.random.default_rng(seed)
    vehicles = _vehicles(instance, solution, spare)
    trips = _trips(instance, solution, vehicles, spare)
    nodes = _nodes(instance, len(trips), rng)
    state = _state(instance, rng)
    state.bundled = (nodes.mate[:count] != np.arange(count)).any()
    state.straying = state.idle_cost * (trips.needed.sum() + vehicles.needed.sum())
    search = arrays.Search(
        state=state,
        nodes=nodes,
        trips=trips,
        vehicles=vehicles,
        penalties=_penalties(instance, state),
        matrix=distances.matrix,
        neighbours=neighbours,
        lifted=np.zeros(count, dtype=np.int64),
        sort_keys=np.zeros(count),
        noted_nodes=np.zeros(len(nodes), dtype=np.int64),
        noted_trips=np.zeros(len(trips), dtype=np.int64),
        noted_vehicles=np.zeros(len(vehicles), dtype=np.int64),
        stale_nodes=np.zeros(len(nodes), dtype=np.int64),
        old_trips=trips.copy(),
        old_vehicles=vehicles.copy(),
        candidates=instance.homes.candidates.astype(np.int64),
        stray_costs=instance.homes.costs.astype(np.float64),
        **{name: getattr(rules, name) for name in _RULE_TABLES},
        sums=np.zeros((len(trips), len(rules.lower))),
        mark_starts=rules.marks.indptr.astype(np.int64),
        marks=rules.marks.indices.astype(np.int64),
        mark_counts=np.zeros((len(trips), len(rules.mark_groups)), dtype=np.int32),
        variety=np.zeros((len(trips), len(rules.variety_bounds)), dtype=np.int32),
        verdicts=records(_VERDICTS if rules.trip_rules else 0, arrays.VERDICT),
        visits=_visits(instance, len(nodes)) if instance.has_day else records(0, arrays.VISIT),
        places=distances.located(len(distances.points) * instance.has_day, PLACE),
        times=distances.times,
        meter=distances.meter,
        windows=instance.windows,
        tasks=records(len(nodes) * instance.has_day, arrays.TASK),
    )
    # A read-only or strided array would make numba compile everything again.
    plain = (np.require(array, requirements=["C", "W", "ENSUREARRAY"]) for array in search[1:])
    return (arrays.DaySearch if instance.has_day else arrays.Search)(state, *plain)


def ranks_among_equals(values: IntArray) -> IntArray:
    """For each value, how many equal ones come before it."""
    return values.argsort(kind="stable").argsort() - np.sort(values).searchsorted(values)


def _vehicles(instance: Instance, solution: Solution, spare: int) -> Records:
    """The solution's vehicles, and enough idle ones of every kind."""
    homes, driving = instance.homes, solution.vehicles
    idle = np.setdiff1d(instance.vehicles, driving, assume_unique=not instance.coupled)
    if not instance.coupled:
        return instance.terms(np.concatenate([driving, idle[:spare]]))
    twins = instance.twins(np.arange(max(instance.vehicles[-1], driving.max(initial=0)) + 1))
    wanted = (ranks_among_equals(twins[idle]) < spare) | np.isin(idle, homes.wanted)
    numbers = np.union1d(driving, idle[wanted])
    vehicles = instance.terms(numbers)
    if len(instance.distances.meter):
        vehicles.stretch = 0.0
    vehicles.start += len(instance)
    vehicles.end[vehicles.end != NOWHERE] += len(instance)
    called_out = np.intersect1d(homes.owners[homes.staffed], driving)
    # Under even work all are needed, since one vehicle that does it all would be even too.
    vehicles.needed = np.isin(numbers, driving if instance.even else called_out)
    single = vehicles.needed | np.isin(numbers, homes.wanted)
    differs = (np.diff(twins[numbers]) != 0) | single[1:] | single[:-1]
    lasts = np.flatnonzero(np.append(differs, True))
    vehicles.last_twin = lasts[lasts.searchsorted(np.arange(len(numbers)))]
    return vehicles


def _trips(instance: Instance, solution: Solution, vehicles: Records, spare: int) -> Records:
    driven, homes = len(solution), instance.homes
    slots = max(min(driven + spare, int(vehicles.max_trips.sum())), 1)
    trips = records(slots, arrays.DAY_TRIP if instance.has_day else arrays.TRIP)
    trips.vehicle = np.arange(len(trips)) % len(vehicles)
    trips.territory = trips.owner = -1
    trips.territory[:driven] = solution.territories
    trips.least_stops = np.take(homes.least_stops, trips.territory, mode="wrap")
    if instance.coupled:
        trips.vehicle[:driven] = np.searchsorted(vehicles.number, solution.vehicles)
        if homes.staffed.any():
            trips.owner[:driven] = trips.vehicle[:driven]
    else:
        trips.needed = np.isin(trips.territory, np.flatnonzero(homes.staffed))
    if instance.has_day:
        _line_up(trips, vehicles, driven)
    trips.best_vehicle, trips.capacity = trips.vehicle, vehicles.capacity[trips.vehicle]
    trips.clashes = instance.rules.variety_bounds[:, 0].clip(min=0).sum()
    return trips


def _line_up(trips: Records, vehicles: Records, driven: int) -> None:
    """Put each slot on its vehicle's list. The free ones go to idle vehicles, if there are any."""
    idle, free = np.setdiff1d(np.arange(len(vehicles)), trips.vehicle[:driven]), len(trips) - driven
    if len(idle):
        trips.vehicle[driven:] = idle[np.linspace(0, len(idle) - 1, free).astype(int)]
    order = trips.vehicle.argsort(kind="stable")
    owners = trips.vehicle[order]
    trips.following[order] = np.append(np.where(np.diff(owners), NOWHERE, order[1:]), NOWHERE)
    vehicles.first = NOWHERE
    vehicles.first[owners[::-1]] = order[::-1]
    trips.origin = trips.destination = vehicles.start[trips.vehicle]
    trips.length_cost = vehicles.length_cost[trips.vehicle]


def _visits(instance: Instance, nodes: int) -> Records:
    visits, count, kinds = records(nodes, arrays.VISIT), len(instance), instance.kinds
    stops, everyone, legs = visits[:count], np.arange(count), instance.distances.legs
    stops.service, stops.pickup, stops.prize = instance.service, instance.pickup, instance.prizes
    stops.opens, stops.closes = instance.windows[:, 0, 0], instance.windows[:, -1, 1]
    if instance.objective == "load-distance":  # the search's haul leaves this much out
        stops.prize -= instance.demand * instance.distances.outward
    stops.alone, fixed = np.inf, np.where(kinds.max_trips == 1, kinds.fixed_cost, 0.0)
    ways = set(zip(kinds.start, kinds.end, kinds.length_cost, fixed, strict=True))
    for start, end, rate, fixed_cost in ways:
        back = np.minimum(legs(everyone, count + start), legs(everyone, count + end))
        length = legs(count + start, everyone) + (0.0 if end == NOWHERE else back)
        stops.alone = np.minimum(stops.alone, fixed_cost + rate * length)
    return visits


def _nodes(instance: Instance, slots: int, rng: np.random.Generator) -> Records:
    count = len(instance)
    nodes = instance.distances.located(count + slots, arrays.NODE)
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
    state, distances = records(1, arrays.STATE)[0], instance.distances
    state.seed, state.metric, state.stops = rng.integers(2**63), distances.metric, len(instance)
    for name in _SHARED:
        state[name] = getattr(instance, name)
    for name, value in _mix_of_moves(instance).items():
        state[name] = value
    state.minimise_load_distance = instance.objective == "load-distance"
    state.minimise_longest = instance.objective == "longest"
    state.tidy, state.by_vehicle = instance.homes.bind or instance.even, instance.homes.by_vehicle
    state.minimise_waiting = instance.objective == "waiting"
    state.one_way = not distances.is_symmetric
    state.directed = state.one_way or not instance.only_length_counts
    state.has_rules = instance.rules.can_be_breached
    state.limits_length = state.minimise_longest or instance.limits_length
    state.gapped = (instance.windows != instance.windows[:, :1]).any()
    state.collects, state.leaves_out = instance.pickup.any(), instance.optional.any()
    state.mean_demand = max(instance.demand.mean(), instance.pickup.mean())
    state.pace, state.typical_minutes = distances.pace, instance.spacing * distances.pace or 1.0
    state.typical_distance = instance.spacing * distances.stretch
    state.closed, state.even_band = min(distances.closed, UNLIMITED), BALANCE_BAND
    state.idle_cost, state.target, state.best_score = 2 * instance.big_m, UNLIMITED, np.inf
    if len(instance.homes.owners):
        state.extra_trip_cost, state.handover_cost = instance.big_m, instance.unit
    return state


def _penalties(instance: Instance, state: Record) -> Records:
    """Penalties start at their highest, so that the first plan is legal if it easily can be."""
    typical = np.ones(4)  # of an excess, by kind
    typical[[OVERLOAD, OVERRUN]] = state.mean_demand or 1.0, state.typical_distance
    typical[TIME_WARP] = state.typical_minutes
    penalties = records(len(typical), arrays.PENALTY)
    penalties.least = 0.1 * instance.unit / typical
    # Full trips trade stops only by way of an overload, and room is cheap beside a laden detour.
    penalties.least[OVERLOAD] *= 0.05 if state.minimise_load_distance else 1.0
    penalties.value = penalties.most = 1e4 * instance.big_m / typical
    return penalties
