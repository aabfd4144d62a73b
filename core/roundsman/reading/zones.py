"""Zones from GeoJSON, KML or KMZ: Roundsman's own, or drawn elsewhere; and learnt territories."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.learnt import Learnt
from roundsman.model.zones import Area, Zone, Zones
from roundsman.reading.decoding import decode
from roundsman.reading.formats import read_bytes
from roundsman.reading.formats.maps import MAP, is_kmz, map_features
from roundsman.reading.formats.records import parts_of
from roundsman.reading.limits import MAX_NUMBER, check_cells

MAX_ZONES = 100_000
_NAMES = ("name", "zone", "territory", "title", "label", "id")
_SLIVER = 1e-4  # of the smaller zone: an overlap that rounded coordinates explain
_WANTED = "Give GeoJSON or KML with a polygon for each zone."


def read_zones(source: Any, *, geographic: bool = True) -> Zones:
    """Zones from the path or bytes of a GeoJSON, KML or KMZ file, or from parsed GeoJSON.

    Each polygon or multipolygon is a zone, and points and lines are ignored. The property
    ``vehicle`` says whose it is. Polygons that are invalid or overlap raise `InputError`.
    ``geographic`` says that the coordinates are degrees, which wrap round at the date line.
    """
    if isinstance(source, Zones):
        return source
    document = getattr(source, "__geo_interface__", source)
    if not isinstance(document, Mapping):
        document = _parsed(read_bytes(source))
    features = _features(document)
    if len(features) > MAX_ZONES:
        raise InputError(f"There are {len(features):,} zones, and the limit is {MAX_ZONES:,}.")
    zones = tuple(_zones(features, geographic and not document.get("planar")))
    if not zones:
        raise InputError(f"The zones' file holds no polygon. {_WANTED}")
    _refuse_invalid(zones)
    _refuse_overlaps(zones)
    system = _members(_members(document.get("crs")).get("properties")).get("name")
    return Zones(zones, None if system is None else str(system))


def read_learnt(source: Any) -> Learnt:
    """Learnt territories from the path or the bytes of their file, or from what it holds."""
    if isinstance(source, Mapping):
        return source if isinstance(source, Learnt) else Learnt(source)
    data = read_bytes(source)
    check_cells(data.count(b","))
    try:
        document = json.loads(decode(data, name="The file of learnt territories")[0])
    except (json.JSONDecodeError, RecursionError):
        raise InputError(
            "The file of learnt territories is damaged, or is none. Give one that learn has made."
        ) from None
    return Learnt(_members(document))


def _parsed(data: bytes) -> Mapping[str, Any]:
    if not is_kmz(data):
        data = decode(data, name="The zones' file")[0].encode(errors="replace")
    if is_kmz(data) or MAP.match(data[:4096]):
        features, unread = map_features(data)
        if unread:
            raise InputError(unread)
        return {"features": features}
    check_cells(data.count(b","))
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"The zones' file stops being JSON at {place}. {_WANTED}") from None
    except RecursionError:
        raise InputError(f"The zones' file is nested too deeply. {_WANTED}") from None
    return {"features": document} if isinstance(document, list) else _members(document)


def _members(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _features(document: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    listed = document.get("features", document.get("geometries", [document]))
    items = map(_members, listed if isinstance(listed, list | tuple) else [])
    return [item if "geometry" in item else {"geometry": item} for item in items]


def _zones(features: list[Mapping[str, Any]], geographic: bool) -> Iterator[Zone]:
    for number, feature in enumerate(features, start=1):
        given = _members(feature.get("properties")).items()
        cells = {str(k).strip().lower(): str(v).strip() for k, v in given if v is not None}
        label = next((cells[key] for key in _NAMES if cells.get(key)), "")
        name = f"zone “{label}”" if label else f"zone {number}"
        if (area := _area(feature["geometry"], name, geographic)) is not None:
            whose = cells.get("vehicle", "")
            vehicle = int(float(whose)) if re.fullmatch(r"\d{1,9}(\.0)?", whose) else whose or None
            yield Zone(name, area, vehicle, label, cells.get("vehicle_name", ""))


def _area(geometry: Any, name: str, geographic: bool) -> Area | None:
    drawn = [part for part in parts_of(geometry) if part.get("type") in ("Polygon", "MultiPolygon")]
    try:
        with np.errstate(invalid="ignore"):
            parts = shapely.get_parts(shapely.force_2d(list(map(shape, drawn))))
    except (ShapelyError, ValueError, TypeError, LookupError, AttributeError):
        parts = None
    if parts is None or not (np.abs(shapely.get_coordinates(parts)) < MAX_NUMBER).all():
        raise InputError(
            f"The coordinates of {name} make no polygon. A ring is a list of at least three "
            "corners, each two numbers. Mend it, or draw it again."
        )
    polygons = [part for part in parts if not part.is_empty]
    if not polygons:
        return None
    if geographic:
        polygons = list(map(_over_the_date_line, polygons))
    return polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(polygons)


def _over_the_date_line(polygon: Area) -> Area:
    """A polygon drawn from 179° to −179° without being cut gets longitudes that run on past 180."""
    lon, lat = shapely.get_coordinates(polygon.exterior).T
    jumps = (np.abs(np.diff(lon)) > 180).any()
    if jumps and ((np.abs(lon) > 90) & (np.abs(lon) < 180) & (np.abs(lat) < 90)).all():
        return shapely.transform(polygon, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
    return polygon


def _refuse_invalid(zones: tuple[Zone, ...]) -> None:
    faults = []
    for zone in zones:
        if not zone.area.is_valid:
            reason, _, place = shapely.is_valid_reason(zone.area).rstrip("]").partition("[")
            faults.append(f"{zone.name} ({reason.lower()} at {place.replace(' ', ', ')})")
    if faults:
        raise InputError(
            f"Not a valid polygon: {listing(faults)}. Draw each outline so that it encloses an "
            "area and does not cross itself."
        )


def _refuse_overlaps(zones: tuple[Zone, ...]) -> None:
    areas = np.array([zone.area for zone in zones])
    pairs = shapely.STRtree(areas).query(areas, "intersects").T
    pairs = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
    shared = shapely.area(shapely.intersection(*areas[pairs.T]))
    shares = shared / shapely.area(areas)[pairs].min(axis=1)
    named = [
        f"{zones[one].name} with {zones[other].name} ({100 * share:.3g}% of the smaller)"
        for (one, other), share in zip(pairs, shares, strict=True)
        if share > _SLIVER
    ]
    if named:
        raise InputError(
            f"Zones overlap: {listing(named)}. A place can be in only one: make their borders meet."
        )
