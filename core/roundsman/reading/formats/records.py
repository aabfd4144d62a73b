"""Formats whose fields have names: DataFrames, Parquet, JSON and GeoJSON.

GeoJSON's features are read as records, and records as a DataFrame. JSON may hold several lists of
records: stops, and perhaps vehicles and depots.
"""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.stops import CellType, Columns, Notation
from roundsman.reading import limits
from roundsman.reading.numbers import parse_numbers
from roundsman.reading.plan_layout import DRAWING, PLANAR
from roundsman.reading.sheet import PAIRED, TYPE_OF, Sheet, distinct_names, typed_only
from roundsman.reading.text import cell_text, quoted
from roundsman.reading.vocabulary import demand_rank, lists_vehicles, names_depots, names_vehicles

_HOLD_POINTS = ("Point", "MultiPoint", "GeometryCollection")
Record = dict[str, Any]
# How a file of each kind starts. Text is judged by its first 4,096 bytes.
PARQUET = re.compile(rb"(?s)PAR1(?:\x15|.*PAR1\Z)")
JSON = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[\[{\]]|$)|\{\s*$)')


class _Number(str):
    """A JSON number, as it was typed."""


def from_frame(frame: pd.DataFrame) -> Sheet:
    """Rows get the lines that they would have in a CSV file."""
    limits.check_shape(*frame.shape)
    named_index = all(name is not None and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not named_index)
    has_header = not all(isinstance(name, int) for name in frame.columns)
    frame = frame.set_axis(distinct_names(map(str, frame.columns)), axis=1)
    types = {str(name): _types(column) for name, column in frame.items()}
    for name in frame.select_dtypes("timedelta").columns:
        frame[name] = frame[name].map(cell_text, na_action="ignore")
    for name in frame.select_dtypes("float").columns:  # whole numbers with a gap come as floats
        known = frame[name].dropna()
        if frame[name].hasnans and ((known.abs() < 2**53) & (known % 1 == 0)).all():
            frame[name] = frame[name].astype("Int64")
    table, lines = frame.astype("str").fillna(""), np.arange(2, len(frame) + 2)
    return Sheet(table, lines, has_header=has_header, types=typed_only(types))


def _types(column: "pd.Series[str]") -> np.ndarray:
    """Each cell's `CellType`."""
    if column.dtype == object:
        known = TYPE_OF | {_Number: CellType.NUMBER}
        codes = np.array([known.get(type(value), 0) for value in column], dtype=np.int8)
        return np.asarray(codes * column.notna().to_numpy())
    kinds = {**dict.fromkeys("iuf", CellType.NUMBER), **dict.fromkeys("mM", CellType.MOMENT)}
    return np.asarray(kinds.get(column.dtype.kind, 0) * column.notna().to_numpy())


def read_parquet(data: bytes) -> Sheet:
    """GeoParquet's geometries become WKT, in degrees."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups), "table")
        table = file.read()
        frame = table.to_pandas(integer_object_nulls=True)
        geo = json.loads((about.metadata or {}).get(b"geo", "{}")).get("columns", {})
        systems = {name: column.get("crs") for name, column in geo.items()}
    except (pa.ArrowException, OSError, json.JSONDecodeError, AttributeError) as error:
        raise InputError("The Parquet file is damaged or cut short. Save it again.") from error
    notices: list[str] = []
    for name in frame.columns.intersection(table.column_names):
        kind = table[name].type
        if pa.types.is_struct(kind) and name in systems and {"x", "y"} <= set(kind.names):
            points = [point and (point["x"], point["y"]) for point in frame[name]]
            shapes = np.array([point and shapely.Point(point) for point in points])
        elif isinstance(next(iter(frame[name].dropna()), None), bytes):
            cells = frame[name].astype(object).where(frame[name].notna(), None)
            shapes = shapely.from_wkb(cells.to_numpy(), on_invalid="ignore")
            if not shapely.is_geometry(shapes).any():
                frame[name] = cells.map(_bytes_as_text, na_action="ignore")
                continue
        else:
            continue
        frame[name], notice = _wkt_in_degrees(shapes, systems.get(name))
        notices += notice
    return replace(from_frame(frame), notices=tuple(notices))


def _bytes_as_text(cell: bytes) -> str:
    """Older writers store text as plain bytes. Other bytes, such as a UUID's, are shown in hex."""
    text = cell.decode(errors="replace")
    return cell.hex() if "\ufffd" in text or "\0" in text else text


