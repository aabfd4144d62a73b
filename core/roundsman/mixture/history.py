"""The record of a fit: every half-step, with memberships worked out on demand."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import chain, takewhile
from typing import Literal, overload

import numpy as np
from scipy.special import softmax

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.progress import Progress
from roundsman.assignment.sample import Memberships, Sample, Splits
from roundsman.assignment.scores import BANNED
from roundsman.mixture.models import Model
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Constraints
from roundsman.settings import ModelName

# The kinds after "M" are the labelled steps, at which the objective may fall.
Kind = Literal["start", "E", "M", "stage", "split", "undo", "round", "refresh", "ban", "route"]
MEMORY_BOUND = 128 * 2**20  # bytes, for all the steps of one history
FITTING = "Fitting territories"  # the stage that `Progress` is told of


class Status(Enum):
    """What an E-step has to report. Its value is the step's note."""

    CONVERGED = "EM has converged."
    BEYOND_LIMITS = "No prices were found that bring every load within its limits."
    OUT_OF_TIME = "EM was stopped before it converged: its share of the time ran out."
    OUT_OF_ITERATIONS = "EM was stopped before it converged: it has used all its iterations."
    STOPPED = "EM was stopped on request, before it converged."

    @classmethod
    def from_note(cls, note: str) -> "Status | None":
        """For project files, which store the sentence alone."""
        return next((status for status in cls if status.value == note), None)


@dataclass(frozen=True, eq=False)
class Step:
    """The state after one half-step. An M-step has new parameters and its E-step's memberships.

    The start shows the starting mixture before any price acts. Its objective is that of the first
    E-step, since F has no value until there are memberships within the limits.
    """

    kind: Kind
    iteration: int  # M-steps so far
    mixture: Mixture = field(repr=False)
    objective: float  # F; for K-means, minus the inertia and any penalties
    inertia: float | None
    constraints: Constraints = field(repr=False)
    prices: FloatArray = field(repr=False)  # (L, K) above 0 for an upper bound, below for a lower
    loads: FloatArray = field(repr=False)  # (L, K)
    counts: FloatArray = field(repr=False)  # (K,) Σ sample weight × membership
    model: Model = field(repr=False)  # with the next two and the prices, gives the memberships
    assigned_by: Mixture = field(repr=False)
    splits: Splits | None = field(default=None, repr=False)
    labels: IntArray | None = field(default=None, repr=False)  # (N,) on "round" and "route" steps
    note: str = ""  # for people to read; code reads `kind` and `status`
    status: Status | None = None

    @staticmethod
    def after_e(
        model: Model, iteration: int, mixture: Mixture, memberships: Memberships, converged: bool
    ) -> "Step":
        status = Status.CONVERGED if converged else None
        if not memberships.within_limits:
            status = Status.BEYOND_LIMITS
        return Step(
            kind="E",
            iteration=iteration,
            mixture=mixture,
            objective=model.objective(mixture, memberships),
            inertia=model.inertia(mixture, memberships.statistics),
            constraints=model.sample.constraints,
            prices=memberships.prices,
            loads=memberships.loads,
            counts=memberships.statistics.counts,
            model=model,
            assigned_by=mixture,
            splits=memberships.splits,
            note=status.value if status else "",
            status=status,
        )

    def after_m(self, mixture: Mixture, memberships: Memberships) -> "Step":
        """The M-step that follows this E-step."""
        return replace(
            self,
            kind="M",
            iteration=self.iteration + 1,
            mixture=mixture,
            objective=self.model.objective(mixture, memberships),
            inertia=self.model.inertia(mixture, memberships.statistics),
            note="",
            status=None,
        )

    def labelled(self, kind: Kind, note: str = "") -> "Step":
        """The same state as a step of another kind."""
        return replace(self, kind=kind, note=note, status=None)

    @property
    def log_likelihood(self) -> float:
        """Of this step's mixture, with no regard to rules. Worked out when first asked for."""
        return self.model.log_likelihood(self.mixture)

    @property
    def nbytes(self) -> int:
        """At most what the step's own arrays take."""
        own = [self.prices, self.loads, self.counts, self.labels, *vars(self.mixture).values()]
        own += vars(self.splits).values() if self.splits else []
        return 2048 + sum(value.nbytes for value in own if isinstance(value, np.ndarray))


