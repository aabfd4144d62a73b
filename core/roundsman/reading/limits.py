"""How much a file may hold. ``docs/files.md`` states the same figures."""

from roundsman.errors import InputError

MEGABYTE = 2**20
MAX_FILE_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 500 * MEGABYTE
MAX_STOPS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000
MAX_NUMBER = 1e15  # for a demand or a planar coordinate, so that sums and squares stay finite
# Titles, totals and bad rows come on top of the stops, which are counted exactly once known.
_SPARE_ROWS = 1_000


def check_rows(amount: int, spare: int = _SPARE_ROWS) -> None:
    if amount > MAX_STOPS + spare:
        raise InputError(
            f"The file has more rows than the limit of {MAX_STOPS:,} stops allows. "
            "Split it by region or by day."
        )


def check_cells(amount: int) -> None:
    if amount > MAX_CELLS:
        raise InputError(
            f"The table spans more than the limit of {MAX_CELLS:,} cells. "
            "Copy just the rows and columns that you need into a new file."
        )


def check_unpacked(size: int, what: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The {what} unpacks to {size // MEGABYTE:,} MB, and the limit is "
            f"{MAX_UNPACKED_BYTES // MEGABYTE} MB. Save just the stops, as CSV."
        )


def check_shape(rows: int, columns: int) -> None:
    check_rows(rows)
    check_cells(rows * columns)
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep one stop per row, and only the columns that you need."
        )
