"""Experiments on the real EM core. `roundsman.plots` draws their results."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, log_softmax, logsumexp

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.comparison.scorecard import Contender, settings_for
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.history import History, Step
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture, posterior, round_mixture
from roundsman.model.constraints import CAPACITY, Constraints, Limit
from roundsman.model.stops import Stops
from roundsman.planning.flow import make_on_the_map, make_plan, make_territories
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import prepare
from roundsman.reading import read_stops
from roundsman.settings import ModelName, Seeding, Settings

__all__ = [
    "bound_lesson",
    "driving_lesson",
    "effort_lesson",
    "failure_lesson",
    "limit_lesson",
    "maxima_lesson",
    "membership_lesson",
    "overfit_lesson",
    "price_lesson",
]

_MEANS_ONLY: dict[str, Any] = {"fixed": ("weights", "covariances"), "tol": 0}  # never stops early


class Group(NamedTuple):
    """A Gaussian cloud of stops."""

    size: int
    centre: tuple[float, float]
    spreads: tuple[float, float]  # standard deviations along its own axes
    degrees: float = 0.0  # by which those axes are turned


def scatter(groups: list[Group], seed: int) -> tuple[FloatArray, IntArray]:
    """(N, 2) stops drawn from the groups, and (N,) the group that each came from."""
    random = np.random.default_rng(seed)
    clouds = []
    for group in groups:
        cos, sin = np.cos(np.radians(group.degrees)), np.sin(np.radians(group.degrees))
        cloud = random.standard_normal((group.size, 2)) * group.spreads
        clouds.append(cloud @ np.array([[cos, sin], [-sin, cos]]) + group.centre)
    return np.vstack(clouds), np.repeat(np.arange(len(groups)), [g.size for g in groups])


def all_memberships(history: History, index: int) -> FloatArray:
    """(N, K) the memberships of one step, in the order of the territories."""
    territories, shares = history.memberships(index, top=len(history[index].counts))
    table = np.zeros(shares.shape)
    np.put_along_axis(table, territories, shares, axis=1)
    return table


def _centres(groups: list[Group]) -> FloatArray:
    return np.array([group.centre for group in groups])


def _fit(points: FloatArray, k: int, limits: Constraints = NO_RULES, **options: Any) -> History:
    return fit_mixture(points, FitOptions(k, threads=1, **options), limits)


def _fit_from(points: FloatArray, start: Mixture, **options: Any) -> History:
    initial = {f"{name}_init": values for name, values in vars(start).items()}
    return _fit(points, len(start.means), **initial, **options)


# Lesson 1: a stop belongs to every territory in part, by Bayes' rule.

_OVERLAPPING = [
    Group(150, (-2.7, -0.5), (1.3, 0.9), 30),
    Group(90, (0.1, 1.2), (1.2, 0.85)),
    Group(60, (2.7, -0.6), (1.3, 0.8), -50),
]


class MembershipLesson(NamedTuple):
    points: FloatArray  # (N, 2)
    mixture: Mixture  # fitted to them
    memberships: FloatArray  # (N, K)
    walk: FloatArray  # (101, 2) a path from the first mean to the last
    walk_memberships: FloatArray  # (101, K)
    position: int  # of the worked stop on the walk

    @property
    def worked(self) -> pd.DataFrame:
        """The E-step for the stop at ``position``, with a row for each territory."""
        table = pd.DataFrame({"weight": self.mixture.weights})
        product = np.exp(self.mixture.log_joint(self.walk[[self.position]])[0])
        soft, hard = product / product.sum(), (product == product.max()).astype(float)
        return table.assign(density=product / table.weight, product=product, soft=soft, hard=hard)


def membership_lesson(position: int = 28) -> MembershipLesson:
    """Three overlapping territories, and the E-step for one more stop that walks across them.

    Args:
        position: How far that stop has come, from 0 to 100.
    """
    points, _ = scatter(_OVERLAPPING, seed=1)
    history = _fit(points, len(_OVERLAPPING), means_init=_centres(_OVERLAPPING))
    mixture = history[-1].mixture
    first, middle, last = mixture.means
    along = np.linspace(0, 1, 101)[:, None]
    bend = 1.6 * middle - 0.3 * (first + last)  # pulls the path close to the middle mean
    walk = (1 - along) ** 2 * first + 2 * along * (1 - along) * bend + along**2 * last
    memberships = all_memberships(history, -1)
    return MembershipLesson(points, mixture, memberships, walk, posterior(mixture, walk), position)


# Lesson 2: EM climbs a lower bound that the E-step makes touch the log-likelihood.
# The stops lie along one road and there are two territories. Only the first one's mean is free,
# so that the log-likelihood and the bound can be drawn as curves.

ROAD = (-4.0, 7.0)
_TRUE_MEANS = np.array([[0.0], [3.0]])  # each with a variance of 1


class Split(NamedTuple):
    """Three sums, each from its own definition. The first is the other two added."""

    log_likelihood: float  # Σ_i log Σ_k p_ik
    bound: float  # F = Σ_ik q_ik (log p_ik − log q_ik)
    gap: float  # Σ_i KL(q_i ‖ posterior_i)


class HalfStep(NamedTuple):
    kind: str  # "E" or "M"
    mean: float  # the free mean after it
    memberships: FloatArray  # (N, 2)
    split: Split


class BoundLesson(NamedTuple):
    points: FloatArray  # (N, 1)
    steps: tuple[HalfStep, ...]  # up to the one on show
    means: FloatArray  # (M,) the values along which the curves are drawn
    log_likelihoods: FloatArray  # (M,)
    bounds: FloatArray  # (M,) under the memberships of the last step
    earlier_bounds: FloatArray | None  # (M,) the bound that an E-step has just replaced


def road_mixture(mean: float) -> Mixture:
    """The two territories, with the free mean at ``mean``."""
    return round_mixture(np.array([[mean], _TRUE_MEANS[1]]), variance=1.0)


def split_log_likelihood(points: FloatArray, mixture: Mixture, memberships: FloatArray) -> Split:
    """The log-likelihood, Jensen's bound under it, and the KL gap between the two.

    Args:
        points: (N, D) the data.
        mixture: The parameters of K components.
        memberships: (N, K) any shares that sum to 1 in each row.
    """
    log_joint = mixture.log_joint(points)
    entropy = entr(memberships).sum()
    return Split(
        log_likelihood=float(np.sum(logsumexp(log_joint, axis=1))),
        bound=float((memberships * log_joint).sum() + entropy),
        gap=float(-(memberships * log_softmax(log_joint, axis=1)).sum() - entropy),
    )


def bound_lesson(start: float = 3.2, half_steps: int = 2) -> BoundLesson:
    """EM on stops along a road, with the curves that it climbs.

    Args:
        start: Where the free mean begins.
        half_steps: How many to take, 1 or more. Odd ones are E-steps and even ones M-steps.
    """
    points = np.random.default_rng(4).normal(_TRUE_MEANS.repeat(60, axis=0))  # 60 stops from each
    options = {**_MEANS_ONLY, "held_means": {1: _TRUE_MEANS[1]}, "max_iter": half_steps}
    history = _fit_from(points, road_mixture(start), **options)
    steps = []
    for index in range(1, half_steps + 1):
        step, memberships = history[index], all_memberships(history, index)
        split = split_log_likelihood(points, step.mixture, memberships)
        steps.append(HalfStep(step.kind, float(step.mixture.means[0, 0]), memberships, split))
    means = np.linspace(*ROAD, 111)

    def curves(step: HalfStep) -> FloatArray:
        splits = [split_log_likelihood(points, road_mixture(m), step.memberships) for m in means]
        return np.array(splits).T

    log_likelihoods, bounds, _ = curves(steps[-1])
    earlier = curves(steps[-2])[1] if steps[-1].kind == "E" and len(steps) > 1 else None
    return BoundLesson(points, tuple(steps), means, log_likelihoods, bounds, earlier)


# Lesson 3: with equal weights and one vanishing spherical variance, EM becomes K-means.

SIGMAS = (3.2, 2.5, 2.2, 2.0, 1.8, 1.6, 1.4, 1.2, 1.0, 0.8, 0.6, 0.4, 0.25, 0.15, 0.1)
_ALIKE = [
    Group(110, (-2.8, -0.8), (1.1, 1.1)),
    Group(110, (2.8, -0.8), (1.1, 1.1)),
    Group(110, (0.0, 1.6), (1.1, 1.1)),
]


class Hardening(NamedTuple):
    """EM's answer at one fixed σ."""

    sigma: float
    mixture: Mixture
    memberships: FloatArray  # (N, K)
    certainty: float  # the mean of each stop's largest membership
    distance: float  # the farthest that a mean lies from K-means' own