def _wkt_in_degrees(shapes: Any, system: Any) -> tuple[Any, tuple[str, ...]]:
    try:
        points, notice = _to_degrees(shapely.get_coordinates(shapes), system or "EPSG:4326")
    except ProjError as error:
        raise InputError(
            "The Parquet file's coordinate system is unknown. Save it again in EPSG:4326."
        ) from error
    shapes = shapely.set_coordinates(shapes, points) if notice else shapes
    return shapely.to_wkt(shapes, rounding_precision=-1), notice


def _to_degrees(points: FloatArray, system: str | Record) -> tuple[FloatArray, tuple[str, ...]]:
    """(n, 2) points in WGS 84, and a notice unless they were so already.

    The system is a code, WKT or PROJJSON. An unknown one raises `ProjError`.
    """
    is_command = isinstance(system, str) and "=" in system  # PROJ's commands can name files
    source = CRS.from_user_input("" if is_command else system)
    if source.equals("EPSG:4326", ignore_axis_order=True):
        return points, ()
    degrees = Transformer.from_crs(source, "EPSG:4326", always_xy=True).transform(*points.T)
    return np.round(degrees, 8).T, (f"The positions were converted from {source.name} to degrees.",)


def read_json(text: bytes) -> Sheet:
    # Parsed JSON takes many times its size in memory, so its records are counted first.
    tight = text.translate(None, b" \t\r\n")
    limits.check_rows(max(tight.count(b"},{") + tight.count(b"}{"), tight.count(b"],[") // 2))
    limits.check_cells(tight.count(b","))
    del tight
    try:
        return _from_document(_parse_json(text), text)
    except RecursionError:
        raise InputError(
            "The JSON is nested too deeply. Export the stops as a plain GeoJSON FeatureCollection."
        ) from None


def _parse_json(text: bytes) -> Any:
    """Numbers stay the text that they were typed as."""
    parser = json.JSONDecoder(
        parse_float=_Number, parse_int=_Number, parse_constant=str, strict=False
    )
    source, documents, position, visible = text.decode().rstrip(), [], 0, re.compile(r"\S")
    try:
        while start := visible.search(source, position):  # more than once for JSON Lines
            document, position = parser.raw_decode(source, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise InputError(
            f"The JSON is damaged or cut short at line {error.lineno}, column {error.colno}: "
            f"{error.msg.lower()}. Mend it there, or export it again."
        ) from error
    return documents[0] if len(documents) == 1 else documents


def _from_document(document: Any, text: bytes) -> Sheet:
    """Among several lists, the stops are the longest that is not of vehicles or depots."""
    about = document if isinstance(document, dict) else {}
    lists = _lists(about) if "type" not in about and "features" not in about else {}
    if lists.get("shipments") and any("pickup" in record for record in lists["shipments"]):
        raise InputError(f"The file has shipments from one stop to another. {PAIRED}")
    vehicles = [name for name in lists if names_vehicles(name)]
    vehicles += [name for name in lists if lists_vehicles(list(lists[name][0]))]
    depots = [name for name in lists if names_depots(name)]
    listed = [name for name in lists if isinstance(about[name], list)]
    listed.sort(key=lambda name: (name in depots, name in vehicles, -len(lists[name])))
    records = _records(lists[listed[0]] if listed else document)
    limits.check_rows(len(records))
    if any("geometry" in record for record in records):
        sheet = from_features(records, _feature_lines(text, len(records)), not about.get(PLANAR))
        return _in_degrees(sheet, about.get("crs") or about.get("spatialReference"))
    fleet, places = (
        next((replace(_from_records(lists[n]), name=n) for n in names if n not in listed[:1]), None)
        for names in (vehicles, depots)
    )
    return replace(_from_records(records), vehicles=fleet, depots=places)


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


def _records(document: Any) -> list[Record]:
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


def _from_records(records: list[Record]) -> Sheet:
    """A record's line is its number."""
    rows = list(map(_flattened, records))
    limits.check_shape(len(rows), len({key for row in rows for key in row}))
    sheet = from_frame(pd.DataFrame(rows, dtype=object))
    return replace(sheet, lines=np.arange(1, len(rows) + 1), has_header=True, decimal=".")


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


def _feature_lines(text: bytes, n_features: int) -> IntArray:
    """The line of each feature's type; its number, where lines cannot tell features apart."""
    starts = [found.start() for found in re.finditer(rb'"type"\s*:\s*"Feature"', text)]
    breaks = np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == ord("\n"))
    lines = np.searchsorted(breaks, starts) + 1
    return lines if len(np.unique(lines)) == n_features else np.arange(1, n_features + 1)


def from_features(features: list[Record], lines: IntArray, geographic: bool = True) -> Sheet:
    """A row for each point, with its feature's properties."""
    rows: list[Record] = []
    places: list[tuple[str, str, str]] = []
    sources: list[int] = []
    for index, feature in enumerate(features):
        if DRAWING in feature:
            continue
        properties = feature.get("properties", feature.get("attributes"))
        row = _flattened(properties) if isinstance(properties, dict) else {}
        if "id" in feature and "id" not in row:
            row = {"id": _text(feature["id"]), **row}
        parts = parts_of(feature.get("geometry"))
        if len(parts) > 1 and any(demand_rank(name) is not None for name in row):
            parts = [feature["geometry"]]  # its one demand cannot be shared among them
        rows += [row] * len(parts)
        places += map(_position, parts)
        sources += [index] * len(parts)
    faults = {row: fault for row, (_, _, fault) in enumerate(places) if fault}
    sheet = replace(_from_records(rows), lines=lines[sources])
    if not faults and not any(place[0] for place in places):
        return sheet  # no geometry at all: the properties may still hold coordinates
    x, y = ("lon", "lat") if geographic else ("x", "y")
    while x in sheet.table or y in sheet.table:
        x, y = f"point {x}", f"point {y}"
    table = sheet.table.assign(**{x: [p[0] for p in places], y: [p[1] for p in places]})
    columns = Columns(lat=y, lon=x) if geographic else Columns(x=x, y=y)
    sheet = replace(sheet, table=table, notations=dict.fromkeys((x, y), Notation()))
    return replace(sheet, faults=faults, columns=columns, geographic=geographic)


def parts_of(geometry: Any) -> list[Record]:
    """The geometries that a MultiPoint or a collection consists of. A missing one is empty."""
    about = geometry if isinstance(geometry, dict) else {}
    points, members = about.get("coordinates"), about.get("geometries")
    if about.get("type") == "MultiPoint" and isinstance(points, list):
        return [{"type": "Point", "coordinates": point} for point in points] or [{}]
    if isinstance(members, list | tuple):
        return [part for member in members for part in parts_of(member)] or [{}]
    return [about]


def _position(geometry: Record) -> tuple[str, str, str]:
    """A geometry's x and y, and the fault of one that is no point."""
    kind, position = geometry.get("type"), geometry.get("coordinates")
    if "x" in geometry and "y" in geometry:  # as Esri writes a point
        kind, position = "Point", [geometry["x"], geometry["y"]]
    if geometry and kind != "Point":
        return "", "", f"its geometry is {quoted(kind)}, not a single point"
    if not isinstance(position, list) or len(position) < 2:
        return "", "", ""
    return _text(position[0]), _text(position[1]), ""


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
        points = np.column_stack([parse_numbers(own[x]), parse_numbers(own[y])])
        degrees, notices = _to_degrees(points, name)
    except ProjError:
        notice = f"The coordinate system {quoted(name)} is unknown, so x and y are plain distances."
        sheet = replace(sheet, table=own, columns=Columns(x=x, y=y), geographic=False)
        return replace(sheet, notices=(notice,), notations=dict.fromkeys((x, y), Notation()))
    if not notices:
        return sheet
    texts = pd.DataFrame(degrees, columns=[lon, lat]).astype("str").fillna("")
    return replace(sheet, table=pd.concat([own, texts], axis=1), notices=notices)
