"""GeoJSON points, and JSON that is a list of records."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.model.stops import Columns
from roundsman.reading import limits
from roundsman.reading.cells.text import quoted
from roundsman.reading.sheet import Sheet, distinct_names

# Members that Roundsman's own GeoJSON adds: on lines and outlines, and on a planar collection.
DRAWING, PLANAR = "drawing", "planar"
_DEGREES = re.compile(r"CRS:?84|\b(?:4326|4258|4269|4283|4674|4171|4979)\b")


def is_json(text: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[\[{\]]|$)|\{\s*$)', text[:4096]))


def read_json(text: bytes) -> Sheet:
    try:
        return _from_document(_parse(text), text)
    except RecursionError:
        raise InputError(
            "The JSON is nested too deeply. Export the stops as a plain GeoJSON FeatureCollection."
        ) from None


def _from_document(document: Any, text: bytes) -> Sheet:
    records = _records(document)
    limits.check_rows(len(records))
    if not any("geometry" in record for record in records):
        return _sheet(list(map(_flattened, records)), np.arange(1, len(records) + 1))
    about = document if isinstance(document, dict) else {}
    system = json.dumps(about.get("crs") or "CRS84")
    geographic = bool(_DEGREES.search(system)) and not about.get(PLANAR)
    sheet = _features(records, _feature_lines(text, len(records)), geographic)
    if not _DEGREES.search(system):
        notice = "The file names a projected coordinate system, so x and y are plain distances."
        return replace(sheet, notices=(notice,))
    return sheet


def _parse(text: bytes) -> Any:
    """Numbers stay the text that they were typed as."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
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
        if kind in ("Point", "MultiPoint"):
            return [{"geometry": document}]
        lists = [value for value in document.values() if isinstance(value, list)]
        document = document.get("features", max(lists, key=len, default=None))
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


def _features(features: list[dict[str, Any]], lines: IntArray, geographic: bool) -> Sheet:
    rows: list[dict[str, str]] = []
    places, sources, faults = [], [], {}
    for index, feature in enumerate(features):
        if DRAWING in feature:
            continue
        properties = feature.get("properties", feature.get("attributes"))
        row = _flattened(properties) if isinstance(properties, dict) else {}
        if "id" in feature and "id" not in row:
            row = {"id": _text(feature["id"]), **row}
        place, fault = _position(feature.get("geometry"))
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
    sheet = replace(sheet, table=table, stored_numbers=frozenset(table.columns))
    return replace(sheet, faults=faults, columns=columns, geographic=geographic)


def _position(geometry: Any) -> tuple[tuple[str, str], str | None]:
    """A geometry's x and y, or why it has none."""
    if not isinstance(geometry, dict):
        return ("", ""), None
    kind, position = geometry.get("type"), geometry.get("coordinates")
    if "x" in geometry and "y" in geometry:  # as Esri writes a point
        kind, position = "Point", [geometry["x"], geometry["y"]]
    if kind == "MultiPoint" and isinstance(position, list) and len(position) == 1:
        kind, position = "Point", position[0]
    if kind != "Point":
        return ("", ""), f"its geometry is {quoted(kind)}, not a single point"
    if not isinstance(position, list) or len(position) < 2:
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
    return Sheet(table, lines, stored_numbers=frozenset(columns))
