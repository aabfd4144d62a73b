"""A plan's figures and tables, as the Routes page shows them. Knows no Streamlit."""

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock, count, number
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan

_MEASURES = {
    "distance": "Distance",
    "longest": "Busiest vehicle",
    "load-distance": "Weight × distance",
    "cost": "Cost",
}


def measure(problem: Problem) -> str:
    """The name of what the search lowers."""
    prizes = problem.prizes is not None and problem.objective != "cost"
    return _MEASURES[problem.objective] + " and lost prizes" * prizes


def amount(value: float, unit: str = "") -> str:
    """A figure for the eye: four digits, or all of the whole part."""
    return f"{number(round(value) if abs(value) >= 1000 else float(f'{value:.4g}'))} {unit}".strip()


def objective_text(problem: Problem, value: float) -> str:
    is_distance = problem.objective in ("distance", "longest") and problem.prizes is None
    return amount(value, problem.travel.unit if is_distance else "")


def headline(plan: Plan) -> dict[str, str]:
    problem = plan.problem
    figures = {
        measure(problem): objective_text(problem, plan.objective),
        "Distance": amount(plan.distance, problem.travel.unit),
        "Vehicles": f"{plan.vehicles:,}",
    }
    if len(plan.trips) > plan.vehicles:
        figures["Trips"] = f"{len(plan.trips):,}"
    if plan.vehicles > 1:
        figures["Busiest vehicle"] = amount(plan.longest, problem.travel.unit)
    if plan.minutes is not None:
        figures["Working time"] = "{:,} h {:02}".format(*divmod(round(plan.minutes), 60))
    if room := _capacities(plan).sum():
        figures["Capacity used"] = f"{sum(trip.load for trip in plan.trips) / room:.0%}"
    figures["Stops"] = f"{sum(len(trip.stops) for trip in plan.trips):,}"
    if len(plan.left_out):
        figures["Left out"] = f"{len(plan.left_out):,}"
    return figures


def legs(problem: Job) -> str:
    """One sentence on what the distances are."""
    if problem.roads is not None:
        return "Distances are along the streets."
    if problem.settings.matrix is not None:
        return "Distances are from your table."
    return "Distances are straight lines."


def shapes(plan: Plan) -> str:
    """One sentence on how far the territories lie apart, and in one piece."""
    split = plan.split_territories
    pieces = f"{split:,} of {len(plan.trips):,} in several pieces" if split else "each in one piece"
    return f"Territories: {plan.overlap:.1%} overlap, {pieces}."


def trips(plan: Plan) -> pd.DataFrame:
    """A row per trip, in the plan's order. Columns that would say nothing are left out."""
    table = pd.DataFrame(
        {
            "Vehicle": [trip.vehicle for trip in plan.trips],
            "Trip": [trip.number for trip in plan.trips],
            "Name": [_name(plan, trip.vehicle) for trip in plan.trips],
            "Stops": [len(trip.stops) for trip in plan.trips],
            "Load": [trip.load for trip in plan.trips],
            "Distance": [trip.distance for trip in plan.trips],
            "Minutes": [trip.minutes for trip in plan.trips],
        }
    ).dropna(axis="columns")
    return table if len(plan.trips) > plan.vehicles else table.drop(columns="Trip")


def vehicles(plan: Plan) -> pd.DataFrame:
    """A row per vehicle that is driven, with its trips summed."""
    table = trips(plan).assign(Trip=1).rename(columns={"Trip": "Trips"})
    order = [name for name in ("Trips", "Stops", "Load", "Distance", "Minutes") if name in table]
    vehicle = [name for name in ("Vehicle", "Name") if name in table]
    return table.groupby(vehicle, as_index=False)[order].sum()


def visits(plan: Plan, vehicle: int) -> pd.DataFrame:
    """One vehicle's stops in driving order, with the user's own columns after ours.

    Each trip's way back is a row too, so that the legs add up to the vehicle's distance.
    """
    problem, stops = plan.problem, plan.problem.stops
    ours = pd.concat(map(_trip_visits, plan.days[vehicle]), ignore_index=True)
    places = ours.pop("place").to_numpy()
    ours.insert(2, "To", list(map(problem.place_name, places)))
    at_stops = places < len(stops)
    theirs = stops.table.iloc[stops.rows[places[at_stops]]].set_axis(ours.index[at_stops])
    theirs = theirs.drop(columns=stops.columns.id or []).reindex(ours.index, fill_value="")
    return ours.join(theirs.rename(columns={name: f"{name} (yours)" for name in ours.columns}))


def _trip_visits(trip: Trip) -> pd.DataFrame:
    schedule = trip.schedule
    table = pd.DataFrame(
        {
            "Trip": trip.number,
            "Order": [*map(str, range(1, len(trip.stops) + 1)), "Back"],
            "place": schedule.places[1:],
            "Leg": schedule.legs,
        }
    )
    times = {"Arrival": schedule.arrivals, "Start": schedule.starts, "Leave": schedule.departures}
    for name, minutes in times.items():
        if minutes is not None:
            table[name] = list(map(clock, minutes[1:]))
    return table if schedule.returns else table.iloc[:-1]


def left_out(plan: Plan) -> pd.DataFrame:
    stops, out = plan.problem.stops, plan.left_out
    reasons = [plan.reasons[stop] for stop in out.tolist()]
    return pd.DataFrame({"Stop": stops.ids[out], "Demand": stops.demand[out], "Why": reasons})


def left_zone(plan: Plan) -> pd.DataFrame:
    name = plan.problem.fleet.name
    rows = [(s.id, s.zone, name(s.was - 1), name(s.now - 1)) for s in plan.left_zone]
    return pd.DataFrame(rows, columns=["Stop", "Lies in", "Which belongs to", "Rides on"])


def _name(plan: Plan, vehicle: int) -> str | None:
    fleet = plan.problem.fleet
    return fleet.name(vehicle - 1) if any(kind.name for kind in fleet.kinds) else None


def cost_of_tidiness(tidy: Plan, shortest: Plan) -> str:
    """One sentence on what it costs to keep every stop in its territory."""
    problem, extra = tidy.problem, tidy.objective - shortest.objective
    if extra <= 1e-9 * tidy.objective:
        return (
            "Tidiness costs nothing here: the search found no better plan outside the territories."
        )
    cost = f"{objective_text(problem, extra)} ({extra / (shortest.objective or extra):.1%})"
    if problem.objective != "distance":
        change = tidy.distance - shortest.distance
        more = f"{amount(abs(change), problem.travel.unit)} {'more' if change >= 0 else 'less'}"
        cost += f" in {measure(problem).lower()}, and drives {more} in all"
    return f"Keeping every stop in its territory costs {cost}."


def caption(plan: Plan) -> str:
    value = objective_text(plan.problem, plan.objective)
    return f"{value}, {count(len(plan.trips), 'trip')}"


def _capacities(plan: Plan) -> FloatArray:
    capacity = plan.problem.capacity
    drivers = np.array([trip.vehicle - 1 for trip in plan.trips], dtype=np.int64)
    return capacity.upper_for(drivers) if capacity else np.zeros(0)
