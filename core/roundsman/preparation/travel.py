"""The distances and times between a job's places, by the map, the user's tables or roads."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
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
    distances, times = (
        None if frame is None else _Table(name, frame, stops, depots, on_the_map)
        for name, frame in (("matrix", matrix), ("table of times", settings.times))
    )
    notices = [notice for table in (distances, times) if table for notice in table.notices]
    if (settings.pace, settings.profile) != (Settings.pace, Settings.profile):
        notices.append("A pace and a profile apply only to roads, and none are given.")
    pace: dict[str, Any] = {
        "speed": settings.speed or stops.limits.speed,
        "times": times.legs if times else None,
        "rounded": settings.round,
        "dimacs": settings.dimacs,
    }
    if distances is None:
        return StraightTravel(places, stops.geographic, **pace), notices
    if times is not None:
        closed = np.isinf(distances.legs) | np.isinf(times.legs)
        distances.legs[closed] = times.legs[closed] = np.inf
    return TableTravel(distances.legs, **pace), notices


def refuse_repeated(ids: Iterable[str], user: str) -> None:
    repeated = [name for name, times in Counter(ids).items() if times > 1]
    if repeated:
        raise InputError(
            f"{user} goes by id, but the id {listing(map(repr, repeated))} stands on several "
            "rows. Give each row an id of its own."
        )


class _Table:
    """A user's table as ``legs`` between the job's places, with inf for a closed one."""

    def __init__(
        self,
        name: str,
        frame: pd.DataFrame,
        stops: Stops,
        depots: tuple[Depot, ...],
        on_the_map: Travel,
    ) -> None:
        self.name, self.stops, self.on_the_map = name, stops, on_the_map
        self.notices: list[str] = []
        self.labels = [_label(each) for each in stops.ids]
        refuse_repeated(self.labels, f"A {name}")
        self.labels += self._depot_labels(depots, self._positions(frame.index))
        self.legs = self._aligned(frame)
        self._close_placeholders()
        if suspects := listing(self._stops_with_false_zeros()):
            self.notices.append(
                f"The {name} is suspect for {suspects}: it gives "
                "0 to or from most other places, which the map does not bear out. That is used as "
                "it stands. Fill in those cells; a blank one means that there is no way."
            )

    def _positions(self, axis: pd.Index) -> dict[str, int]:
        labels = [_label(each) for each in axis]
        refuse_repeated(labels, f"A {self.name}")
        return {label: index for index, label in enumerate(labels)}

    def _depot_labels(self, depots: tuple[Depot, ...], known: Collection[str]) -> Iterator[str]:
        """Each depot's own id where the table has it. One without goes by ``depot``."""
        taken = set(self.labels)
        for depot in depots:
            own = _label(depot.name)
            if depot.row is None:
                yield self._typed_depot_label(depot, known)
            elif own in known and own not in taken:
                yield own
            else:
                others = taken | {_label(other.name) for other in depots[1:]}
                yield _DEPOT if depot is depots[0] and _DEPOT not in others else own

    def _typed_depot_label(self, depot: Depot, known: Collection[str]) -> str:
        stops = self.stops
        elsewhere = stops.depot not in (None, depot.position)
        there = np.flatnonzero((stops.coordinates == depot.position).all(axis=1))
        if len(there) and (elsewhere or _DEPOT not in known):
            return self.labels[int(there[0])]
        label = _label(depot.name) if _label(depot.name) in known else _DEPOT
        if elsewhere:
            self.notices.append(
                f"The depot is not the file's, yet the legs from and to it are those of the row "
                f"{label!r} of the {self.name}. Check that this row was measured from there."
            )
        return label

    def _aligned(self, frame: pd.DataFrame) -> FloatArray:
        positions = []
        for side, axis in (("row", frame.index), ("column", frame.columns)):
            position = self._positions(axis)
            if missing := [label for label in self.labels if label not in position]:
                raise InputError(
                    f"The {self.name} has no {side} for {listing(missing)}. It needs a row and a "
                    f"column for each stop's id, and for 'depot'. Add those, or do without it."
                )
            positions.append([position[label] for label in self.labels])
        cells = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
        cells = np.where(frame.isna().to_numpy(), np.inf, cells)
        legs = np.ascontiguousarray(cells[np.ix_(*positions)])
        legs[np.equal.outer(positions[0], positions[0])] = 0.0
        for start, end in np.argwhere(~(legs >= 0))[:1]:
            raise InputError(
                f"The {self.name} has no usable value from {self.labels[start]} to "
                f"{self.labels[end]}. Give a number, zero or more, or leave it blank if closed."
            )
        return legs

    def _close_placeholders(self) -> None:
        blank = int(np.isinf(self.legs).sum())
        if blank:
            self.notices.append(f"The {self.name} closes {count(blank, 'leg')}: blank or inf.")
        if (least := self._least_placeholder()) is not None:
            self.legs[self.legs >= least] = np.inf
            closed = count(int(np.isinf(self.legs).sum()) - blank, "leg")
            size = number(least) if least < 1e15 else f"{least:.3g}"
            self.notices.append(
                f"The {self.name} has {closed} of {size} or more, far beyond all others. "
                "Such a leg counts as closed."
            )

    def _least_placeholder(self) -> float | None:
        """The value from which on a leg stands for "no way", if there is one.

        A stop that really is far away is far on the map too, so its legs stay open.
        """
        least, value = None, self._largest_below(np.inf)
        for _ in range(_MOST_PLACEHOLDERS):
            following = self._largest_below(value)
            if following == 0:
                break
            if value / _FAR_BEYOND >= following and self._is_far_longer_than_on_the_map(value):
                least = value
            value = following
        return least

    def _largest_below(self, bound: float) -> float:
        return float(self.legs.max(initial=0.0, where=self.legs < bound))

    def _is_far_longer_than_on_the_map(self, value: float) -> bool:
        if value >= _BEYOND_ANY_UNIT:
            return True
        legs, on_the_map = self.legs, self.on_the_map
        rows = np.arange(0, len(legs), len(legs) // _SAMPLE + 1)
        straight = on_the_map.distances(rows[:, None], np.arange(len(legs)))
        ordinary = (legs[rows] > 0) & (legs[rows] < value) & (straight > 0)
        if not ordinary.any():
            return False
        scale = np.median(legs[rows][ordinary] / straight[ordinary])
        expected = scale * on_the_map.distances(*np.nonzero(legs == value)).max()
        return bool(value >= _FAR_BEYOND * expected)

    def _stops_with_false_zeros(self) -> Iterator[str]:
        """The stops whose legs to most places are 0, although those lie elsewhere on the map."""
        zero, everywhere = self.legs == 0, np.arange(len(self.legs))
        mostly = np.maximum(zero.sum(axis=0), zero.sum(axis=1)) - 1 > max((len(zero) - 1) / 2, 1)
        if mostly.mean() <= 0.5:  # or else the table is merely coarse
            for stop in np.flatnonzero(mostly[: len(self.stops)]).tolist():
                straight = self.on_the_map.distances(stop, everywhere)
                if np.median(straight[zero[stop] | zero[:, stop]]) > straight.max() / _FAR_BEYOND:
                    yield self.labels[stop]


def _label(name: object) -> str:
    label = str(name).strip()
    return _DEPOT if label.lower() == _DEPOT else label
