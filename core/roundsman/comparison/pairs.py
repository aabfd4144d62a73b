"""Both models, from the same starting means and under the same limits."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.comparison import measures
from roundsman.comparison.effort import with_counted_steps
from roundsman.comparison.held_out import held_out_log_likelihood
from roundsman.comparison.scorecard import (
    HELD_OUT,
    MODELS,
    NAMES,
    TITLES,
    Scores,
    sentences,
    tabulate,
)
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan, make_territories, make_unconstrained
from roundsman.planning.options import fit_options
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import prepare
from roundsman.settings import ModelName, Settings
from roundsman.territories.result import Territories

_TOO_FEW = "There are too few different points for this K to hold any out of the fit."


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one model made of the job. A table has no plan."""

    history: History
    labels: IntArray  # (N,) the territories as EM left them, before any route search
    scores: Scores
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each model is in ``outcomes`` or, if it found no legal plan, in ``failures``."""

    outcomes: Mapping[ModelName, Outcome]
    headline: str  # the key of the measure that the verdict is about
    unit: str = ""
    failures: Mapping[ModelName, NoPlanError] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @property
    def scores(self) -> dict[ModelName, Scores]:
        return {m: self.outcomes[m].scores if m in self.outcomes else {} for m in MODELS}

    @property
    def disagreement(self) -> BoolArray | None:
        """(N,) the stops that the two models put in different territories."""
        if self.failures:
            return None
        return measures.disagreement(*(self.outcomes[model].labels for model in MODELS))

    @property
    def verdict(self) -> str:
        for model, error in self.failures.items():
            (other,) = self.outcomes
            return f"Only {NAMES[other]} gave a legal plan. With {NAMES[model]}: {error}"
        shared = [
            key
            for key in dict.fromkeys([self.headline, HELD_OUT])
            if all(key in scores for scores in self.scores.values())
        ]
        return sentences(shared, self.scores, self.unit) or _TOO_FEW

    def scorecard(self) -> pd.DataFrame:
        """A row of text for each measure: both models' figures, and which is better."""
        return tabulate(self.scores, self.unit)

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman compare --json`` prints."""
        summary: dict[str, object] = {}
        for model in MODELS:
            if model in self.failures:
                summary[model] = {"legal": False, "reason": str(self.failures[model])}
                continue
            outcome = self.outcomes[model]
            summary[model] = {
                **(outcome.plan.summary() if outcome.plan else {}),
                "log_likelihood": outcome.history[-1].log_likelihood,
                **outcome.scores,
            }
        differing = None if self.disagreement is None else int(self.disagreement.sum())
        return {**summary, "disagreements": differing, "verdict": self.verdict}


def compare(
    stops: Stops,
    settings: Settings,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Plan with each model. Raises `NoPlanError` only if neither finds a legal plan.

    Restarts are not used, since the best run of each model would have a start of its own.
    """
    outcomes: dict[ModelName, Outcome] = {}
    failures: dict[ModelName, NoPlanError] = {}
    for model in MODELS:
        problem = with_counted_steps(prepare(stops, replace(settings, model=model, restarts=1)))
        try:
            outcomes[model] = _plan_and_score(problem, progress, executor)
        except NoPlanError as error:
            if error.proved or failures:
                raise
            failures[model] = error
    notices = (*problem.notices, *_caveats(settings, outcomes))
    headline = settings.objective.replace("-", "_")
    return Comparison(outcomes, headline, problem.travel.unit, failures, notices)


def _caveats(settings: Settings, outcomes: Mapping[ModelName, Outcome]) -> Iterator[str]:
    """Whatever makes the comparison less even than it looks."""
    if settings.restarts > 1:
        yield "Restarts are not used: both models get the same one start."
    sizes = {model: len(outcome.history[-1].counts) for model, outcome in outcomes.items()}
    if len(set(sizes.values())) > 1:
        yield (
            f"To meet the limits the mixture took {sizes['gmm']} territories and K-means "
            f"{sizes['kmeans']}, so their starts differ. Set the vehicles to compare them at one K."
        )
    for model, outcome in outcomes.items():
        if _cut_short(outcome.history):
            done = count(outcome.history[-1].iteration, "iteration")
            yield f"{TITLES[model]}: time ran out after {done}. Allow more seconds."
    if any(HELD_OUT not in outcome.scores for outcome in outcomes.values()):
        yield _TOO_FEW


def _cut_short(history: History) -> bool:
    """Whether a deadline ended EM's first run, the one before any rounding."""
    *_, last = takewhile(lambda step: step.labels is None, history)
    return last.status is None and last.iteration < FitOptions.max_iter


def _plan_and_score(problem: Job, progress: Progress | None, executor: Executor | None) -> Outcome:
    territories = make_territories(problem, progress, executor)
    plan = make_plan(problem, territories, progress, executor)
    scores = {
        "distance": plan.distance,
        "longest": plan.longest,
        "load_spread": measures.spread(np.array([trip.load for trip in plan.trips])),
        "overlap": measures.overlap(problem.stop_points, [trip.stops for trip in plan.trips]),
        "iterations": territories.history[-1].iteration,
        "fit_seconds": territories.seconds,
    }
    if problem.objective == "load-distance":
        scores["load_distance"] = plan.load_distance
    if problem.capacity is not None:
        free = make_unconstrained(problem, territories, progress)
        capacities = problem.capacity.upper_for(territories.vehicles)
        scores["overload"] = measures.overload(free.labels, problem.capacity.values, capacities)
    held_out = _held_out(problem, territories, progress, executor)
    if held_out is not None:
        scores[HELD_OUT] = held_out
    return Outcome((plan.territories or territories).history, territories.labels, scores, plan)


def _held_out(
    problem: Job, territories: Territories, progress: Progress | None, executor: Executor | None
) -> float | None:
    options = fit_options(len(territories), problem.settings)
    if _cut_short(territories.history):  # the folds get no further than it did
        options = replace(options, max_iter=territories.history[-1].iteration)
    constraints = problem.constraints.for_territories(territories.vehicles)
    points = territories.history.points
    return held_out_log_likelihood(points, options, constraints, progress, executor)


def compare_table(
    features: Features,
    k: int,
    settings: Settings | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Cluster a table with each model. Of ``settings``, only the options of the fit count."""
    from sklearn.metrics import adjusted_rand_score  # takes a second to import

    different = len(np.unique(features.points, axis=0))
    if not 1 <= k <= different:
        raise InputError(
            f"The table has {different:,} different rows. Set K from 1 to that, not {k}."
        )
    outcomes: dict[ModelName, Outcome] = {}
    for model in MODELS:
        options = fit_options(k, replace(settings or Settings(), model=model))
        fit_mixture(features.points, replace(options, max_iter=1))  # so that no compiling is timed
        began = time.perf_counter()
        history = fit_mixture(features.points, options, progress=progress)
        scores = {"fit_seconds": time.perf_counter() - began, "iterations": history[-1].iteration}
        labels = history.memberships(-1, top=1)[0][:, 0]
        held_out = held_out_log_likelihood(
            features.points, options, Constraints(), progress, executor
        )
        if held_out is not None:
            scores[HELD_OUT] = held_out
        if features.groups is not None:
            scores["rand_index"] = float(adjusted_rand_score(features.groups, labels))
        outcomes[model] = Outcome(history, labels, scores)
    headline = HELD_OUT if features.groups is None else "rand_index"
    return Comparison(outcomes, headline, notices=features.notices)