@dataclass(frozen=True, eq=False)
class History(Sequence[Step]):
    """The steps of one fit, in order."""

    points: FloatArray = field(repr=False)  # (N, D)
    steps: tuple[Step, ...] = field(repr=False)
    model: ModelName
    sample_weight: FloatArray | None = field(repr=False)
    converged: bool

    def __len__(self) -> int:
        return len(self.steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | Sequence[Step]:
        return self.steps[index]

    @property
    def stopped_by(self) -> Status | None:
        """Why EM's first run, the one before any rounding, ended without converging."""
        *_, last = takewhile(lambda step: step.labels is None, self.steps)
        return None if last.status is Status.CONVERGED else last.status

    @property
    def notices(self) -> tuple[str, ...]:
        """A sentence for each of the user's updates that lowered the objective."""
        names = dict.fromkeys(name for step in self.steps for name in step.model.harmful_updates)
        return tuple(
            f"The update {name} lowered the objective, so EM may not converge. To keep it rising, "
            "return parameters that fit no worse than those before the M-step."
            for name in names
        )

    def extended(self, steps: Iterable[Step]) -> "History":
        """This history and then these steps, within `MEMORY_BOUND`."""
        return replace(self, steps=within_bound(chain(self.steps, steps)))

    def memberships(
        self, index: int, top: int = 3, rows: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """Each stop's ``top`` territories, best first, and its share of each: both (n, top)."""
        step = self.steps[index]
        stops = np.arange(len(self.points)) if rows is None else np.arange(len(self.points))[rows]
        if (step.labels is None and not step.model.hard) or not len(stops):
            territories, log_shares = self.log_memberships(index, top, rows)
            return territories, np.exp(log_shares)
        components = step.model.components(step.assigned_by)
        territories = self._sample(step, rows).rank(components, step.prices, top).territories
        shares = np.zeros(territories.shape)
        shares[:, 0] = 1.0
        if step.labels is not None:
            _put_first(territories, np.arange(len(stops)), step.labels[stops])
        elif step.splits is not None:
            _apply_splits(territories, shares, stops, step.splits)
        return territories, shares

    def log_memberships(
        self, index: int, top: int, rows: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """Like `memberships`, but log q, always soft, and whatever the step's labels are.

        K-means gives those of its spherical mixture. Only a ban gives −inf.
        """
        step = self.steps[index]
        if rows is not None and not len(rows):
            shape = (0, min(top, len(step.counts)))
            return np.empty(shape, dtype=np.int64), np.empty(shape)
        sample = self._sample(step, rows)
        components, prices = step.model.softened(step.assigned_by, step.prices)
        territories, scores = sample.rank(components, prices, top)
        scores -= np.maximum(sample.log_totals(components, prices), scores[:, 0])[:, None]
        scores[scores < BANNED / 2] = -np.inf
        return territories, scores

    def soft_memberships(
        self, index: int, top: int, rows: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """`log_memberships` as shares at a temperature of 1, where a stop at a border looks it."""
        territories, logs = self.log_memberships(index, top, rows)
        if (temperature := self.steps[index].assigned_by.temperature) == 1:
            return territories, np.exp(logs)
        return territories, softmax(logs * temperature, axis=1)

    def _sample(self, step: Step, rows: IntArray | None) -> Sample:
        whole = step.model.sample
        return whole if rows is None else whole.subset(np.arange(len(self.points))[rows])


def record(steps: Iterable[Step], options: FitOptions, progress: Progress) -> tuple[Step, ...]:
    """Take steps until they end, or the iterations or the time run out."""
    taken = _until_stopped(steps, options, progress)
    return within_bound(taken) if options.keep_history else (next(taken), *deque(taken, maxlen=1))


def _until_stopped(
    steps: Iterable[Step], options: FitOptions, progress: Progress
) -> Iterator[Step]:
    """A run that is cut short ends on an E-step, which says why unless it has more to report."""
    iterations = 0
    for step in steps:
        iterations += step.kind == "M"
        if step.kind == "E":
            progress.report(FITTING, iterations / max(options.max_iter, 1))
            spent = Status.OUT_OF_ITERATIONS if iterations >= options.max_iter else None
            status = spent or interruption(options, progress)
            pacing = step.model.paced and step.model.annealing(step.mixture)
            if status and not (status is Status.OUT_OF_TIME and pacing):
                yield step if step.status else replace(step, status=status, note=status.value)
                return
        yield step


def interruption(options: FitOptions, progress: Progress) -> Status | None:
    """Why no more work should be begun, if there is a reason."""
    if progress.stopping:
        return Status.STOPPED
    return Status.OUT_OF_TIME if options.seconds_left == 0 else None


def within_bound(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps, thinned whenever they pass `MEMORY_BOUND`. The first and the last two stay."""
    kept: list[Step] = []
    size = 0
    for step in steps:
        kept.append(step)
        size += step.nbytes
        while size > MEMORY_BOUND and len(kept) > 3:
            kept[1:-2] = _thinned(kept[1:-2])
            size = sum(step.nbytes for step in kept)
    return tuple(kept)


def _thinned(steps: list[Step]) -> list[Step]:
    """Without every other iteration, or at need without the older half of the labelled steps."""
    iterations = sorted({step.iteration for step in steps if step.kind in ("E", "M")})
    if not iterations:
        return steps[(len(steps) + 1) // 2 :]
    dropped = set(iterations[1::2] or iterations)
    return [step for step in steps if step.kind not in ("E", "M") or step.iteration not in dropped]


def _put_first(territories: IntArray, rows: IntArray, firsts: IntArray) -> None:
    """Move one territory to the front of each of these rows, or bring it in there."""
    before = territories[rows]
    passed = np.cumsum(before == firsts[:, None], axis=1)[:, :-1] > 0
    territories[rows, 1:] = np.where(passed, before[:, 1:], before[:, :-1])
    territories[rows, 0] = firsts


def _apply_splits(
    territories: IntArray, shares: FloatArray, stops: IntArray, splits: Splits
) -> None:
    """Write the stored shares over those that the scores suggest."""
    order = np.lexsort((-splits.shares, splits.stops))
    first = np.searchsorted(splits.stops[order], stops)
    n_pieces = np.searchsorted(splits.stops[order], stops, side="right") - first
    for place in reversed(range(min(n_pieces.max(), shares.shape[1]))):
        rows = np.flatnonzero(n_pieces > place)
        pieces = order[first[rows] + place]
        _put_first(territories, rows, splits.territories[pieces])
        shares[rows, place] = splits.shares[pieces]
