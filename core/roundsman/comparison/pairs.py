"""Several models under the same limits: from one start that they share, or from several seeds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.comparison import scorecard
from roundsman.comparison.scorecard import HELD_OUT, NAMES, USUAL_PAIR, Contender, Scorecard
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History, Status
from roundsman.mixture.knowledge import label_bans
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import held_out_scores, largest_k
from roundsman.model.constraints import Constraints
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan, make_territories, make_unconstrained
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import prepare
from roundsman.preparation.trip_counts import fewest_trips
from roundsman.routing import counts_effort
from roundsman.settings import Settings
from roundsman.territories.inputs import feature_points, fit_options, fit_options_for

SMALL_JOB = 40_000  # stops times territories, up to which EM converges in about a second
DEFAULT_SEEDS = 8
_TOUR_STEPS = 1000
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
    scores: scorecard.Scores
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Comparison(Scorecard):
    """Each model is in ``outcomes`` or, if it found no legal plan, in ``failures``."""

    outcomes: Mapping[Contender, Outcome]
    failures: Mapping[Contender, NoPlanError]
    notices: tuple[str, ...]

    @property
    def disagreement(self) -> BoolArray | None:
        """(N,) the stops that the pair put in different territories."""
        if self.failures.keys() & self.pair:
            return None
        return scorecard.disagreement(*(self.outcomes[model].labels for model in self.pair))

    @property
    def verdict(self) -> str:
        if failed := [model for model in self.pair if model in self.failures]:
            legal, model = listing(NAMES[model] for model in self.outcomes), failed[0]
            return f"Only {legal} gave a legal plan. With {NAMES[model]}: {self.failures[model]}"
        uneven = len({self.scores[model].get("stops_left_out") for model in self.pair}) > 1
        keys = dict.fromkeys([*["stops_left_out"] * uneven, self.headline, HELD_OUT])
        finding = self.sentences([key for key in keys if key in self.measures]) or _TOO_FEW
        return f"{finding} {self.outsider()}".strip()

    def between(self, first: Contender, second: Contender) -> "Comparison":
        """The same results, with the verdict about another two of the models."""
        if first == second or not {first, second} <= set(self.scores):
            raise InputError(f"Choose two of {listing(map(repr, self.scores))}.")
        return replace(self, pair=(first, second))

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman compare --json`` prints."""
        summary: dict[str, object] = {}
        for model in self.scores:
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
    models = scorecard.checked(models)
    outcomes: dict[Contender, Outcome] = {}
    failures: dict[Contender, NoPlanError] = {}
    for model in models:
        problem = with_counted_steps(prepare(stops, scorecard.settings_for(model, settings)))
        try:
            outcomes[model] = _plan_and_score(problem, progress, executor)
        except NoPlanError as error:
            if error.proved or len(failures) == len(models) - 1:
                raise
            failures[model] = error
    notices = (*problem.notices, *_caveats(settings, outcomes))
    headline = _headline(problem)
    scores = {model: outcomes[model].scores if model in outcomes else {} for model in models}
    pair = (models[0], models[1])
    return Comparison(scores, headline, problem.travel.unit, pair, outcomes, failures, notices)


def with_counted_steps(problem: Job, steps: int = _TOUR_STEPS) -> Job:
    """Count search steps instead of seconds, if the job is small and has no budget of its own.

    Then no deadline cuts the slower model short, and a busy machine gives the same verdict.
    """
    settings = problem.settings
    if settings.seconds is not None or settings.iterations is not None or settings.tidiness < 1:
        return problem
    if problem.constraints.trip_rules:  # a step may take any time, so the deadline stays
        return problem
    k = max(settings.territories or settings.vehicles or 1, fewest_trips(problem))
    return problem if len(problem.stops) * k > SMALL_JOB else problem.with_options(iterations=steps)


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
        if outcome.history.stopped_by is Status.OUT_OF_TIME:
            done = count(outcome.history[-1].iteration, "iteration")
            yield f"{scorecard.TITLES[model]}: time ran out after {done}. Allow more seconds."
    if any(HELD_OUT not in outcomes[model].scores for model in outcomes.keys() - {"tours"}):
        yield _TOO_FEW
    if "tours" in outcomes:
        yield _NO_DENSITY


def _plan_and_score(problem: Job, progress: Progress | None, executor: Executor | None) -> Outcome:
    territories = make_territories(problem, progress, executor)
    plan = make_plan(problem, territories, progress, executor)
    scores = {
        "distance": plan.distance,
        "longest": plan.longest,
        "load_spread": scorecard.spread(np.array([trip.load for trip in plan.trips])),
        "overlap": plan.overlap,
        "split_territories": plan.split_territories,
        "iterations": territories.history[-1].iteration,
        "fit_seconds": territories.seconds,
    }
    if problem.travel.effort is not None:
        scores["effort"] = plan.effort
    prizes = 0.0 if problem.objective == "cost" else plan.prizes_lost
    scores.setdefault(_headline(problem), plan.objective - prizes)
    if problem.optional.any():
        scores["stops_left_out"] = len(plan.left_out)
    if problem.capacity is not None:
        free = make_unconstrained(problem, territories, progress)
        capacities = problem.capacity.upper_for(territories.vehicles)
        scores["overload"] = scorecard.overload(free.labels, problem.capacity.values, capacities)
    if problem.settings.model != "tours":
        constraints = problem.constraints.for_territories(territories.vehicles)
        history, vehicles = territories.history, territories.vehicles
        # On the map, whatever the legs cost: it is there that unseen stops are predicted.
        points, _ = feature_points(problem, problem.settings.features)
        options = fit_options_for(problem, history[0].model.options, vehicles)
        scores |= _held_out(history, points, options, constraints, progress, executor)
    return Outcome((plan.territories or territories).history, territories.labels, scores, plan)


