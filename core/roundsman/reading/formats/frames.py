"""DataFrames, and Parquet files."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj.exceptions import ProjError

from roundsman.errors import InputError
from roundsman.model.stops import CellType
from roundsman.reading import limits
from roundsman.reading.cells.typed import TYPE_OF, cell_text
from roundsman.reading.formats.json_files import converted, to_degrees_from
from roundsman.reading.sheet import Sheet, distinct_names, typed_only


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
    if column.dtype == object:
        codes = np.array([TYPE_OF.get(type(value), 0) for value in column], dtype=np.int8)
        return np.asarray(codes * column.notna().to_numpy())
    kinds = {**dict.fromkeys("iuf", CellType.NUMBER), **dict.fromkeys("mM", CellType.MOMENT)}
    return np.asarray(kinds.get(column.dtype.kind, 0) * column.notna().to_numpy())


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1"))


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
    notices = []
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
        shapes, notice = _in_degrees(shapes, systems.get(name))
        frame[name] = shapely.to_wkt(shapes, rounding_precision=-1)
        notices += notice
    return replace(from_frame(frame), notices=tuple(notices))


def _bytes_as_text(cell: bytes) -> str:
    """Older writers store text as plain bytes. Other bytes, such as a UUID's, are shown in hex."""
    text = cell.decode(errors="replace")
    return cell.hex() if "\ufffd" in text or "\0" in text else text


def _in_degrees(shapes: Any, system: Any) -> tuple[Any, list[str]]:
    try:
        to_degrees = to_degrees_from(system) if system else None
    except ProjError as error:
        raise InputError(
            "The Parquet file's coordinate system is unknown. Save it again in EPSG:4326."
        ) from error
    if to_degrees is None:
        return shapes, []
    shapes = shapely.transform(shapes, lambda xy: np.round(to_degrees.transform(*xy.T), 8).T)
    return shapes, [converted(to_degrees)]