class LimitLesson(NamedTuple):
    points: FloatArray  # (N, 2)
    kmeans_means: FloatArray  # (K, 2)
    chosen: Hardening
    curve: tuple[Hardening, ...]  # at each of `SIGMAS`


@cache
def _kmeans() -> History:
    points, _ = scatter(_ALIKE, seed=2)
    return _fit(points, len(_ALIKE), model="kmeans", means_init=_centres(_ALIKE), tol=0)


@cache
def harden(sigma: float) -> Hardening:
    """Run EM on the means alone, with equal weights and every covariance held at σ² I."""
    points, start = _kmeans().points, round_mixture(_centres(_ALIKE), sigma**2)
    mixture = _fit_from(points, start, **_MEANS_ONLY, max_iter=40)[-1].mixture
    memberships = posterior(mixture, points)
    certainty = float(memberships.max(axis=1).mean())
    distance = float(np.linalg.norm(mixture.means - _kmeans()[-1].mixture.means, axis=1).max())
    return Hardening(sigma, mixture, memberships, certainty, distance)


def limit_lesson(sigma: float = 1.6) -> LimitLesson:
    """Three round territories, of which EM fits only the means.

    Args:
        sigma: The standard deviation at which all are held. Towards 0, EM becomes K-means.
    """
    points, kmeans_means = _kmeans().points, _kmeans()[-1].mixture.means
    return LimitLesson(points, kmeans_means, harden(sigma), tuple(map(harden, SIGMAS)))


