"""Stops that already have a home, on the vehicle of an earlier plan or in a zone."""

import heapq
from collections.abc import Callable
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.assignment.rounding import round_memberships
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import BALANCE, TOLERANCE, Ban, Constraints
from roundsman.model.problem import Job, Problem
from roundsman.preparation import trip_counts
from roundsman.routing.touring import members
from roundsman.territories import serving

KEEP, ZONES = "the plan to keep", "the zones"  # the names of their bans
_LEAVING = 1e3  # in log-probability: more than any ordinary distance can outweigh
_SLAB = 1024  # stops whose distances are held at once
_HANDED_OVER = 0.5  # of a trip: a zone's excess up to this goes to its neighbours, if they can


def hold(name: str, homes: IntArray, owners: IntArray) -> Constraints:
    """Bans under which each stop stays in the territories whose owner is its home.

    ``homes`` (N,) and ``owners`` (K,) are numbers of one kind, such as vehicles.
    """
    own = members(homes, int(owners.max()) + 1)
    present = np.intersect1d(homes, owners)
    return Constraints(bans=tuple(Ban(name, own[home], owners == home) for home in present))


def overfull(problem: Problem) -> bool:
    """Whether the kept stops alone pass some vehicle's upper limit, so that some must move."""
    kept = problem.kept
    if kept is None or problem.fleet.trips is None:
        return False
    for limit in problem.constraints.limits:
        if limit.values.min() < 0:  # new stops may bring the sum down again
            continue
        loads = np.bincount(kept[kept >= 0], limit.values[kept >= 0])
        room = limit.upper_for(np.arange(len(loads))) * problem.fleet.trips
        if (loads > room * (1 + TOLERANCE)).any():
            return True
    return False


def with_few_moves(
    problem: Problem,
    vehicles: IntArray,
    centres: FloatArray,
    constraints: Constraints,
    deadline: float | None,
) -> IntArray:
    """(N,) legal vehicles that take few stops from their kept ones, or `NoPlanError`."""
    points, kept = problem.stop_points, problem.kept
    assert kept is not None
    spread = float(points.var(axis=0).sum()) / len(vehicles) or 1.0  # about that of a territory
    # Rounding takes the cheapest move first, and a large stop makes room with fewer moves.
    sizes = sum(abs(each.values) / (abs(each.values).mean() or 1.0) for each in constraints.limits)
    leaving = np.where(kept >= 0, _LEAVING / (0.5 + sizes), 0.0)

    def homes_of(stop: int) -> BoolArray:
        return np.asarray(vehicles == kept[stop])

    def scores(top: int) -> tuple[IntArray, FloatArray]:
        chosen = home_then_nearest(points, centres, kept + 1, homes_of, constraints, top)
        leaves = vehicles[chosen] != kept[:, None]
        ways = np.linalg.norm(points[:, None] - centres[chosen], axis=2)
        return _ranked(chosen, ways**2 / spread + leaving[:, None] * leaves)

    labels = round_memberships(scores, len(points), len(vehicles), constraints, deadline=deadline)
    return vehicles[labels]


def home_then_nearest(
    points: FloatArray,
    centres: FloatArray,
    groups: IntArray,
    homes_of: Callable[[int], BoolArray],
    constraints: Constraints,
    top: int,
) -> IntArray:
    """(N, top) the territories that are each stop's home, then the nearest that it may join.

    ``homes_of`` marks them for one stop, and stops with one number in ``groups`` have the same.
    A group looks only there and around itself, so the work does not grow as N times K.
    """
    kinds, allowed = constraints.access(len(points), len(centres))
    nearest = np.reshape(KDTree(centres).query(points, top)[1], (len(points), top))
    for group in members(groups, int(groups.max()) + 1):
        for first in range(0, len(group), _SLAB):
            stops = group[first : first + _SLAB]
            homes = homes_of(int(stops[0]))
            looked_at = homes | allowed[np.setdiff1d(kinds[stops], 0)].any(axis=0)
            looked_at[nearest[stops]] = True
            some = np.flatnonzero(looked_at)
            ways = cdist(points[stops], centres[some])
            ways += (2 * ways.max() + 1) * ~homes[some]
            ways[~allowed[kinds[stops, None], some]] = np.inf
            nearest[stops] = some[np.argpartition(ways, top - 1, axis=1)[:, :top]]
    return nearest


