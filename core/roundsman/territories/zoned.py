"""Territories from zones. EM has no say in them, and only fits its model to the outcome."""

import heapq
from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.assignment.rounding import round_memberships
from roundsman.mixture.clustering import cluster
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import BALANCE, TOLERANCE, Ban, Constraints
from roundsman.model.problem import Problem
from roundsman.preparation import trip_counts
from roundsman.routing.touring import members
from roundsman.territories import keeping, serving
from roundsman.territories.options import stop_weights
from roundsman.territories.result import Fit

ZONES = "the zones"
_HANDED_OVER = 0.5  # of a trip: a zone's excess up to this goes to its neighbours, if they can


def fit_zones(
    sizing: "ZoneSizing",
    points: FloatArray,
    served: BoolArray,
    options: FitOptions,
    firm: bool,
    progress: Progress,
) -> Fit:
    """Share the stops among the zones' trips. If ``firm``, no kept stop changes vehicle."""
    progress.report("Sharing the stops among the zones", 0.0)
    problem, vehicles = sizing.problem, sizing.territories[1]
    constraints = serving.trip_constraints(problem).for_territories(vehicles)
    centres, kept = sizing.centres(options), problem.kept
    if not firm:
        rules = serving.only_over(served, constraints)
        found = keeping.with_few_moves(problem, vehicles, centres, rules, options.deadline)
        kept = np.where(found == kept, found, -1)
    constraints = serving.only_over(served, constraints + keeping.hold(kept, vehicles))
    scores = _Scores(sizing, centres, constraints)
    labels = round_memberships(
        scores,
        len(points),
        len(vehicles),
        constraints,
        deadline=options.deadline,
        progress=progress,
    )
    own = members(labels, len(vehicles))
    bans = [
        Ban(ZONES, stops, np.arange(len(own)) == k) for k, stops in enumerate(own) if len(stops)
    ]
    means = np.array([points[stops if len(stops) else ...].mean(axis=0) for stops in own])
    history = cluster(
        points,
        replace(options, means_init=means, n_init=1),
        constraints + Constraints(bans=tuple(bans)),
        sample_weight=stop_weights(problem, vehicles, served),
        progress=progress,
    )
    moved = int((served & ~sizing.zoning.at_home(vehicles[labels])).sum())
    note = "Each stop goes to the vehicle of its zone"
    note += f", but for {count(moved, 'stop')} that the limits send elsewhere." if moved else "."
    history = replace(history, steps=(*history.steps[:-1], replace(history[-1], note=note)))
    return Fit(history, vehicles, served, constraints)


class ZoneSizing:
    """The trips that serve each zone: one if it has stops, and more if one cannot carry them.

    A vehicle with too few trips for its zones serves them as one zone. Only where the work is
    balanced over ``n_trips`` does that number count.
    """

    def __init__(self, problem: Problem, wanted: BoolArray, n_trips: int | None) -> None:
        zoning, fleet = problem.zoning, problem.fleet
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
        self._may_make = np.array([kind.trips or np.inf for kind in fleet.kinds])[
            fleet.kind_of(np.arange(len(self.made)))
        ]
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


class _Scores:
    """A stop prefers its zone's own vehicle, then a spare one sent there, then the nearest zone."""

    def __init__(self, sizing: ZoneSizing, centres: FloatArray, constraints: Constraints) -> None:
        self.sizing, self.constraints, self.points = sizing, constraints, sizing.problem.stop_points
        self.zones, vehicles = sizing.territories
        self.spare = vehicles != sizing.zoning.vehicles[self.zones]
        self.centres = centres
        # A stop on a border is at home in further zones, and is a group by itself.
        self.groups, self.further = sizing.homes.copy(), dict[int, list[int]]()
        for stop, zone in sizing.zoning.on_borders.tolist():
            self.further.setdefault(stop, []).append(sizing.merged[zone])
        self.groups[list(self.further)] = len(sizing.merged) + np.arange(len(self.further))

    def __call__(self, top: int) -> tuple[IntArray, FloatArray]:
        sizing, points = self.sizing, self.points
        territories = keeping.home_then_nearest(
            points, self.centres, self.groups, self._homes_of, self.constraints, top
        )
        offsets = np.linalg.norm(points[:, None] - self.centres[territories], axis=2)
        regrets = offsets / (offsets + offsets.mean() + 1e-300) + self.spare[territories]
        zones = self.zones[territories]
        away = zones != sizing.homes[:, None]
        for stop, further in self.further.items():
            away[stop] &= ~np.isin(zones[stop], further)
        rows, ranks = np.nonzero(away)
        for zone, entries in enumerate(members(zones[away], len(sizing.merged))):
            if len(entries):
                gaps = sizing.outlines[zone].query(points[rows[entries]])[0]
                regrets[rows[entries], ranks[entries]] = 2 + gaps / sizing.spacing
        return keeping.ranked(territories, regrets)

    def _homes_of(self, stop: int) -> BoolArray:
        return np.isin(self.zones, [self.sizing.homes[stop], *self.further.get(stop, ())])