# Lesson 4: each thing that K-means assumes, broken in turn on stops whose groups are known.

Case = Literal["skewed", "spreads", "counts", "round"]
_MODELS: tuple[ModelName, ...] = ("gmm", "kmeans")
_STOPS = 600
_RESTARTS = 6  # so that what goes wrong is the model, and not its start


class Attempt(NamedTuple):
    mixture: Mixture
    wrong: BoolArray  # (N,) stops put with the other group
    rand_index: float


class FailureLesson(NamedTuple):
    points: FloatArray  # (N, 2)
    truth: IntArray  # (N,)
    attempts: Mapping[ModelName, Attempt]


def _groups(case: Case, strength: float) -> list[Group]:
    """Two round, equal groups at a strength of 0, and the case in full at 1."""
    half = _STOPS // 2
    if case == "skewed":
        spreads, turn = (1 + 2.2 * strength, 1 - 0.55 * strength), 90 - 50 * strength
        return [Group(half, (x, 0), spreads, turn) for x in (-2.5, 2.5)]
    if case == "spreads":
        tight, wide = 1 - 0.7 * strength, 1 + 1.4 * strength
        return [Group(half, (-2.5, 0), (tight, tight)), Group(half, (2.5, 0), (wide, wide))]
    if case == "counts":
        few = round(half * 0.05**strength)
        return [Group(_STOPS - few, (-2.5, 0), (1, 1)), Group(few, (2.5 - strength, 0), (1, 1))]
    return [Group(half, (x, 0), (1, 1)) for x in (-2.5, 2.5)]


