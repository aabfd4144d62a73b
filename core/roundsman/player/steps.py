"""What the player shows of a run: which steps, and the memberships and rings at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.progress import Progress
from roundsman.mixture.history import History
from roundsman.mixture.models.tours import Tours
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan

_OPENING = 20  # the first positions, where EM moves most, are never left out
TOP = 3
NO_FRAME = -1  # at the start no stop has a territory
_SAME_MEMBERSHIPS = {("E", "M"), ("stage", "E")}
MOST_RING_POINTS = 40_000  # of all rings together, at one step
_FEWEST_PER_RING = 8
_FULL_SCALE = 65535


@dataclass(frozen=True, eq=False)
class Run:
    history: History
    title: str = ""
    vehicles: IntArray | None = None  # (K,) each territory's vehicle, from 0
    plan: Plan | None = None  # whose trips are drawn on the history's "route" step
    colours_of: History | None = None  # a run from the same start, whose colours this one takes

    @property
    def n_territories(self) -> int:
        return len(self.history[0].mixture.weights)

    @property
    def held(self) -> list[int]:
        """The territories whose means are locked."""
        return sorted(map(int, self.history[0].model.options.held_means))

    @property
    def noise(self) -> int | None:
        """The territory that takes the outliers, if there is one."""
        return self.n_territories - 1 if self.history[0].model.options.noise else None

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


def thin(
    timeline: IntArray, kinds: Sequence[Sequence[str]], most: int, evenly: bool = False
) -> IntArray:
    """About ``most`` positions: the opening, the labelled steps, the end, and ever fewer between.

    An E-step stays with the M-step after it. ``evenly`` is for a run that moves as much at its
    end as at its start.
    """
    if len(timeline) <= most:
        return timeline
    at = np.column_stack([np.array(run)[timeline[:, i]] for i, run in enumerate(kinds)])
    arrives = np.diff(timeline, axis=0, prepend=-1) != 0
    labelled = np.flatnonzero((arrives & ~np.isin(at, ["E", "M"])).any(axis=1))
    expectations = np.flatnonzero((arrives & (at == "E")).any(axis=1))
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


@dataclass(frozen=True, eq=False)
class Frames:
    """F frames of n stops. Steps that have the same memberships share a frame."""

    of_step: dict[int, int]
    territories: NDArray[np.uint16]  # (F, n, top), the likeliest first
    shares: NDArray[np.uint8]  # (F, n, top) in 255ths

    def likeliest(self, step: int) -> IntArray | None:
        frame = self.of_step[step]
        return None if frame == NO_FRAME else self.territories[frame, :, 0].astype(np.int64)

    def torn(self, step: int) -> int:
        """How many stops have under 90% in their likeliest territory."""
        return int((self.shares[self.of_step[step], :, 0] < 0.9 * 255).sum())


def collect_frames(
    history: History, steps: list[int], rows: IntArray, progress: Progress
) -> Frames:
    of_step: dict[int, int] = {}
    territories: list[NDArray[np.uint16]] = []
    shares: list[NDArray[np.uint8]] = []
    for done, step in enumerate(steps):
        progress.report("Preparing the player", done / len(steps))
        kind = history[step].kind
        if kind == "start":
            of_step[step] = NO_FRAME
        elif step - 1 in of_step and (history[step - 1].kind, kind) in _SAME_MEMBERSHIPS:
            of_step[step] = of_step[step - 1]
        else:
            of_step[step] = len(territories)
            best, share = history.memberships(step, TOP, rows)
            territories.append(best.astype(np.uint16))
            shares.append(np.rint(share * 255).astype(np.uint8))
    return Frames(of_step, np.array(territories, np.uint16), np.array(shares, np.uint8))


def match(first: IntArray | None, second: IntArray | None, n_territories: int) -> IntArray:
    """For each territory of ``second``, its counterpart in ``first``, so that most stops agree."""
    if first is None or second is None:
        return np.arange(n_territories)
    shared = np.bincount(second * n_territories + first, minlength=n_territories**2)
    keep_numbers = 0.5 / n_territories * np.eye(n_territories)
    scores = shared.reshape(n_territories, n_territories) + keep_numbers
    return np.asarray(linear_sum_assignment(scores, maximize=True)[1], dtype=np.int64)


class Rings(TypedDict):
    points: int  # of each ring, both ends included
    thinned: bool  # then some beads are left out
    frameOf: list[int]  # for each step shown
    sigmas: list[float]  # for each step shown
    boxes: NDArray[np.float32]  # (K, 2, 2) the corner and the size of a box around each ring
    paths: NDArray[np.uint16]  # (frames, K, points, 2) across those boxes


def tours_at(history: History, index: int) -> Tours | None:
    mixture = history[index].mixture
    return mixture if isinstance(mixture, Tours) else None


def ring_points_per_step(history: History) -> int:
    """0 for a model without rings."""
    tours = tours_at(history, 0)
    return 0 if tours is None else len(tours.paths) * len(_drawn(tours))


def pack_rings(history: History, steps: list[int], origin: FloatArray) -> Rings | None:
    """Steps that have the same mixture share a frame."""
    shown = [tours for index in steps if (tours := tours_at(history, index)) is not None]
    if not shown:
        return None
    frames = {tours: frame for frame, tours in enumerate(dict.fromkeys(shown))}
    drawn = _drawn(shown[0])
    paths = np.array([tours.paths[:, drawn, :2] - origin[:2] for tours in frames])
    low, span = paths.min(axis=(0, 2)), np.ptp(paths, axis=(0, 2))
    shares = (paths - low[:, None]) / np.where(span > 0, span, 1.0)[:, None]
    return Rings(
        points=len(drawn),
        thinned=len(drawn) < shown[0].paths.shape[1],
        frameOf=[frames[tours] for tours in shown],
        sigmas=[float(tours.sigma) for tours in shown],
        boxes=np.stack([low, span], axis=1).astype(np.float32),
        paths=np.rint(shares * _FULL_SCALE).astype(np.uint16),
    )


def _drawn(tours: Tours) -> list[int]:
    """Which points of each ring: its two ends, and beads evenly from its first to its last."""
    n_rings, n_points = tours.paths.shape[:2]
    n_beads = min(n_points - 2, max(MOST_RING_POINTS // n_rings - 2, _FEWEST_PER_RING))
    return [0, *np.linspace(1, n_points - 2, n_beads).round().astype(int).tolist(), n_points - 1]
