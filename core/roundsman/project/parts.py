"""The parts of a project as JSON data: stops, settings, territories with their history, and a plan.

What is saved of stops and settings follows from their fields. A plan is judged afresh when read.

Of the history only the mathematics is saved: each step's weights, means, covariances and prices,
the rules then in force, and the stops that K-means split. A model's further parameters, such as its
beads, are saved where they differ from the step before. Memberships follow from those, however a
later release computes them.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman.assignment.sample import Splits, make_sample
from roundsman.errors import QuestionError, RoundsmanError
from roundsman.mixture.history import History, Kind, Status, Step
from roundsman.mixture.models import Model, make_model
from roundsman.mixture.models.tours import Tours
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Ban, Constraints, Limit, Penalty
from roundsman.model.learnt import Learnt
from roundsman.model.problem import Job
from roundsman.model.stops import BLANKS, FLEET_NUMBERS, FLEET_TEXTS, Stops
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.project import container
from roundsman.project.container import decode, encode, floats, indices, require, whole
from roundsman.reading.limits import MAX_NUMBER
from roundsman.roads.record import RecordedRoads
from roundsman.settings import KeptPlan, Settings
from roundsman.territories import feature_points, fit_options_for, serving, stop_weights
from roundsman.territories.homes import KEEP
from roundsman.territories.result import Territories

_MOST_COMPONENTS = 100_000  # steps × territories, or × beads; a longer history is thinned
_MOST_VEHICLES = 1_000_000
_STEP_FIELDS = ("kind", "iteration", "objective", "inertia", "counts", "labels", "note")


class _Kept(NamedTuple):
    """A `KeptPlan`, whose ids are in ``vehicles`` if their order is not known."""

    trips: tuple[tuple[int, tuple[str, ...]], ...]
    names: Mapping[int, str] | None = None
    places: Mapping[str, Point] | None = None
    vehicles: Mapping[str, int] | None = None


def setting_to_data(value: Any, attach: bool = False) -> Any:
    if isinstance(value, KeptPlan):
        value = vars(value) | {"vehicles": None if value.trips else dict(value)}
    return encode(value, attach)


def setting_from_data(name: str, data: Any) -> Any:
    """The value of a field of `Settings`. Only the roads can be a path or an address."""
    value: Any
    if name == "keep" and isinstance(data, dict) and isinstance(data.get("trips"), list):
        kept = decode(_Kept, data)
        value = KeptPlan(kept.trips, kept.names, kept.places)
        value.update(kept.vehicles or {})
    else:
        value = decode(container.field_types(Settings)[name], data)
    if name == "keep" and value:
        indices(list(value.values()), below=_MOST_VEHICLES + 1)
    elif name == "learnt" and value:
        value = Learnt(value)
    elif name == "fleet":
        _check_fleet(value)
    elif name == "roads" and isinstance(value, Mapping):
        RecordedRoads(value)
    return value


def stops_to_dict(stops: Stops) -> dict[str, Any]:
    """Everything in ``stops``, so that opening it again needs no guess."""
    return dict(encode(stops))


def stops_from_dict(data: Any) -> Stops:
    """The inverse of `stops_to_dict`. Damaged data raises `InputError`."""
    with container.damage_reported():
        stops: Stops = decode(Stops, data)
        _check_table(stops)
        _check_numbers(stops)
        _check_fleet(stops.fleet)
    return stops


def _check_table(stops: Stops) -> None:
    table, separator = stops.table, stops.dialect.separator
    require((table.dtypes == "str").all() and table.notna().all(axis=None), "a cell is not text")
    others = [each.row for each in stops.skipped] + [depot.row for depot in stops.depots]
    rows = indices([*stops.rows.tolist(), *others], below=len(table))
    require(len(np.unique(rows)) == len(rows), "a row is used twice")
    require(stops.row_lines.shape == (len(table),), "a row has no line")
    require(stops.types is None or len(stops.types) == len(table), "a cell has no type")
    named = {name for name in vars(stops.columns).values() if isinstance(name, str)}
    require(named <= set(table.columns), "a column is not in the table")
    marks = {stops.dialect.decimal, *(each.decimal for each in stops.notations.values())}
    known = len(separator) == 1 and separator not in '"\r\n' and marks <= {".", ","}
    require(known, "the dialect is unknown")


def _check_numbers(stops: Stops) -> None:
    size = len(stops)
    amounts = [each for name in ("demand", *BLANKS) if (each := getattr(stops, name)) is not None]
    shapes = {stops.ids.shape, stops.coordinates.shape[:-1], *(each.shape for each in amounts)}
    require(size and shapes == {(size,)}, "their lists differ in length")
    dates = () if stops.dates is None else stops.dates
    require(len(dates) in (0, size) and set(dates) == set(stops.days), "a stop has no day")
    sound = np.isfinite(stops.demand).all() and not (np.array(amounts) < 0).any()
    require(sound, "an amount is out of range")
    places = np.vstack([stops.coordinates, *(depot.position for depot in stops.depots)])
    bounds = (90, 180) if stops.geographic else MAX_NUMBER
    require(places.shape[1] == 2 and (np.abs(places) <= bounds).all(), "a place is out of range")
    windows = np.zeros((size, 1, 2)) if stops.windows is None else stops.windows
    require(windows.shape[::2] == (size, 2) and windows.size, "a stop has no window")
    spans = np.vstack([windows.reshape(-1, 2), *(depot.hours for depot in stops.depots)])
    require((spans[:, 0] <= spans[:, 1]).all(), "a window closes before it opens")
    given = [value for value in asdict(stops.limits).values() if value is not None]
    require(all(0 <= value < math.inf for value in given), "a limit is out of range")


def _check_fleet(fleet: pd.DataFrame | None) -> None:
    if fleet is not None:
        require(len(fleet) and set(FLEET_TEXTS) <= set(fleet), "the fleet is incomplete")
        require(not (fleet[list(FLEET_NUMBERS)] < 0).any(axis=None), "a fleet's number is negative")


class Found(NamedTuple):
    """What saved results come to for the job as it is now."""

    territories: Territories | None = None
    plan: Plan | None = None
    obstacle: RoundsmanError | None = None  # why what was saved cannot be judged yet


def results_to_dict(job: Job, territories: Territories | None, plan: Plan | None) -> dict[str, Any]:
    trips = [
        {"vehicle": trip.vehicle, "territory": trip.territory, "stops": trip.stops.tolist()}
        for trip in (plan.trips if plan else ())
    ]
    return {
        "territories": None if territories is None else _territories_to_dict(territories, job),
        "plan": None if plan is None else {"trips": trips, "seconds": plan.seconds},
    }


def results_from_dict(data: Any, describe: Callable[[], Job]) -> Found:
    """The inverse of `results_to_dict`. Damaged data raises `InputError`."""
    if data["territories"] is None and data["plan"] is None:
        return Found()
    try:
        job = describe()
    except RoundsmanError as error:
        return Found(obstacle=error)
    with container.damage_reported():
        fitted = None if data["territories"] is None else _territories(data["territories"], job)
        if data["plan"] is None:
            return Found(fitted)
        routes = _routes(data["plan"]["trips"], job, len(fitted or job.stops))
        seconds = float(floats(data["plan"]["seconds"], ()))
    if job.questions:
        return Found(fitted, obstacle=QuestionError(job.questions))
    return Found(fitted, judge(job, routes, fitted, seconds))


def _routes(trips: Any, job: Job, n_territories: int) -> list[Route]:
    routes = [
        Route(
            whole(trip["vehicle"], least=1, most=_MOST_VEHICLES) - 1,
            indices(trip["stops"], below=len(job.stops)),
            whole(trip["territory"], least=-1, most=n_territories - 1),
        )
        for trip in trips
    ]
    visits = np.bincount([s for route in routes for s in route.stops], minlength=len(job.stops))
    require((visits <= 1).all() and visits[~job.optional].all(), "a stop is not visited once")
    return routes


def _territories_to_dict(territories: Territories, problem: Job) -> dict[str, Any]:
    steps = _thinned(territories.history)
    phases = list({id(step.constraints): step.constraints for step in steps}.values())
    return {
        "labels": territories.labels.tolist(),
        "vehicles": (territories.vehicles + 1).tolist(),
        "notices": list(territories.notices),
        "seconds": territories.seconds,
        # These are saved, since working them out again would take the roads.
        "axes": None if territories.axes is None else territories.axes[:, 2:].tolist(),
        "converged": bool(territories.history.converged),
        "phases": [_added_rules(phase, serving.trip_constraints(problem)) for phase in phases],
        "steps": list(_steps_to_dicts(steps, phases)),
    }


def _territories(data: Any, problem: Job) -> Territories:
    """Each *phase* has the rules that were in force for some steps, and so a model of its own."""
    settings, axes = problem.settings, data.get("axes")
    if axes is not None:
        axes = np.hstack([problem.plane, floats(axes, (len(problem.plane), len(axes[0])))])
    points, names = feature_points(problem, settings.features, axes)
    vehicles = indices([vehicle - 1 for vehicle in data["vehicles"]], below=_MOST_VEHICLES)
    # An optional stop that has no territory has the label −1.
    labels = indices([k + 1 for k in data["labels"]], len(vehicles) + 1, len(problem.stops)) - 1
    require((labels[~problem.optional] >= 0).all() and labels.max() >= 0, "a stop has no territory")
    compact = "temperature" in data["steps"][0].get("further", {})
    options = FitOptions(1, settings.model, settings.covariance_type)
    options = fit_options_for(problem, options, vehicles, axes)
    options = replace(options, shape="compact" if compact else "free")
    weights = stop_weights(problem, vehicles, labels >= 0)
    sample = make_sample(points, len(vehicles), weights, settings.threads)
    own = serving.trip_constraints(problem).for_territories(vehicles)
    own = serving.only_over(labels >= 0, own)
    models = [
        make_model(replace(sample, constraints=own + _rules(phase, problem, vehicles)), options)
        for phase in data["phases"]
    ]
    steps: list[Step] = []
    further: dict[str, FloatArray] = {}
    for saved in data["steps"]:
        further |= {name: floats(v, np.shape(v)) for name, v in saved.get("further", {}).items()}
        step = _step(saved, further, models[whole(saved["phase"])], points, len(vehicles))
        if step.kind == "M":
            step = replace(step, assigned_by=steps[-1].mixture, splits=steps[-1].splits)
        steps.append(step)
    require(steps[-1].labels is not None, "its history does not end on whole stops")
    history = History(points, tuple(steps), settings.model, weights, bool(data["converged"]))
    seconds = float(floats(data["seconds"], ()))
    notices = decode(tuple[str, ...], data["notices"])
    return Territories(labels, vehicles, history, names, notices, seconds, axes)


def _thinned(history: History) -> list[Step]:
    """All the steps or, if they are too many, the labelled ones and evenly spaced E-steps.

    Rings have a stage before each E-step, which is kept or dropped with it.
    """
    mixture, routine = history[0].mixture, {"E"}
    size = len(mixture.weights)
    if isinstance(mixture, Tours):
        size, routine = mixture.shares.size, {"E", "stage"}
    stride = math.ceil(len(history) * size / _MOST_COMPONENTS)
    if stride == 1:
        return list(history)
    milestones = {step.iteration for step in history if step.labels is not None}
    milestones.add(max((step.iteration for step in history if step.kind == "stage"), default=0))

    def kept(step: Step) -> bool:
        if step.kind not in routine:
            return step.kind != "M"
        return step.iteration % stride == 0 or step.iteration in milestones

    return list(filter(kept, history))


def _added_rules(in_force: Constraints, own: Constraints) -> dict[str, Any]:
    """What EM obeyed besides the job's rules: bans, estimates of route length, and a kept plan."""
    own_limits, own_bans = ({rule.name for rule in rules} for rules in (own.limits, own.bans))
    limits = [
        {part: encode(getattr(limit, part)) for part in ("name", "values", "upper", "lower")}
        for limit in in_force.limits
        if limit.name not in own_limits
    ]
    bans = [
        {"name": ban.name, "stops": ban.stops, "allowed": np.flatnonzero(ban.allowed)}
        for ban in in_force.bans
        if ban.name not in own_bans
    ]
    # Only runs that were opened from version 1 or 2 have that penalty.
    loose = any(penalty.name == KEEP for penalty in in_force.penalties)
    return {"limits": limits, "bans": encode(bans), "kept_loosely": loose}


