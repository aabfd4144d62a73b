"""Ways out of a local maximum: merge two components, and split one (Ueda et al., 2000).

EM cannot carry a component across the map, from a place that has too many to one that has too few.
A move does that in one step. What each merge loses and each split gains is estimated apart, so that
only the most promising of all their combinations need be tried.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.blocks import Layout
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.rivals import Rivals, Scout

SPLIT_ITERATIONS = 10
N_WAYS = 5  # in which each component is split
_MOST_MERGES = 6
_LEAST_SHARE = 0.05  # of a row, for it to count in the split of a component
_WIDTH = 32  # of a block of rows
_REACH = 0.8  # in standard deviations: where the mean of half a Gaussian lies


class Move(NamedTuple):
    """Components ``slots[:2]`` are merged. Then ``slots[2]`` is split, or else the merged one."""

    slots: tuple[int, ...]
    parts: Mixture  # what takes each slot, with weights that sum to 1
    gain: float  # in log-likelihood, as estimated

    def applied(self, mixture: Mixture) -> Mixture:
        slots = list(self.slots)
        weights, means = mixture.weights.copy(), mixture.means.copy()
        covariances = np.array(mixture.covariances)
        weights[slots] = self.parts.weights * weights[slots].sum()
        means[slots], covariances[slots] = self.parts.means, self.parts.covariances
        return Mixture(weights, means, covariances)

    @property
    def note(self) -> str:
        first, second, *split = (slot + 1 for slot in self.slots)
        merged = f"Territories {first} and {second} are merged"
        if not split:
            return f"{merged} and split another way."
        return f"{merged}, and territory {split[0]} is split to make a new territory {second}."


def propose(
    scout: Scout, mixture: Mixture, movable: Collection[int], most: int, random: np.random.Generator
) -> list[Move]:
    """At ``most`` so many moves among the ``movable`` components, the most promising first."""
    ranking = scout.sample.rank(mixture.components(), scout.no_prices, top=2)
    shares = softmax(ranking.scores, axis=1)
    pairs, merged, losses = _merges(scout, mixture, ranking.territories, shares)
    allowed = np.flatnonzero(np.isin(pairs, list(movable)).all(axis=1))
    cheapest = allowed[np.argsort(losses[allowed], kind="stable")[:_MOST_MERGES]]
    families = [(slot,) for slot in movable] + [tuple(pairs[each].tolist()) for each in cheapest]
    held = [(shares * np.isin(ranking.territories, family)).sum(axis=1) for family in families]
    splittable = [place for place, own in enumerate(held) if (own > _LEAST_SHARE).sum() > 1]
    if not (len(cheapest) and splittable):
        return []
    halves, gains = _splits(scout, [held[place] for place in splittable], random)

    def move(merge: int, split: int) -> Move:
        pair, family = tuple(pairs[merge].tolist()), families[splittable[split // N_WAYS]]
        parts, gain = halves.member(split), float(gains[split] - losses[merge])
        if family == pair:
            return Move(pair, parts, gain)
        weights = np.append(merged.weights[merge], parts.weights * mixture.weights[family[0]])
        means = np.vstack([merged.means[[merge]], parts.means])
        covariances = np.vstack([merged.covariances[[merge]], parts.covariances])
        weights = np.maximum(weights, 1e-300)
        return Move((*pair, *family), Mixture(weights / weights.sum(), means, covariances), gain)

    combinations = [
        (merge, split)
        for merge in cheapest.tolist()
        for split in np.flatnonzero(np.isfinite(gains)).tolist()
        if _go_together(pairs[merge].tolist(), families[splittable[split // N_WAYS]])
    ]
    combinations.sort(key=lambda each: losses[each[0]] - gains[each[1]])
    return [move(*each) for each in _varied(combinations)[:most]]


def _go_together(pair: list[int], family: tuple[int, ...]) -> bool:
    return list(family) == pair or (len(family) == 1 and family[0] not in pair)


def _varied(combinations: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """In their order, but that a merge or a split goes further back each time that it recurs."""
    uses: dict[tuple[str, int], int] = {}
    turns = []
    for merge, split in combinations:
        keys = ("merge", merge), ("split", split // N_WAYS)
        turns.append(turn := max(uses.get(key, 0) for key in keys))
        uses |= {key: uses.get(key, 0) + 1 for key in keys if uses.get(key, 0) == turn}
    return [combinations[place] for place in np.argsort(turns, kind="stable")]


def _merges(
    scout: Scout, mixture: Mixture, leaders: IntArray, shares: FloatArray
) -> tuple[IntArray, Mixture, FloatArray]:
    """(P, 2) the pairs that are some row's best two, each merged, and what F loses by that."""
    size, weights = len(mixture.weights), scout.sample.sample_weight
    # A component that is no row's first or second choice is paired too.
    unused = np.setdiff1d(np.arange(size), leaders)
    leaders = np.vstack([leaders, np.column_stack([unused, np.full(len(unused), leaders[0, 0])])])
    codes, pair_of = np.unique(np.sort(leaders) @ [size, 1], return_inverse=True)
    pairs = np.column_stack(np.divmod(codes, size))
    entropies = np.bincount(pair_of[: len(weights)], weights * entr(shares).sum(axis=1), len(pairs))
    parts = np.maximum(mixture.weights[pairs], 1e-300)
    totals = parts.sum(axis=1)
    parts /= totals[:, None]
    means = np.einsum("pi,pid->pd", parts, mixture.means[pairs])
    offsets = mixture.means[pairs] - means[:, None]
    scatter = mixture.covariances[pairs] + offsets[..., None] * offsets[..., None, :]
    covariances = scout.spread.clip_matrices(np.einsum("pi,pide->pde", parts, scatter))
    if scout.options.covariance.diagonal:
        covariances = covariances * np.eye(means.shape[1])
    before = np.einsum("pi,pi->p", parts, np.linalg.slogdet(mixture.covariances)[1][pairs])
    each_row = (np.linalg.slogdet(covariances)[1] - before) / 2 - entr(parts).sum(axis=1)
    losses = scout.total_weight * totals * each_row + entropies
    # To be rid of a collapsed component is worth any loss.
    collapsed, charges = scout.flaws(mixture.covariances, scout.total_weight * mixture.weights)
    losses += scout.flaws(covariances, scout.total_weight * totals)[1] - charges[pairs].sum(axis=1)
    losses[collapsed[pairs].any(axis=1)] = 0.0
    return pairs, Mixture(totals, means, covariances), losses


