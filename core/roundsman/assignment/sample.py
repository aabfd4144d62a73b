"""The stops made ready for E-steps, the threaded passes over them, and what an E-step gives."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.executors import thread_count
from roundsman.assignment.blocks import Blocks, Layout, extent
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.passes import Ranking, Sums, rank_blocks, sweep_chunks, sweep_rivals
from roundsman.assignment.rules import Bundles, Table
from roundsman.assignment.scores import PlaneTerms, RingTerms, Terms, make_scratch
from roundsman.model.constraints import Constraints, Limit

# The chunks depend on the data alone and are summed in order, so threads never change a result.
MOST_CHUNKS = 32
STOPS_PER_CHUNK = 2048
STOPS_PER_CHUNK_OF_RINGS = 512
_WORK_PER_THREAD = 500_000  # stops × moments, in a sweep of rivals
# A price acts on demand ÷ sample weight, so under rules no stop weighs less than this × the mean.
LEAST_WEIGHT = 1e-3
# A stop that is lighter still keeps its weight, and is not priced. Rounding finds room for it.
NEGLIGIBLE_WEIGHT = 1e-6
_NONE_WATCHED = np.empty((0, 0), dtype=bool)


@dataclass(frozen=True, eq=False)
class Totals:
    """What one pass gives, for memberships q ∝ exp(score)."""

    value: float  # Σ weight · log Σ_k exp(score); for hard memberships, Σ weight · best score
    loads: FloatArray  # (L, K)
    moments: FloatArray  # (K, 1 + D + M)
    # The Hessian is H + Hᵀ, where H sums these couplings. A pair may be listed many times.
    watched: BoolArray  # (L, K) the prices that it covers
    pairs: IntArray  # (P, 2) counting those alone
    couplings: FloatArray  # (P,)
    most_in_a_chunk: int


@dataclass(frozen=True, eq=False)
class Splits:
    """Hard memberships that scores alone do not tell: those of stops that are split or tied."""

    stops: IntArray
    territories: IntArray
    shares: FloatArray


@dataclass(frozen=True, eq=False)
class Memberships:
    """The outcome of an E-step. The memberships themselves follow from the prices."""

    remainder: float  # the part of F that no parameter changes: the entropy of q, less penalties
    statistics: Statistics
    prices: FloatArray  # (L, K)
    loads: FloatArray  # (L, K)
    splits: Splits | None = None
    within_limits: bool = True
    infeasible: bool = False  # no price would bring the loads within the limits


@dataclass(frozen=True, eq=False)
class Sample:
    """Points with their weights and rules. ``layout`` may hold only some of them: see `subset`."""

    points: FloatArray  # (N, D)
    sample_weight: FloatArray  # (N,)
    constraints: Constraints
    n_territories: int
    threads: int
    layout: Layout
    rows: IntArray | None = None
    noise: bool = False  # whether the last territory is the noise, which no limit binds
    raw: FloatArray | None = None  # (N, D) the rows of a model whose densities come as a table

    @cached_property
    def weights(self) -> FloatArray:
        """(N,) the sample weights that the E-step uses."""
        if not (self.constraints.limits or self.constraints.together):
            return self.sample_weight
        raised = np.maximum(self.sample_weight, LEAST_WEIGHT * float(self.sample_weight.mean()))
        return np.where(self._priced, raised, self.sample_weight)

    @cached_property
    def _priced(self) -> BoolArray:
        return np.asarray(self.sample_weight >= NEGLIGIBLE_WEIGHT * self.sample_weight.mean())

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """The limits on the priced stops, eased by whatever the others could make up."""
        if self._priced.all():
            return self.constraints.limits
        return tuple(
            replace(
                limit,
                values=limit.values * self._priced,
                upper=limit.upper - np.minimum(limit.values[~self._priced], 0).sum(),
                lower=limit.lower - np.maximum(limit.values[~self._priced], 0).sum(),
            )
            for limit in self.constraints.limits
        )

    @cached_property
    def bundles(self) -> Bundles:
        return Bundles.of(self.constraints, np.maximum(self.weights, 1e-300))

    @cached_property
    def rates(self) -> FloatArray:
        """(N, L) each limit's value per unit of sample weight; a bundle's stops share theirs."""
        rates = np.empty((len(self.points), len(self.constraints.limits)))
        for column, limit in enumerate(self.limits):
            rates[:, column] = limit.values / np.where(self._priced, self.weights, 1.0)
        if len(bundles := self.bundles):
            rates[bundles.stops] = bundles.mean(rates[bundles.stops])[bundles.bundle]
        return rates

    @cached_property
    def table(self) -> Table | None:
        rules, tabulated = self.constraints, self.raw is not None
        if not (rules.bans or rules.penalties or len(self.bundles) or tabulated):
            return None
        return Table.of(rules, self.bundles, (len(self.points), self.n_territories), tabulated)

    @cached_property
    def _blocks(self) -> Blocks:
        layout = self.layout
        stops = layout.stops if self.rows is None else self.rows[layout.stops]
        weights = self.weights[stops]
        weights.ravel()[layout.size :] = 0.0
        rates = np.ascontiguousarray(self.rates.take(stops, axis=0).transpose(0, 2, 1))
        blocks = Blocks(
            layout.coordinates, layout.box, weights, rates, extent(rates), layout.stops, stops
        )
        return blocks if self.table is None else self.table.marked(blocks)

    def __getstate__(self) -> dict[str, object]:
        """What is cached is quicker to work out again than to send."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def subset(self, rows: IntArray) -> "Sample":
        """For `rank` and `log_totals` of these stops alone, in this order."""
        layout = Layout.of(self.points[rows], self.n_territories)
        subset = replace(self, layout=layout, rows=rows)
        for name in ("weights", "bundles", "rates", "table"):  # cached, and the same for both
            vars(subset)[name] = getattr(self, name)
        return subset

    def sweep(
        self,
        components: Components,
        prices: FloatArray,
        hard: bool = False,
        watched: BoolArray = _NONE_WATCHED,
        room: int = 0,
    ) -> Totals:
        """One pass. ``room`` guesses how many couplings of ``watched`` prices a chunk will list."""
        n_chunks = self._count_chunks(components)
        sums = self._sums(
            components,
            prices,
            hard=hard,
            moments=np.zeros((n_chunks, self.n_territories, components.n_moments)),
            places=np.where(watched, watched.cumsum().reshape(watched.shape) - 1, -1),
            pairs=np.empty((n_chunks, room, 2), dtype=np.int64),
            couplings=np.empty((n_chunks, room)),
        )
        if (most := int(sums.n_pairs.max())) > room:
            return self.sweep(components, prices, hard, watched, most)
        filled = [(chunk, slice(count)) for chunk, count in enumerate(sums.n_pairs.tolist())]
        pairs = np.concatenate([sums.pairs[part] for part in filled])
        couplings = np.concatenate([sums.couplings[part] for part in filled])
        loads, moments = sums.loads.sum(axis=0), sums.moments.sum(axis=0)
        return Totals(float(sums.objective.sum()), loads, moments, watched, pairs, couplings, most)

    def sweep_rivals(
        self, components: Components, groups: IntArray, hard: bool
    ) -> tuple[FloatArray, FloatArray]:
        """Each mixture's value, and each component's moments, for mixtures that lie end to end.

        ``groups`` is (R, 4), as `passes.sweep_rivals` takes it. The sample must have no rules.
        """
        moments = np.zeros((1, len(components.peaks), components.n_moments))
        no_loads, no_pairs = np.empty((1, 0, 0)), np.empty(0, dtype=np.int64)
        sums = Sums(np.zeros(len(groups)), no_loads, no_pairs, hard, moments=moments)
        n_parts = self.layout.size * moments.size // _WORK_PER_THREAD + 1
        size = int(groups[:, 1].max())
        self._run(sweep_rivals, components, np.empty((0, 0)), (sums, groups), n_parts, size)
        return sums.objective, moments[0]

    def log_totals(self, components: Components, prices: FloatArray) -> FloatArray:
        """(N,) log Σ_k exp(score)."""
        sums = self._sums(components, prices, log_totals=np.empty(self.layout.stops.shape))
        totals = np.empty(self.layout.size)
        totals[self.layout.stops] = sums.log_totals  # the padding repeats a stop, with its total
        return totals

    def pulls(self, components: Components, prices: FloatArray) -> FloatArray:
        """(K, M, 3) for each bead Σ r and Σ r (x − bead), where r = weight × its membership."""
        assert components.rings is not None
        pulls = np.zeros((self._count_chunks(components), *components.rings.shares.shape, 3))
        return np.asarray(self._sums(components, prices, pulls=pulls).pulls.sum(axis=0))

    def rank(self, components: Components, prices: FloatArray, top: int) -> Ranking:
        """Each stop's ``top`` best territories with their scores, prices included."""
        shape = self.layout.size, min(top, self.n_territories)
        ranking = Ranking(np.empty(shape, dtype=np.int64), np.empty(shape))
        n_chunks = self._count_chunks(components)
        self._run(
            rank_blocks, components, prices, (ranking,), n_chunks, self.n_territories, shape[1]
        )
        return ranking

    def scores_at(
        self, components: Components, stops: IntArray, territories: IntArray
    ) -> FloatArray:
        """The score, before prices, of each of these stops in one territory."""
        scores = components.scores_at(self.points[stops], territories)
        if (table := self.table) is not None:
            if len(charges := table.charges(components)):
                scores -= components.unit * charges[stops, territories]
            scores[np.isin(stops, self.bundles.stops)] = 0.0
            scores += table.offsets(components, self.points)[table.rows[stops], territories]
        return scores

    def _count_chunks(self, components: Components) -> int:
        size = STOPS_PER_CHUNK if components.rings is None else STOPS_PER_CHUNK_OF_RINGS
        return min(max(self.layout.size // size, 1), MOST_CHUNKS)

    def _sums(self, components: Components, prices: FloatArray, **wanted: Any) -> Sums:
        """Sweep for the objective, the loads, and the ``wanted`` fields of `Sums`."""
        n_chunks = self._count_chunks(components)
        loads, n_pairs = np.zeros((n_chunks, *prices.shape)), np.zeros(n_chunks, dtype=np.int64)
        sums = Sums(np.zeros(n_chunks), loads, n_pairs, **wanted)
        self._run(sweep_chunks, components, prices, (sums,), n_chunks, self.n_territories)
        return sums

    def _terms(self, components: Components, prices: FloatArray) -> Terms:
        offsets = penalties = np.empty((0, 0))
        if self.table is not None:
            offsets = self.table.offsets(components, self.points)
            penalties = self.table.charges(components)
        whitening = components.whitening[:, *components.entries]
        arrays = (components.peaks, components.means.T, whitening.T, prices)
        peaks, means, whitening, prices = (np.array(a, np.float64, order="C") for a in arrays)
        terms = peaks, means, whitening, prices, offsets, penalties, float(components.unit)
        if components.rings is None:
            return (PlaneTerms if len(means) == 2 else Terms)(*terms, None)
        return RingTerms(*terms, components.rings.view(self.layout))

    def _run(
        self,
        kernel: Callable[..., None],
        components: Components,
        prices: FloatArray,
        arguments: tuple[object, ...],
        n_parts: int,
        size: int,
        top: int = 0,
    ) -> None:
        """Share one of the passes among the threads, for a mixture of this ``size``."""
        blocks, terms = self._blocks, self._terms(components, prices)
        n_threads = min(self.threads, n_parts)

        def work(thread: int) -> None:
            scratch = make_scratch(blocks, size, top)
            kernel(blocks, terms, scratch, *arguments, thread, n_threads)

        others = [_pool(os.getpid()).submit(work, thread) for thread in range(1, n_threads)]
        work(0)
        for thread, other in enumerate(others, start=1):
            if other.cancel():  # the pool is busy with other fits
                work(thread)
            else:
                other.result()


def make_sample(
    points: FloatArray,
    n_territories: int,
    sample_weight: FloatArray | None = None,
    threads: int | None = None,
) -> Sample:
    """A sample with no rules. `dataclasses.replace` adds them, and shares the layout."""
    weights = np.ones(len(points)) if sample_weight is None else sample_weight
    layout = Layout.of(points, n_territories)
    return Sample(points, weights, Constraints(), n_territories, thread_count(threads), layout)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(MOST_CHUNKS, thread_name_prefix=f"roundsman-em-{process}")
