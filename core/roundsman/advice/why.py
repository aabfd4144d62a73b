"""Why a stop rides where it does, and which stops could go either way."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing, number
from roundsman.advice.moves import Places, cheapest_insertion, detours
from roundsman.model.trips import Fault, Trip
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.rules.conflicts import title

_TOP = 4  # territories looked at for one stop
_NOTICEABLE = 0.005  # a membership below this shows as 0%


class Option(NamedTuple):
    """A trip that a stop is on, or could be on."""

    trip: Trip
    membership: float  # the stop's share in that trip's territory
    extra_distance: float  # if the stop alone moved there; negative for a saving
    obstacles: tuple[Fault, ...]  # what that move would break


class Explanation(NamedTuple):
    stop: int
    current: Option
    others: tuple[Option, ...]  # the second choice first
    sentence: str


def explain_stop(plan: Plan, stop: int) -> Explanation:
    """The stop's own trip and its next choices: by membership, then by the distance added."""
    places, problem = Places.of(plan), plan.problem
    own, row = int(places.trip[stop]), np.array([stop])
    shares = _shares_by_trip(plan, stop)
    saved = float(detours(problem, places.before[row], row, places.after[row])[0])
    insertions = {
        index: cheapest_insertion(problem, plan.trips[index].schedule.places, stop)
        for index in _nearby_trips(plan, places, stop) | set(np.flatnonzero(shares).tolist())
        if index != own
    }
    ranked = sorted(
        insertions, key=lambda i: (-shares[i] if shares[i] >= _NOTICEABLE else 0, insertions[i][1])
    )
    others = tuple(
        Option(
            plan.trips[index],
            float(shares[index]),
            insertions[index][1] - saved,
            _obstacles(plan, stop, own, index, insertions[index][0]),
        )
        for index in ranked[:3]
    )
    current = Option(plan.trips[own], float(shares[own]), 0.0, ())
    return Explanation(stop, current, others, _sentence(plan, stop, current, others))


def borderline_stops(plan: Plan, most: int = 50) -> pd.DataFrame:
    """Stops whose two likeliest territories are close, the closest first; indexed by stop."""
    columns = ["id", "vehicle", "likeliest", "share", "second", "second_share"]
    if plan.territories is None or len(plan.territories) < 2:
        return pd.DataFrame(columns=columns)
    territories, shares = _soft_memberships(plan, None, top=2)
    split = np.flatnonzero(shares[:, 1] >= 0.1)
    stops = split[np.argsort(shares[split, 0] - shares[split, 1], kind="stable")][:most]
    vehicles = plan.territories.vehicles + 1
    for trip in plan.trips:  # the search may have handed a territory to another vehicle
        if trip.territory >= 0:
            vehicles[trip.territory] = trip.vehicle
    first, second = vehicles[territories[stops]].T
    best_share, second_share = shares[stops].T
    riding = plan.visits()["vehicle"].to_numpy()[stops]
    cells = [plan.problem.stops.ids[stops], riding, first, best_share, second, second_share]
    return pd.DataFrame(dict(zip(columns, cells, strict=True)), index=stops)


def _soft_memberships(plan: Plan, rows: IntArray | None, top: int) -> tuple[IntArray, FloatArray]:
    assert plan.territories is not None
    history = plan.territories.history
    territories, logs = history.log_memberships(len(history) - 1, top, rows)
    return territories, np.exp(logs)


def _shares_by_trip(plan: Plan, stop: int) -> FloatArray:
    if plan.territories is None:
        return np.zeros(len(plan.trips))
    territories, shares = _soft_memberships(plan, np.array([stop]), _TOP)
    share = dict(zip(territories[0].tolist(), shares[0].tolist(), strict=True))
    return np.array([share.get(trip.territory, 0.0) for trip in plan.trips])


def _nearby_trips(plan: Plan, places: Places, stop: int) -> set[int]:
    everyone = np.arange(len(places.trip))
    order = np.argsort(plan.problem.travel.distances(stop, everyone))
    trips = pd.unique(places.trip[order])
    return set(trips[trips >= 0][:20].tolist())


def _obstacles(plan: Plan, stop: int, source: int, target: int, position: int) -> tuple[Fault, ...]:
    """What the checker would say against the move that it does not say already."""
    routes = list(plan.routes)
    left, joined = routes[source].stops, routes[target].stops
    routes[source] = routes[source]._replace(stops=left[left != stop])
    routes[target] = routes[target]._replace(stops=np.insert(joined, position, stop))
    faults = judge(plan.problem, tuple(route for route in routes if len(route.stops))).faults
    return tuple({fault.rule: fault for fault in faults if fault not in plan.faults}.values())


def _sentence(plan: Plan, stop: int, current: Option, others: tuple[Option, ...]) -> str:
    opening = f"{plan.problem.stops.ids[stop]} rides on {plan.title(current.trip)}"
    if not others:
        return f"{opening}, the only trip."
    second = others[0]
    distance = f"{number(round(abs(second.extra_distance), 2))} {plan.problem.travel.unit}"
    effect = f"{'save' if second.extra_distance < 0 else 'add'} {distance.strip()}"
    choice = "EM's choice" if second.membership > current.membership else "Its second choice"
    text = f"{opening}. {choice}, {plan.title(second.trip)}, would {effect}"
    if second.obstacles:
        names = listing(title(fault.rule) for fault in second.obstacles)
        return f"{text}{', but' if second.extra_distance < 0 else ' and'} would break {names}."
    if second.extra_distance >= 0:
        return f"{text}. No rule stands in the way."
    settings = plan.problem.settings
    if settings.objective != "distance":
        return f"{text}. No rule stands in the way, but the objective is not the total distance."
    if plan.problem.kept is not None and plan.problem.kept[stop] == current.trip.vehicle - 1:
        return f"{text}. No rule stands in the way, but it is kept from the earlier plan."
    if settings.tidiness > 0 and current.membership > second.membership:
        return f"{text}. No rule stands in the way, but tidiness holds it in its territory."
    return f"{text}. No rule stands in the way: you can move it."
