"""The changes that might give a job a plan, each as the user would make it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.phrases import clock, count, rounded_up
from roundsman.advice.effects import CONTIGUOUS
from roundsman.errors import Remedy
from roundsman.model import constraints as limits
from roundsman.model.constraints import BALANCE, CAPACITY, Distinct, Limit
from roundsman.model.problem import Job
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import fleet_table
from roundsman.rules.parser import Line
from roundsman.rules.rewriting import figure, with_bounds

LEAVE_OUT = Remedy("the stops that do not fit left out", {"leave_out": True})
_KINDS_TO_ADD_TO = 2
_HOUR, _DAY = 60, 24 * 60


def switches(job: Job, blamed: Sequence[str]) -> Iterator[Remedy]:
    """Settings that can simply be turned off."""
    if job.settings.territories is not None:
        yield Remedy("the number of territories left open", {"territories": None})
    if job.kept is not None:
        yield Remedy("the earlier plan let go", {"keep": None})
    if BALANCE in blamed:
        yield Remedy("no balance", {"balance": None})
    if CONTIGUOUS in blamed:
        yield Remedy("territories that need not be one piece", {"contiguous": False})


class AdjustableLimit(NamedTuple):
    """One number, held so that more is looser: a lower bound is negated."""

    value: float
    remedy: Callable[[float], Remedy]
    loosest: float = math.inf  # any more would make no difference
    step: float | None = None  # by which it is first loosened; half of its value by default
    whole: bool = True
    needed: Callable[[Plan], float] | None = None  # the tightest value that a given plan obeys
    job: Callable[[float], Job] | None = None  # where the remedy is no change of settings or lines

    def typable(self, value: float) -> float:
        """Rounded up, to a value that a message prints in full."""
        return float(math.ceil(value - 1e-9)) if self.whole else rounded_up(value)


def fleet_sizes(job: Job) -> Iterator[AdjustableLimit]:
    """More vehicles, then more trips."""
    fleet, sizes, n_stops = job.fleet, job.settings.capacity, len(job.stops)
    table, size = fleet_table(job.stops, job.settings.fleet), fleet.size
    if size is None:
        return

    def vehicles(amount: float) -> Remedy:
        if not isinstance(sizes, tuple):
            return Remedy(f"{amount:.0f} vehicles", {"vehicles": int(amount)})
        more = sizes + (max(sizes),) * (int(amount) - size)
        label = f"{len(more)} vehicles, of the capacities {','.join(map(figure, more))}"
        return Remedy(label, {"capacity": more, "vehicles": job.settings.vehicles and len(more)})

    def trips(amount: float) -> Remedy:
        label = f"{count(int(amount), 'trip')} for each vehicle"
        return Remedy(label, {"trips": int(amount), **_column_raised(job, "trips", amount)})

    if isinstance(sizes, tuple) or table is None or len(table) == 1:
        yield AdjustableLimit(size, vehicles, size + n_stops, step=1)
    else:
        by_size = table["capacity"].fillna(math.inf).argsort(kind="stable")[::-1]
        yield from (_more_of(table, row, n_stops) for row in by_size[:_KINDS_TO_ADD_TO])
    if fleet.trips is not None:
        yield AdjustableLimit(fleet.trips, trips, fleet.trips + n_stops, step=1)


def _more_of(table: pd.DataFrame, row: int, most: int) -> AdjustableLimit:
    name, counts = table["name"].iloc[row], table["count"].fillna(1)
    kind = f"“{name}”" if name else f"line {table.index[row]} of the fleet"

    def remedy(own: float) -> Remedy:
        changed = table.assign(count=counts.where(np.arange(len(table)) != row, own))
        return Remedy(f"a count of {own:.0f} for {kind}", {"fleet": changed, "vehicles": None})

    return AdjustableLimit(counts.iloc[row], remedy, counts.iloc[row] + most, step=1)


def _column_raised(job: Job, column: str, least: float) -> dict[str, pd.DataFrame]:
    """The fleet table as a setting, if it has cells in this column, which outrank the job's."""
    table = fleet_table(job.stops, job.settings.fleet)
    if table is None or table[column].isna().all():
        return {}
    return {"fleet": table.assign(**{column: table[column].clip(lower=least)})}