def failure_lesson(case: Case = "skewed", strength: float = 1.0, seed: int = 0) -> FailureLesson:
    """Both models on two known groups, each keeping the best of the same six starts.

    Args:
        case: How the groups depart from what K-means assumes: ``"skewed"``, unequal ``"spreads"``
            or ``"counts"``, or not at all, ``"round"``.
        strength: How far they do, from 0 to 1.
        seed: For the stops and the starts.
    """
    from sklearn.metrics import adjusted_rand_score  # takes a second to import

    points, truth = scatter(_groups(case, strength), seed)
    attempts = {}
    for model in _MODELS:
        history = _fit(points, 2, model=model, n_init=_RESTARTS, max_iter=80, seed=seed)
        labels = history.memberships(-1, top=1)[0][:, 0]
        rand_index = float(adjusted_rand_score(truth, labels))
        wrong = min(labels != truth, labels == truth, key=np.sum)  # either numbering may be right
        attempts[model] = Attempt(history[-1].mixture, wrong, rand_index)
    return FailureLesson(points, truth, attempts)


# Lesson 5: EM climbs to the nearest peak, so where it starts decides where it ends.

SEEDINGS: tuple[Seeding, ...] = ("random", "k-means++")
MOST_STARTS = 30
SAME_PEAK = 1.0  # final log-likelihoods closer than this count as one maximum
_VILLAGES = [
    Group(70, (-6.0, 2.5), (0.9, 0.6), 20),
    Group(50, (-5.0, -3.0), (0.6, 0.6)),
    Group(60, (-0.5, 0.0), (1.0, 0.5), 70),
    Group(30, (4.0, 4.0), (0.6, 0.5)),
    Group(50, (3.5, -3.5), (0.9, 0.5), -20),
    Group(25, (8.0, 0.5), (0.5, 0.5)),
]


class MaximaLesson(NamedTuple):
    finals: Mapping[Seeding, FloatArray]  # the last log-likelihood of each start, by its seed

    @property
    def best(self) -> float:
        return max(float(finals.max()) for finals in self.finals.values())

    def successes(self, seeding: Seeding) -> int:
        """How many of its starts reach the highest maximum that any start found."""
        return int((self.finals[seeding] > self.best - SAME_PEAK).sum())

    def ranked(self, seeding: Seeding) -> list[int]:
        """Its seeds, from the best ending to the worst."""
        return [int(seed) for seed in np.argsort(-self.finals[seeding], kind="stable")]


@lru_cache(maxsize=len(SEEDINGS) * MOST_STARTS)
def replay(seeding: Seeding, seed: int, escapes: int = 0) -> History:
    """Every half-step of one of the lesson's starts, and of so many merges and splits after it."""
    points = scatter(_VILLAGES, seed=3)[0]
    return _fit(points, len(_VILLAGES), init=seeding, seed=seed, tol=1e-5, escapes=escapes)


def maxima_lesson(starts: int = MOST_STARTS) -> MaximaLesson:
    """Six villages, fitted from random starts and from starts by k-means++.

    Args:
        starts: How many of each kind.
    """
    finals = {}
    for seeding in SEEDINGS:
        finals[seeding] = np.array([replay(seeding, s)[-1].log_likelihood for s in range(starts)])
    return MaximaLesson(finals)


# Lesson 6: a capacity acts on the E-step as a price for joining the full territory.

CAPACITIES = tuple(range(300, 204, -5))
_SETTLEMENTS = [Group(280, (-2.0, 0.0), (1.3, 1.3)), Group(120, (2.6, 0.0), (1.3, 1.3))]
_PARCELS = sum(group.size for group in _SETTLEMENTS)


class Priced(NamedTuple):
    """The fit under one capacity. Territory 0 is the town, and 1 the village."""

    capacity: float
    step: Step  # an E-step
    memberships: FloatArray  # (N, 2)
    prices: FloatArray  # (2,)
    loads: FloatArray  # (2,)
    gap: float  # the KL divergence of the memberships from the posterior