def _rules(phase: Any, problem: Job, vehicles: IntArray) -> Constraints:
    """The inverse of `_added_rules`."""
    territories, n_stops = np.arange(len(vehicles)), len(problem.stops)
    limits = tuple(
        Limit(
            decode(str, limit["name"]),
            floats(limit["values"], (n_stops,)),
            floats(limit["upper"], territories.shape, null=np.inf),
            float(floats(limit["lower"], (), null=-np.inf)),
        )
        for limit in phase["limits"]
    )
    bans = tuple(
        Ban(
            decode(str, ban["name"]),
            indices(ban["stops"], below=n_stops),
            np.isin(territories, indices(ban["allowed"], below=len(territories))),
        )
        for ban in phase["bans"]
    )
    added = Constraints(limits=limits, bans=bans)
    if phase.get("kept_loosely") and (kept := problem.kept) is not None:
        leaving = 1e3 * ((kept[:, None] >= 0) & (kept[:, None] != vehicles))
        added += Constraints(penalties=(Penalty(KEEP, lambda size: leaving[:, :size]),))
    return added


def _steps_to_dicts(steps: list[Step], phases: list[Constraints]) -> Iterator[dict[str, Any]]:
    further: dict[str, FloatArray] = {}
    for step in steps:
        before, further = further, step.mixture.further()
        changed = {n: v for n, v in further.items() if not np.array_equal(v, before.get(n, ()))}
        names = [limit.name for limit in step.constraints.limits]
        saved = {
            **{name: getattr(step, name) for name in _STEP_FIELDS},
            **{name: getattr(step.mixture, name) for name in ("weights", "means", "covariances")},
            "phase": phases.index(step.constraints),
            "further": changed,
            "prices": dict(zip(names, step.prices, strict=True)),
            "loads": dict(zip(names, step.loads, strict=True)),
            # An M-step has the splits of the step before it, and whole stops need none.
            "splits": step.splits if step.kind != "M" and step.labels is None else None,
        }
        yield encode(saved)


