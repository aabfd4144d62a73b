"""The stops made ready for E-steps, and the threaded passes over them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.executors import thread_count
from roundsman.assignment.blocks import CONFINED, Blocks, Layout, extent
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.ranking import Leaders, Ranking, rank_blocks
from roundsman.assignment.rings.densities import Beads
from roundsman.assignment.rings.passes import rank_rings, sweep_rings
from roundsman.assignment.scores import PlaneTerms, Terms, make_scratch
from roundsman.assignment.sweep import Sums, sweep_chunks
from roundsman.assignment.table import Bundles, Table
from roundsman.model.constraints import Constraints, Limit

# The chunks depend on the data alone and are summed in order, so threads never change a result.
MOST_CHUNKS = 32
STOPS_PER_CHUNK = 2048
STOPS_PER_CHUNK_OF_RINGS = 512
# A price acts on demand ÷ sample weight, so under rules no stop weighs less than this × the mean.
LEAST_WEIGHT = 1e-3
# A stop that is lighter still keeps its weight, and is not priced. Rounding finds room for it.
NEGLIGIBLE_WEIGHT = 1e-6
_NONE_WATCHED = np.empty((0, 0), dtype=bool)
_NO_PULLS = np.empty((0, 0, 0, 0))


@dataclass(frozen=True, eq=False)
class Couplings:
    """Terms of the Hessian. A pair may be listed many times, either way round."""

    watched: BoolArray  # (L, K) the prices that it covers
    pairs: IntArray  # (P, 2) counting those alone
    strengths: FloatArray  # (P,)
    most_in_a_chunk: int


@dataclass(frozen=True, eq=False)
class Totals:
    """What one pass gives, for memberships q ∝ exp(score)."""

    value: float  # Σ weight · log Σ_k exp(score); for hard memberships, Σ weight · best score
    loads: FloatArray  # (L, K)
    moments: FloatArray  # (K, 1 + D + M)
    couplings: Couplings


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
        if not (self.constraints.bans or self.constraints.penalties or len(self.bundles)):
            return None
        return Table.of(self.constraints, self.bundles, (len(self.points), self.n_territories))

    @cached_property
    def _blocks(self) -> Blocks:
        layout = self.layout
        stops = layout.stops if self.rows is None else self.rows[layout.stops]
        weights = self.weights[stops]
        weights.ravel()[layout.size :] = 0.0
        rates = np.ascontiguousarray(self.rates.take(stops, axis=0).transpose(0, 2, 1))
        rows, ruled, alone, headroom = stops[:0], stops[:0], weights[:0], np.zeros(len(stops))
        confined = weights[:0]
        if self.table is not None:
            confined = np.where(self.table.confined()[stops], CONFINED, 0.0)
            rows, headroom = self.table.rows[stops], self.table.headroom()[stops].max(axis=1)
            alone = np.where(np.isin(stops, self.bundles.stops), 0.0, 1.0)
            idle = self.table.idle()[stops]
            ruled = np.column_stack([(~idle).sum(axis=1), idle.argsort(axis=1, kind="stable")])
        table = layout.stops, stops, rows, ruled, alone, confined, headroom
        return Blocks(layout.coordinates, layout.box, weights, rates, extent(rates), *table)

    def _chunks(self, components: Components) -> IntArray:
        size = STOPS_PER_CHUNK if components.rings is None else STOPS_PER_CHUNK_OF_RINGS
        n_chunks = min(max(self.layout.size // size, 1), MOST_CHUNKS)
        return np.arange(n_chunks + 1) * len(self.layout.stops) // n_chunks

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
        sweep = partial(self._sweep, components, prices, hard, components.n_moments, watched)
        sums = sweep(room)
        if sums.n_pairs.max() > room:
            sums = sweep(int(sums.n_pairs.max()))
        filled = [(chunk, slice(count)) for chunk, count in enumerate(sums.n_pairs.tolist())]
        couplings = Couplings(
            watched,
            np.concatenate([sums.pairs[part] for part in filled]),
            np.concatenate([sums.couplings[part] for part in filled]),
            most_in_a_chunk=int(sums.n_pairs.max()),
        )
        value = float(sums.objective.sum())
        return Totals(value, sums.loads.sum(axis=0), sums.moments.sum(axis=0), couplings)

    def log_totals(self, components: Components, prices: FloatArray) -> FloatArray:
        """(N,) log Σ_k exp(score)."""
        sums = self._sweep(components, prices, False, 0, _NONE_WATCHED, 0)
        return self.layout.in_stop_order(sums.log_totals)

    def pulls(self, components: Components, prices: FloatArray) -> FloatArray:
        """(K, M, 3) for each bead Σ r and Σ r (x − bead), where r = weight × its membership."""
        assert components.rings is not None
        shape = (len(self._chunks(components)) - 1, *components.rings.beads.shape[:2], 3)
        pulls = np.zeros(shape)
        self._sweep(components, prices, False, 0, _NONE_WATCHED, 0, pulls)
        return np.asarray(pulls.sum(axis=0))

    def rank(self, components: Components, prices: FloatArray, top: int) -> Ranking:
        """Each stop's ``top`` best territories with their scores, prices included."""
        top = min(top, self.n_territories)
        blocks, terms = self._kernel_view(components, prices)
        n_blocks, width = self.layout.stops.shape
        shape, beads = (self.layout.size, top), self._beads(components)
        ranking = Ranking(np.empty(shape, dtype=np.int64), np.empty(shape))

        def work(thread: int, n_threads: int) -> None:
            scratch = make_scratch(blocks, self.n_territories)
            leaders = Leaders(*np.empty((2, top, width)))
            first, end = n_blocks * thread // n_threads, n_blocks * (thread + 1) // n_threads
            if beads is None:
                rank_blocks(blocks, terms, scratch, leaders, ranking, first, end)
            else:
                rank_rings(blocks, terms, beads, scratch, leaders, ranking, first, end)

        self._share_out(work, components)
        return ranking

    def scores_at(
        self, components: Components, stops: IntArray, territories: IntArray
    ) -> FloatArray:
        """The score, before prices, of each of these stops in one territory."""
        scores = components.scores_at(self.points[stops], territories)
        if (table := self.table) is not None:
            if len(table.penalties):
                scores -= components.unit * table.penalties[stops, territories]
            scores[np.isin(stops, self.bundles.stops)] = 0.0
            scores += table.offsets(components, self.points)[table.rows[stops], territories]
        return scores

    def _sweep(
        self,
        components: Components,
        prices: FloatArray,
        hard: bool,
        n_moments: int,
        watched: BoolArray,
        room: int,
        pulls: FloatArray = _NO_PULLS,
    ) -> Sums:
        blocks, terms = self._kernel_view(components, prices)
        beads, chunks = self._beads(components), self._chunks(components)
        n_chunks = len(chunks) - 1
        sums = Sums(
            chunks=chunks,
            log_totals=np.empty((0, 0) if n_moments else blocks.weights.shape),
            objective=np.zeros(n_chunks),
            loads=np.zeros((n_chunks, *prices.shape)),
            moments=np.zeros((n_chunks, self.n_territories, n_moments)),
            n_pairs=np.zeros(n_chunks, dtype=np.int64),
            places=np.where(watched, watched.cumsum().reshape(watched.shape) - 1, -1),
            pairs=np.empty((n_chunks, room, 2), dtype=np.int64),
            couplings=np.empty((n_chunks, room)),
        )

        def work(thread: int, n_threads: int) -> None:
            scratch = make_scratch(blocks, self.n_territories)
            if beads is None:
                sweep_chunks(blocks, terms, scratch, sums, hard, thread, n_threads)
            else:
                sweep_rings(blocks, terms, beads, scratch, sums, pulls, thread, n_threads)

        self._share_out(work, components)
        return sums

    def _kernel_view(self, components: Components, prices: FloatArray) -> tuple[Blocks, Terms]:
        blocks, offsets, penalties = self._blocks, np.empty((0, 0)), np.empty((0, 0))
        if self.table is not None:
            blocks = blocks._replace(headroom=blocks.headroom * components.unit)
            offsets, penalties = self.table.offsets(components, self.points), self.table.penalties
        whitening = components.whitening[:, *components.entries]
        arrays = (components.peaks, components.means.T, whitening.T, prices)
        peaks, means, whitening, prices = (np.array(a, np.float64, order="C") for a in arrays)
        kind, unit = PlaneTerms if len(means) == 2 else Terms, float(components.unit)
        return blocks, kind(peaks, means, whitening, prices, offsets, penalties, unit)

    def _beads(self, components: Components) -> Beads | None:
        return None if components.rings is None else components.rings.view(self.layout)

    def _share_out(self, work: Callable[[int, int], None], components: Components) -> None:
        n_threads = min(self.threads, len(self._chunks(components)) - 1)
        others = [_pool(os.getpid()).submit(work, t, n_threads) for t in range(1, n_threads)]
        work(0, n_threads)
        for thread, other in enumerate(others, start=1):
            if other.cancel():  # the pool is busy with other fits
                work(thread, n_threads)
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
