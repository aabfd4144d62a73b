"""An extract's streets as lines to draw."""

from array import array
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError

# Kinds of highway, in the order in which a crowded map keeps them.
_RANKS = {
    kind: rank
    for rank, kinds in enumerate(
        (
            ("motorway", "trunk", "primary"),
            ("secondary",),
            ("tertiary",),
            ("residential", "unclassified", "living_street", "road"),
            ("service", "pedestrian", "track", "cycleway"),
            ("footway", "path", "steps"),
        )
    )
    for kind in kinds
}
_MOST_POINTS = 60_000
_MARGIN = 0.15  # of the places' span, and at least this many degrees:
_LEAST_MARGIN = 0.003
_WAYS_BETWEEN_LOOKS = 5000


def save_streets(extract: Path, name: str, target: Path, check_in: Callable[[], None]) -> None:
    """Write the lines and their ranks. This is also where a damaged extract shows."""
    import osmium

    points, ranks = array("d"), array("b")
    ways = osmium.FileProcessor(extract, osmium.osm.NODE | osmium.osm.WAY).with_locations()
    ways = ways.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
    try:
        for done, way in enumerate(ways.with_filter(osmium.filter.KeyFilter("highway"))):
            rank = _RANKS.get(way.tags["highway"].removesuffix("_link"))
            if rank is not None:
                for node in way.nodes:  # a clipped way has nodes that the extract lacks
                    points.extend((node.lat, node.lon) if node.location.valid() else (np.nan,) * 2)
                points.extend((np.nan, np.nan))
                ranks.extend([rank] * (len(way.nodes) + 1))
            if not done % _WAYS_BETWEEN_LOOKS:
                check_in()
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{name} is damaged, or not an OpenStreetMap extract ({str(error)[:100]}). "
            "Download it again."
        ) from None
    if np.isnan(points).all():
        raise InputError(f"{name} holds no streets. Give an extract with ways tagged 'highway'.")
    np.savez(target, points=np.reshape(points, (-1, 2)), ranks=ranks)


@lru_cache(maxsize=2)
def _loaded(path: Path) -> tuple[FloatArray, FloatArray]:
    with np.load(path) as saved:
        return saved["points"], saved["ranks"]


def bounds(path: Path) -> FloatArray:
    """(2, 2) the south-west and north-east corners."""
    points, _ = _loaded(path)
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])


def around(path: Path, places: FloatArray) -> FloatArray:
    """The streets near the places: the larger ones only, if there are too many to draw."""
    points, ranks = _loaded(path)
    margin = max(_MARGIN * np.ptp(places, axis=0).max(), _LEAST_MARGIN)
    inside = ((points >= places.min(0) - margin) & (points <= places.max(0) + margin)).all(axis=1)
    fitting = np.cumsum(np.bincount(ranks[inside].astype(np.int64))) <= _MOST_POINTS
    drawn = inside & (ranks < max(int(fitting.sum()), 1))
    return np.asarray(np.where(drawn[:, None], points, np.nan)[drawn | np.roll(drawn, 1)])
