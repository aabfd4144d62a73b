"""What a user knows of the rows: their labels, and which belong together or apart.

Hard links are constraints like any other. Soft links may be broken at a cost, which makes a Markov
random field on the labels (Basu et al., 2004). The linked rows' labels are improved one at a time,
given the mixture. Then EM goes on, with each of those rows paying for the links that it would break
against its partners' labels.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray, IntArray, TextArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.mixture.fitting import resume
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions, as_numbers
from roundsman.model.constraints import Apart, Ban, Constraints, Penalty, Together

_MOST_ROUNDS = 20
_MOST_SWEEPS = 50
_NOTE = "Each linked row now pays for the links that it would break with its partners."


def label_bans(labels: ArrayLike | None, n_rows: int, n_clusters: int) -> Constraints:
    """For each cluster, a ban that keeps its labelled rows in it."""
    if labels is None:
        return Constraints()
    known, names = numbered("labels", labels)
    if names is not None and len(names) > n_clusters:
        raise InputError(
            f"labels has {len(names):,} different names: {listing(map(repr, names), most=6)}. Ask "
            "for at least as many clusters, and give None where no label is known."
        )
    if known.shape != (n_rows,):
        raise InputError(f"Give one of labels for each of the {n_rows:,} rows, not {known.shape}.")
    if len(bad := np.flatnonzero((known < -1) | (known >= n_clusters))):
        raise InputError(
            f"Row {bad[0]} has the label {known[bad[0]]}. Give labels from 0 to {n_clusters - 1}, "
            "and -1 where none is known."
        )
    clusters = np.arange(n_clusters)
    bans = (Ban("labels", rows, clusters == known[rows[0]]) for rows in _groups(known, least=1))
    return Constraints(bans=tuple(bans))


def links(kind: type[Together | Apart], given: ArrayLike | None, index: pd.Index) -> Constraints:
    """From a group's number or name for each row of ``index``, or from pairs of positions."""
    name, n_rows = kind.kind, len(index)
    if given is None or not (numbers := numbered(name, given)[0]).size:
        return Constraints()
    if numbers.shape == (n_rows,) and numbers.min() >= -1:
        return Constraints.of(*(kind(name, rows) for rows in _groups(numbers)))
    if numbers.ndim != 2 or numbers.shape[1] != 2:
        raise InputError(
            f"Give {name} as a group number from 0 for each of the {n_rows:,} rows (-1 for none), "
            "or as pairs of positions in the shape (n, 2)."
        )
    if pd.api.types.is_integer_dtype(index) and not index.equals(pd.RangeIndex(n_rows)):
        raise InputError(
            f"{name} gives pairs of positions, but the index numbers the rows otherwise, as in a "
            "fold. Give a group number for each row, which follows it, or reset the index."
        )
    if len(bad := np.flatnonzero(((numbers < 0) | (numbers >= n_rows)).any(axis=1))):
        raise InputError(
            f"{name} has the pair {numbers[bad[0]].tolist()}, but the positions of the rows run "
            f"from 0 to {n_rows - 1}."
        )
    alone = numbers[:, 0] == numbers[:, 1]
    if kind is Apart and alone.any():
        raise InputError(f"Row {numbers[alone][0, 0]} cannot be apart from itself. Drop that pair.")
    pairs = np.unique(np.sort(numbers[~alone]), axis=0)
    return Constraints.of(*(kind(name, pair) for pair in pairs))


def _groups(numbers: IntArray, least: int = 2) -> list[IntArray]:
    """The rows of each number from 0 up that at least so many rows have."""
    order = np.argsort(numbers, kind="stable")
    order = order[numbers[order] >= 0]
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return [rows for rows in groups if len(rows) >= least]


def numbered(name: str, given: ArrayLike) -> tuple[IntArray, TextArray | None]:
    """Whole numbers, with −1 for none. Text is numbered in sorted order, and comes back too."""
    if not (isinstance(given, np.ndarray) and given.dtype.kind in "fiub"):
        cells = np.array(given, dtype=object)
        cells[pd.isna(cells) | (cells.astype(str) == "")] = -1
        if cells.ndim == 1 and any(isinstance(cell, str) for cell in cells):
            codes, names = pd.factorize(pd.Series(cells.astype(str)).mask(cells == -1), sort=True)
            return codes.astype(np.int64), names.to_numpy(object)
        given = cells
    values = as_numbers(name, given)
    if not (np.abs(values) < 2**53).all() or (values % 1).any():
        raise InputError(f"Give {name} as whole numbers, with -1 and not NaN for none.")
    return values.astype(np.int64), None


