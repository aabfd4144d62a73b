"""An earlier plan, matched to today's stops and vehicles."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray
from roundsman._support.phrases import count, listing
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import distances
from roundsman.model.problem import Job, Problem
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.preparation.tables import refuse_repeated
from roundsman.settings import KeptPlan

_SAME_PLACE_KM = 0.1  # geocoders and rounded cells differ by less
_SAME_PLACE_SHARE = 0.002  # of the extent of planar stops


def kept_plan(problem: Problem, routes: Iterable[Route]) -> KeptPlan:
    """These routes as a plan to keep. Stops that share an id are left free."""
    ids, fleet = problem.stops.ids, problem.fleet
    unique = ~pd.Index(ids).duplicated(keep=False)
    trips = [(route.vehicle + 1, ids[route.stops[unique[route.stops]]]) for route in routes]
    names = {v: fleet.name(v - 1) for v, _ in trips if fleet.vehicle(v - 1).name}
    places = zip(ids[unique], problem.stops.coordinates[unique].tolist(), strict=True)
    return KeptPlan(trips, names, {name: (a, b) for name, (a, b) in places})


def keeping(problem: Job, keep: Mapping[str, int]) -> Job:
    """The job with each stop of an earlier plan on its vehicle, where both are still there."""
    ids, earlier = problem.stops.ids, keep if isinstance(keep, KeptPlan) else KeptPlan()
    refuse_repeated((name for name in ids if name in keep), "Keeping a plan")
    today = {v: _vehicle_today(problem.fleet, earlier, v) for v in {0, *keep.values()}}
    known = np.array([keep.get(name, 0) > 0 for name in ids])
    elsewhere = known & _have_moved(problem.stops, earlier)
    kept = np.array([today[keep.get(name, 0)] for name in ids], dtype=np.int64)
    kept[elsewhere] = -1

    notices = []
    if not known.any():
        notices.append("No id of the plan to keep is among these stops, so all are planned afresh.")
    if elsewhere.any():
        notices.append(
            f"Planned as new, being at another place than in the kept plan: "
            f"{count(int(elsewhere.sum()), 'stop')} ({listing(ids[elsewhere])})."
        )
    if (orphans := known & ~elsewhere & (kept < 0)).any():
        gone = sorted({keep[name] for name in ids[orphans]})
        notices.append(
            f"Planned as new, since the fleet no longer has "
            f"{listing(earlier.names.get(v, f'vehicle {v}') for v in gone)}: "
            f"{count(int(orphans.sum()), 'stop')}."
        )
    stop_of = {ids[stop]: stop for stop in np.flatnonzero(kept >= 0)}
    routes = (
        Route(today[vehicle], np.array([stop_of[name] for name in names if name in stop_of]))
        for vehicle, names in earlier.trips
        if any(name in stop_of for name in names)
    )
    return replace(
        problem,
        kept=kept if stop_of else None,
        kept_routes=tuple(sorted(routes, key=attrgetter("vehicle"))),
        notices=(*problem.notices, *notices),
    )


def _vehicle_today(fleet: Fleet, earlier: KeptPlan, vehicle: int) -> int:
    """Today's number, from 0, of an earlier vehicle, from 1; or −1. A name outranks a number."""
    if earlier.names and fleet.has_names:
        number = fleet.number_of(earlier.names.get(vehicle, f"Vehicle {vehicle}"))
        return -1 if number is None else number
    return vehicle - 1 if vehicle <= (fleet.size or math.inf) else -1


def _have_moved(stops: Stops, earlier: KeptPlan) -> BoolArray:
    """(N,) the stops whose id was at another place."""
    before = np.array([earlier.places.get(name, (np.nan, np.nan)) for name in stops.ids])
    extent = np.ptp(stops.coordinates, axis=0).max()
    near = _SAME_PLACE_KM if stops.geographic else _SAME_PLACE_SHARE * extent
    return distances(before, stops.coordinates, stops.geographic) > near