def vehicle_limits(job: Job, name: str) -> Iterator[AdjustableLimit]:
    """Those that loosen the built-in limit of this name."""
    fleet, kinds, settings = job.fleet, job.fleet.kinds, job.settings

    def capacity(load: float) -> Remedy:
        changes = {"capacity": load, **_column_raised(job, "capacity", load)}
        return Remedy(f"a capacity of {figure(load)}", changes)

    def trip(distance: float) -> Remedy:
        return Remedy(f"a max distance of {figure(distance)}", {"max_distance": distance})

    def day(distance: float) -> Remedy:
        label = f"a max_distance of at least {figure(distance)} in the fleet"
        return Remedy(label, _column_raised(job, "max_distance", distance))

    def shift(minutes: float) -> Remedy:
        typed = {"max_shift_minutes": max(minutes, settings.max_shift_minutes or 0)}
        changes = _column_raised(job, "max_minutes", minutes)
        label = f"a shift of {'at least ' * bool(changes)}{figure(minutes)} minutes"
        return Remedy(label, changes | (typed if settings.max_shift_minutes else {}))

    def ending(time: float) -> Remedy:
        return Remedy(f"every day open until {clock(time)}", _column_raised(job, "latest", time))

    def starting(negated: float) -> Remedy:
        time, table = abs(negated), fleet_table(job.stops, settings.fleet)
        changes: dict[str, object] = {"start": min(time, settings.start)} if settings.start else {}
        if table is not None and table["earliest"].notna().any():
            changes["fleet"] = table.assign(earliest=table["earliest"].clip(upper=time))
        return Remedy(f"a start from {clock(time)}", changes)

    if name == CAPACITY and len(set(fleet.capacities)) == 1:
        loads = np.append(job.stops.demand, () if job.pickup is None else job.pickup)
        whole, size = not (loads % 1).any(), kinds[0].capacity
        yield AdjustableLimit(size, capacity, loads.sum(), whole=whole, needed=_most_aboard)
    if name == limits.MAX_DISTANCE and not job.stop_allowance:  # a typed limit would drop that
        yield AdjustableLimit(fleet.max_trip_distance, trip, whole=False, needed=_longest_trip)
    if name == limits.DAYS_DISTANCE:
        least = min(kind.max_distance for kind in kinds)
        yield AdjustableLimit(least, day, whole=False, needed=lambda plan: plan.longest)
    if name == limits.SHIFT:
        yield AdjustableLimit(min(kind.max_minutes for kind in kinds), shift)
    if name == limits.HOURS and (latest := min(kind.latest for kind in kinds)) < math.inf:
        yield AdjustableLimit(latest, ending, latest + _DAY, step=_HOUR)
    if name == limits.WINDOWS and (earliest := max(kind.earliest for kind in kinds)) > 0:
        yield AdjustableLimit(-earliest, starting, 0.0, step=_HOUR)


def _most_aboard(plan: Plan) -> float:
    return float(max(trip.schedule.aboard.max() for trip in plan.trips))


def _longest_trip(plan: Plan) -> float:
    return max(trip.distance for trip in plan.trips)


def rule_limits(job: Job, name: str, line: Line | None) -> Iterator[AdjustableLimit]:
    """The bounds of the user's rule of this name. ``line`` is None for one written in Python."""
    if name == BALANCE or (line is not None and line.tokens()[0].means("apart")):
        return
    rules: list[Limit | Distinct] = [*job.rules.limits, *job.rules.distinct]
    for rule in rules:
        if rule.name == name:
            yield from (_bound(job, rule, line, sign) for sign in (1, -1) if _has(rule, sign))


def _has(rule: Limit | Distinct, sign: int) -> bool:
    """Whether it has one upper bound (1), or a lower one (−1)."""
    if sign > 0:
        return len(np.unique(rule.upper)) == 1 and bool(np.isfinite(rule.upper).all())
    return rule.lower > (0 if isinstance(rule, Distinct) else -math.inf)


def _bound(job: Job, rule: Limit | Distinct, line: Line | None, sign: int) -> AdjustableLimit:
    values = rule.values if isinstance(rule, Limit) else np.ones(len(rule.codes))
    lower, upper = rule.lower if _has(rule, -1) else -math.inf, float(np.max(rule.upper))

    def remedy(value: float) -> Remedy:
        change = f"raised to {figure(value)}" if sign > 0 else f"lowered to {figure(0.0 - value)}"
        bounds = (lower, value) if sign > 0 else (0.0 - value, upper)
        rewritten = {} if line is None else {line.text: with_bounds(line, *bounds)}
        return Remedy(f"“{rule.name}” {change}", lines=rewritten)

    def in_python(value: float) -> Job:
        assert isinstance(rule, Limit)
        new = replace(rule, upper=np.array([value])) if sign > 0 else replace(rule, lower=-value)
        changed = tuple(new if each is rule else each for each in job.rules.limits)
        return replace(job, rules=replace(job.rules, limits=changed))

    def needed(plan: Plan) -> float:
        return float((sign * plan.labelling.totals(values)).max())

    value, loosest = upper if sign > 0 else -lower, float(np.maximum(sign * values, 0).sum())
    limit = AdjustableLimit(value, remedy, loosest, whole=not (values % 1).any())
    if isinstance(rule, Distinct):
        return limit
    return limit._replace(needed=needed, job=in_python if line is None else None)
