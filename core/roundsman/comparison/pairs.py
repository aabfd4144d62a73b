"""Several models, from the same starting means and under the same limits."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.comparison import measures
from roundsman.comparison.held_out import anchored, held_out_log_likelihood
from roundsman.comparison.measures import with_counted_steps
from roundsman.comparison.models import (
    NAMES,
    TITLES,
    USUAL_PAIR,
    Contender,
    Pair,
    checked,
    settings_for,
)
from roundsman.comparison.scorecard import HELD_OUT, Scores, outsider, sentences, tabulate
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.estimators.knowledge import label_bans
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History, Status
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan, make_territories, make_unconstrained
from roundsman.planning.options import fit_options
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings
from roundsman.territories.result import Territories

_TOO_FEW = "There are too few different points for this K to hold any out of the fit."
_NO_DENSITY = (
    "The mixture of tours has no held-out score. The width of its beads is set by a schedule and "
    "not fitted, so its likelihood does not compare with the others'."
)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one model made of the job. A table has no plan."""

    history: History
    labels: IntArray  # (N,) the territories as EM left them, before any route search
    scores: Scores
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each model is in ``outcomes`` or, if it found no legal plan, in ``failures``.

    The scorecard has all of ``models``. The verdict and the disagreements are about ``pair``.
    """

    outcomes: Mapping[Contender, Outcome]
    headline: str  # the key of the measure that the verdict is about
    unit: str = ""
    failures: Mapping[Contender, NoPlanError] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    models: tuple[Contender, ...] = USUAL_PAIR
    pair: Pair = USUAL_PAIR

    @property
    def scores(self) -> dict[Contender, Scores]:
        return {m: self.outcomes[m].scores if m in self.outcomes else {} for m in self.models}

    @property
    def disagreement(self) -> BoolArray | None:
        """(N,) the stops that the pair put in different territories."""
        if self.failures.keys() & self.pair:
            return None
        return measures.disagreement(*(self.outcomes[model].labels for model in self.pair))

    @property
    def verdict(self) -> str:
        if failed := [model for model in self.pair if model in self.failures]:
            legal, model = listing(NAMES[model] for model in self.outcomes), failed[0]
            return f"Only {legal} gave a legal plan. With {NAMES[model]}: {self.failures[model]}"
        scores = {model: self.scores[model] for model in self.pair}
        uneven = len({own.get("stops_left_out") for own in scores.values()}) > 1
        keys = dict.fromkeys([*["stops_left_out"] * uneven, self.headline, HELD_OUT])
        shared = [key for key in keys if all(key in own for own in scores.values())]
        finding = sentences(shared, scores, self.unit) or _TOO_FEW
        return f"{finding} {outsider(self.headline, self.scores, self.pair, self.unit)}".strip()

    def between(self, first: Contender, second: Contender) -> "Comparison":
        """The same results, with the verdict about another two of the models."""
        if first == second or not {first, second} <= set(self.models):
            raise InputError(f"Choose two of {listing(map(repr, self.models))}.")
        return replace(self, pair=(first, second))

    def scorecard(self) -> pd.DataFrame:
        """A row of text for each measure: every model's figure, and which is best."""
        return tabulate(self.scores, self.unit)

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman compare --json`` prints."""
        summary: dict[str, object] = {}
        for model in self.models:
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
    *,
    models: Sequence[Contender] = USUAL_PAIR,
) -> Comparison:
    """Plan with each model. Raises `NoPlanError` only if none finds a legal plan.

    Args:
        stops, settings: The job.
        progress, executor: As for `solve`.
        models: Two or more of ``"gmm"``, ``"textbook"``, ``"compact"``, ``"kmeans"`` and
            ``"tours"``. The verdict is about the first two.
    """
    models = checked(models)
    outcomes: dict[Contender, Outcome] = {}
    failures: dict[Contender, NoPlanError] = {}
    for model in models:
        problem = with_counted_steps(prepare(stops, settings_for(model, settings)))
        try:
            outcomes[model] = _plan_and_score(problem, progress, executor)
        except NoPlanError as error:
            if error.proved or len(failures) == len(models) - 1:
                raise
            failures[model] = error
    notices = (*problem.notices, *_caveats(settings, outcomes))
    headline = settings.objective.replace("-", "_")
    unit, pair = problem.travel.unit, (models[0], models[1])
    return Comparison(outcomes, headline, unit, failures, notices, models, pair)


def _caveats(settings: Settings, outcomes: Mapping[Contender, Outcome]) -> Iterator[str]:
    """Whatever makes the comparison less even than it looks."""
    if settings.restarts > 1:
        yield "Restarts are not used: every model gets the same one start."
    sizes = {model: len(outcome.history[-1].counts) for model, outcome in outcomes.items()}
    if len(set(sizes.values())) > 1:
        taken = listing(f"{size:,} for {NAMES[model]}" for model, size in sizes.items())
        yield (
            f"Meeting the limits took different numbers of territories: {taken}. So the starts "
            "differ. Set the vehicles to compare the models at one K."
        )
    for model, outcome in outcomes.items():
        if _cut_short(outcome.history):
            done = count(outcome.history[-1].iteration, "iteration")
            yield f"{TITLES[model]}: time ran out after {done}. Allow more seconds."
    if any(HELD_OUT not in outcomes[model].scores for model in outcomes.keys() - {"tours"}):
        yield _TOO_FEW
    if "tours" in outcomes:
        yield _NO_DENSITY


def _cut_short(history: History) -> bool:
    return history.stopped_by is Status.OUT_OF_TIME


def _plan_and_score(problem: Job, progress: Progress | None, executor: Executor | None) -> Outcome:
    territories = make_territories(problem, progress, executor)
    plan = make_plan(problem, territories, progress, executor)
    scores = {
        "distance": plan.distance,
        "longest": plan.longest,
        "load_spread": measures.spread(np.array([trip.load for trip in plan.trips])),
        "overlap": plan.overlap,
        "split_territories": plan.split_territories,
        "iterations": territories.history[-1].iteration,
        "fit_seconds": territories.seconds,
    }
    if problem.objective == "load-distance":
        scores["load_distance"] = plan.load_distance
    if problem.objective == "cost":
        scores["cost"] = plan.cost
    if problem.optional.any():
        scores["stops_left_out"] = len(plan.left_out)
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
    if problem.settings.model == "tours":
        return None
    # Whatever the fit on screen began from has seen every stop, so none of it is passed on.
    options = replace(
        territories.history[0].model.options,
        means_init=None,
        weights_init=None,
        covariances_init=None,
        deadline=None,
    )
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
    *,
    noise: bool = False,
) -> Comparison:
    """Cluster a table with the textbook mixture and with K-means.

    Args:
        features: The rows, from `choose_features`.
        k: The number of clusters.
        settings: Only the options of the fit count.
        progress, executor: As for `solve`.
        noise: Add a uniform component for outliers.
    """
    from sklearn.metrics import adjusted_rand_score  # takes a second to import

    different = len(np.unique(features.points, axis=0))
    if not 1 <= k <= different:
        raise InputError(
            f"The table has {different:,} different rows. Set K from 1 to that, not {k}."
        )
    known = _known(features, k)
    unlabelled = (
        np.full(len(features.points), True) if features.labels is None else features.labels < 0
    )
    groups = features.groups if unlabelled.any() else None
    outcomes: dict[Contender, Outcome] = {}
    free = replace(settings or Settings(), shape="free")
    for model in USUAL_PAIR:
        options = replace(fit_options(k, settings_for(model, free)), noise=noise)
        start = anchored(features.points, options, known)
        began = clock.now()
        history = fit_mixture(features.points, start, known, progress=progress)
        scores = {"fit_seconds": clock.now() - began, "iterations": history[-1].iteration}
        labels = history.memberships(-1, top=1)[0][:, 0]
        held_out = held_out_log_likelihood(features.points, options, known, progress, executor)
        if held_out is not None:
            scores[HELD_OUT] = held_out
        if groups is not None:
            scores["rand_index"] = adjusted_rand_score(groups[unlabelled], labels[unlabelled])
        outcomes[model] = Outcome(history, labels, scores)
    notices = (*features.notices, *_table_notices(unlabelled, outcomes, k if noise else None))
    return Comparison(outcomes, HELD_OUT if groups is None else "rand_index", notices=notices)


def _known(features: Features, k: int) -> Constraints:
    if features.labels is not None and (named := int(features.labels.max()) + 1) > k:
        raise InputError(f"The labels name {named:,} groups. Set K to that or more, not {k}.")
    return Constraints(bans=label_bans(features.labels, len(features.points), k))


def _table_notices(
    unlabelled: BoolArray, outcomes: Mapping[Contender, Outcome], noise: int | None
) -> Iterator[str]:
    if told := int((~unlabelled).sum()):
        yield f"Both models are told the group of {count(told, 'row')}, which no Rand index counts."
    if noise is not None:
        taken = (
            f"{count(int((outcome.labels == noise).sum()), 'row')} with {NAMES[model]}"
            for model, outcome in outcomes.items()
        )
        yield f"The noise takes {listing(taken)}."
