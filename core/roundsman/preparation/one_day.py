"""One day out of a file of several: its stops, its vehicles, and the rules that apply to it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.geometry import centre
from roundsman.model.stops import FLEET_TIMES, Stops
from roundsman.preparation.usual import carried_over
from roundsman.reading.dates import match_days
from roundsman.reading.text import find_name, quoted
from roundsman.reading.times import DAY
from roundsman.rules import rewriting, rulebook
from roundsman.settings import Settings


def one_day(stops: Stops, settings: Settings) -> tuple[Stops, Settings]:
    """The stops and settings of the day ``settings.on``, or of the only day that there is.

    The settings gain what learnt territories carry, and the stops the notices of all this.
    """
    stops, settings = _of_the_day(stops, settings)
    settings, notices = carried_over(stops, settings)
    fresh = tuple(each for each in notices if each not in stops.notices)
    return (replace(stops, notices=stops.notices + fresh) if fresh else stops), settings


def _of_the_day(stops: Stops, settings: Settings) -> tuple[Stops, Settings]:
    day = chosen_day(stops, settings.on)
    if day is None:
        return stops, settings
    own = stops_on(stops, day)
    if own is not stops and settings.rules:
        gone = set(stops.ids) - set(own.ids)
        settings = replace(settings, rules=_without(settings.rules, gone, stops.dialect.encoding))
    if own is not stops and not (stops.depots or settings.depot or settings.learnt):
        settings = replace(settings, depot=centre(stops.coordinates, stops.geographic))
        where = "{:.7g},{:.7g}".format(*settings.depot or ())
        notice = f"No depot was given, so trips start at the centre of all days' stops, {where}."
        own = replace(own, notices=(*own.notices, notice))
    if settings.fleet is not None:
        return own, replace(settings, fleet=_fleet_on(settings.fleet, stops, day))
    if stops.fleet is not None:
        own = replace(own, fleet=_fleet_on(stops.fleet, stops, day))
    return own, settings


def chosen_day(stops: Stops, on: str | None) -> str | None:
    """The label of the day that is meant; None for stops without dates."""
    days = listing(stops.days, most=4)
    if on is None and len(stops.days) > 1:
        raise InputError(
            f"The stops fall on {len(stops.days):,} days: {days}. Choose one with on=, plan all "
            'rows as one day by reading them with date="", or plan each day with solve_days. '
            "(--on, --date '')"
        )
    if on is None or on in stops.days:
        return on or next(iter(stops.days), None)
    if not stops.days:
        raise InputError(f"The stops have no dates to find {quoted(on)} among. (--date)")
    if not (day := match_days([on], stops)[0]):
        raise InputError(f"No stop falls on {quoted(on)}. The days are {days}.")
    return day


def stops_on(stops: Stops, day: str) -> Stops:
    return stops if len(stops.days) == 1 else stops.subset(np.asarray(stops.dates == day))


def _fleet_on(fleet: pd.DataFrame, stops: Stops, day: str) -> pd.DataFrame:
    """The rows for that day, if the fleet has the stops' date column. A blank is every day."""
    if (name := find_name(fleet.columns, str(stops.columns.date))) is None:
        return fleet
    cells = fleet[name].astype("str").str.strip()
    own: pd.DataFrame = fleet[(np.array(match_days(cells, stops)) == day) | (cells == "")]
    if own.empty:
        raise InputError(f"The fleet's {quoted(name)} has no vehicle on {day}. Add that day's.")
    if (midnight := own["earliest"].min() // DAY * DAY) > 0:  # its hours have dates too
        own = own.assign(**{column: own[column] - midnight for column in FLEET_TIMES})
    return own


def _without(rules: tuple[object, ...], gone: set[str], encoding: str | None) -> tuple[object, ...]:
    """The rules, with no line naming a stop that only other days have."""
    before = tuple(rulebook.texts_and_functions(rules, encoding))
    after = tuple(
        rewriting.without_stops(each, gone).text if isinstance(each, str) else each
        for each in before
    )
    if after == before:  # messages then go on naming the rules' files
        return rules
    return tuple(rulebook.as_lines(each) if isinstance(each, str) else each for each in after)
