"""Changes to a plan that exists: stops moved by hand, and late or cancelled orders."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from roundsman import routing
from roundsman._support.arrays import IntArray, Point
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.insertion import MOST_POSITIONS, Draft, without
from roundsman.planning.plan import Plan
from roundsman.preparation.preassignment import kept_plan
from roundsman.reading import written_like

_MOST_INSERTED_SINGLY = 200
_POSITIONS_IN_ALL = 1_000


def move_stops(plan: Plan, stops: Sequence[int], vehicle: int, trip: int | None = None) -> Plan:
    """The plan with ``stops`` on ``vehicle``, and new tours for the trips that changed.

    The result is judged afresh, and may be illegal.

    Args:
        plan: It is left as it is.
        stops: Their positions among the stops, from 0.
        vehicle: From 1. An idle one gets a new trip.
        trip: From 1; a number after the vehicle's last opens a new one. By default they join the
            trip that takes them best.
    """
    problem, moving = plan.problem, np.unique(np.asarray(stops, dtype=np.int64))
    if not len(moving) or moving[0] < 0 or moving[-1] >= len(problem.stops):
        raise InputError("Pick at least one of the plan's stops to move.")
    if vehicle < 1 or vehicle > (problem.fleet.size or vehicle):
        raise InputError(f"There is no vehicle {vehicle}. Pick another, or use more vehicles.")
    routes = without(plan.routes, moving)
    changed = {i for i, r in enumerate(routes) if len(r.stops) < len(plan.trips[i].stops)}
    own = [i for i, t in enumerate(plan.trips) if t.vehicle == vehicle and trip in (None, t.number)]
    if not own:
        own = [len(routes)]
        routes.append(Route(vehicle - 1, moving[:0], _idle_territory(plan, vehicle - 1)))
    target = min(own, key=lambda index: _fit(Draft.of(problem, routes, index), int(moving[0])))
    routes[target] = _with_stops(Draft.of(problem, routes, target), moving)
    for index in changed | {target}:
        routes[index] = _better_tour(Draft.of(problem, routes, index))
    return judge(problem, routes, plan.territories, plan.seconds)


def _fit(draft: Draft, stop: int) -> tuple[object, float]:
    """Lower for a trip that takes the stop with less strain, and then with less driving."""
    return draft.inserting(stop).strain, float(draft.insertion_costs(stop).min())


def _idle_territory(plan: Plan, vehicle: int) -> int:
    """A territory of that vehicle from which no trip grew, so that the new trip has its colour."""
    if plan.territories is None:
        return -1
    owned = np.flatnonzero(plan.territories.vehicles == vehicle)
    idle = np.setdiff1d(owned, [trip.territory for trip in plan.trips])
    return int(idle[0]) if len(idle) else -1


def _with_stops(draft: Draft, stops: IntArray) -> Route:
    if len(stops) > _MOST_INSERTED_SINGLY:
        return draft.visiting(np.append(draft.route.stops, stops)).route
    for stop in stops.tolist():
        draft = draft.inserting(stop, min(_POSITIONS_IN_ALL // len(stops), MOST_POSITIONS))
    return draft.route


def _better_tour(draft: Draft) -> Route:
    """A fresh tour of the same stops, unless their present order is better for the day."""

    def cost(each: Draft) -> tuple[object, float]:
        measures = {"load-distance": "load_effort", "cost": "distance", "waiting": "waiting"}
        measure = measures.get(draft.problem.objective, "effort")
        return each.strain, sum(getattr(trip, measure) for trip in each.trips)

    if len(draft.route.stops) < 2:
        return draft.route
    fresh = draft.visiting(routing.tour(draft.problem, draft.route.stops, draft.route.vehicle))
    return min(draft, fresh, key=cost).route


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
    first = max((int(name) for name in stops.ids if name.isdecimal()), default=0) + 1
    ids = late.ids if late.columns.id else [str(first + offset) for offset in range(len(late))]
    if taken := sorted(set(ids) & set(stops.ids)):
        raise InputError(f"There are already stops called {listing(taken)}. Use new ids.")
    return stops.appended(written_like(stops, late, list(ids)))
