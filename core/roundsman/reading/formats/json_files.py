"""GeoJSON points, and JSON that holds lists of records: stops, and perhaps vehicles and depots."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.model.stops import CellType, Columns, Notation
from roundsman.reading import limits
from roundsman.reading.cells.numbers import parse_numbers
from roundsman.reading.cells.text import quoted
from roundsman.reading.sheet import PAIRED, Sheet, distinct_names, typed_only
from roundsman.reading.vocabulary import demand_rank, lists_vehicles, names_depots, names_vehicles

# Members that Roundsman's own GeoJSON adds: on lines and outlines, and on a planar collection.
DRAWING, PLANAR = "drawing", "planar"
_HOLD_POINTS = ("Point", "MultiPoint", "GeometryCollection")
Record = dict[str, Any]


class _Number(str):
    """A JSON number, as it was typed."""


def is_json(text: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[\[{\]]|$)|\{\s*$)', text[:4096]))


def read_json(text: bytes) -> Sheet:
    # Parsed JSON takes many times its size in memory, so its records are counted first.
    tight = text.translate(None, b" \t\r\n")
    limits.check_rows(max(tight.count(b"},{") + tight.count(b"}{"), tight.count(b"],[") // 2))
    limits.check_cells(tight.count(b","))
    del tight
    try:
        return _from_document(_parse(text), text)
    except RecursionError:
        raise InputError(
            "The JSON is nested too deeply. Export the stops as a plain GeoJSON FeatureCollection."
        ) from None


def _from_document(document: Any, text: bytes) -> Sheet:
    about = document if isinstance(document, dict) else {}
    lists = _lists(about) if "type" not in about and "features" not in about else {}
    if lists.get("shipments") and any("pickup" in record for record in lists["shipments"]):
        raise InputError(f"The file has shipments from one stop to another. {PAIRED}")
    vehicles = [name for name in lists if names_vehicles(name)]
    vehicles += [name for name in lists if lists_vehicles(list(lists[name][0]))]
    depots = [name for name in lists if names_depots(name)]
    listed = [name for name in lists if isinstance(about[name], list)]
    name = max(
        listed, key=lambda n: (n not in depots, n not in vehicles, len(lists[n])), default=None
    )
    records = _records(lists[name] if name else document)
    limits.check_rows(len(records))
    if any("geometry" in record for record in records):
        sheet = read_features(records, _feature_lines(text, len(records)), not about.get(PLANAR))
        return _in_degrees(sheet, about.get("crs") or about.get("spatialReference"))
    fleet, places = (
        next((_table(lists[n], n) for n in names if n != name), None)
        for names in (vehicles, depots)
    )
    return replace(_table(records, "stops"), vehicles=fleet, depots=places)


def _lists(document: Record) -> dict[str, list[Record]]:
    """The members that hold records. A lone depot or vehicle counts as a list of one."""
    found = {}
    for name, value in document.items():
        if names_depots(name) and isinstance(value, list) and _Number in map(type, value):
            value = {"location": value}
        records = [value] if isinstance(value, dict) else value
        if isinstance(records, list) and records and all(isinstance(r, dict) for r in records):
            found[name] = records
    return found


def _table(records: list[Record], name: str) -> Sheet:
    return replace(
        _sheet(list(map(_flattened, records)), np.arange(1, len(records) + 1)), name=name
    )


def _in_degrees(sheet: Sheet, crs: Any) -> Sheet:
    """The points in WGS 84, if the file names another system. Its own x and y stay, as columns."""
    lat, lon = sheet.columns.lat, sheet.columns.lon
    if not isinstance(crs, dict) or not (lat and lon):
        return sheet
    about = _flattened(crs)
    code = about.get("properties.code") or about.get("latestWkid") or about.get("wkid")
    name = f"EPSG:{code}" if code else about.get("properties.name", "")
    x, y = distinct_names([*sheet.table.columns, "x", "y"])[-2:]
    own = sheet.table.rename(columns={lon: x, lat: y})
    try:
        if (to_degrees := to_degrees_from(name)) is None:
            return sheet
    except ProjError:
        notice = f"The coordinate system {quoted(name)} is unknown, so x and y are plain distances."
        sheet = replace(sheet, table=own, columns=Columns(x=x, y=y), geographic=False)
        return replace(sheet, notices=(notice,), notations=dict.fromkeys((x, y), Notation()))
    degrees = np.round(to_degrees.transform(parse_numbers(own[x]), parse_numbers(own[y])), 8)
    texts = pd.DataFrame(degrees.T, columns=[lon, lat]).astype("str").fillna("")
    return replace(sheet, table=pd.concat([own, texts], axis=1), notices=(converted(to_degrees),))


def to_degrees_from(system: str | Record) -> Transformer | None:
    """From a code, WKT or PROJJSON; None if it is WGS 84 already. Raises `ProjError` if unknown."""
    is_command = isinstance(system, str) and "=" in system  # PROJ's commands can name files
    source = CRS.from_user_input("" if is_command else system)
    if source.equals("EPSG:4326", ignore_axis_order=True):
        return None
    return Transformer.from_crs(source, "EPSG:4326", always_xy=True)


def converted(to_degrees: Transformer) -> str:
    name = getattr(to_degrees.source_crs, "name", "the file's system")
    return f"The positions were converted from {name} to degrees."


def _parse(text: bytes) -> Any:
    """Numbers stay the text that they were typed as."""
    decoder = json.JSONDecoder(
        parse_float=_Number, parse_int=_Number, parse_constant=str, strict=False
    )
    source, documents, position = text.decode().rstrip(), [], 0
    blank = re.compile(r"\s*")
    try:
        while position < len(source):  # more than once for JSON Lines
            gap = blank.match(source, position)
            document, position = decoder.raw_decode(source, gap.end() if gap else position)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise InputError(
            f"The JSON is damaged or cut short at line {error.lineno}, column {error.colno}: "
            f"{error.msg.lower()}. Mend it there, or export it again."
        ) from error
    return documents[0] if len(documents) == 1 else documents


def _records(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, dict):
        kind = document.get("type")
        if kind == "Feature":
            return [document]
        document = [{"geometry": document}] if kind in _HOLD_POINTS else document.get("features")
    if not isinstance(document, list) or not all(isinstance(item, dict) for item in document):
        raise InputError(
            "The JSON holds no list of stops. Give a GeoJSON FeatureCollection of points, or a "
            "list of objects with a latitude and a longitude."
        )
    if any(item.get("type") == "FeatureCollection" for item in document):
        return [record for item in document for record in _records(item)]
    return document


def _feature_lines(text: bytes, n_features: int) -> IntArray:
    """The line of each feature's type; its number, where lines cannot tell features apart."""
    starts = [found.start() for found in re.finditer(rb'"type"\s*:\s*"Feature"', text)]
    breaks = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord("\n"))
    lines = np.searchsorted(breaks, starts) + 1
    return lines if len(np.unique(lines)) == n_features else np.arange(1, n_features + 1)


