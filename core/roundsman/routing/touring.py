"""A good driving order for the stops of one trip."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import Constraints
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.problem import Problem
from roundsman.routing.annealer import Annealer
from roundsman.routing.budget import Budget
from roundsman.routing.distances import DEPOT, Distances, needs_metering
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.primitives import PLACE, records
from roundsman.routing.kernels.tours import RING_STATE, Ring, follow_nearest, shorten
from roundsman.routing.solution import Solution

QUICK_KICKS = 30
_ITERATIONS_PER_STOP = 20
_MOST_TO_FOLLOW = 50_000  # following the nearest place takes quadratic time


def tour(problem: Problem, stops: IntArray, vehicle: int = 0, *, timed: bool = True) -> IntArray:
    """``stops`` in a good driving order, found quickly and the same every time.

    It is meant as the vehicle's only trip, and keeps the windows and the peak load if it can. With
    ``timed`` off it is only a short round from the vehicle's start, which is quicker to find.
    """
    stops, driver = np.sort(np.asarray(stops, dtype=np.int64)), problem.fleet.vehicle(vehicle)
    distances = Distances.of(problem, stops, [driver.start], timed=False)
    order = shortest_round(distances, QUICK_KICKS)
    if problem.objective == "load-distance" and driver.max_trip_distance == np.inf:
        order = _lightest_order(distances, order, problem.stops.demand[stops], driver.weight)
    by_order = problem.may_wait or problem.pickup is not None or driver.end != driver.start
    by_order |= problem.travel.has_closed_legs or needs_metering(problem)
    by_order |= problem.objective == "waiting"
    if timed and len(stops) > 1 and by_order:
        order = _annealed(problem, stops, driver, order)
    return stops[order]


def _annealed(problem: Problem, stops: IntArray, driver: Vehicle, order: IntArray) -> IntArray:
    """At the highest penalties, so that a trip that cannot be legal comes as close as it can.

    No limit is kept that every order of these stops would break.
    """
    collected = 0.0 if problem.pickup is None else problem.pickup[stops].sum()
    capacity = max(driver.capacity, problem.stops.demand[stops].sum(), collected)
    fleet = Fleet.of(replace(driver, trips=1, capacity=capacity), 1)
    alone = replace(problem, fleet=fleet, rules=Constraints(), even_minutes=False)
    instance = Instance.of(replace(alone, prizes=None, leave_out=False), None, only=stops)
    if not instance.most_trips:
        return order
    annealer = Annealer(instance, Solution.of([order]), instance.neighbours())
    budget = Budget(np.inf, _ITERATIONS_PER_STOP * (len(order) + 10))
    annealer.cool(budget, 0.3 * instance.unit, 0.01 * instance.unit)
    return annealer.best().solution.stops


def members(labels: IntArray, count: int) -> list[IntArray]:
    """The positions that hold each of the labels from 0 to ``count − 1``."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(count + 1)))[1:-1]


def shortest_round(
    distances: Distances,
    kicks: int,
    *,
    ordered: bool = False,
    seed: int = 0,
    stopped: Callable[[], bool] = bool,
) -> IntArray:
    """An order of the stops; no longer than their own if they are ``ordered``."""
    order = given = np.arange(len(distances))

    def shortened(ring: Ring) -> IntArray:
        ring.state.seed = seed
        ring.state.kicks = kicks if len(distances) > 3 else 0
        while ring.state.waiting or ring.state.kicks:
            ring.state.work = 500_000  # steps between looks at the clock
            shorten(ring)
            if stopped():
                break
        return np.roll(ring.order, -ring.position[DEPOT])[1:]

    if len(distances) > 2 and (distances.is_symmetric or not ordered):
        order = shortened(_ring(distances.both_ways(), ordered))
    if distances.is_symmetric:
        return order
    order = min([order, order[::-1], given], key=lambda order: float(distances.along(order).sum()))
    return order[shortened(_ring(distances.part(order), ordered=True))]


def _lightest_order(
    distances: Distances, order: IntArray, demand: FloatArray, vehicle_weight: float
) -> IntArray:
    """Whichever has the least load-distance: ``order``, its reverse, or nearest stop first."""

    def load_distance(order: IntArray) -> float:
        aboard = np.append(demand[order][::-1].cumsum()[::-1], 0.0) + vehicle_weight
        return float(distances.along(order) @ aboard)

    outwards = order[distances.legs(DEPOT, order).argsort(kind="stable")]
    return min([order, order[::-1], outwards], key=load_distance)


def _ring(distances: Distances, ordered: bool) -> Ring:
    """A first round: the stops' own order, or else by the nearest place or along a k-d tree."""
    size, state = len(distances) + 1, records(1, RING_STATE)[0]
    state.metric, state.waiting = distances.metric, size
    state.one_way = not distances.is_symmetric
    state.least_gain = 1e-11 * distances.matrix.max(initial=distances.outward.max())
    follow, order = not ordered and size <= _MOST_TO_FOLLOW, np.arange(size)
    if not (ordered or follow):
        order[:] = KDTree(distances.points).indices
    ring = Ring(
        state=state,
        nodes=np.asarray(distances.located(size, PLACE)),
        matrix=distances.matrix,
        neighbours=distances.neighbours(10, with_depot=True),
        order=order,
        position=np.argsort(order),
        stack=order.copy(),
        stacked=np.ones(size, dtype=bool),
        log=np.zeros((500, 2), dtype=np.int64),
    )
    if follow:
        follow_nearest(ring)
    return ring
