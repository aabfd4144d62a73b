"""Links that may be broken at a price: a Markov random field on the labels (Basu et al., 2004).

The linked rows' labels are improved one at a time, given the mixture. Then EM goes on, with each
of those rows paying for the links that it would break against its partners' labels.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.clustering import resume
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints, Link, Penalty

_MOST_ROUNDS = 20
_MOST_SWEEPS = 50
_NOTE = "Each linked row now pays for the links that it would break with its partners."


@dataclass(frozen=True, eq=False)
class SoftLinks:
    """Every two rows of a `Link` make one link, and breaking it costs ``price``."""

    together: tuple[Link, ...]
    apart: tuple[Link, ...]
    price: float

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
                    partners[member].append((members, sign * self.price))
        return partners

    def costs(self, row: int, labels: IntArray, n_clusters: int) -> FloatArray:
        """(K,) what the row would pay in each cluster, given the others' labels."""
        costs = np.zeros(n_clusters)
        for members, gain in self._partners[row]:
            sharing = np.bincount(labels[members[members != row]], minlength=n_clusters)
            costs += max(gain, 0) * (len(members) - 1) - gain * sharing
        return costs

    def best_labels(self, scores: FloatArray, start: IntArray) -> IntArray:
        """Iterated conditional modes, with moves of whole groups, from ``start``."""
        labels, n_clusters = start.copy(), scores.shape[1]
        joined = Constraints(together=self.together).bundles(self.rows[-1] + 1)[self.rows]
        groups = [
            np.flatnonzero(joined == each) for each in np.flatnonzero(np.bincount(joined) > 1)
        ]
        for _ in range(_MOST_SWEEPS):
            before = labels.copy()
            for group in groups:  # no single row gains by being the first to leave its partners
                trial = labels.copy()
                trial[group] = scores[group].sum(axis=0).argmax()
                if self._worth(group, trial, scores) > self._worth(group, labels, scores):
                    labels = trial
            for row in range(len(labels)):
                worth = scores[row] - self.costs(row, labels, n_clusters)
                if worth.max() > worth[labels[row]]:
                    labels[row] = worth.argmax()
            if np.array_equal(labels, before):
                break
        return labels

    def _worth(self, group: IntArray, labels: IntArray, scores: FloatArray) -> float:
        """The group's scores, less each broken link of its rows once."""
        total = scores[group, labels[group]].sum()
        for row in group.tolist():
            for members, gain in self._partners[row]:
                others = members[members != row]
                broken = others[(labels[others] == labels[row]) == (gain < 0)]
                total -= self.price * (len(broken) - np.isin(broken, group).sum() / 2)
        return float(total)


def with_soft_links(history: History, options: FitOptions, links: SoftLinks) -> History:
    """The fit carried on until the linked rows' labels settle."""
    rules, paid, labels = history[-1].constraints, np.zeros(1), None
    shape = len(history.points), len(history[-1].counts)
    for _ in range(_MOST_ROUNDS):
        scores = _scores(history, links.rows) + paid
        best = links.best_labels(scores, scores.argmax(axis=1) if labels is None else labels)
        if labels is not None and np.array_equal(best, labels) and history[-2].status is not None:
            break
        labels, penalties = best, np.zeros(shape)
        penalties[links.rows] = [links.costs(row, best, shape[1]) for row in range(len(best))]
        priced = replace(rules, penalties=(*rules.penalties, Penalty("links", _Fixed(penalties))))
        history, paid = resume(history, options, priced, "stage", _NOTE), penalties[links.rows]
    return history


@dataclass(frozen=True, eq=False)
class _Fixed:
    """A penalty that is already worked out. Unlike a lambda, it pickles."""

    values: FloatArray

    def __call__(self, n_clusters: int) -> FloatArray:
        return self.values[:, :n_clusters]


def _scores(history: History, rows: IntArray) -> FloatArray:
    """(n, K) in log-probability, with every price, ban and penalty in force."""
    step = history[-1]
    components, n_clusters = step.model.components(step.assigned_by), len(step.counts)
    ranked = step.model.sample.subset(rows).rank(components, step.prices, n_clusters)
    scores = np.empty((len(rows), n_clusters))
    np.put_along_axis(scores, ranked.territories, ranked.scores / components.unit, axis=1)
    return scores