def read_features(features: list[Record], lines: IntArray, geographic: bool = True) -> Sheet:
    """A row for each point, with its feature's properties."""
    rows: list[dict[str, str]] = []
    places, sources, faults = [], [], {}
    for index, feature in enumerate(features):
        if DRAWING in feature:
            continue
        properties = feature.get("properties", feature.get("attributes"))
        row = _flattened(properties) if isinstance(properties, dict) else {}
        if "id" in feature and "id" not in row:
            row = {"id": _text(feature["id"]), **row}
        parts = _parts(feature.get("geometry"))
        if len(parts) > 1 and any(demand_rank(name) is not None for name in row):
            parts = [feature["geometry"]]  # its one demand cannot be shared among them
        for place, fault in map(_position, parts):
            if fault:
                faults[len(rows)] = fault
            rows.append(row)
            places.append(place)
            sources.append(index)
    sheet = _sheet(rows, lines[sources])
    if not faults and not any(x for x, _ in places):
        return sheet  # no geometry at all: the properties may still hold coordinates
    x, y = ("lon", "lat") if geographic else ("x", "y")
    while x in sheet.table or y in sheet.table:
        x, y = f"point {x}", f"point {y}"
    table = sheet.table.assign(**{x: [a for a, _ in places], y: [b for _, b in places]})
    columns = Columns(lat=y, lon=x) if geographic else Columns(x=x, y=y)
    sheet = replace(sheet, table=table, notations=dict.fromkeys((x, y), Notation()))
    return replace(sheet, faults=faults, columns=columns, geographic=geographic)


def _parts(geometry: Any) -> list[Any]:
    """The geometries that a MultiPoint or a collection consists of."""
    about = geometry if isinstance(geometry, dict) else {}
    if about.get("type") == "MultiPoint" and isinstance(
        points := about.get("coordinates"), list | tuple
    ):
        return [{"type": "Point", "coordinates": point} for point in points] or [None]
    if isinstance(members := about.get("geometries"), list | tuple):
        return [part for member in members for part in _parts(member)] or [None]
    return [geometry]


def _position(geometry: Any) -> tuple[tuple[str, str], str | None]:
    """A geometry's x and y, or why it has none."""
    if not isinstance(geometry, dict):
        return ("", ""), None
    kind, position = geometry.get("type"), geometry.get("coordinates")
    if "x" in geometry and "y" in geometry:  # as Esri writes a point
        kind, position = "Point", [geometry["x"], geometry["y"]]
    if kind != "Point":
        return ("", ""), f"its geometry is {quoted(kind)}, not a single point"
    if not isinstance(position, list | tuple) or len(position) < 2:
        return ("", ""), None
    return (_text(position[0]), _text(position[1])), None


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    row: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict) and "coordinates" not in value:
            row |= _flattened(value, f"{prefix}{key}.")
        else:
            row[_text(prefix + key)] = _text(value)
    return row


def _text(value: Any) -> str:
    if isinstance(value, str):  # JSON can spell half of a surrogate pair, which is no letter
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], _Number):  # an amount in one dimension
            return value[0]
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        members = sorted(value.items(), key=lambda member: member[0] != "type")
        return f"{{{', '.join(f'{_text(key)}: {_text(item)}' for key, item in members)}}}"
    return "" if value is None else json.dumps(value)


def _sheet(rows: list[dict[str, str]], lines: IntArray) -> Sheet:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_shape(len(rows), len(keys))
    columns = {
        name: pd.array([row.get(key, "") for row in rows], dtype="str")
        for name, key in zip(distinct_names(keys), keys, strict=True)
    }
    table = pd.DataFrame(columns, index=range(len(rows)))
    types = {
        name: [CellType.NUMBER * isinstance(row.get(key), _Number) for row in rows]
        for name, key in zip(columns, keys, strict=True)
    }
    return Sheet(table, lines, types=typed_only(types), decimal=".")
