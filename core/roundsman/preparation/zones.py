"""Zones laid over a job: whose each zone is, and which zone each stop is in."""

from collections import Counter
from collections.abc import Iterator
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
from roundsman.model.zones import ON_A_BORDER, Zone, Zones, Zoning, as_xy
from roundsman.settings import MOST_VEHICLES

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
    notices += _name_notices(zones, problem.fleet)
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
    vehicles, given = np.full(len(zones), -1), dict[int | str, int]()
    for place, key in enumerate(asked):
        if isinstance(key, int):
            vehicles[place] = key
        else:
            key = place if key is None else key
            vehicles[place] = given[key] = given[key] if key in given else next(free, -1)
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
