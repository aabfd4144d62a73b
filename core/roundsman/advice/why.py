"""Why a stop rides where it does, and which stops could go either way."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import clock, listing
from roundsman.model.constraints import CLOSED_LEGS
from roundsman.model.trips import Fault, Trip
from roundsman.planning.checker import judge
from roundsman.planning.driving import SLACK
from roundsman.planning.insertion import Draft, effort_text, nearest_trips, without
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
    extra_effort: float = 0.0  # the same in effort, which is the distance unless a rule defines it


class Explanation(NamedTuple):
    stop: int
    current: Option | None  # None for a stop that is left out
    others: tuple[Option, ...]  # the second choice first
    sentence: str

    @property
    def choices(self) -> tuple[Option, ...]:
        return self.others if self.current is None else (self.current, *self.others)


def explain_stop(plan: Plan, stop: int) -> Explanation:
    """The stop's own trip and its next choices: by membership, then by the effort added.

    Args:
        plan: The plan to explain.
        stop: Its position among the stops, from 0.
    """
    problem, routes, labels = plan.problem, plan.routes, plan.labelling.labels
    own, shares = int(labels[stop]), _shares_by_trip(plan, stop)
    near = {*nearest_trips(problem, labels, stop)[:20], *np.flatnonzero(shares).tolist()} - {own}
    added = {index: Draft.of(problem, routes, index).insertion_costs(stop).min() for index in near}
    ranked = sorted(added, key=lambda i: (-shares[i] if shares[i] >= _NOTICEABLE else 0, added[i]))
    others = tuple(_option(plan, stop, index, float(shares[index])) for index in ranked[:3])
    if own < 0:
        others = tuple(sorted(others, key=lambda option: len(option.obstacles)))
        return Explanation(stop, None, others, _why_left_out(plan, stop, others))
    current = Option(plan.trips[own], float(shares[own]), 0.0, ())
    sentence = _sentence(plan, stop, current, others) + _timing(plan, stop, current.trip)
    return Explanation(stop, current, others, sentence)


def borderline_stops(plan: Plan, most: int = 50) -> pd.DataFrame:
    """Stops whose two likeliest territories are close, the closest first; indexed by stop.

    Args:
        plan: One that has territories. Otherwise the table is empty.
        most: The most rows to give.
    """
    columns = ["id", "vehicle", "likeliest", "share", "second", "second_share"]
    vehicles, shares = _likeliest_vehicles(plan)
    if shares.shape[1] < 2:
        return pd.DataFrame(columns=columns)
    split = np.flatnonzero(shares[:, 1] >= 0.1)
    stops = split[np.argsort(shares[split, 0] - shares[split, 1], kind="stable")][:most]
    first, second = vehicles[stops].T
    best_share, second_share = shares[stops].T
    riding = plan.visits()["vehicle"].to_numpy()[stops]
    cells = [plan.problem.stops.ids[stops], riding, first, best_share, second, second_share]
    return pd.DataFrame(dict(zip(columns, cells, strict=True)), index=stops)


def _likeliest_vehicles(plan: Plan) -> tuple[IntArray, FloatArray]:
    """(N, up to 2) the vehicles of each stop's likeliest territories, and its shares in those."""
    if (usual := plan.problem.usual) is not None:
        return usual.vehicles[:, :2] + 1, usual.shares[:, :2]
    if plan.territories is None or len(plan.territories) < 2:
        return np.empty((0, 0), np.int64), np.empty((0, 0))
    history = plan.territories.history
    territories, shares = history.soft_memberships(len(history) - 1, 2)
    vehicles = plan.territories.vehicles + 1
    for trip in plan.trips:  # the search may have handed a territory to another vehicle
        if trip.territory >= 0:
            vehicles[trip.territory] = trip.vehicle
    return vehicles[territories], shares


