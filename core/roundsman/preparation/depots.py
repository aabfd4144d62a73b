"""Where the vehicles start: the file's depots, a typed one, or the stops' centre."""

import numpy as np

from roundsman._support.arrays import Point
from roundsman._support.phrases import listing, number
from roundsman.errors import InputError
from roundsman.model.depots import Depot
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import centre, distances
from roundsman.model.stops import Stops
from roundsman.settings import Settings

# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20


def make_depots(stops: Stops, settings: Settings) -> tuple[tuple[Depot, ...], tuple[str, ...]]:
    """The depots, and notices about them. A typed one takes the place of the file's first."""
    own = [Depot(row.id or "depot", row.position, *row.hours, row.row) for row in stops.depots]
    typed = settings.depot
    if own and typed in (None, own[0].position):
        return tuple(own), _doubts(stops, own[0].position)
    if typed is None:
        middle = centre(stops.coordinates, stops.geographic)
        where = f"{middle[0]:.7g},{middle[1]:.7g}"
        notice = f"No depot was given, so trips start at the stops' centre, {where}."
        return (Depot("depot", middle),), (notice,)
    notices = _doubts(stops, typed)
    if not own:
        return (Depot("depot", typed),), notices
    moved = f"The depot is at {typed[0]:.9g},{typed[1]:.9g} as given, not where the file has it."
    return (own[0]._replace(position=typed, row=None), *own[1:]), (moved, *notices)


def unused_depots(depots: tuple[Depot, ...], fleet: Fleet) -> tuple[str, ...]:
    used = {place for kind in fleet.kinds for place in (kind.start, kind.end)}
    idle = listing(depot.name for place, depot in enumerate(depots) if place not in used)
    advice = "Name it as a start or an end in a fleet table."
    return (f"No vehicle uses the depot {idle}, and none visits it. {advice}",) if idle else ()


def _doubts(stops: Stops, depot: Point) -> tuple[str, ...]:
    middle = centre(stops.coordinates, stops.geographic)
    typed, swapped = f"{depot[0]:.9g},{depot[1]:.9g}", f"{depot[1]:.9g},{depot[0]:.9g}"
    if stops.geographic and (abs(depot[0]) > 90 or abs(depot[1]) > 180):
        raise InputError(
            f"The depot {typed} is off the globe. Give latitude (±90), then longitude (±180)"
            + (f": {swapped}?" if abs(depot[1]) <= 90 and abs(depot[0]) <= 180 else ".")
        )
    spread = np.quantile(distances(stops.coordinates, np.array(middle), stops.geographic), 0.9)
    away, if_swapped = distances(np.array([depot, depot[::-1]]), np.array(middle), stops.geographic)
    if away <= max(_FAR_OFF * spread, 200 if stops.geographic else 0) or len(stops) == 1:
        return ()
    unit = " km" if stops.geographic else ""
    advice = f"Are its numbers swapped? Try {swapped}." if if_swapped < away / 4 else "Check it."
    return (f"The depot {typed} is {number(away)}{unit} from the stops. {advice}",)
