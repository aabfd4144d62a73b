"""What the stops ask of a working day, and what of it cannot be held."""

from collections.abc import Iterator

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.preparation.fleets import timed_columns
from roundsman.settings import Settings


def service_minutes(stops: Stops, settings: Settings) -> FloatArray:
    own = np.full(len(stops), np.nan) if stops.service is None else stops.service
    return np.where(np.isnan(own), settings.service_minutes, own)


def caveats(problem: Job) -> Iterator[str]:
    """The columns that look like a limit and are not in force."""
    stops, columns = problem.stops, problem.stops.columns
    if not problem.travel.has_clock:
        timed = [*filter(None, [columns.opens, columns.closes, columns.window, columns.service])]
        named = [f"“{name}”" for name in timed]
        named += [f"the fleet's “{name}”" for name in timed_columns(problem.fleet.table)]
        named += ["the start time"] * (problem.settings.start is not None)
        if named:
            yield (
                f"Not checked: {listing(named, most=20)}. There is no clock: set a speed, or give "
                "driving times or roads."
            )
    ruled = " ".join(rule.name for kind in vars(problem.rules).values() for rule in kind).casefold()
    if unused := [f"“{name}”" for name in stops.limit_columns if name.casefold() not in ruled]:
        looks = "looks" if len(unused) == 1 else "look"
        yield (
            f"Not checked: {listing(unused, most=20)}, which {looks} like a limit. Choose what "
            "such a column means, or write a rule on it."
        )