class PriceLesson(NamedTuple):
    points: FloatArray  # (N, 2), each with one parcel
    free: Priced  # under a capacity that never binds
    chosen: Priced
    curve: tuple[Priced, ...]  # at each of `CAPACITIES`
    curve_before: tuple[Priced, ...]  # the same before any M-step


@cache
def _history(capacity: float) -> History:
    """EM under this capacity, going on from where it converged with room for every parcel."""
    limits = Constraints.of(Limit(CAPACITY, np.ones(_PARCELS), np.full(2, float(capacity))))
    points, _ = scatter(_SETTLEMENTS, seed=5)
    if capacity == _PARCELS:
        return _fit(points, 2, limits, covariance_type="tied", means_init=_centres(_SETTLEMENTS))
    return _fit_from(points, _history(_PARCELS)[-1].mixture, limits=limits, covariance_type="tied")


@cache
def fit_under(capacity: float, refits: int = 0) -> Priced:
    """The E-step that comes ``refits`` M-steps after the capacity is set, or else the last."""
    history = _history(capacity)
    e_steps = [index for index, step in enumerate(history) if step.kind == "E"]
    index = e_steps[min(refits, len(e_steps) - 1)]
    step, memberships = history[index], all_memberships(history, index)
    gap = step.log_likelihood - step.objective
    return Priced(capacity, step, memberships, step.prices[0], step.loads[0], gap)


def price_lesson(capacity: float = 230, refits: int = 0) -> PriceLesson:
    """A town of 280 parcels and a village of 120, shared by two vehicles.

    Args:
        capacity: How many parcels each vehicle carries, 200 or more.
        refits: M-steps to take. With none only the price acts; M-steps then redraw the territories
            around it.
    """
    free = _history(_PARCELS)
    return PriceLesson(
        free.points,
        free=fit_under(_PARCELS, len(free)),
        chosen=fit_under(capacity, refits),
        curve=tuple(fit_under(each, refits) for each in CAPACITIES),
        curve_before=tuple(fit_under(each, 0) for each in CAPACITIES),
    )


# Lesson 7: the territories that explain the stops best are not the shortest to drive.

STEPS: tuple[Contender, ...] = ("textbook", "compact", "tours")
DAYS = 6
# Two long streets that cross, in a town with a suburb.
_STREETS = [
    Group(45, (0.0, 0.0), (3.2, 0.15), 12),
    Group(45, (0.5, 0.3), (2.6, 0.15), 105),
    Group(70, (0.0, 0.0), (2.6, 1.9)),
    Group(20, (5.0, 3.0), (0.7, 0.7)),
]
_JOB = Settings(vehicles=6, capacity=32, depot=(-1.5, -1.5), tidiness=1, iterations=200, threads=1)


class DrivingLesson(NamedTuple):
    plans: dict[Contender, Plan]  # for each of `STEPS`; every territory is driven as it is

    def log_likelihood(self, model: Contender) -> float | None:
        """None for tours: the width of their beads is not fitted, so theirs does not compare."""
        territories = self.plans[model].territories
        if model == "tours" or territories is None:
            return None
        return territories.history[-1].log_likelihood

    def saving(self, model: Contender) -> float:
        """The share of the textbook mixture's distance that this model does without."""
        return 1 - self.plans[model].distance / self.plans["textbook"].distance


@cache
def driving_lesson(day: int = 1) -> DrivingLesson:
    """Three models on one day's 180 parcels, from the same means, for six vehicles of 32.

    Args:
        day: Which day's stops. It seeds the draw.
    """
    points, _ = scatter(_STREETS, seed=day)
    stops = Stops.from_arrays(points, np.ones(len(points)), geographic=False)
    jobs = {model: prepare(stops, settings_for(model, _JOB)) for model in STEPS}
    return DrivingLesson({model: make_plan(job) for model, job in jobs.items()})


# Lesson 8: stops that are near on the map need not be cheap to reach from each other.

CLIMBS = (0, 5, 10, 20, 40)
EDGE = np.array([(x, 1.2 * np.sin(0.9 * x)) for x in np.linspace(-10, 10, 101)])  # of the cliff


