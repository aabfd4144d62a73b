"""A plan's figures and tables, as the pages show them. This knows no Streamlit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from roundsman._support.phrases import clock, count, number
from roundsman.comparison.scorecard import IN_EFFORT, MEASURES
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.plots.timeline import rest_of
from roundsman.routing import counts_effort
from roundsman.writing import stop_names

_CELLS_OF_A_ROW = 3
_FREE = "Tidiness costs nothing here: the search found no better plan outside the territories."
_MEASURES = {
    "distance": "Distance",
    "longest": "Busiest vehicle",
    "load-distance": "Weight × distance",
    "cost": "Cost",
    "waiting": "Customers' waiting",
}


def measure(problem: Problem) -> str:
    """The name of what the search lowers."""
    prizes = problem.prizes is not None and problem.objective != "cost"
    name = _MEASURES[problem.objective]
    if counts_effort(problem):
        name = MEASURES[IN_EFFORT[problem.objective]].label
    return name + " and lost prizes" * prizes


def amount(value: float, unit: str = "") -> str:
    """A figure for the eye: four digits, or all of the whole part."""
    return f"{number(round(value) if abs(value) >= 1000 else float(f'{value:.4g}'))} {unit}".strip()


def objective_text(problem: Problem, value: float) -> str:
    if problem.objective == "waiting" and problem.prizes is None:
        return amount(value, "min" if problem.travel.has_clock else problem.travel.unit)
    is_distance = problem.objective in ("distance", "longest") and problem.prizes is None
    return amount(value, problem.travel.unit if is_distance and not counts_effort(problem) else "")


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
    drivers = np.array([trip.vehicle - 1 for trip in plan.trips], dtype=np.int64)
    if problem.capacity and (room := problem.capacity.upper_for(drivers).sum()):
        figures["Capacity used"] = f"{sum(trip.load for trip in plan.trips) / room:.0%}"
    figures["Stops"] = f"{sum(len(trip.stops) for trip in plan.trips):,}"
    if problem.stops.skipped:
        figures["Rows not read"] = f"{len(problem.stops.skipped):,}"
    if len(plan.left_out):
        figures["Left out"] = f"{len(plan.left_out):,}"
    return figures


def map_caption(plan: Plan) -> str:
    """What the distances are, and how far the territories lie apart and in one piece."""
    problem, split = plan.problem, plan.split_territories
    legs = "straight lines"
    if problem.roads is not None:
        legs = "along the streets"
    elif problem.settings.matrix is not None or problem.stops.matrix is not None:
        legs = "from your table"
    pieces = f"{split:,} of {len(plan.trips):,} in several pieces" if split else "each in one piece"
    return f"Distances are {legs}. Territories: {plan.overlap:.1%} overlap, {pieces}."


def trips(plan: Plan) -> pd.DataFrame:
    """A row per trip, in the plan's order. Columns that would say nothing are left out."""
    columns = {
        "Vehicle": [plan.problem.fleet.name(trip.vehicle - 1) for trip in plan.trips],
        "Trip": [trip.number for trip in plan.trips],
        "Stops": [len(trip.stops) for trip in plan.trips],
        "Load": [trip.load for trip in plan.trips],
        "Distance": [trip.distance for trip in plan.trips],
        "Effort": [plan.problem.travel.effort and trip.effort for trip in plan.trips],
        "Minutes": [trip.minutes for trip in plan.trips],
    }
    table = pd.DataFrame(columns).dropna(axis="columns")
    return table if len(plan.trips) > plan.vehicles else table.drop(columns="Trip")


def vehicles(plan: Plan) -> pd.DataFrame:
    """A row per vehicle that is driven, with its trips summed."""
    table = trips(plan).assign(Trip=1).rename(columns={"Trip": "Trips"})
    order = [
        name
        for name in ("Trips", "Stops", "Load", "Distance", "Effort", "Minutes")
        if name in table
    ]
    drivers = np.array([trip.vehicle for trip in plan.trips])
    return table.groupby(drivers).agg({"Vehicle": "first"} | dict.fromkeys(order, "sum"))


def visits(plan: Plan, vehicle: int) -> pd.DataFrame:
    """One vehicle's stops in driving order, with the user's own columns after ours.

    Each trip's way back is a row too, so that the legs add up to the vehicle's distance, and so
    is the break.
    """
    problem, stops = plan.problem, plan.problem.stops
    rows = [row for trip in plan.days[vehicle] for row in _trip_visits(problem, trip)]
    ours = pd.DataFrame(rows)
    places = ours.pop("place").to_numpy()
    at_stops = places < len(stops)
    theirs = stops.table.iloc[stops.rows[places[at_stops]]].set_axis(ours.index[at_stops])
    theirs = theirs.drop(columns=stops.columns.id or []).reindex(ours.index, fill_value="")
    return ours.join(theirs.rename(columns={name: f"{name} (yours)" for name in ours.columns}))


