"""A plan's figures and tables, as the Routes page shows them. Knows no Streamlit."""

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, number
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan

_MEASURES = {
    "distance": "Distance",
    "longest": "Busiest vehicle",
    "load-distance": "Weight × distance",
}


def measure(problem: Problem) -> str:
    """The name of what the search lowers."""
    return _MEASURES[problem.objective]


def objective(plan: Plan) -> float:
    return float(getattr(plan, plan.problem.objective.replace("-", "_")))


def amount(value: float, unit: str = "") -> str:
    """A figure for the eye: four digits, or all of the whole part."""
    return f"{number(round(value) if abs(value) >= 1000 else float(f'{value:.4g}'))} {unit}".strip()


def objective_text(problem: Problem, value: float) -> str:
    weighted = problem.objective == "load-distance"
    return amount(value, "" if weighted else problem.travel.unit)


def headline(plan: Plan) -> dict[str, str]:
    problem = plan.problem
    figures = {
        measure(problem): objective_text(problem, objective(plan)),
        "Distance": amount(plan.distance, problem.travel.unit),
        "Vehicles": f"{plan.vehicles:,}",
    }
    if len(plan.trips) > plan.vehicles:
        figures["Trips"] = f"{len(plan.trips):,}"
    if plan.vehicles > 1:
        figures["Busiest vehicle"] = amount(plan.longest, problem.travel.unit)
    if room := _capacities(plan).sum():
        figures["Capacity used"] = f"{sum(trip.load for trip in plan.trips) / room:.0%}"
    figures["Stops"] = f"{sum(len(trip.stops) for trip in plan.trips):,}"
    return figures


def trips(plan: Plan) -> pd.DataFrame:
    """A row per trip, in the plan's order. Columns that would say nothing are left out."""
    table = pd.DataFrame(
        {
            "Vehicle": [trip.vehicle for trip in plan.trips],
            "Trip": [trip.number for trip in plan.trips],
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
    return table.groupby("Vehicle", as_index=False)[order].sum()


def visits(plan: Plan, vehicle: int) -> pd.DataFrame:
    """One vehicle's stops in driving order, with the user's own columns after ours."""
    stops = plan.problem.stops
    own = plan.days[vehicle]
    order = np.concatenate([trip.stops for trip in own])
    ours = pd.DataFrame(
        {
            "Trip": np.concatenate([np.full(len(trip.stops), trip.number) for trip in own]),
            "Order": np.concatenate([np.arange(1, len(trip.stops) + 1) for trip in own]),
            "Leg": np.concatenate([trip.schedule.legs[:-1] for trip in own]),
        }
    )
    theirs = stops.table.iloc[stops.rows[order]].reset_index(drop=True)
    return ours.join(theirs, rsuffix=" (yours)")


def cost_of_tidiness(tidy: Plan, shortest: Plan) -> str:
    """One sentence on what it costs to keep every stop in its territory."""
    problem, extra = tidy.problem, objective(tidy) - objective(shortest)
    if extra <= 1e-9 * objective(tidy):
        return (
            "Tidiness costs nothing here: the search found no better plan outside the territories."
        )
    cost = f"{objective_text(problem, extra)} ({extra / (objective(shortest) or extra):.1%})"
    if problem.objective != "distance":
        change = tidy.distance - shortest.distance
        more = f"{amount(abs(change), problem.travel.unit)} {'more' if change >= 0 else 'less'}"
        cost += f" in {measure(problem).lower()}, and drives {more} in all"
    return f"Keeping every stop in its territory costs {cost}."


def caption(plan: Plan) -> str:
    value = objective_text(plan.problem, objective(plan))
    return f"{value}, {count(len(plan.trips), 'trip')}"


def _capacities(plan: Plan) -> FloatArray:
    capacity = plan.problem.capacity
    drivers = np.array([trip.vehicle - 1 for trip in plan.trips], dtype=np.int64)
    return capacity.upper_for(drivers) if capacity else np.zeros(0)
