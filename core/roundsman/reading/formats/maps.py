"""KML, KMZ and GPX, read as GeoJSON's features."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.reading import limits
from roundsman.reading.decoding import decode
from roundsman.reading.formats.records import Record, from_features
from roundsman.reading.sheet import Sheet
from roundsman.reading.text import quoted

# How such a file starts, in its first 4,096 bytes.
MAP = re.compile(rb"\s*(?><\?.*?\?>\s*|<!--.*?-->\s*)*<(?:\w+:)?(kml|gpx)\b", re.DOTALL)
_GPX_COLUMNS = {"name": "name", "desc": "description", "cmt": "comment", "type": "type"}


def is_kmz(data: bytes) -> bool:
    listed = re.compile(rb"(?s)PK\x01\x02.{42}[^\0]{1,255}\.(?i:kml)")  # an entry of a ZIP's index
    return data.startswith(b"PK\x03\x04") and bool(listed.search(data))


def read_map(data: bytes) -> Sheet:
    """A place's line is its number in the file."""
    features, unread = map_features(data)
    if not features:
        raise InputError(
            "The file marks no places. A track or a link to a map online is not read: export the "
            "places themselves."
        )
    sheet = from_features(features, np.arange(1, len(features) + 1))
    return replace(sheet, notices=(unread,) if unread else ())


def map_features(data: bytes) -> tuple[list[Record], str]:
    """The features of a KMZ archive or of UTF-8 text, and a sentence on any links not followed."""
    packed = is_kmz(data)
    maps = _unpacked(data) if packed else {"": data}
    features: list[Record] = []
    wanted, unread = list(maps)[:1], []
    for name in wanted:  # it grows as links are found
        root = _parse_xml(decode(maps[name])[0] if packed else data.decode())
        features += [*_placemarks(root), *_waypoints(root)]
        for href in root.iterfind(".//{*}NetworkLink/*/{*}href"):
            link = (href.text or "").strip()
            path = posixpath.normpath(posixpath.join(name, "..", unquote(link)))
            if path not in maps:
                unread.append(link)
            elif path not in wanted:
                wanted.append(path)
    return features, bool(unread) * (
        f"The map links to {listing(map(quoted, unread))}, which it does not hold, so what is "
        "marked there is missing. Export the whole map as one file."
    )


def _parse_xml(text: str) -> Element:
    limits.check_rows(sum(text.count(f"<{tag}") for tag in ("Placemark", "wpt", "rtept", "trkpt")))
    try:
        return fromstring(text.lstrip())
    except ParseError as error:
        kind = "GPX" if "gpx" in text[:1000] else "KML"
        raise InputError(f"The {kind} file is damaged or cut short. Export it again.") from error


def _unpacked(data: bytes) -> dict[str, bytes]:
    """An archive's maps by their paths, with the main one first."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            maps = [part for part in archive.infolist() if part.filename.lower().endswith(".kml")]
            limits.check_unpacked(sum(part.file_size for part in maps), "map")
            maps.sort(key=lambda part: "/" in part.filename)
            return {part.filename: archive.read(part) for part in maps}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError("The KMZ file is damaged or cut short. Export it again.") from error


def _placemarks(root: Element) -> Iterator[Record]:
    """Tags are matched in any namespace, since KML has had several."""
    for mark in root.iterfind(".//{*}Placemark"):
        cells = {tag: mark.findtext("{*}" + tag) for tag in ("name", "description", "address")}
        for data in mark.iterfind("{*}ExtendedData/{*}Data"):
            cells[data.get("name", "")] = data.findtext("{*}value")
        for data in mark.iterfind("{*}ExtendedData/*/{*}SimpleData"):
            cells[data.get("name", "")] = data.text
        yield _feature(cells, {"type": "GeometryCollection", "geometries": list(_geometries(mark))})


def _geometries(mark: Element) -> Iterator[Record]:
    for point in mark.iterfind(".//{*}Point/{*}coordinates"):
        yield {"type": "Point", "coordinates": next(iter(_positions(point)), None)}
    for polygon in mark.iterfind(".//{*}Polygon"):
        sides = ("outerBoundaryIs", "innerBoundaryIs")
        rings = [r for side in sides for r in polygon.iterfind(f"{{*}}{side}/*/{{*}}coordinates")]
        yield {"type": "Polygon", "coordinates": list(map(_positions, rings))}
    for _ in mark.iterfind(".//{*}LineString"):
        yield {"type": "LineString"}


def _positions(coordinates: Element) -> list[list[str]]:
    text = ",".join(number.strip() for number in (coordinates.text or "").split(","))
    return [position.split(",")[:2] for position in text.split()]


def _waypoints(root: Element) -> Iterator[Record]:
    """The waypoints of a GPX file or, without any, the points of its routes."""
    for point in root.findall("{*}wpt") or root.findall("{*}rte/{*}rtept"):
        cells = {column: point.findtext("{*}" + tag) for tag, column in _GPX_COLUMNS.items()}
        place = {"type": "Point", "coordinates": [point.get("lon"), point.get("lat")]}
        yield _feature(cells, place)


def _feature(cells: dict[str, str | None], geometry: Record) -> Record:
    properties = {name: cell.strip() for name, cell in cells.items() if cell and cell.strip()}
    return {"properties": properties, "geometry": geometry}
