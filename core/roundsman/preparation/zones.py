"""Zones laid over a job: whose each zone is, and which zone each stop is in."""

from collections import Counter
from dataclasses import replace

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.fleet import Fleet
from roundsman.model.problem import Job
from roundsman.model.zones import ON_A_BORDER, Zones, Zoning, as_xy
from roundsman.settings import LIMITS

_KM_PER_DEGREE = 111.0


def with_zones(problem: Job, zones: Zones) -> Job:
    """The problem with its `Zoning`. A stop outside every zone goes to the nearest."""
    stops = problem.stops
    zones = _in_degrees(zones) if stops.geographic else zones
    places = as_xy(stops.coordinates, stops.geographic)
    tolerance = ON_A_BORDER * np.ptp(problem.stop_points, axis=0).max()
    pairs = _stops_in_zones(places, zones, stops.geographic, tolerance)
    inside, firsts = np.unique(pairs[:, 0], return_index=True)
    homes = np.full(len(stops), -1)
    homes[inside] = pairs[firsts, 1]
    notices = list(problem.notices)
    if len(outside := np.flatnonzero(homes < 0)):
        tree = shapely.STRtree(zones.on_plane(problem.projection))
        homes[outside] = tree.nearest(shapely.points(problem.stop_points[outside]))
        notices.append(_outside_notice(problem, outside))
    if problem.settings.territories is not None or problem.settings.means is not None:
        notices.append("The zones are the territories, so K and starting means are not used.")
    vehicles = _vehicles(zones, problem.fleet)
    zoning = Zoning(zones, vehicles, homes, np.delete(pairs, firsts, axis=0))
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


def _stops_in_zones(
    places: FloatArray, zones: Zones, geographic: bool, tolerance: float
) -> IntArray:
    """(n, 2) each stop with each zone that it is in or on the border of, in order."""
    tree, areas = shapely.STRtree(shapely.points(places)), np.array(zones.areas)
    tolerance /= _KM_PER_DEGREE if geographic else 1.0
    found = [tree.query(areas, "dwithin", tolerance)]
    if geographic and np.abs(shapely.bounds(areas)).max() >= 180:  # up to the date line, or over
        for turn in (-360, 360):
            turned = shapely.transform(areas, lambda xy, turn=turn: xy + np.array([turn, 0]))
            found.append(tree.query(turned, "dwithin", tolerance))
    return np.unique(np.hstack(found)[::-1].T, axis=0).astype(np.int64)


def _outside_notice(problem: Job, outside: IntArray) -> str:
    if len(outside) == len(problem.stops):
        order = "longitude" if problem.stops.geographic else "x"
        return (
            "No stop lies in any zone, so each goes to the nearest. Are these the right zones, "
            f"with {order} first?"
        )
    verbs = ("lies", "goes") if len(outside) == 1 else ("lie", "go")
    return (
        f"{count(len(outside), 'stop')} {verbs[0]} outside every zone and {verbs[1]} to the "
        f"nearest: {listing(problem.stops.ids[outside])}."
    )


def _vehicles(zones: Zones, fleet: Fleet) -> IntArray:
    """A zone goes to the vehicle that it names. The rest go, in order, to those with fewest."""
    size = fleet.size or int(LIMITS["vehicles"])
    known: dict[int | str, int] = {}
    if any(isinstance(zone.vehicle, str) for zone in zones.zones):
        known = {fleet.name(number).casefold(): number for number in range(fleet.size or 0)}
    keys = [z.vehicle.casefold() if isinstance(z.vehicle, str) else z.vehicle for z in zones.zones]
    known |= {key: key - 1 for key in keys if isinstance(key, int) and 1 <= key <= size}
    named = any(kind.name for kind in fleet.kinds)
    strangers = [
        f"{zone.name} to vehicle {zone.vehicle}"
        for zone, key in zip(zones.zones, keys, strict=True)
        if key is not None and key not in known and (named or isinstance(key, int))
    ]
    if strangers:
        fleet_has = listing(map(fleet.name, range(size))) if named else f"1 to {size:,}"
        raise InputError(
            f"The zones give {listing(strangers)}, but the vehicles are {fleet_has}. "
            "Add vehicles, or change the property 'vehicle'."
        )
    trips = Counter(known[key] for key in keys if key in known)
    free = (
        vehicle
        for turn in range(len(zones))
        for vehicle in range(size)
        if trips[vehicle] <= turn < (fleet.vehicle(vehicle).trips or len(zones))
    )
    vehicles = []
    for key in keys:
        if key in known:
            vehicle = known[key]
        elif (vehicle := next(free, -1)) < 0:
            raise InputError(
                f"There are {count(len(zones), 'zone')}, but the fleet drives at most "
                f"{count(int(fleet.total_trips), 'trip')}. Add vehicles, allow more trips, or "
                "give several zones the same 'vehicle'."
            )
        elif key is not None:
            known[key] = vehicle
        vehicles.append(vehicle)
    return np.array(vehicles, dtype=np.int64)
