"""The values of a file with types, as the text that a table holds, and back."""

import datetime
import re
from contextlib import suppress

from roundsman.model.stops import CellType

Moment = datetime.date | datetime.time | datetime.timedelta
TYPE_OF: dict[type, CellType] = {
    **dict.fromkeys((int, float), CellType.NUMBER),
    **dict.fromkeys(
        (datetime.datetime, datetime.date, datetime.time, datetime.timedelta), CellType.MOMENT
    ),
}


def cell_text(value: object) -> str:
    """A cell as a spreadsheet shows it by default."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return "{:02}:{:02}:{:02}".format(*divmod(minutes, 60), seconds)
    return "" if value is None else str(value)


def moment_of(text: str) -> Moment | str:
    """The inverse of `cell_text` for a date or a time; the text itself if it is neither."""
    for kind in (datetime.date, datetime.time, datetime.datetime):
        with suppress(ValueError):
            moment = kind.fromisoformat(text)
            return text if getattr(moment, "tzinfo", None) else moment  # a workbook has no zones
    if found := re.fullmatch(r"(\d{1,9}):(\d\d):(\d\d)", text):
        hours, minutes, seconds = map(int, found.groups())
        return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return text