def _step(
    saved: Any, further: dict[str, FloatArray], model: Model, points: FloatArray, size: int
) -> Step:
    constraints, n_features = model.sample.constraints, points.shape[1]

    def by_limit(rows: Any) -> FloatArray:
        """A limit that is new since the save has no price."""
        found = [floats(rows.get(limit.name, [0] * size), (size,)) for limit in constraints.limits]
        return np.reshape(found, (len(found), size))

    mixture = Mixture(
        floats(saved["weights"], (size,)),
        floats(saved["means"], (size, n_features)),
        floats(saved["covariances"], (size, n_features, n_features)),
    )
    np.linalg.cholesky(mixture.covariances)  # raises unless they are positive definite
    mixture = model.restored(mixture, further)
    require(saved["kind"] in get_args(Kind), "a step is of no known kind")
    labels, note, splits = saved["labels"], decode(str, saved["note"]), saved.get("splits")
    if splits is not None:
        stops = indices(splits["stops"], below=len(points))
        territories = indices(splits["territories"], below=size, length=len(stops))
        splits = Splits(stops, territories, floats(splits["shares"], stops.shape))
    return Step(
        kind=saved["kind"],
        iteration=whole(saved["iteration"]),
        mixture=mixture,
        objective=float(floats(saved["objective"], (), null=-np.inf)),
        inertia=float(floats(saved["inertia"], ())) if model.hard else None,
        constraints=constraints,
        prices=by_limit(saved["prices"]),
        loads=by_limit(saved["loads"]),
        counts=floats(saved["counts"], (size,)),
        model=model,
        assigned_by=mixture,
        labels=None if labels is None else indices(labels, below=size, length=len(points)),
        splits=splits,
        note=note,
        status=Status.from_note(note),
    )
