"""What the player shows of a run: which steps, and the memberships, rings and bars at each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import FloatArray, IntArray, TextArray
from roundsman._support.progress import Progress
from roundsman.learning.steps import DrivenHistory
from roundsman.mixture.history import History
from roundsman.mixture.models.tours import Tours
from roundsman.model.constraints import CAPACITY, Limit
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan

Variant = Literal["textbook", "compact", "kmeans", "tours", "driven"]
LOAD, PRICE, UPPER, LOWER = range(4)  # the rows of a gauge's figures
TOP = 3  # how many of a stop's memberships are drawn
_TOP_FOR_LOADS = 8  # a stop's further memberships are too small to show in a bar
_OPENING = 20  # the first positions, where EM moves most, are never left out
_SAME_MEMBERSHIPS = {("E", "M"), ("stage", "E"), ("undo", "E")}
MOST_RING_POINTS = 40_000  # of all rings together, at one step
_FEWEST_PER_RING = 8


@dataclass(frozen=True, eq=False)
class Run:
    """A history to be played, with what is known of its vehicles and its routes."""

    history: History
    title: str = ""
    vehicles: IntArray | None = None  # (K,) each territory's vehicle, from 0
    plan: Plan | None = None  # whose trips are drawn on the history's "route" step
    colours_of: History | None = None  # a run from the same start, whose colours this one takes

    @property
    def n_territories(self) -> int:
        return len(self.history[0].mixture.weights)

    def set_aside(self, problem: Problem | None) -> dict[int, str]:
        """The stops that EM is fitted without, because not all can be served."""
        weights = self.history.sample_weight
        if problem is None or weights is None:
            return {}
        aside = np.flatnonzero(problem.optional & (weights == 0)).tolist()
        return dict.fromkeys(aside, "Set aside before EM. The route search may still serve it.")

    def left_out(self, problem: Problem | None) -> dict[int, str]:
        """The stops that are not served at the run's last step, each with the reason."""
        return self.set_aside(problem) if self.plan is None else self.plan.reasons


def variant(history: History) -> Variant:
    if isinstance(history, DrivenHistory):
        return "driven"
    if history.model != "gmm":
        return history.model
    return "compact" if history[0].model.options.shape == "compact" else "textbook"


def align(kinds: Sequence[Sequence[str]]) -> IntArray:
    """(positions, runs) step indices, given each run's kinds of step.

    A run that converges first waits on its last E-step, so that all are rounded together.
    """
    last_e = [max((i for i, kind in enumerate(run) if kind == "E"), default=0) for run in kinds]
    body = max(last_e) + 1
    tail = np.arange(1, max(len(run) - end for run, end in zip(kinds, last_e, strict=True)))
    columns = [
        np.concatenate([np.minimum(np.arange(body), end), np.minimum(end + tail, len(run) - 1)])
        for run, end in zip(kinds, last_e, strict=True)
    ]
    return np.column_stack(columns)


def arriving(timeline: IntArray, kinds: Sequence[Sequence[str]]) -> TextArray:
    """(positions, runs) the kind of step that a run reaches there, or "" while it waits."""
    at = np.column_stack([np.array(run)[timeline[:, i]] for i, run in enumerate(kinds)])
    return np.where(np.diff(timeline, axis=0, prepend=-1) != 0, at, "")


