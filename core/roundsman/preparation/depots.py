"""Where the vehicles start: the file's depots, a typed one, or the stops' centre."""

import numpy as np

from roundsman._support.arrays import Point
from roundsman._support.phrases import number
from roundsman.errors import InputError
from roundsman.model.geometry import centre, distances
from roundsman.model.stops import Stops
from roundsman.settings import Settings

# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20


def choose_depot(stops: Stops, settings: Settings) -> tuple[Point, tuple[str, ...]]:
    middle = centre(stops.coordinates, stops.geographic)
    depot = settings.depot or stops.depot
    if depot is None:
        where = f"{middle[0]:.7g},{middle[1]:.7g}"
        return middle, (f"No depot was given, so trips start at the stops' centre, {where}.",)
    typed, swapped = f"{depot[0]:.9g},{depot[1]:.9g}", f"{depot[1]:.9g},{depot[0]:.9g}"
    if stops.geographic and (abs(depot[0]) > 90 or abs(depot[1]) > 180):
        raise InputError(
            f"The depot {typed} is off the globe. Give latitude (±90), then longitude (±180)"
            + (f": {swapped}?" if abs(depot[1]) <= 90 and abs(depot[0]) <= 180 else ".")
        )
    spread = np.quantile(distances(stops.coordinates, np.array(middle), stops.geographic), 0.9)
    away, if_swapped = distances(np.array([depot, depot[::-1]]), np.array(middle), stops.geographic)
    if away <= max(_FAR_OFF * spread, 200 if stops.geographic else 0) or len(stops) == 1:
        return depot, ()
    unit = " km" if stops.geographic else ""
    advice = f"Are its numbers swapped? Try {swapped}." if if_swapped < away / 4 else "Check it."
    return depot, (f"The depot {typed} is {number(away)}{unit} from the stops. {advice}",)
