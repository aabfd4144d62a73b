"""Stops that have a vehicle before planning begins: by their zone, or by an earlier plan."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.constraints import Ban, Constraints
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import distances
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Route
from roundsman.model.zones import ON_A_BORDER, Zone, Zones, Zoning
from roundsman.preparation.travel import refuse_repeated
from roundsman.settings import MOST_VEHICLES, KeptPlan

_KM_PER_DEGREE = 111.0
_SAME_PLACE_KM = 0.1  # geocoders and rounded cells differ by less
_SAME_PLACE_SHARE = 0.002  # of the extent of planar stops


def with_absences(problem: Job, names: tuple[str, ...]) -> Job:
    """The job in which these vehicles, given by name or by number from 1, may take no stop."""
    fleet, absent = problem.fleet, set[int]()
    size = fleet.size or MOST_VEHICLES
    for name in filter(None, map(str, names)):
        number = fleet.number_of(name)
        number = int(name) - 1 if number is None and name.isdecimal() else number
        if number is None or not 0 <= number < size:
            known = listing(map(fleet.name, range(size))) if fleet.has_names else f"1 to {size:,}"
            raise InputError(f"“{name}” cannot be absent: the vehicles are {known}. (--absent)")
        absent.add(number)
    if len(absent) == fleet.size:
        raise InputError("Every vehicle is absent. Leave at least one to drive. (--absent)")
    allowed = ~np.isin(np.arange(max(absent, default=0) + 2), list(absent))
    name = f"the absence of {listing(map(fleet.name, sorted(absent)))}"
    rules = problem.rules + Constraints.of(Ban(name, np.arange(len(problem.stops)), allowed))
    return replace(problem, fleet=replace(fleet, absent=frozenset(absent)), rules=rules)


def with_zones(problem: Job, zones: Zones) -> Job:
    """The problem with its `Zoning`. A stop outside every zone goes to the nearest."""
    stops = problem.stops
    zones = _in_degrees(zones) if stops.geographic else zones
    pairs = _stops_in_zones(problem, zones)
    inside, firsts = np.unique(pairs[:, 0], return_index=True)
    homes = np.full(len(stops), -1)
    homes[inside] = pairs[firsts, 1]
    notices = list(problem.notices)
    if len(outside := np.flatnonzero(homes < 0)):
        tree = shapely.STRtree(zones.on_plane(problem.projection))
        homes[outside] = tree.nearest(shapely.points(problem.stop_points[outside]))
        notices.append(
            f"{count(len(outside), 'stop lies', 'stops lie')} outside every zone, and the nearest "
            f"zone takes each: {listing(stops.ids[outside])}."
        )
    if not len(inside):
        order = "longitude" if stops.geographic else "x"
        notices.append(f"No stop lies in any zone. Are these the right zones, with {order} first?")
    if problem.settings.territories is not None or problem.settings.means is not None:
        notices.append("The zones are the territories, so K and starting means are not used.")
    notices += _name_notices(zones, problem.fleet)
    vehicles = _vehicles(zones, problem.fleet)
    vehicles[np.isin(vehicles, list(problem.fleet.absent))] = -1
    if not len(driven := np.flatnonzero(vehicles >= 0)):
        raise InputError("The vehicle of every zone is absent. Plan this day without the zones.")
    hosts, borders = homes.copy(), np.delete(pairs, firsts, axis=0)
    if len(orphans := np.flatnonzero(vehicles[homes] < 0)):
        tree = shapely.STRtree(np.array(zones.on_plane(problem.projection))[driven])
        hosts[orphans] = driven[tree.nearest(shapely.points(problem.stop_points[orphans]))]
    zoning = Zoning(zones, vehicles, hosts, borders[vehicles[borders[:, 1]] >= 0], homes)
    return replace(problem, zoning=zoning, notices=tuple(notices))


def _in_degrees(zones: Zones) -> Zones:
    areas = np.array(zones.areas)
    if zones.system is not None:
        try:
            to_degrees = Transformer.from_crs(zones.system, "OGC:CRS84", always_xy=True)
        except ProjError:
            raise InputError(
                f"The zones are in “{zones.system}”, which is no known coordinate system. "
                "Export them in WGS 84."
            ) from None
        areas = shapely.transform(areas, to_degrees.transform, interleaved=False)
    placed = tuple(zone._replace(area=area) for zone, area in zip(zones.zones, areas, strict=True))
    on_globe = (np.abs(shapely.bounds(areas)) <= (540, 90, 540, 90)).all(axis=1)
    if not on_globe.all():
        named = listing(placed[zone].name for zone in np.flatnonzero(~on_globe))
        raise InputError(
            f"The stops are in degrees, but {named} would lie off the globe. "
            "GeoJSON gives longitude first, then latitude, in WGS 84."
        )
    return Zones(placed)


def _stops_in_zones(problem: Job, zones: Zones) -> IntArray:
    """(n, 2) each stop with each zone that it is in or on the border of, in order."""
    places, geographic = problem.stops.coordinates, problem.stops.geographic
    tolerance = ON_A_BORDER * np.ptp(problem.stop_points, axis=0).max()
    if geographic:  # zones have the longitude first
        places, tolerance = places[:, ::-1], tolerance / _KM_PER_DEGREE
    tree, areas = shapely.STRtree(shapely.points(places)), np.array(zones.areas)
    turns = [(0, 0), (-360, 0), (360, 0)] if geographic else [(0, 0)]  # over the date line
    turned = (shapely.transform(areas, partial(np.add, turn)) for turn in turns)
    found = [tree.query(each, "dwithin", tolerance) for each in turned]
    return np.unique(np.hstack(found)[::-1].T, axis=0).astype(np.int64)


def _goes_by_name(zone: Zone, fleet: Fleet) -> bool:
    """``Vehicle 3`` is what a vehicle without a name is called, so it is only a number."""
    return fleet.has_names and zone.vehicle_name not in ("", f"Vehicle {zone.vehicle}")


def _name_notices(zones: Zones, fleet: Fleet) -> Iterator[str]:
    named = [(z, fleet.number_of(z.vehicle_name)) for z in zones.zones if _goes_by_name(z, fleet)]
    if gone := [zone for zone, number in named if number is None]:
        names = listing(dict.fromkeys(zone.vehicle_name for zone in gone), last="or")
        yield (
            f"The fleet has no {names}, so another vehicle serves "
            f"{listing(zone.name for zone in gone)}."
        )
    if differing := [
        zone.name
        for zone, number in named
        if number is not None and isinstance(zone.vehicle, int) and zone.vehicle != number + 1
    ]:
        yield (
            f"In {listing(differing)}, 'vehicle' is not today's number of the vehicle in "
            "'vehicle_name'. The name is used."
        )


def _asked_for(zone: Zone, fleet: Fleet) -> int | str | None:
    """The zone's vehicle, from 0; or a text that the zones of one vehicle share; or None."""
    if _goes_by_name(zone, fleet):
        number = fleet.number_of(zone.vehicle_name)
        return zone.vehicle_name.casefold() if number is None else number
    if zone.vehicle is None:
        return None
    size = fleet.size or MOST_VEHICLES
    number = zone.vehicle - 1 if isinstance(zone.vehicle, int) else fleet.number_of(zone.vehicle)
    if number is not None and 0 <= number < size:
        return number
    if isinstance(zone.vehicle, str) and not fleet.has_names:
        return zone.vehicle.casefold()
    fleet_has = listing(map(fleet.name, range(size))) if fleet.has_names else f"1 to {size:,}"
    raise InputError(
        f"The zones give {zone.name} to vehicle {zone.vehicle}, but the vehicles are {fleet_has}. "
        "Add vehicles, or change the property 'vehicle'."
    )


