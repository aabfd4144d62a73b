"""Stops that the streets do not serve. OSRM would move each to some street without a word."""

from pathlib import Path

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.model.roads import Screening
from roundsman.roads import streets
from roundsman.roads.client import Router
from roundsman.roads.graphs import STREETS

NOTICED_METRES, FARTHEST_METRES = 100.0, 500.0
_ISLAND_METRES = 25.0  # how much nearer an unconnected street must be to be mentioned
_MOST_ASKED = 100  # for their nearest street, the farthest first


def screen(router: Router, places: FloatArray, n_stops: int) -> Screening:
    """``places`` are the stops, then the depots."""
    depots = places[n_stops:]
    offsets = router.offsets(places, depots[0])
    there = np.isfinite(router.table(depots, places)[0]).any(axis=0)
    back = np.isfinite(router.table(places, depots)[0]).any(axis=1)
    outside = np.zeros(len(places), dtype=bool)
    if isinstance(router.source, Path):
        low, high = streets.bounds(router.source / STREETS)
        outside = ((places < low) | (places > high)).any(axis=1)
    farthest = np.argsort(-offsets, kind="stable")[:_MOST_ASKED]
    islands = {
        place
        for place in farthest[offsets[farthest] > 2 * _ISLAND_METRES].tolist()
        if router.nearest(places[place]) < min(offsets[place] - _ISLAND_METRES, NOTICED_METRES)
    }

    def away(place: int) -> str:
        metres = offsets[place]
        span = f"{metres:,.0f} m" if metres < 2000 else f"{metres / 1000:,.1f} km"
        if place in islands:
            return f"is on a piece of road that is cut off, {span} from the others"
        if outside[place]:
            return f"lies outside the extract, {span} from its streets"
        return f"is {span} from the nearest street"

    unserved = {p: away(p) for p in np.flatnonzero(offsets > FARTHEST_METRES).tolist()}
    for place in np.flatnonzero(~(there & back)).tolist():
        way = (
            "that the depot cannot reach" if back[place] or not there[place] else "with no way back"
        )
        unserved.setdefault(place, f"is on a piece of road {way}")
    noticed = {*np.flatnonzero(offsets > NOTICED_METRES).tolist(), *islands} - unserved.keys()
    moved = {
        place: f"({offsets[place]:,.0f} m{'; its own is cut off' * (place in islands)})"
        for place in sorted(noticed)
    }
    return Screening(unserved, moved)


def named(names: list[str], faults: dict[int, str]) -> str:
    return listing((f"{names[place]} {fault}" for place, fault in faults.items()), most=20)
