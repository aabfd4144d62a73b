"""The distances and times between a job's places, by the map, the user's tables or roads."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, listing, number
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.fleet import Depot
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel, TableTravel, Travel
from roundsman.roads.travel import on_roads
from roundsman.rules import Rulebook
from roundsman.rules.legs import measure_of
from roundsman.settings import Settings

_DEPOT = "depot"
# A huge number may stand for "no way". These tell it from a long leg.
_FAR_BEYOND = 20  # times every other leg, and times what the map leads one to expect
_MOST_PLACEHOLDERS = 3  # different values; measurements seldom repeat
_BEYOND_ANY_UNIT = 1e9
_SAMPLE = 200  # places whose legs give the table's scale


def make_travel(
    stops: Stops, depots: tuple[Depot, ...], settings: Settings, progress: Progress
) -> tuple[Travel, list[str]]:
    """The travel, and notices about it."""
    if settings.roads is not None:
        return on_roads(stops, depots, settings, progress)
    places = np.vstack([stops.coordinates, *(depot.position for depot in depots)])
    on_the_map = StraightTravel(places, stops.geographic)
    matrix = stops.matrix if settings.matrix is None else settings.matrix
    notices: list[str] = []
    distances, times = (
        None if frame is None else _read_legs(name, frame, stops, depots, on_the_map, notices)
        for name, frame in (("matrix", matrix), ("table of times", settings.times))
    )
    if (settings.pace, settings.profile) != (Settings.pace, Settings.profile):
        notices.append("A pace and a profile apply only to roads, and none are given.")
    pace: dict[str, Any] = {
        "speed": settings.speed or stops.limits.speed,
        "times": times,
        "rounded": settings.round,
        "dimacs": settings.dimacs,
    }
    if distances is None:
        return StraightTravel(places, stops.geographic, **pace), notices
    if times is not None:
        closed = np.isinf(distances) | np.isinf(times)
        distances[closed] = times[closed] = np.inf
    return TableTravel(distances, **pace), notices


def with_effort(
    travel: Travel, rulebook: Rulebook, depots: tuple[Depot, ...], settings: Settings
) -> tuple[Travel, list[str]]:
    """The travel with the effort that the rules define, if it lacks that; and notices about it."""
    entry, table = rulebook.effort, rulebook.table
    if entry is None or entry.effort is None or table is None or travel.effort is not None:
        return travel, []
    effort, notices = measure_of(entry.name, entry.effort, table, depots, travel)
    if settings.objective in ("cost", "waiting"):
        notices.append(
            f"The effort is measured but not lowered, since the objective is {settings.objective}. "
            "To lower it, set the objective to distance."
        )
    return replace(travel, effort=effort), list(dict.fromkeys(notices))


def refuse_repeated(ids: Iterable[str], user: str) -> None:
    if repeated := [name for name, times in Counter(ids).items() if times > 1]:
        raise InputError(
            f"{user} goes by id, but the id {listing(map(repr, repeated))} stands on several "
            "rows. Give each row an id of its own."
        )


def _read_legs(
    name: str,
    frame: pd.DataFrame,
    stops: Stops,
    depots: tuple[Depot, ...],
    on_the_map: Travel,
    notices: list[str],
) -> FloatArray:
    """A user's table as legs between the job's places, with inf for a closed one.

    What the user should know about it is added to ``notices``.
    """
    ids = list(map(_label, stops.ids))
    rows, columns = (list(map(_label, axis)) for axis in frame.axes)
    for labels in (ids, rows, columns):
        refuse_repeated(labels, f"A {name}")
    depot = _first_depot_label(stops, depots, ids, rows)
    at_a_stop = (stops.coordinates == depots[0].position).all(axis=1).any()
    if stops.depot not in (None, depots[0].position) and not at_a_stop:
        notices.append(
            f"The depot is not the file's, yet the legs from and to it are those of the row "
            f"{depot!r} of the {name}. Check that this row was measured from there."
        )
    labels = [*ids, depot, *(_label(other.name) for other in depots[1:])]
    legs = _aligned(name, frame.set_axis(rows).set_axis(columns, axis=1), labels)
    if blank := int(np.isinf(legs).sum()):
        notices.append(f"The {name} closes {count(blank, 'leg')}: blank or inf.")
    if (least := _least_placeholder(legs, on_the_map)) is not None:
        legs[legs >= least] = np.inf
        size = number(least) if least < 1e15 else f"{least:.3g}"
        notices.append(
            f"The {name} has {count(int(np.isinf(legs).sum()) - blank, 'leg')} of {size} or more, "
            "far beyond all others. Such a leg counts as closed."
        )
    if suspects := listing(ids[i] for i in _false_zeros(legs, on_the_map) if i < len(ids)):
        notices.append(
            f"The {name} is suspect for {suspects}: it gives "
            "0 to or from most other places, which the map does not bear out. That is used as "
            "it stands. Fill in those cells; a blank one means that there is no way."
        )
    return legs


def _first_depot_label(
    stops: Stops, depots: tuple[Depot, ...], ids: list[str], rows: list[str]
) -> str:
    """Its own id where the table has it, or else ``depot``. A typed one may be at a stop."""
    own, *others = (_label(depot.name) for depot in depots)
    if depots[0].row is not None:
        return own if (own in rows and own not in ids) or _DEPOT in ids + others else _DEPOT
    there = np.flatnonzero((stops.coordinates == depots[0].position).all(axis=1))
    if len(there) and (stops.depot is not None or _DEPOT not in rows):
        return ids[int(there[0])]
    return own if own in rows else _DEPOT


def _aligned(name: str, frame: pd.DataFrame, labels: list[str]) -> FloatArray:
    """The cells from each of ``labels`` to each, with inf for a blank."""
    for side, axis in (("row", frame.index), ("column", frame.columns)):
        if missing := [label for label in labels if label not in axis]:
            raise InputError(
                f"The {name} has no {side} for {listing(missing)}. It needs a row and a "
                f"column for each stop's id, and for 'depot'. Add those, or do without it."
            )
    rows, columns = (axis.get_indexer(pd.Index(labels)) for axis in frame.axes)
    cells = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
    legs = np.ascontiguousarray(np.where(frame.isna(), np.inf, cells)[np.ix_(rows, columns)])
    legs[rows[:, None] == rows] = 0.0
    for start, end in np.argwhere(~(legs >= 0))[:1]:
        raise InputError(
            f"The {name} has no usable value from {labels[start]} to {labels[end]}. Give a "
            "number, zero or more, or leave it blank if closed."
        )
    return legs


def _least_placeholder(legs: FloatArray, on_the_map: Travel) -> float | None:
    """The value from which on a leg stands for "no way", if there is one.

    A stop that really is far away is far on the map too, so its legs stay open.
    """
    largest = [np.inf]
    for _ in range(_MOST_PLACEHOLDERS + 1):
        largest.append(float(legs.max(initial=0.0, where=legs < largest[-1])))
    jumps = [value for value, below in pairwise(largest[1:]) if value / _FAR_BEYOND >= below > 0]
    return min(
        (value for value in jumps if _is_far_too_long(value, legs, on_the_map)), default=None
    )


def _is_far_too_long(value: float, legs: FloatArray, on_the_map: Travel) -> bool:
    """Whether the legs of this value are far longer than the map leads one to expect."""
    if value >= _BEYOND_ANY_UNIT:
        return True
    rows = np.arange(0, len(legs), len(legs) // _SAMPLE + 1)
    straight = on_the_map.distances(rows[:, None], np.arange(len(legs)))
    ordinary = (legs[rows] > 0) & (legs[rows] < value) & (straight > 0)
    if not ordinary.any():
        return False
    scale = np.median(legs[rows][ordinary] / straight[ordinary])
    expected = scale * on_the_map.distances(*np.nonzero(legs == value)).max()
    return bool(value >= _FAR_BEYOND * expected)


def _false_zeros(legs: FloatArray, on_the_map: Travel) -> Iterator[int]:
    """The places whose legs to most others are 0, although those lie elsewhere on the map."""
    zero = legs == 0
    mostly = np.maximum(zero.sum(axis=0), zero.sum(axis=1)) - 1 > max((len(zero) - 1) / 2, 1)
    if mostly.mean() <= 0.5:  # or else the table is merely coarse
        for place in np.flatnonzero(mostly).tolist():
            straight = on_the_map.distances(place, np.arange(len(legs)))
            if np.median(straight[zero[place] | zero[:, place]]) > straight.max() / _FAR_BEYOND:
                yield place


def _label(name: object) -> str:
    label = str(name).strip()
    return _DEPOT if label.lower() == _DEPOT else label