def thin(timeline: IntArray, at: TextArray, most: int, evenly: bool) -> IntArray:
    """About ``most`` positions: the opening, the labelled steps, the end, and ever fewer between.

    ``at`` is what `arriving` gives. An E-step stays with the M-step after it. ``evenly`` is for a
    run that moves as much at its end as at its start.
    """
    if len(timeline) <= most:
        return timeline
    labelled = np.flatnonzero(~np.isin(at, ["", "E", "M"]).all(axis=1))
    expectations = np.flatnonzero((at == "E").any(axis=1))
    opening = min(_OPENING, most // 2)
    labelled = labelled[:: -(-len(labelled) // max(most // 6, 3)) or 1]
    later = expectations[expectations >= opening]
    pairs = max((most - opening - len(labelled)) // 2, 2)
    if len(later) > pairs:
        along = np.linspace(0, 1, pairs) ** (1 if evenly else 2)
        spacing = along * (len(later) - pairs) + np.arange(pairs)
        later = later[spacing.round().astype(np.int64)]
    end = np.arange(max(len(timeline) - 3, 0), len(timeline))
    kept = np.unique(np.concatenate([np.arange(opening + 1), labelled, later, later + 1, end]))
    return np.take(timeline, kept[kept < len(timeline)], axis=0)


class Frame(NamedTuple):
    """The memberships of the n stops that are drawn, at one step. The start has none."""

    territories: NDArray[np.unsignedinteger[Any]]  # (n, TOP) the likeliest first
    shares: NDArray[np.uint8]  # (n, TOP) in 255ths


def collect_frames(
    run: Run, steps: list[int], rows: IntArray, progress: Progress
) -> dict[int, Frame]:
    """The frame of each of these steps but the start. Those with the same memberships share one."""
    history, frames = run.history, dict[int, Frame]()
    narrow = np.min_scalar_type(run.n_territories - 1)
    for done, step in enumerate(steps):
        progress.report("Preparing the player", done / len(steps))
        same = (history[step - 1].kind, history[step].kind) in _SAME_MEMBERSHIPS
        if step - 1 in frames and same and variant(history) != "driven":
            frames[step] = frames[step - 1]
        elif history[step].kind != "start":
            best, shares = history.memberships(step, TOP, rows)
            frames[step] = Frame(best.astype(narrow), np.rint(shares * 255).astype(np.uint8))
    return frames


def match(first: Frame | None, second: Frame | None, size: int) -> IntArray:
    """For each of the ``size`` territories of ``second``, its counterpart in ``first``.

    They are matched so that most stops agree.
    """
    if first is None or second is None:
        return np.arange(size)
    pairs = second.territories[:, 0].astype(np.int64) * size + first.territories[:, 0]
    shared = np.bincount(pairs, minlength=size**2).reshape(size, size)
    keep_numbers = 0.5 / size * np.eye(size)
    return np.asarray(linear_sum_assignment(shared + keep_numbers, maximize=True)[1], np.int64)


def differing(first: Frame | None, second: Frame | None, counterparts: IntArray) -> IntArray:
    """The stops whose likeliest territory in ``first`` is not the counterpart of their second."""
    if first is None or second is None:
        return np.empty(0, np.int64)
    return np.flatnonzero(first.territories[:, 0] != counterparts[second.territories[:, 0]])


def tours_at(history: History, index: int) -> Tours | None:
    mixture = history[index].mixture
    return mixture if isinstance(mixture, Tours) else None


def ring_points(history: History) -> list[int]:
    """Which points of each ring are drawn: its two ends, and beads evenly between them."""
    if (tours := tours_at(history, 0)) is None:
        return []
    n_rings, n_points = tours.paths.shape[:2]
    n_beads = min(n_points - 2, max(MOST_RING_POINTS // n_rings - 2, _FEWEST_PER_RING))
    return [0, *np.linspace(1, n_points - 2, n_beads).round().astype(int).tolist(), n_points - 1]


def pack_rings(history: History, steps: list[int], origin: FloatArray) -> dict[str, Any] | None:
    """The rings at each of these steps. Those that have the same mixture share an array."""
    shown = [tours for index in steps if (tours := tours_at(history, index)) is not None]
    if not shown:
        return None
    drawn = ring_points(history)
    paths = {tours: tours.paths[:, drawn, :2] - origin[:2] for tours in dict.fromkeys(shown)}
    return {
        "points": len(drawn),  # of each ring, both ends included
        "thinned": len(drawn) < shown[0].paths.shape[1],  # then some beads are left out
        "paths": [paths[tours] for tours in shown],  # each (K, points, 2)
        "sigmas": [float(tours.sigma) for tours in shown],
    }


def gauges(
    run: Run, steps: list[int], problem: Problem | None, counted: str
) -> list[dict[str, Any]]:
    """Bars for each limit of the run, each limit of the problem that it ignores, and ``counted``.

    Without a capacity, loads get bars all the same. So do the lengths of rings. A gauge's
    ``figures`` are (steps, 4, K), by `LOAD`, `PRICE`, `UPPER` and `LOWER`, with NaN for none.
    If it is not ``enforced``, its bounds are only there to compare with.
    """
    history, shape = run.history, (len(steps), 4, run.n_territories)
    enforced = {_title(limit) for index in steps for limit in history[index].constraints.limits}
    ignored = [limit for limit in _limits_of(problem) if _title(limit) not in enforced]
    vehicles = np.arange(run.n_territories) if run.vehicles is None else run.vehicles
    bars = defaultdict[str, FloatArray](lambda: np.full(shape, np.nan))

    def show(place: int, limit: Limit, upper: FloatArray, loads: FloatArray) -> FloatArray:
        """Limits of one name share their bars."""
        shown: FloatArray = bars[_title(limit)][place]
        low, high = (-upper, -limit.lower) if limit.negated else (limit.lower, upper)
        shown[UPPER], shown[LOWER] = np.fmin(shown[UPPER], high), np.fmax(shown[LOWER], low)
        shown[LOAD] = np.nan if history[steps[place]].kind == "start" else sign(limit) * loads
        return shown

    for place, index in enumerate(steps):
        step = history[index]
        for row, limit in enumerate(step.constraints.limits):
            if step.kind == "route":  # the route search knows nothing of prices
                show(place, limit, limit.upper, _fullest_trips(run, limit, step.loads[row]))
                continue
            shown = show(place, limit, limit.upper, step.loads[row])
            if step.kind != "start":
                shown[PRICE] = np.nan_to_num(shown[PRICE]) + sign(limit) * step.prices[row]
        for limit, loads in zip(ignored, _loads(history, index, ignored), strict=True):
            show(place, limit, limit.upper_for(vehicles), loads)
        if (tours := tours_at(history, index)) is not None:
            bars["Length of the ring"][place, LOAD] = tours.lengths
        bars[counted][place, LOAD] = np.nan if step.kind == "start" else step.counts
    return [
        {"name": name, "enforced": name in enforced, "figures": figures, "range": _range(figures)}
        for name, figures in sorted(bars.items(), key=lambda item: item[0] not in enforced)
    ]


def _range(figures: FloatArray) -> FloatArray:
    """The least and the greatest of 0 and a gauge's loads and bounds."""
    drawn = np.nan_to_num(figures[:, [LOAD, UPPER, LOWER]], posinf=0, neginf=0)
    return np.array([drawn.min(initial=0), drawn.max(initial=0)])


def sign(limit: Limit) -> int:
    """A floor for each vehicle is kept as a negated limit. It is shown the right way up."""
    return -1 if limit.negated else 1


def _limits_of(problem: Problem | None) -> tuple[Limit, ...]:
    """Without a capacity there is an infinite one, unless loads would only repeat the counts."""
    if problem is None:
        return ()
    demand = problem.stops.demand
    if problem.capacity is not None or not demand.any() or (demand == 1).all():
        return problem.constraints.limits
    return (*problem.constraints.limits, Limit("Load", demand, np.array([np.inf])))


def _title(limit: Limit) -> str:
    return "Load against capacity" if limit.name == CAPACITY else limit.name


def _fullest_trips(run: Run, limit: Limit, totals: FloatArray) -> FloatArray:
    """The search may serve a territory with several trips, and a limit holds for each by itself."""
    labels = run.history[-1].labels
    if run.plan is None or labels is None:
        return totals
    fullest = np.where(run.history[-1].counts > 0, -np.inf, 0.0)
    for trip in run.plan.trips:
        territory = labels[trip.stops[0]]
        fullest[territory] = max(fullest[territory], limit.values[trip.stops].sum())
    return fullest


def _loads(history: History, index: int, limits: list[Limit]) -> list[FloatArray]:
    """Each territory's soft load at a step, for limits that EM did not keep track of."""
    if not limits:
        return []
    territories, shares = history.memberships(index, _TOP_FOR_LOADS)
    shares, size = shares / shares.sum(axis=1, keepdims=True), len(history[index].counts)
    amounts = (shares * limit.values[:, None] for limit in limits)
    return [np.bincount(territories.ravel(), each.ravel(), size).astype(float) for each in amounts]
