"""The places in KML, KMZ and GPX files, by way of GeoJSON's features."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.formats.json_files import Record, read_features
from roundsman.reading.sheet import Sheet

_ROOT = re.compile(rb"\s*(?><\?.*?\?>\s*|<!--.*?-->\s*)*<(?:\w+:)?(kml|gpx)\b", re.DOTALL)
_DECLARATION = re.compile(r"^\s*<\?xml.*?\?>")  # its encoding is no longer the text's


def is_map(text: bytes) -> bool:
    return bool(_ROOT.match(text[:4096]))


def unpacked_kml(data: bytes) -> bytes:
    """The map in a KMZ archive. Any other file is left as it is."""
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        maps = [name for name in archive.namelist() if name.lower().endswith(".kml")]
        if maps:
            return archive.open(maps[0]).read(limits.MAX_FILE_BYTES)
    return data


def read_map(text: bytes) -> Sheet:
    """A place's line is its number in the file."""
    root = _ROOT.match(text[:4096])
    kind = root[1].decode().upper() if root else ""
    limits.check_rows(text.count(b"<Placemark") + text.count(b"<wpt"))
    try:
        features = list((_kml if kind == "KML" else _gpx)(_DECLARATION.sub("", text.decode())))
    except Exception as error:  # each library has many, from its XML parser too
        raise InputError(f"The {kind} file is damaged or cut short. Export it again.") from error
    if not features:
        raise InputError(
            f"The {kind} file marks no places. A track or a link to a map online is not read: "
            "export the places themselves."
        )
    return read_features(features, np.arange(1, len(features) + 1))


def _kml(text: str) -> Iterator[Record]:
    with warnings.catch_warnings(action="ignore"):  # it would like lxml, for writing
        import fastkml

    for mark in fastkml.find_all(fastkml.KML.from_string(text), of_type=fastkml.Placemark):
        place: Any = mark
        cells = {"name": place.name, "description": place.description, "address": place.address}
        for element in place.extended_data.elements if place.extended_data else ():
            for each in getattr(element, "data", [element]):
                cells[each.name] = each.value
        yield _feature(cells, place.geometry.__geo_interface__ if place.geometry else None)


def _gpx(text: str) -> Iterator[Record]:
    """The waypoints or, without any, the points of the routes."""
    import gpxpy

    gpx: Any = gpxpy.parse(text)
    for point in gpx.waypoints or [point for route in gpx.routes for point in route.points]:
        cells = {name: getattr(point, name) for name in ("name", "description", "comment", "type")}
        yield _feature(cells, {"type": "Point", "coordinates": [point.longitude, point.latitude]})


def _feature(cells: Record, geometry: Record | None) -> Record:
    return {
        "properties": {name: cell for name, cell in cells.items() if cell},
        "geometry": geometry,
    }