def _headline(problem: Job) -> str:
    """The key of the measure that the objective lowers."""
    if counts_effort(problem):
        return scorecard.IN_EFFORT[problem.objective]
    return problem.objective.replace("-", "_")


def _held_out(
    history: History,
    points: FloatArray,
    options: FitOptions,
    rules: Constraints,
    progress: Progress | None,
    executor: Executor | None,
) -> dict[str, float]:
    """The score of fits like this one, unless too few points would be left to fit on."""
    if options.n_components > largest_k(len(np.unique(points, axis=0))):
        return {}
    options = replace(options, deadline=None, start_at_pins=True)
    if history.stopped_by is Status.OUT_OF_TIME:  # the folds get no further than it did
        options = replace(options, max_iter=history[-1].iteration)
    return {HELD_OUT: float(held_out_scores(points, options, rules, progress, executor).mean())}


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
    if (named := int(features.labels.max()) + 1) > k:
        raise InputError(f"The labels name {named:,} groups. Set K to that or more, not {k}.")
    pins, unlabelled = label_bans(features.labels, len(features.rows), k), features.labels < 0
    groups = features.groups if unlabelled.any() else None
    outcomes: dict[Contender, Outcome] = {}
    for model in USUAL_PAIR:
        options = fit_options(k, scorecard.settings_for(model, settings or Settings()))
        options = replace(options, shape="free", noise=noise, start_at_pins=True)
        began = clock.now()
        history = fit_mixture(features.points, options, pins, progress)
        scores = {"fit_seconds": clock.now() - began, "iterations": history[-1].iteration}
        scores |= _held_out(history, history.points, options, pins, progress, executor)
        labels = history.memberships(-1, top=1)[0][:, 0]
        if groups is not None:
            scores["rand_index"] = adjusted_rand_score(groups[unlabelled], labels[unlabelled])
        outcomes[model] = Outcome(history, labels, scores)
    notices = features.notices
    if told := int((~unlabelled).sum()):
        rows = count(told, "row")
        notices += (f"Both models are told the group of {rows}, which no Rand index counts.",)
    if noise:
        taken = (
            f"{count(int((outcome.labels == k).sum()), 'row')} with {NAMES[model]}"
            for model, outcome in outcomes.items()
        )
        notices += (f"The noise takes {listing(taken)}.",)
    figures = {model: outcome.scores for model, outcome in outcomes.items()}
    headline = HELD_OUT if groups is None else "rand_index"
    return Comparison(figures, headline, "", USUAL_PAIR, outcomes, {}, notices)


def compare_seeds(
    stops: Stops,
    settings: Settings,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    models: Sequence[Contender] = USUAL_PAIR,
) -> scorecard.SeedStudy:
    """`compare` from several starts.

    Args:
        stops, settings, progress, executor, models: As for `compare`. Given means are not used.
        seeds: How many, from ``settings.seed`` up.
    """
    settings = replace(settings, means=None)
    prepare(stops, settings)  # refuses an impossible job once, not once for each seed
    compare_once = partial(compare, stops, models=scorecard.checked(models))
    return _study(compare_once, settings, seeds, progress, executor)


def compare_table_seeds(
    features: Features,
    k: int,
    settings: Settings | None = None,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    noise: bool = False,
) -> scorecard.SeedStudy:
    """`compare_table` from several starts.

    Args:
        features, k, settings, progress, executor, noise: As for `compare_table`.
        seeds: How many, from ``settings.seed`` up.
    """
    compare_once = partial(compare_table, features, k, noise=noise)
    return _study(compare_once, settings or Settings(), seeds, progress, executor)


def _study(
    compare_once: Callable[[Settings], Comparison],
    settings: Settings,
    seeds: int,
    progress: Progress | None,
    executor: Executor | None,
) -> scorecard.SeedStudy:
    if seeds < 2:
        raise InputError(f"Telling a difference from luck takes 2 seeds or more, not {seeds}.")
    numbers = range(settings.seed, settings.seed + seeds)
    jobs = [(compare_once, replace(settings, seed=seed, threads=1)) for seed in numbers]
    results = run_jobs(_one_seed, jobs, executor, settings.threads, progress, "Comparing seeds")
    cards = {seed: r for seed, r in zip(numbers, results, strict=True) if isinstance(r, Scorecard)}
    if not cards:
        raise next(result for result in results if isinstance(result, NoPlanError))
    first = next(iter(cards.values()))
    blank = replace(first, scores={model: {} for model in first.scores})
    return scorecard.SeedStudy.of({seed: cards.get(seed, blank) for seed in numbers})


def _one_seed(
    compare_once: Callable[[Settings], Comparison], settings: Settings
) -> Scorecard | NoPlanError:
    """Only the scores come back from a worker, not the histories and plans."""
    try:
        found = compare_once(settings)
    except NoPlanError as error:
        return error
    return Scorecard(found.scores, found.headline, found.unit, found.pair)
