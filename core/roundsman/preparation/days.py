"""The hours and the service times that are in force, and which day a night's hours fall on."""

import math
from collections.abc import Iterator

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.model.fleet import Depot, Fleet, Vehicle
from roundsman.model.stops import ANY_TIME, Stops
from roundsman.preparation.waivers import Waivers
from roundsman.reading.hours import HourReader, read_windows, window_columns
from roundsman.reading.sheet import sheet_of
from roundsman.reading.text import matching, sample_of
from roundsman.reading.times import DATE, DAY
from roundsman.settings import Settings

_DATED = rf".*(?:{DATE}|\d{{10}}).*"  # a cell with a date, or a Unix time
_NOON = DAY / 2
_USUAL_REACH = 12 * 60.0  # how long after its start a day with no stated end may still be driving

Hours = tuple[FloatArray | None, tuple[Depot, ...]]  # the stops' windows, and the depots


def service_minutes(stops: Stops, settings: Settings, waived: Waivers) -> FloatArray:
    if stops.service is None or stops.columns.service in waived.of_stops:
        return np.full(len(stops), float(settings.service_minutes))
    return np.where(np.isnan(stops.service), settings.service_minutes, stops.service)


def hours_in_force(stops: Stops, depots: tuple[Depot, ...], waived: Waivers) -> Hours:
    """The windows and the depots' hours, read again if one of their columns is waived."""
    if not waived.hours and waived.of_stops.isdisjoint(window_columns(stops.table, stops.columns)):
        return stops.windows, depots
    reader = HourReader(sheet_of(stops), on_streets=stops.geographic)
    windows = None if waived.hours else read_windows(reader, stops.columns, waived.of_stops)
    hours = [] if windows is None else [windows[depot.row, 0].tolist() for depot in stops.depots]
    hours += [ANY_TIME] * (len(depots) - len(hours))
    return None if windows is None else windows[stops.rows], tuple(
        depot._replace(opens=opens, closes=closes)
        for depot, (opens, closes) in zip(depots, hours, strict=True)
    )


def unused_times(stops: Stops, settings: Settings, fleet: Fleet, has_clock: bool) -> Iterator[str]:
    """Notices of the times that limit nothing by themselves, and that this job makes no use of."""
    if has_clock:
        all_their_own = stops.service is not None and np.isfinite(stops.service).all()
        if settings.service_minutes and all_their_own:
            yield "The service minutes are not used, as every stop has its own."
        return
    unused = ["the start time"] * (settings.start is not None)
    unused += ["the service times"] * bool(stops.service is not None or settings.service_minutes)
    if (table := fleet.table) is not None:
        unused += [f"the fleet's {n}" for n in ("reload_minutes", "hour_cost") if table[n].any()]
    if unused:
        yield f"Without a speed the plan has no times, so it makes no use of {listing(unused)}."


def around_midnight(
    stops: Stops, windows: FloatArray | None, depots: tuple[Depot, ...], fleet: Fleet
) -> Hours:
    """Times of day come round daily, and the plan's clock runs on past 24:00.

    So hours that pass midnight are open in the small hours of the first day too, and a shift that
    passes midnight finds the windows of the next day.
    """
    if windows is None or stops.limits.speed is not None or (windows[..., 0] >= DAY).any():
        return windows, depots  # a benchmark, or a file that itself counts on past midnight
    names = window_columns(stops.table, stops.columns)
    dated = any(matching(sample_of(stops.table[name]), _DATED).any() for name in names)
    depots = tuple(depot if dated else _since_last_night(depot, fleet) for depot in depots)
    first = min(kind.earliest for kind in fleet.kinds)
    last = max(_end_of_day(kind, depots) for kind in fleet.kinds)
    opens, closes = windows[:, :1, :1], windows[:, -1:, 1:]
    daily = (opens >= 0) & (closes <= opens + DAY)
    blocks = [windows]
    # With no start given, a window that ends before midnight makes this an evening round.
    evening = not first and not last and (daily & (opens >= _NOON) & (closes <= DAY)).any()
    still_open = daily & (windows[..., 1:] - DAY > first)
    if still_open.any() and not dated and not evening:
        # Only a stop's last window passes midnight.
        blocks.insert(0, np.where(still_open[:, -1:], windows[:, -1:] - DAY, windows[:, :1]))
    if DAY < last <= 2 * DAY:
        reached = daily & (opens + DAY <= last)
        blocks.append(np.where(reached, windows + DAY, windows[:, -1:]))
    windows = np.hstack(blocks)
    # "Before 04:00" means the coming morning to a shift that starts in the evening.
    due = np.isinf(opens) & (closes < first) & (closes + DAY <= max(last, first + _USUAL_REACH))
    return windows + DAY * due, depots


def _since_last_night(depot: Depot, fleet: Fleet) -> Depot:
    """A depot that is open overnight, for vehicles that all start in its small hours."""
    opens, closes = depot.opens - DAY, depot.closes - DAY
    overnight = closes < depot.opens and all(0 < kind.earliest < closes for kind in fleet.kinds)
    return depot._replace(opens=opens, closes=closes) if overnight else depot


def _end_of_day(vehicle: Vehicle, depots: tuple[Depot, ...]) -> float:
    """When its day is over at the latest; 0 if nothing says when it starts or ends."""
    home = depots[vehicle.start if vehicle.end is None else vehicle.end]
    for stated in (vehicle.latest, home.closes):
        if stated < math.inf:
            return stated
    begins = max(vehicle.earliest, depots[vehicle.start].opens)
    shift = vehicle.max_minutes if vehicle.max_minutes < DAY else 0.0
    return begins + max(shift, _USUAL_REACH) if begins > 0 else 0.0