def _splits(
    scout: Scout, held: list[FloatArray], random: np.random.Generator
) -> tuple[Rivals, FloatArray]:
    """For each (N,) share of the rows, `N_WAYS` fits of two components, and their gains over one.

    Each share's rows get blocks of their own, so all the fits together cost only a few passes.
    """
    sample, rows, weights, starts = scout.sample, [], [], []
    for shares in held:
        own = np.flatnonzero(shares > _LEAST_SHARE)
        amounts = shares[own] * sample.sample_weight[own]
        starts += _ways_to_split(scout, sample.points[own], amounts / amounts.sum(), random)
        padding = -len(own) % _WIDTH
        rows.append(np.append(own, np.full(padding, own[-1])))
        weights.append(np.append(amounts, np.zeros(padding)))
    ends = np.cumsum([len(own) // _WIDTH for own in rows])
    spans = np.column_stack([np.append(0, ends[:-1]), ends]).repeat(N_WAYS + 1, axis=0)
    points = sample.points[np.concatenate(rows)]
    layout = Layout.in_order(points, np.arange(len(points)), _WIDTH)
    parts = scout.under(equal_weights=False, fixed=())
    parts.sample = replace(
        sample, points=points, sample_weight=np.concatenate(weights), layout=layout
    )
    rivals = parts.climb(replace(Rivals.of(starts), spans=spans), SPLIT_ITERATIONS)
    collapsed, merits = (each.reshape(-1, N_WAYS + 1) for each in scout.judged(rivals))
    gains = np.where(collapsed[:, 1:] > collapsed[:, :1], -np.inf, merits[:, 1:] - merits[:, :1])
    # Ways that have come to the same end count once.
    alike = np.abs(merits[:, 1:, None] - merits[:, None, 1:]) < 0.1 * scout.row_weight
    gains[np.tril(alike, -1).any(axis=2)] = -np.inf
    return rivals.take(rivals.sizes == 2), gains.ravel()


def _ways_to_split(
    scout: Scout, points: FloatArray, shares: FloatArray, random: np.random.Generator
) -> list[Mixture]:
    """One Gaussian for these rows, and then `N_WAYS` pairs to start from."""
    mean = np.einsum("n,nd->d", shares, points)
    offsets = points - mean
    covariance = np.einsum("nd,ne->de", offsets * shares[:, None], offsets)
    covariance = scout.spread.clip_matrices(covariance[None])[0]
    colouring = np.linalg.cholesky(covariance)
    white = np.einsum("de,ne->nd", np.linalg.inv(colouring), offsets)
    longest = np.linalg.eigh(colouring.T / scout.variances @ colouring).eigenvectors[:, -1]
    squares = np.einsum("nd,nd->n", white, white)
    # Two groups side by side make the fourth moment least along the line between them.
    fourth = np.einsum("nd,ne->de", white * (shares * squares)[:, None], white)
    flattest = np.linalg.eigh(fourth).eigenvectors[:, 0]
    anywhere = random.normal(size=len(mean))
    ways = [Mixture(np.ones(1), mean[None], covariance[None])]
    for direction in (longest, flattest, anywhere / np.linalg.norm(anywhere)):
        step = _REACH * colouring @ direction
        narrower = covariance - np.outer(step, step)
        ways.append(
            Mixture(np.full(2, 0.5), mean + np.outer([1, -1], step), np.array([narrower] * 2))
        )
    # A small group at the edge, and a dense core.
    running = np.cumsum(shares * squares**2)
    edge = points[np.searchsorted(running, random.random() * running[-1])]
    for place, share in ((edge, 0.1), (mean, 0.4)):
        pair = np.array([place, mean]), np.array([covariance / 3, covariance])
        ways.append(Mixture(np.array([share, 1 - share]), *pair))
    return ways
