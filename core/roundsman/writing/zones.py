"""A plan's territories as GeoJSON polygons that tile, for handing out and for planning on."""

import json
import os
from pathlib import Path

from shapely.geometry import mapping

from roundsman.errors import InputError
from roundsman.model.shapes import trip_labels
from roundsman.model.tiling import tile
from roundsman.planning.plan import Plan
from roundsman.writing.atomic import write_atomically


def check_zones_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"Zones are written as GeoJSON, so end {Path(path).name} in .geojson.")


def zones_bytes(plan: Plan) -> bytes:
    """One feature to a line, for each trip. Planar stops keep their own x and y."""
    if not plan.legal:
        raise InputError(
            f"The plan is not legal, so its zones are not written. {plan.faults[0].message} "
            "Mend it, or plan again."
        )
    problem, features = plan.problem, []
    labels = trip_labels(len(problem.stops), plan.trips)
    for index, area in tile(problem.stop_points, labels, problem.projection).items():
        trip = plan.trips[index]
        several = len(plan.days[trip.vehicle]) > 1
        name = problem.fleet.name(trip.vehicle - 1) + (f", trip {trip.number}" if several else "")
        about = {"vehicle": trip.vehicle, "trip": trip.number, "name": name}
        if problem.fleet.vehicle(trip.vehicle - 1).name:
            about["vehicle_name"] = problem.fleet.name(trip.vehicle - 1)
        about |= {"stops": len(trip.stops), "load": trip.load}
        features.append({"type": "Feature", "properties": about, "geometry": mapping(area)})
    body = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    planar = "" if problem.stops.geographic else '"planar": true, '
    return f'{{"type": "FeatureCollection", {planar}"features": [\n{body}\n]}}\n'.encode()


def write_zones(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a polygon for each trip. The file is written whole or not at all.

    Args:
        plan: A legal plan.
        path: Ends in ``.geojson`` or ``.json``.
    """
    check_zones_name(path)
    write_atomically(path, zones_bytes(plan))