class EffortLesson(NamedTuple):
    upper: BoolArray  # (places,) those on top of the cliff
    on_the_map: Plan  # from EM on straight lines; every territory is driven as it is
    on_the_effort: Plan  # from the same start

    def climbs(self, plan: Plan) -> int:
        """How often the plan's vehicles go up the cliff."""
        levels = (self.upper[trip.schedule.places].astype(int) for trip in plan.trips)
        return sum(int((np.diff(each) > 0).sum()) for each in levels)


@cache
def effort_lesson(climb: float = 20) -> EffortLesson:
    """A town of 160 parcels above and below a cliff, for four vehicles of 44.

    Args:
        climb: What going up the cliff costs, in units of distance.
    """
    places = np.random.default_rng(2).uniform((-10, -3), (10, 3), (160, 2))
    places = np.vstack([places, (0.0, -3.5)])
    upper = places[:, 1] > np.interp(places[:, 0], *EDGE.T)
    table = pd.DataFrame(places, columns=["x", "y"]).assign(level=upper.astype(int))
    stops = read_stops(table.assign(id=[*map(str, range(1, 161)), "depot"]), geographic=False)
    rules = (f"effort distance + {climb} * rise(level)",)
    job = prepare(stops, replace(_JOB, vehicles=4, capacity=44, depot=None, rules=rules))
    fitted = make_territories(job)
    return EffortLesson(upper, make_plan(job, make_on_the_map(job, fitted)), make_plan(job, fitted))


# Lesson 9: territories that share out one day evenly do not share out the next.

PAST_DAYS = (1, 2, 3, 5, 10, 20)
DRIVERS, SHARE = 6, 20  # and the parcels that each has on a day that is shared out evenly
_NEW_DAYS, _HISTORIES = 100, 8


class Shared(NamedTuple):
    """Territories that were fitted to some days."""

    points: FloatArray  # (days, parcels, 2)
    step: Step  # the last E-step, whose prices place the borders
    past_loads: FloatArray  # (days, K)
    new_loads: FloatArray  # (new days, K)


class OverfitLesson(NamedTuple):
    chosen: Shared
    # For each of `PAST_DAYS`, the root mean square by which a load misses an even share.
    past_misses: FloatArray
    new_misses: FloatArray


def _orders(days: int, seed: int) -> FloatArray:
    return np.random.default_rng(seed).uniform((-6, -3), (6, 3), (days, DRIVERS * SHARE, 2))


@cache
def _shared(days: int, history: int) -> Shared:
    past = _orders(days, history)
    points, means = past.reshape(-1, 2), [(x, y) for x in (-4, 0, 4) for y in (-1.5, 1.5)]
    even = Limit(CAPACITY, np.ones(len(points)), np.full(DRIVERS, float(SHARE * days)))
    start = round_mixture(np.array(means), 0.05)
    steps = _fit_from(points, start, limits=Constraints.of(even), max_iter=8, **_MEANS_ONLY)
    step = next(each for each in reversed(list(steps)) if each.kind == "E")

    def loads(orders: FloatArray) -> FloatArray:
        labels = (step.mixture.log_joint(orders.reshape(-1, 2)) - step.prices[0]).argmax(axis=1)
        return np.asarray(np.eye(DRIVERS)[labels.reshape(len(orders), -1)].sum(axis=1))

    return Shared(past, step, loads(past), loads(_orders(_NEW_DAYS, _HISTORIES)))


def overfit_lesson(days: int = 1) -> OverfitLesson:
    """Six territories that share out past days' parcels evenly, and how they do on new days.

    Args:
        days: How many past days they are fitted to.
    """
    fits = [[_shared(each, history) for history in range(_HISTORIES)] for each in PAST_DAYS]
    squares = [
        [[np.mean((loads - SHARE) ** 2) for loads in (f.past_loads, f.new_loads)] for f in row]
        for row in fits
    ]
    return OverfitLesson(_shared(days, 0), *np.sqrt(np.mean(squares, axis=1)).T)
