"""DataFrames, and Parquet files."""

import numpy as np
import pandas as pd
import pyarrow as pa

from roundsman.errors import InputError
from roundsman.model.stops import CellType
from roundsman.reading import limits
from roundsman.reading.cells.typed import TYPE_OF, cell_text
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
    """GeoParquet's geometries become WKT."""
    import pyarrow.parquet as pq
    import shapely

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups), "table")
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError("The Parquet file is damaged or cut short. Save it again.") from error
    for field in file.schema_arrow:
        if field.type in (pa.binary(), pa.large_binary()) and field.name in frame:
            shapes = shapely.from_wkb(frame[field.name].to_numpy(), on_invalid="ignore")
            frame[field.name] = shapely.to_wkt(shapes, rounding_precision=-1)
    return from_frame(frame)
