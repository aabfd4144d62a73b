"""Late and cancelled orders: new stops, and settings that disturb the old plan least."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import Point
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.keeping import kept_plan
from roundsman.reading import written_like


def keeping(plan: Plan) -> dict[str, Any]:
    """Settings that hold the plan's stops to their vehicles, and its depot to its place.

    An id that several stops share cannot say which is meant, so those stops are left free.

    Args:
        plan: The plan to keep.
    """
    return {"keep": kept_plan(plan.problem, plan.routes), "depot": plan.problem.depots[0].position}


def carrying_over(plan: Plan, stops: Stops) -> dict[str, Any]:
    """Settings that put another day's stops on this plan's territories."""
    if stops.geographic != plan.problem.stops.geographic:
        raise InputError("One file is in degrees and the other is not. Upload it in the sidebar.")
    settings = keeping(plan) | {"means": fitted_means(plan)}
    if not (stops.columns.id and plan.problem.stops.columns.id):
        settings["keep"] = None  # row numbers do not name the same stops on two days
    if stops.depot is not None:
        settings["depot"] = plan.problem.settings.depot
    return settings


def fitted_means(plan: Plan) -> tuple[Point, ...] | None:
    """Where the plan's territories ended, as a value for the ``means`` setting."""
    if plan.territories is None:
        return None
    means = plan.territories.history[-1].mixture.means[:, :2]
    return tuple((float(a), float(b)) for a, b in plan.problem.projection.to_coordinates(means))


def moved_stops(plan: Plan) -> pd.DataFrame:
    """The kept stops that had to change vehicle: ``id``, ``was`` and ``now``; indexed by stop.

    ``now`` is 0 for one that is left out.

    Args:
        plan: One that was made with ``keep``.
    """
    problem, now = plan.problem, plan.visits()["vehicle"].to_numpy()
    was = np.zeros_like(now) if problem.kept is None else problem.kept + 1
    moved = np.flatnonzero((was > 0) & (was != now))
    cells = {"id": problem.stops.ids[moved], "was": was[moved], "now": now[moved]}
    return pd.DataFrame(cells, index=moved)


def cancel_orders(stops: Stops, cancelled: Sequence[int]) -> Stops:
    """The stops without some, and their table without those rows.

    Args:
        stops: They are left as they are.
        cancelled: Positions among the stops, from 0.
    """
    stays = np.ones(len(stops), dtype=bool)
    stays[np.asarray(cancelled, dtype=np.int64)] = False
    if not stays.any():
        raise InputError("That would cancel every stop. Leave at least one.")
    return stops.subset(stays)


def add_orders(stops: Stops, late: Stops) -> Stops:
    """Some stops followed by more. It takes all of those or none.

    Args:
        stops: They are left as they are.
        late: As `read_stops` gives them. Their columns may have other names.
    """
    _refuse_misfits(stops, late)
    ids = late.ids if late.columns.id else _fresh_ids(stops.ids, len(late))
    if taken := sorted(set(ids) & set(stops.ids)):
        raise InputError(f"There are already stops called {listing(taken)}. Use new ids.")
    return stops.appended(written_like(stops, late, list(ids)))


def _refuse_misfits(stops: Stops, late: Stops) -> None:
    if late.skipped:
        _, line, reason = late.skipped[0]
        raise InputError(f"Line {line} of the late orders cannot be used: {reason}")
    if late.geographic != stops.geographic:
        wanted = "latitude and longitude" if stops.geographic else "plain x and y"
        raise InputError(f"Give the late orders in {wanted}, like the other stops.")
    if stops.columns.demand and not late.columns.demand:
        raise InputError(f"The late orders need a demand: add a column {stops.columns.demand}.")
    if late.columns.demand and not stops.columns.demand and (late.demand != 1).any():
        raise InputError("The other stops have no demand, so leave it out of the late orders.")


def _fresh_ids(taken: Iterable[str], amount: int) -> list[str]:
    first = max((int(name) for name in taken if name.isdecimal()), default=0) + 1
    return [str(first + offset) for offset in range(amount)]