def _shares_by_trip(plan: Plan, stop: int) -> FloatArray:
    if (usual := plan.problem.usual) is not None:
        own = dict(zip(usual.vehicles[stop].tolist(), usual.shares[stop].tolist(), strict=True))
        return np.array([own.get(trip.vehicle - 1, 0.0) for trip in plan.trips])
    if plan.territories is None:
        return np.zeros(len(plan.trips))
    history = plan.territories.history
    territories, shares = history.soft_memberships(len(history) - 1, _TOP, np.array([stop]))
    share = dict(zip(territories[0].tolist(), shares[0].tolist(), strict=True))
    return np.array([share.get(trip.territory, 0.0) for trip in plan.trips])


def _option(plan: Plan, stop: int, target: int, membership: float) -> Option:
    """The move to that trip, with what the checker would say of it that it does not say already."""
    routes = without(plan.routes, stop)
    routes[target] = Draft.of(plan.problem, routes, target).inserting(stop).route
    moved = judge(plan.problem, routes)
    obstacles = {fault.rule: fault for fault in moved.faults if fault not in plan.faults}
    farther, harder = moved.distance - plan.distance, moved.effort - plan.effort
    return Option(plan.trips[target], membership, farther, tuple(obstacles.values()), harder)


def _effect(plan: Plan, option: Option) -> str:
    if any(fault.rule == CLOSED_LEGS for fault in option.obstacles):
        return "would need a closed leg"
    saves, amount = option.extra_effort < 0, effort_text(plan.problem, abs(option.extra_effort))
    effect = f"would {'save' if saves else 'add'} {amount}"
    if not option.obstacles:
        return effect
    names = listing(title(fault.rule) for fault in option.obstacles)
    return f"{effect}{', but' if saves else ' and'} would break {names}"


def _why_left_out(plan: Plan, stop: int, others: tuple[Option, ...]) -> str:
    name = plan.problem.stops.ids[stop]
    if stop not in plan.reasons:
        return f"{name} is on no trip, though it must be served."
    text = f"{name} is left out: {plan.reasons[stop]}."
    if not others:
        return text
    free = "" if others[0].obstacles else " No rule stands in the way: you can move it there."
    return f"{text} On {plan.title(others[0].trip)} it {_effect(plan, others[0])}.{free}"


def _timing(plan: Plan, stop: int, trip: Trip) -> str:
    """When it is served, if it has a window."""
    if plan.problem.windows is None or trip.arrivals is None or trip.starts is None:
        return ""
    windows, position = plan.problem.windows[stop], trip.stops.tolist().index(stop)
    arrival, start = trip.arrivals[position], trip.starts[position]
    opens, closes = next((own for own in windows if start <= own[1] + SLACK), windows[-1])
    if not np.isfinite([opens, closes]).any():
        return ""
    bounds = {"opens": opens, "closes": closes}
    window = " and ".join(
        f"{verb} at {clock(at)}" for verb, at in bounds.items() if np.isfinite(at)
    )
    waits = f", after arriving at {clock(arrival)}" * (clock(arrival) != clock(start))
    return f" It {window}, and is served at {clock(start)}{waits}."


def _sentence(plan: Plan, stop: int, current: Option, others: tuple[Option, ...]) -> str:
    opening = f"{plan.problem.stops.ids[stop]} rides on {plan.title(current.trip)}"
    if not others:
        return f"{opening}, the only trip."
    second = others[0]
    first = "EM's choice" if plan.problem.usual is None else "Its usual driver"
    choice = first if second.membership > current.membership else "Its second choice"
    text = f"{opening}. {choice}, {plan.title(second.trip)}, {_effect(plan, second)}"
    if second.obstacles:
        return f"{text}."
    if second.extra_effort >= 0:
        return f"{text}. No rule stands in the way."
    if plan.problem.objective != "distance":
        total = "distance" if plan.problem.travel.effort is None else "effort"
        return f"{text}. No rule stands in the way, but the objective is not the total {total}."
    if plan.problem.kept is not None and plan.problem.kept[stop] == current.trip.vehicle - 1:
        return f"{text}. No rule stands in the way, but it is kept from the earlier plan."
    if plan.problem.settings.tidiness > 0 and current.membership > second.membership:
        return f"{text}. No rule stands in the way, but tidiness holds it in its territory."
    return f"{text}. No rule stands in the way: you can move it."
