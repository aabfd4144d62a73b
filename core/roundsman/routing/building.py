"""Laying a job out as the arrays of a `Search`, with trips that have no stops yet."""

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.model.problem import DEPOT
from roundsman.routing.draft import Draft
from roundsman.routing.job import Job
from roundsman.routing.records import Record, Records, Table, records
from roundsman.routing.rulebook import UNLIMITED
from roundsman.routing.search import (
    BREACH,
    LIFTED,
    NODE,
    OVERLOAD,
    OVERRUN,
    PRICE,
    STATE,
    TRIP,
    VEHICLE,
    VERDICT,
    Search,
)

_SPARE_SLOTS = 16
_VERDICTS = 2**18


def empty_search(job: Job, draft: Draft, neighbours: Table, seed: tuple[int, ...]) -> Search:
    """Slot ``t`` is ready for the draft's trip ``t``. More slots and idle vehicles follow."""
    count, rules, random = len(job), job.rules, np.random.default_rng(seed)
    spare = _SPARE_SLOTS + len(draft) // 4 + count - len(draft.stops)
    vehicles = _vehicles(job, draft, spare)
    trips = _trips(job, draft, vehicles, spare)
    nodes = _nodes(job, len(trips), random)
    state = _state(job, random)
    state.bundled = (nodes.mate[:count] != np.arange(count)).any()
    state.straying = job.dear * (trips.needed.sum() + vehicles.needed.sum())
    return Search(
        state=state,
        nodes=np.asarray(nodes),
        trips=np.asarray(trips),
        vehicles=np.asarray(vehicles),
        prices=np.asarray(_prices(job)),
        matrix=job.ground.matrix,
        neighbours=neighbours,
        lifted=np.zeros(count, dtype=np.int64),
        sort_keys=np.zeros(count),
        noted_nodes=np.zeros(len(nodes), dtype=np.int64),
        noted_trips=np.zeros(len(trips), dtype=np.int64),
        noted_vehicles=np.zeros(len(vehicles), dtype=np.int64),
        stale_nodes=np.zeros(len(nodes), dtype=np.int64),
        old_trips=np.zeros(len(trips), dtype=TRIP),
        old_vehicles=np.zeros(len(vehicles), dtype=VEHICLE),
        # Fresh copies: a read-only or strided array would make numba compile everything again.
        candidates=np.array(job.homes.candidates, dtype=np.int64, order="C"),
        stray_costs=np.array(job.homes.costs, dtype=np.float64, order="C"),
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
        verdicts=np.zeros(_VERDICTS if rules.trip_rules else 0, dtype=VERDICT),
    )


def _vehicles(job: Job, draft: Draft, spare: int) -> Records:
    """The draft's vehicles, and enough idle ones of every kind."""
    fleet = job.fleet
    idle = np.setdiff1d(fleet.numbers, draft.vehicles, assume_unique=not fleet.coupled)
    if not fleet.coupled:
        numbers = np.concatenate([draft.vehicles, idle[:spare]])
    else:
        named = max(len(job.rules.capacity), job.homes.locks.max() + 1)
        numbers = np.union1d(draft.vehicles, idle[: np.searchsorted(idle, named) + spare])
    vehicles = records(len(numbers), VEHICLE)
    vehicles.number, vehicles.column = numbers, job.rules.column(numbers)
    vehicles.capacity = job.rules.capacity[vehicles.column]
    if fleet.coupled:
        vehicles.needed = np.isin(numbers, job.homes.owners) & np.isin(numbers, draft.vehicles)
    return vehicles


def _trips(job: Job, draft: Draft, vehicles: Records, spare: int) -> Records:
    driven, tidy = len(draft), len(job.homes.owners) > 0
    trips = records(min(driven + spare, len(vehicles) * job.fleet.trips), TRIP)
    trips.vehicle = np.arange(len(trips)) % len(vehicles)
    trips.territory = trips.owner = -1
    trips.territory[:driven] = draft.territories
    if job.fleet.coupled:
        trips.vehicle[:driven] = np.searchsorted(vehicles.number, draft.vehicles)
        if tidy:
            trips.owner[:driven] = trips.vehicle[:driven]
    elif tidy:
        trips.needed = trips.territory >= 0
    trips.best_vehicle = trips.vehicle
    trips.capacity = vehicles.capacity[trips.vehicle]
    trips.clashes = job.rules.variety_bounds[:, 0].clip(min=0).sum()
    return trips


def _nodes(job: Job, slots: int, random: np.random.Generator) -> Records:
    count = len(job)
    nodes = records(count + slots, NODE)
    job.ground.locate(nodes)
    nodes.next = nodes.previous = nodes.best_next = np.arange(len(nodes))
    stops = nodes[:count]
    stops.trip, nodes.trip[count:] = LIFTED, np.arange(slots)
    stops.demand, stops.outward = job.demand, job.ground.legs(DEPOT, np.arange(count))
    stops.home, stops.lock = job.homes.territories, job.homes.locks
    stops.access, stops.mate = job.rules.access, _rings(job.rules.bundles)
    stops.key = random.integers(1, 2**63, count)
    return nodes


def _rings(bundles: IntArray) -> IntArray:
    """For each stop the next of its bundle, and for the last the first."""
    order = np.argsort(bundles, kind="stable")
    firsts = np.flatnonzero(np.diff(bundles[order], prepend=-1))
    following = np.arange(1, len(order) + 1)
    following[np.append(firsts[1:], len(order)) - 1] = firsts
    mates = np.empty_like(order)
    mates[order] = order[following]
    return mates


def _state(job: Job, random: np.random.Generator) -> Record:
    state = records(1, STATE)[0]
    state.seed = random.integers(2**63)
    state.metric, state.stops = job.ground.metric, len(job)
    state.hauling, state.levelling = job.objective == "load-distance", job.objective == "longest"
    state.directed = not job.only_length_counts
    state.coupled, state.max_trips = job.fleet.coupled, job.fleet.trips
    state.tidy = job.homes.bind
    state.ruled = job.rules.can_be_breached
    state.measured = state.levelling or job.limits_length
    state.max_length, state.allowance = job.max_length, job.allowance
    state.max_shift, state.service = job.max_shift, job.service
    state.length_cost, state.dear, state.spacing = job.length_cost, job.dear, job.spacing
    if len(job.homes.owners):
        state.extra_trip_cost, state.handover_cost = job.dear, job.unit
    state.mean_demand = job.demand.mean()
    state.target, state.best_score = UNLIMITED, np.inf
    return state


def _prices(job: Job) -> Records:
    """Prices start at their highest, so that the first plan is legal if it easily can be."""
    typical = np.zeros(3)
    typical[[OVERLOAD, OVERRUN, BREACH]] = job.demand.mean() or 1.0, job.spacing, 1.0
    prices = records(3, PRICE)
    prices.least = 0.1 * job.unit / typical
    prices.value = prices.most = 1e4 * job.dear / typical
    return prices
