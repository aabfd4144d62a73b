"""Territories, their history and a plan as JSON data. The plan is judged afresh when it is read.

Of the history only the mathematics is saved: each step's weights, means, covariances and prices,
the rules then in force, and the stops that K-means split. A model's further parameters, such as its
beads, are saved where they differ from the step before. Memberships follow from those, however a
later release computes them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.sample import Splits, make_sample
from roundsman.errors import QuestionError, RoundsmanError
from roundsman.mixture.history import History, Kind, Status, Step
from roundsman.mixture.models import Model, make_model
from roundsman.mixture.models.tours import Tours
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Ban, Constraints, Limit, Penalty
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.project.container import (
    damage_reported,
    decode,
    encode,
    floats,
    indices,
    require,
    whole,
)
from roundsman.territories import feature_points, fit_options_for, keeping, serving, stop_weights
from roundsman.territories.result import Territories

_MOST_COMPONENTS = 100_000  # steps × territories, or × beads; a longer history is thinned


class Found(NamedTuple):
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
    with damage_reported():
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
            whole(trip["vehicle"], least=1, most=1_000_000) - 1,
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
        "converged": bool(territories.history.converged),
        "phases": [_added_rules(phase, serving.trip_constraints(problem)) for phase in phases],
        "steps": [
            _step_to_dict(step, phases.index(step.constraints), further)
            for step, further in zip(steps, _changes(steps), strict=True)
        ],
    }


def _territories(data: Any, problem: Job) -> Territories:
    points, names = feature_points(problem, problem.settings.features)
    settings = problem.settings
    vehicles = np.array([whole(v, least=1, most=10**6) - 1 for v in data["vehicles"]], np.int64)
    labels = _labels(data["labels"], problem, len(vehicles))
    compact = "temperature" in data["steps"][0].get("further", {})
    options = FitOptions(1, settings.model, settings.covariance_type)
    options = fit_options_for(problem, options, vehicles)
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
    return Territories(labels, vehicles, history, names, notices, seconds)


def _labels(saved: Any, problem: Job, n_territories: int) -> IntArray:
    """−1 for an optional stop that has no territory."""
    labels = indices([label + 1 for label in saved], n_territories + 1, len(problem.stops)) - 1
    require((labels[~problem.optional] >= 0).all() and labels.max() >= 0, "a stop has no territory")
    return labels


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


def _changes(steps: list[Step]) -> Iterator[dict[str, Any]]:
    """For each step, those of its further parameters that the step before did not have."""
    known: dict[str, FloatArray] = {}
    for step in steps:
        before, known = known, step.mixture.further()
        yield {
            name: values.tolist()
            for name, values in known.items()
            if name not in before or not np.array_equal(values, before[name])
        }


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
    loose = any(penalty.name == keeping.KEEP for penalty in in_force.penalties)
    return {"limits": limits, "bans": encode(bans), "kept_loosely": loose}


def _rules(phase: Any, problem: Job, vehicles: IntArray) -> Constraints:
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
        added += Constraints(penalties=(Penalty(keeping.KEEP, lambda size: leaving[:, :size]),))
    return added


def _step_to_dict(step: Step, phase: int, further: dict[str, Any]) -> dict[str, Any]:
    names = [limit.name for limit in step.constraints.limits]
    return {
        "kind": step.kind,
        "iteration": int(step.iteration),
        "phase": phase,
        "weights": step.mixture.weights.tolist(),
        "means": step.mixture.means.tolist(),
        "covariances": step.mixture.covariances.tolist(),
        "further": further,
        "objective": encode(step.objective),
        "inertia": step.inertia,
        "prices": dict(zip(names, step.prices.tolist(), strict=True)),
        "loads": dict(zip(names, step.loads.tolist(), strict=True)),
        "counts": step.counts.tolist(),
        "labels": None if step.labels is None else step.labels.tolist(),
        # An M-step has the splits of the step before it, and whole stops need none.
        "splits": encode(step.splits) if step.kind != "M" and step.labels is None else None,
        "note": step.note,
    }


def _splits(saved: Any, n_stops: int, size: int) -> Splits | None:
    if saved is None:
        return None
    stops = indices(saved["stops"], below=n_stops)
    territories = indices(saved["territories"], below=size, length=len(stops))
    return Splits(stops, territories, floats(saved["shares"], stops.shape))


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
    labels, inertia = saved["labels"], saved["inertia"]
    return Step(
        kind=saved["kind"],
        iteration=whole(saved["iteration"]),
        mixture=mixture,
        objective=float(floats(saved["objective"], (), null=-np.inf)),
        inertia=float(floats(inertia, ())) if model.hard else None,
        constraints=constraints,
        prices=by_limit(saved["prices"]),
        loads=by_limit(saved["loads"]),
        counts=floats(saved["counts"], (size,)),
        model=model,
        assigned_by=mixture,
        labels=None if labels is None else indices(labels, below=size, length=len(points)),
        splits=_splits(saved.get("splits"), len(points), size),
        note=decode(str, saved["note"]),
        status=Status.from_note(decode(str, saved["note"])),
    )