def _vehicles(zones: Zones, fleet: Fleet) -> IntArray:
    """A zone goes to the vehicle that it names. The rest go, in order, to those with fewest.

    If none has a trip left for the zone of a vehicle that has gone, the nearest zone's serves it.
    """
    asked = [_asked_for(zone, fleet) for zone in zones.zones]
    trips = Counter(asked)
    free = (
        vehicle
        for turn in range(len(zones))
        for vehicle in range(fleet.size or MOST_VEHICLES)
        if trips[vehicle] <= turn < (fleet.vehicle(vehicle).trips or len(zones))
    )
    groups = [(place,) if key is None else key for place, key in enumerate(asked)]
    given = {key: key if isinstance(key, int) else next(free, -1) for key in dict.fromkeys(groups)}
    vehicles = np.array([given[key] for key in groups])
    if len(over := np.flatnonzero(vehicles < 0)):
        if not all(_goes_by_name(zones.zones[place], fleet) for place in over):
            raise InputError(
                f"There are {count(len(zones), 'zone')}, but the fleet drives at most "
                f"{count(int(fleet.total_trips), 'trip')}. Add vehicles, allow more trips, or "
                "give several zones the same 'vehicle'."
            )
        centres, taken = shapely.centroid(zones.areas), vehicles >= 0
        vehicles[over] = vehicles[taken][shapely.STRtree(centres[taken]).nearest(centres[over])]
    return vehicles


def kept_plan(problem: Problem, routes: Iterable[Route]) -> KeptPlan:
    """These routes as a plan to keep. Stops that share an id are left free."""
    ids, fleet = problem.stops.ids, problem.fleet
    unique = ~pd.Index(ids).duplicated(keep=False)
    trips = [(route.vehicle + 1, ids[route.stops[unique[route.stops]]]) for route in routes]
    names = {v: fleet.name(v - 1) for v, _ in trips if fleet.vehicle(v - 1).name}
    places = zip(ids[unique], problem.stops.coordinates[unique].tolist(), strict=True)
    return KeptPlan(trips, names, {name: (a, b) for name, (a, b) in places})


def with_kept_plan(problem: Job, keep: Mapping[str, int]) -> Job:
    """The job with each stop of an earlier plan on its vehicle, where both are still there."""
    stops, ids = problem.stops, problem.stops.ids
    earlier = keep if isinstance(keep, KeptPlan) else KeptPlan()
    refuse_repeated((name for name in ids if name in keep), "Keeping a plan")
    today = {v: _vehicle_today(problem.fleet, earlier, v) for v in {0, *keep.values()}}
    today = {v: -1 if now in problem.fleet.absent else now for v, now in today.items()}
    known = np.array([keep.get(name, 0) > 0 for name in ids])
    before = np.array([earlier.places.get(name, (np.nan, np.nan)) for name in ids])
    extent = np.ptp(stops.coordinates, axis=0).max()
    near = _SAME_PLACE_KM if stops.geographic else _SAME_PLACE_SHARE * extent
    elsewhere = known & (distances(before, stops.coordinates, stops.geographic) > near)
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
        lacks = "is without" if problem.fleet.absent else "no longer has"
        notices.append(
            f"Planned as new, since the fleet {lacks} "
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