def _ranked(territories: IntArray, regrets: FloatArray) -> tuple[IntArray, FloatArray]:
    """Each stop's territories and their scores, the best first, as rounding takes them."""
    order = np.argsort(regrets, axis=1, kind="stable")
    return np.take_along_axis(territories, order, 1), -np.take_along_axis(regrets, order, 1)


class ZoneTrips:
    """The trips that serve each zone: one if it has stops, and more if one cannot carry them.

    A vehicle with too few trips for its zones serves them as one zone. Only where the work is
    balanced does the number of territories that was asked for count.
    """

    def __init__(self, problem: Job, wanted: BoolArray) -> None:
        zoning, fleet, n_trips = problem.zoning, problem.fleet, problem.settings.territories
        assert zoning is not None
        self.problem, self.zoning = problem, zoning
        _, firsts, owner, owned = np.unique(
            zoning.vehicles, return_index=True, return_inverse=True, return_counts=True
        )
        most = np.array([fleet.vehicle(v).trips or np.inf for v in zoning.vehicles])
        self.merged = np.where(owned[owner] > most, firsts[owner], np.arange(len(owner)))
        self.homes = self.merged[zoning.homes]
        used = np.union1d(self.homes[wanted], self.merged[zoning.on_borders[:, 1]]).tolist()
        self.trips = {zone: [int(zoning.vehicles[zone])] for zone in used}
        self.most = int(max(min(fleet.total_trips, len(wanted)), len(used)))
        named = max(int(zoning.vehicles.max()) + 1, trip_counts.named_vehicles(problem))
        self.made = np.bincount(zoning.vehicles[used], minlength=fleet.size or named + self.most)
        may_make = np.array([kind.trips or np.inf for kind in fleet.kinds])
        self._may_make = may_make[fleet.kind_of(np.arange(len(self.made)))]
        self._may_make[np.isin(np.arange(len(self.made)), list(fleet.absent))] = 0
        limits = serving.trip_constraints(problem).limits
        self.limits = [limit for limit in limits if limit.upper.min() > 0]
        # A stop on a border may well go to the other side.
        sure = wanted.copy()
        sure[zoning.on_borders[:, 0]] = False
        self.loads = [
            np.bincount(self.homes, each.values * sure, len(owner)) for each in self.limits
        ]
        for vehicle in np.unique(trip_counts.tied_vehicles(problem, len(self.made))):
            if vehicle >= 0 and not self.made[vehicle]:  # a rule names one that has no zone
                self._give(max(self.trips, key=self._excess), int(vehicle))
        # A zone's own vehicle drives again for any excess, and a spare one for a large excess.
        for zone in sorted(self.trips, key=self._excess, reverse=True):
            own = self.trips[zone][0]
            while (excess := self._excess(zone)) > TOLERANCE and self.made.sum() < self.most:
                if excess <= _HANDED_OVER and self.made[own] >= self._may_make[own]:
                    break
                self._add_trip(zone)
        self.first = int(self.made.sum())
        if zoning.usual is not None:  # learnt territories count on a spare for what overflows
            self.first = max(self.first, min(trip_counts.comfortable_trips(problem), self.most))
        if n_trips is not None and any(limit.name == BALANCE for limit in limits):
            self.first = self.most = max(self.first, min(n_trips, self.most))

    def vehicles(self, size: int) -> IntArray:
        """(K,) each territory's vehicle, once the fullest zones have trips added up to ``size``."""
        fullest = sorted((-self._excess(zone), zone) for zone in self.trips)
        for _ in range(size - int(self.made.sum())):
            self._add_trip(zone := fullest[0][1])
            heapq.heapreplace(fullest, (-self._excess(zone), zone))
        return self.territories[1]

    @property
    def territories(self) -> tuple[IntArray, IntArray]:
        """(K,) each territory's zone, and its vehicle, by which they are ordered."""
        pairs = sorted((vehicle, zone) for zone, own in self.trips.items() for vehicle in own)
        vehicles, zones = np.array(pairs, dtype=np.int64).T
        return zones, vehicles

    def centres(self, options: FitOptions) -> FloatArray:
        """(K, 2) the middle of each territory. EM places those of a zone that has several."""
        zones, stops_of = self.territories[0], members(self.homes, len(self.merged))
        centres = np.empty((len(zones), 2))
        for zone in self.trips:
            own, parts = self.problem.stop_points[stops_of[zone]], zones == zone
            own = own if len(own) else self.outlines[zone].data
            centres[parts] = own.mean(axis=0)
            if 1 < parts.sum() <= len(own):
                centres[parts] = fit_mixture(own, options.for_start(parts.sum()))[-1].mixture.means
        return centres

    def scores(
        self, centres: FloatArray, constraints: Constraints, top: int
    ) -> tuple[IntArray, FloatArray]:
        """A stop prefers its zone's vehicle, then a spare one sent there, then the nearest zone."""
        points, (zones, vehicles) = self.problem.stop_points, self.territories
        # A stop on a border is at home in further zones, and is a group by itself.
        groups, further = self.homes.copy(), dict[int, list[int]]()
        for stop, zone in self.zoning.on_borders.tolist():
            further.setdefault(stop, []).append(self.merged[zone])
        groups[list(further)] = len(self.merged) + np.arange(len(further))

        def homes_of(stop: int) -> BoolArray:
            return np.isin(zones, [self.homes[stop], *further.get(stop, ())])

        chosen = home_then_nearest(points, centres, groups, homes_of, constraints, top)
        offsets = np.linalg.norm(points[:, None] - centres[chosen], axis=2)
        spare = vehicles != self.zoning.vehicles[zones]
        regrets = offsets / (offsets + offsets.mean() + 1e-300) + spare[chosen]
        away = zones[chosen] != self.homes[:, None]
        for stop in further:
            away[stop] = ~homes_of(stop)[chosen[stop]]
        rows, ranks = np.nonzero(away)
        for zone, entries in enumerate(members(zones[chosen][away], len(self.merged))):
            if len(entries):
                gaps = self.outlines[zone].query(points[rows[entries]])[0]
                regrets[rows[entries], ranks[entries]] = 2 + gaps / self.spacing
        return _ranked(chosen, regrets)

    def _excess(self, zone: int) -> float:
        """What the zone has beyond its trips' room, in trips. Below zero if there is room left."""
        rooms = (limit.upper_for(np.array(self.trips[zone])) for limit in self.limits)
        pairs = zip(self.loads, rooms, strict=True)
        ratios = (loads[zone] / room.sum() for loads, room in pairs)
        return (float(max(ratios, default=0.0)) - 1) * len(self.trips[zone])

    def _add_trip(self, zone: int) -> None:
        """On its own vehicle if that has a trip left, or else on the least busy that has."""
        free, own = self.made < self._may_make, self.trips[zone][0]
        self._give(zone, own if free[own] else int(np.where(free, self.made, np.inf).argmin()))

    def _give(self, zone: int, vehicle: int) -> None:
        self.made[vehicle] += 1
        self.trips[zone].append(vehicle)

    @cached_property
    def spacing(self) -> float:
        """The width of a stop's share of the map."""
        points = self.problem.stop_points
        return float(np.ptp(points, axis=0).max() / np.sqrt(len(points))) or 1.0

    @cached_property
    def outlines(self) -> dict[int, KDTree]:
        """Points along the edge of each zone that has a trip."""
        areas = np.array(self.zoning.zones.on_plane(self.problem.projection))
        dense = shapely.segmentize(areas, np.maximum(shapely.length(areas) / 500, self.spacing / 8))
        return {z: KDTree(shapely.get_coordinates(dense[self.merged == z])) for z in self.trips}