@dataclass(frozen=True, eq=False)
class SoftLinks:
    """Every two rows of a group make one link, and breaking it costs ``penalty``."""

    together: tuple[Together, ...]
    apart: tuple[Apart, ...]
    penalty: float
    noise: int = -1  # the noise's label, if any. Rows that are both noise count as apart.

    @cached_property
    def rows(self) -> IntArray:
        return np.unique(np.concatenate([link.stops for link in self.together + self.apart]))

    @cached_property
    def _partners(self) -> dict[int, list[tuple[IntArray, float]]]:
        """By position among `rows`: each group that it is in, and what sharing a cluster gains."""
        partners = defaultdict(list)
        for group, sign in ((self.together, 1), (self.apart, -1)):
            for link in group:
                members = np.searchsorted(self.rows, link.stops)
                for member in members.tolist():
                    partners[member].append((members, sign * self.penalty))
        return partners

    def costs(self, row: int, labels: IntArray, n_clusters: int) -> FloatArray:
        """(K,) what the row would pay in each cluster, given the others' labels."""
        costs = np.zeros(n_clusters)
        for members, gain in self._partners[row]:
            sharing = np.bincount(labels[members[members != row]], minlength=n_clusters)
            if gain < 0 <= self.noise:
                sharing[self.noise] = 0
            costs += max(gain, 0) * (len(members) - 1) - gain * sharing
        return costs

    def best_labels(self, scores: FloatArray, start: IntArray) -> IntArray:
        """Iterated conditional modes, with moves of whole groups, from ``start``."""
        labels, n_clusters = start.copy(), scores.shape[1]
        groups = _groups(Constraints(together=self.together).bundles(self.rows[-1] + 1)[self.rows])
        for _ in range(_MOST_SWEEPS):
            before = labels.copy()
            for group in groups:  # no single row gains by being the first to leave its partners
                labels = self._gathered(group, labels, scores)
            for row in range(len(labels)):
                worth = scores[row] - self.costs(row, labels, n_clusters)
                if worth.max() > worth[labels[row]]:
                    labels[row] = worth.argmax()
            if np.array_equal(labels, before):
                break
        return labels

    def _gathered(self, group: IntArray, labels: IntArray, scores: FloatArray) -> IntArray:
        """The labels with the whole group in its best cluster, if its rows' moves gain in all."""
        trial, target, gain = labels.copy(), scores[group].sum(axis=0).argmax(), 0.0
        for row in group.tolist():
            worth = scores[row] - self.costs(row, trial, scores.shape[1])
            gain += worth[target] - worth[trial[row]]
            trial[row] = target
        return trial if gain > 0 else labels


def with_soft_links(
    history: History, options: FitOptions, rules: Constraints, links: SoftLinks
) -> History:
    """The fit under ``rules`` carried on until the linked rows' labels settle."""
    paid, labels = np.zeros(1), None
    shape = len(history.points), len(history[-1].counts)
    for _ in range(_MOST_ROUNDS):
        scores = _scores(history, links.rows) + paid
        best = links.best_labels(scores, scores.argmax(axis=1) if labels is None else labels)
        if labels is not None and np.array_equal(best, labels) and history[-2].status is not None:
            break
        labels, penalties = best, np.zeros(shape)
        penalties[links.rows] = [links.costs(row, best, shape[1]) for row in range(len(best))]
        if options.noise:  # which pays no penalty, so the clusters' are measured from its cost
            penalties -= penalties[:, -1:]
        priced = rules + Constraints(penalties=(Penalty("links", partial(_columns, penalties)),))
        history, paid = resume(history, options, priced, "stage", _NOTE), penalties[links.rows]
    return history


def _columns(penalties: FloatArray, n_clusters: int) -> FloatArray:
    """A penalty that is already worked out. Unlike a lambda, this pickles."""
    return penalties[:, :n_clusters]


def _scores(history: History, rows: IntArray) -> FloatArray:
    """(n, K) in log-probability, with every price, ban and penalty in force."""
    step = history[-1]
    components, n_clusters = step.model.components(step.assigned_by), len(step.counts)
    ranked = step.model.sample.subset(rows).rank(components, step.prices, n_clusters)
    scores = np.empty((len(rows), n_clusters))
    np.put_along_axis(scores, ranked.territories, ranked.scores / components.unit, axis=1)
    return scores
