"""Territories from zones. EM has no say in them, and only fits its model to the outcome."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.assignment.rounding import round_memberships
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import cluster
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE, Ban, Constraints
from roundsman.model.problem import Problem
from roundsman.preparation import trip_counts
from roundsman.routing.touring import members
from roundsman.territories import keeping, serving
from roundsman.territories.options import fit_options_for, stop_weights
from roundsman.territories.result import Fit

ZONES = "the zones"
_MOST_ATTEMPTS = 8
_HANDED_OVER = 0.5  # of a trip: a zone's excess up to this goes to its neighbours, if they can
_SLAB = 4_000_000  # distances held at once


def fit_zones(
    problem: Problem, points: FloatArray, options: FitOptions, firm: bool, progress: Progress
) -> Fit:
    """Each zone that has stops is a territory, or several if one trip cannot carry it."""
    layout = _Layout(problem, serving.worth_serving(problem), options)
    layout.add_trips(_HANDED_OVER)
    for attempt in range(_MOST_ATTEMPTS):
        progress.report("Sharing the stops among the zones", attempt / _MOST_ATTEMPTS)
        zones, vehicles = layout.territories
        served = serving.within_room(problem, vehicles, layout.wanted, 1 - 0.03 * attempt)
        constraints = serving.trip_constraints(problem).for_territories(vehicles)
        constraints += keeping.firm_hold(problem, vehicles) if firm else Constraints()
        constraints = serving.only_over(served, constraints)
        scores = _Scores(layout, constraints)
        try:
            labels = round_memberships(
                scores, len(points), len(zones), constraints, deadline=options.deadline
            )
            break
        except NoPlanError as error:
            more = [layout.add_trip(zone) for zone in layout.fullest()[: 2**attempt]]
            if attempt == _MOST_ATTEMPTS - 1 or not (any(more) or problem.optional.any()):
                raise NoPlanError(error.reason, proved=False) from None

    own = members(labels, len(zones))
    bans = [
        Ban(ZONES, stops, np.arange(len(own)) == k) for k, stops in enumerate(own) if len(stops)
    ]
    means = np.array([points[stops if len(stops) else ...].mean(axis=0) for stops in own])
    history = cluster(
        points,
        replace(fit_options_for(problem, options, vehicles), means_init=means, n_init=1),
        constraints + Constraints(bans=tuple(bans)),
        sample_weight=stop_weights(problem, vehicles, served),
        progress=progress,
    )
    assert problem.zoning is not None
    moved = int((served & ~problem.zoning.at_home(vehicles[labels])).sum())
    note = "Each stop goes to the vehicle of its zone"
    note += f", but for {count(moved, 'stop')} that the limits send elsewhere." if moved else "."
    history = replace(history, steps=(*history.steps[:-1], replace(history[-1], note=note)))
    return Fit(history, vehicles, served, constraints)


class _Layout:
    """The trips that serve each zone. A vehicle with too few trips for its zones has one zone."""

    def __init__(self, problem: Problem, wanted: BoolArray, options: FitOptions) -> None:
        zoning, fleet = problem.zoning, problem.fleet
        assert zoning is not None
        self.problem, self.zoning, self.wanted, self.options = problem, zoning, wanted, options
        _, firsts, owner, owned = np.unique(
            zoning.vehicles, return_index=True, return_inverse=True, return_counts=True
        )
        most = np.array([fleet.vehicle(v).trips or np.inf for v in zoning.vehicles])
        self.merged = np.where(owned[owner] > most, firsts[owner], np.arange(len(owner)))
        self.homes = self.merged[zoning.homes]
        used = np.union1d(self.homes[wanted], self.merged[zoning.on_borders[:, 1]]).tolist()
        self.trips = {zone: [int(zoning.vehicles[zone])] for zone in used}
        self.made = np.bincount(zoning.vehicles[used], minlength=fleet.size or 0).tolist()
        limits = serving.trip_constraints(problem).limits
        self.limits = [limit for limit in limits if limit.upper.min() > 0]
        # A stop on a border may well go to the other side.
        sure = wanted.copy()
        sure[zoning.on_borders[:, 0]] = False
        self.loads = [
            np.bincount(self.homes, each.values * sure, len(owner)) for each in self.limits
        ]
        for vehicle in np.unique(trip_counts.tied_vehicles(problem, self._n_vehicles)):
            if vehicle >= 0 and not self._made(vehicle):  # a rule names one that has no zone
                self._give(self.fullest()[0], int(vehicle))

    @property
    def territories(self) -> tuple[IntArray, IntArray]:
        """(K,) each territory's zone, and its vehicle, by which they are ordered."""
        pairs = sorted((vehicle, zone) for zone, own in self.trips.items() for vehicle in own)
        vehicles, zones = np.array(pairs, dtype=np.int64).T
        return zones, vehicles

    def excess(self, zone: int) -> float:
        """What the zone has beyond its trips' room, in trips. Below zero if there is room left."""
        rooms = (limit.upper_for(np.array(self.trips[zone])) for limit in self.limits)
        pairs = zip(self.loads, rooms, strict=True)
        ratios = (loads[zone] / room.sum() for loads, room in pairs)
        return (float(max(ratios, default=0.0)) - 1) * len(self.trips[zone])

    def fullest(self) -> list[int]:
        return sorted(self.trips, key=self.excess, reverse=True)

    def add_trips(self, handed_over: float) -> None:
        """Its own vehicle drives again for any excess, and a spare one for a large excess."""
        for zone in self.fullest():
            own = self.trips[zone][0]
            while (excess := self.excess(zone)) > TOLERANCE:
                if not ((excess > handed_over or self._has_trips(own)) and self.add_trip(zone)):
                    break

    def add_trip(self, zone: int) -> bool:
        """On its own vehicle, or else on the least busy. False if none has a trip left."""
        spare = sorted(range(self._n_vehicles), key=self._made)
        vehicle = next(filter(self._has_trips, [self.trips[zone][0], *spare]), None)
        if vehicle is None or sum(self.made) >= len(self.homes):
            return False
        self._give(zone, vehicle)
        return True

    @property
    def _n_vehicles(self) -> int:
        open_ended = max(len(self.made), len(self.merged), trip_counts.named_vehicles(self.problem))
        return self.problem.fleet.size or open_ended + 1

    def _made(self, vehicle: int) -> int:
        return int(self.made[vehicle]) if vehicle < len(self.made) else 0

    def _has_trips(self, vehicle: int) -> bool:
        return self._made(vehicle) < (self.problem.fleet.vehicle(vehicle).trips or np.inf)

    def _give(self, zone: int, vehicle: int) -> None:
        self.made += [0] * (vehicle + 1 - len(self.made))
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

    def __init__(self, layout: _Layout, constraints: Constraints) -> None:
        self.layout, self.points = layout, layout.problem.stop_points
        self.zones, vehicles = layout.territories
        self.spare = vehicles != layout.zoning.vehicles[self.zones]
        self.kinds, self.allowed = constraints.access(len(self.points), len(self.zones))
        self.centres = np.empty((len(self.zones), 2))
        for zone in layout.trips:
            own, parts = self.points[layout.homes == zone], self.zones == zone
            own = own if len(own) else layout.outlines[zone].data
            self.centres[parts] = own.mean(axis=0)
            if 1 < parts.sum() <= len(own):
                means = fit_mixture(own, layout.options.for_start(parts.sum()))[-1].mixture.means
                self.centres[parts] = means

    def __call__(self, top: int) -> tuple[IntArray, FloatArray]:
        slabs = np.array_split(np.arange(len(self.points)), self._size // _SLAB + 1)
        territories = np.vstack([self._nearest(stops, top) for stops in slabs])
        stops = np.arange(len(self.points))[:, None]
        offsets = np.linalg.norm(self.points[:, None] - self.centres[territories], axis=2)
        regrets = offsets / (offsets + offsets.mean() + 1e-300) + self.spare[territories]
        zones = self.zones[territories]
        away = ~self._at_home(stops, zones)
        rows, ranks = np.nonzero(away)
        for zone, entries in enumerate(members(zones[away], len(self.layout.merged))):
            if len(entries):
                gaps = self.layout.outlines[zone].query(self.points[rows[entries]])[0]
                regrets[rows[entries], ranks[entries]] = 2 + gaps / self.layout.spacing
        regrets[~self.allowed[self.kinds[stops], territories]] = np.inf
        order = np.argsort(regrets, axis=1, kind="stable")
        return np.take_along_axis(territories, order, 1), -np.take_along_axis(regrets, order, 1)

    @property
    def _size(self) -> int:
        return len(self.points) * len(self.zones)

    def _at_home(self, stops: IntArray, zones: IntArray) -> BoolArray:
        layout, (border_stops, border_zones) = self.layout, self.layout.zoning.on_borders.T
        home: BoolArray = layout.homes[stops] == zones
        shared = border_stops * len(layout.merged) + layout.merged[border_zones]
        return home | np.isin(stops * len(layout.merged) + zones, shared) if len(shared) else home

    def _nearest(self, stops: IntArray, top: int) -> IntArray:
        """(n, top) the territories of each stop's own zone, then those with the nearest centres."""
        distances = cdist(self.points[stops], self.centres)
        distances += distances.max() * 2 * ~self._at_home(stops[:, None], self.zones)
        distances[~self.allowed[self.kinds[stops]]] = np.inf
        return np.argpartition(distances, top - 1, axis=1)[:, :top]
