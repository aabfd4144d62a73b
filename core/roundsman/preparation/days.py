"""What the stops ask of a working day, and what of it cannot be held."""

import math

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.model.depots import Depot
from roundsman.model.fleet import Fleet
from roundsman.model.stops import Stops
from roundsman.settings import Settings

_DAY = 24 * 60.0


def service_minutes(stops: Stops, settings: Settings) -> FloatArray:
    own = np.full(len(stops), np.nan) if stops.service is None else stops.service
    return np.where(np.isnan(own), settings.service_minutes, own)


def windows_on_the_clock(
    stops: Stops, depots: tuple[Depot, ...], fleet: Fleet
) -> FloatArray | None:
    """For a shift that passes midnight, the small hours' windows also open on the next day."""
    windows = stops.windows
    ends = [*(kind.latest for kind in fleet.kinds), *(depot.closes for depot in depots)]
    last = max((end for end in ends if end < math.inf), default=0.0)
    if windows is None or not _DAY < last <= 2 * _DAY:
        return windows
    # A benchmark's times are not those of a day, and a file that counts on past midnight says
    # itself which day it means.
    if stops.limits.speed is not None or (windows[..., 0] >= _DAY).any():
        return windows
    within_a_day = (windows[:, :1, :1] >= 0) & (windows[:, -1:, 1:] <= windows[:, :1, :1] + _DAY)
    reached = windows[:, :1, :1] + _DAY <= last
    return np.hstack([windows, np.where(within_a_day & reached, windows + _DAY, windows[:, -1:])])