def _trip_visits(problem: Job, trip: Trip) -> list[dict[str, object]]:
    schedule, rows = trip.schedule, []
    times = {"Arrival": schedule.arrivals, "Start": schedule.starts, "Leave": schedule.departures}
    for visit, place in enumerate(trip.places[1:], start=1):
        order = str(visit) if visit <= len(trip.stops) else "Back"
        row = {"Trip": trip.number, "Order": order, "To": problem.place_name(place), "place": place}
        row["Leg"] = schedule.legs[visit - 1]
        rows.append(row | {name: clock(at[visit]) for name, at in times.items() if at is not None})
    if (rest := rest_of(problem, trip)) is not None and schedule.starts is not None:
        row = {"Trip": trip.number, "Order": "Break", "To": rest.where(problem)}
        row |= {"place": len(problem.stops), "Start": clock(rest.start), "Leave": clock(rest.end)}
        rows.insert(int((schedule.starts[1:] < rest.end - 1e-6).sum()), row)
    return rows


def with_names(problem: Job, table: pd.DataFrame, vehicles: Sequence[str] = ()) -> pd.DataFrame:
    """A table that is indexed by stop, led by each stop's id and by its name if it has one.

    The columns ``vehicles`` hold numbers from 1, or 0 for none, and get those vehicles' names.
    """
    which = table.index.to_numpy(np.int64)
    names = stop_names(problem.stops, which)
    first = {"Stop": problem.stops.ids[which]} | ({"Name": names} if any(names) else {})
    drivers = {
        column: [problem.fleet.name(each - 1) if each else "Left out" for each in table[column]]
        for column in vehicles
    }
    rest = table.drop(columns="id", errors="ignore").assign(**drivers)
    return pd.DataFrame(first, index=table.index).join(rest)


def unserved(problem: Job, left_out: Mapping[int, str]) -> dict[str, pd.DataFrame]:
    """The stops ``left_out`` and the rows that could not be read, each under a count of them."""
    stops, which, lists = problem.stops, list(left_out), {}
    if which:
        demands = map(number, stops.demand[which])
        table = pd.DataFrame({"Demand": demands, "Why": left_out.values()}, index=which)
        lists[f"{count(len(which), 'stop')} left out"] = with_names(problem, table)
    if stops.skipped:
        rows, lines, reasons = zip(*stops.skipped, strict=True)
        cells = stops.table.iloc[list(rows), :_CELLS_OF_A_ROW].to_numpy().tolist()
        starts = [", ".join(filter(None, row)) for row in cells]
        table = pd.DataFrame({"Line": lines, "Begins": starts, "Why": reasons})
        lists[f"{count(len(rows), 'row')} not read"] = table
    return lists


def left_zone(plan: Plan) -> dict[str, pd.DataFrame]:
    """The stops that ride with another vehicle than their zone's, under a count of them."""
    if not (leavers := plan.left_zone):
        return {}
    columns = ["Lies in", "Which belongs to", "Rides on"]
    rows = [(leaver.zone, leaver.was, leaver.now) for leaver in leavers]
    table = pd.DataFrame(rows, index=[leaver.stop for leaver in leavers], columns=columns)
    label = f"{count(len(rows), 'stop')} outside their zone"
    if any(leaver.reason for leaver in leavers):
        table["Why"] = [leaver.reason for leaver in leavers]
    if plan.problem.settings.learnt is not None:
        label = f"{count(len(rows), 'stop')} away from their usual driver"
    named = with_names(plan.problem, table, columns[1:])
    return {label: named.replace({columns[1]: {"Left out": "An absent vehicle"}})}


def cost_of_tidiness(tidy: Plan, shortest: Plan) -> str:
    """One sentence on what it costs to keep every stop in its territory."""
    problem, extra = tidy.problem, tidy.objective - shortest.objective
    if extra <= 1e-9 * tidy.objective:
        return _FREE
    cost = f"{objective_text(problem, extra)} ({extra / (shortest.objective or extra):.1%})"
    if problem.objective != "distance":
        change = tidy.distance - shortest.distance
        more = f"{amount(abs(change), problem.travel.unit)} {'more' if change >= 0 else 'less'}"
        cost += f" in {measure(problem).lower()}, and drives {more} in all"
    return f"Keeping every stop in its territory costs {cost}."


def caption(plan: Plan) -> str:
    return f"{objective_text(plan.problem, plan.objective)}, {count(len(plan.trips), 'trip')}"
