"""The distances and times between a job's places, from the user's tables or the map."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.depots import Depot
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel, TableTravel, Travel
from roundsman.settings import Settings


def make_travel(
    stops: Stops, depots: tuple[Depot, ...], settings: Settings
) -> tuple[Travel, tuple[str, ...]]:
    """The travel, and notices about it."""
    speed, rounded = settings.speed, settings.round
    if settings.matrix is not None:
        return TableTravel(_aligned(settings.matrix, stops), speed=speed, rounded=rounded), ()
    places = np.vstack([stops.coordinates, *(depot.position for depot in depots)])
    return StraightTravel(places, stops.geographic, speed=speed, rounded=rounded), ()


def refuse_repeated(ids: Iterable[str], user: str) -> None:
    repeated = [name for name, times in Counter(ids).items() if times > 1]
    if repeated:
        raise InputError(
            f"{user} goes by id, but the id {listing(map(repr, repeated))} stands on several "
            "rows. Give each row an id of its own."
        )


def _aligned(matrix: pd.DataFrame, stops: Stops) -> FloatArray:
    """The user's distances in the stops' order, the depot last."""
    refuse_repeated(stops.ids, "A distance matrix")
    wanted = [*(name.strip() for name in stops.ids), "depot"]
    positions = []
    for side, axis in (("row", matrix.index), ("column", matrix.columns)):
        labels = [str(label).strip() for label in axis]
        labels = ["depot" if label.lower() == "depot" else label for label in labels]
        refuse_repeated(labels, "A distance matrix")
        position = {label: index for index, label in enumerate(labels)}
        if missing := [name for name in wanted if name not in position]:
            raise InputError(
                f"The matrix has no {side} for {listing(missing)}. It needs a row and a column "
                "for each stop's id, and for 'depot'. Add those, or remove the road distances."
            )
        positions.append([position[name] for name in wanted])
    cells = matrix.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
    lengths = np.ascontiguousarray(cells[np.ix_(*positions)])
    np.fill_diagonal(lengths, 0.0)
    if len(bad := np.argwhere(~(np.isfinite(lengths) & (lengths >= 0)))):
        raise InputError(
            f"The matrix gives no usable distance from {wanted[bad[0, 0]]} to {wanted[bad[0, 1]]}. "
            "Fill every cell with a number, zero or more."
        )
    return lengths
