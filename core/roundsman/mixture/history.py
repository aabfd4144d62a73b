"""The record of a fit: every half-step, with memberships worked out on demand."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from typing import overload

import numpy as np
from scipy.special import softmax

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.sample import Sample, Splits
from roundsman.assignment.scores import BANNED
from roundsman.mixture.step import Status, Step
from roundsman.settings import ModelName

MEMORY_BOUND = 128 * 2**20  # bytes, for all the steps of one history


@dataclass(frozen=True, eq=False)
class History(Sequence[Step]):
    """The steps of one fit, in order."""

    points: FloatArray = field(repr=False)  # (N, D)
    steps: tuple[Step, ...] = field(repr=False)
    model: ModelName
    sample_weight: FloatArray | None = field(repr=False)
    converged: bool
    _last_subset: list[tuple[Sample, Sample]] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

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
        models = dict.fromkeys(step.model for step in self.steps)
        return tuple(dict.fromkeys(n for model in models for n in model.user_updates.notices))

    def extended(self, steps: Iterable[Step]) -> "History":
        """This history and then these steps, within `MEMORY_BOUND`."""
        return replace(self, steps=within_bound(chain(self.steps, steps)))

    def memberships(
        self, index: int, top: int = 3, rows: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """Each stop's ``top`` territories, best first, and its share of each: both (n, top)."""
        step = self.steps[index]
        if step.labels is None and not step.model.hard:
            territories, log_shares = self.log_memberships(index, top, rows)
            return territories, np.exp(log_shares)
        stops = np.arange(len(self.points)) if rows is None else np.arange(len(self.points))[rows]
        if not len(stops):
            return self.log_memberships(index, top, rows)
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
        step = self.steps[index]
        territories, logs = self.log_memberships(index, top, rows)
        if (temperature := step.model.temperature(step.assigned_by)) == 1:
            return territories, np.exp(logs)
        return territories, softmax(logs * temperature, axis=1)

    def _sample(self, step: Step, rows: IntArray | None) -> Sample:
        """A player asks for the same rows at every step, so the last subset is kept."""
        whole = step.model.sample
        if rows is None:
            return whole
        rows = np.arange(len(self.points))[rows]
        for source, subset in self._last_subset:
            if source is whole and subset.rows is not None and np.array_equal(subset.rows, rows):
                return subset
        subset = whole.subset(rows)
        self._last_subset[:] = [(whole, subset)]
        return subset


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
