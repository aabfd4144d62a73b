"""EM for the mixture of tours, after Durbin and Willshaw's elastic net.

The prior is exp(−tension × length / σ). Each half-step raises F. After each iteration a labelled
step lowers σ, and at the last σ EM goes on until it converges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solveh_banded
from scipy.spatial import KDTree

from roundsman._support import clock
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import number
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.rings import Rings
from roundsman.assignment.sample import Memberships, Sample
from roundsman.assignment.soft import SoftAssignment
from roundsman.errors import InputError
from roundsman.mixture.m_step import Diagonal, update_covariances, update_means, update_weights
from roundsman.mixture.models.base import Model, PriceSolver, Stage
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture

BY_LENGTH = 0.6  # this share of a ring's beads is spread by length, and the rest by its stops
# In σ: the least and the most of its ring that a bead stands for. Gaussians that are √2π apart
# just add up to their own height.
SHORTEST, LONGEST = 0.05, float(np.sqrt(2 * np.pi))
BEADS_PER_STOP, BEADS_PER_RING = 2.5, (8, 120)
# In stops × rings. In a larger job so many rings pass each stop on their way out that beads there
# would take most of the time. So it has none there, and fewer and narrower ones elsewhere.
LARGE, LARGE_BEADS_PER_RING, LARGE_NARROWING = 5_000_000, (8, 40), 0.3
TENSION = 1.8
SLACK = 0.01  # in σ; it rounds off the length of a leg, so that no spring is infinitely stiff
STRIDE = 1.5  # beads go this many times the way to the springs' rest; below 2, F still rises
PRICE_TOLERANCE = 1e-3  # of a typical load
SETTLED = 0.05  # a rise in F per stop
_PINNED = 1e15  # the grip of a held place on its bead, in stops

FIRST_SIGMA, LAST_SIGMA = 1.0, 0.1  # in units of `usual_spacing`
NEIGHBOUR = 10
# A small job gains from more iterations, and a large one should not keep its user waiting.
PLANNED_WORK, PLANNED_ITERATIONS = 120_000, (40, 60)  # in stops × iterations; the least and most
FEWEST_ITERATIONS = 6  # however late it is
SETTLING = 4  # iterations that are kept for the last σ
_MEASURED_PLACES = 2000


@dataclass(frozen=True, eq=False)
class Tours(Mixture):
    """K rings of M beads. Each bead is a round Gaussian on the map, the first two features.

    The weights, means and covariances describe each ring's stops. Of them, only the means of
    further features are part of the density.
    """

    beads: FloatArray  # (K, M, 2) in driving order
    depots: FloatArray  # (K, 2)
    shares: FloatArray  # (K, M) the beads' weights, which sum to 1 over all the rings
    sigma: float  # a bead's standard deviation on the map
    feature_sigma: float  # a ring's, in each further feature
    progress: float = 0.0  # of the annealing, from 0 to 1
    counts: FloatArray | None = None  # (K, M) the stops that the last M-step found on each bead
    began: float = 0.0  # by `clock.now`

    @property
    def paths(self) -> FloatArray:
        """(K, M + 2, 2) from the depot through the beads and back."""
        return np.concatenate([self.depots[:, None], self.beads, self.depots[:, None]], axis=1)

    @property
    def lengths(self) -> FloatArray:
        """(K,) on the map."""
        return np.asarray(legs(self.paths).sum(axis=1))

    def further(self) -> dict[str, FloatArray]:
        names = ("beads", "depots", "shares", "sigma", "feature_sigma", "progress")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def components(self, diagonal: bool = False) -> Components:
        """A stop scores log Σ_m φ_km N(x | y_km, σ²I), plus a Gaussian in further features."""
        n_rings, n_features = self.means.shape
        totals = self.shares.sum(axis=1)
        peaks = np.log(totals / (2 * np.pi * self.sigma**2))
        peaks -= (n_features - 2) * np.log(np.sqrt(2 * np.pi) * self.feature_sigma)
        whitening = np.zeros((n_rings, n_features, n_features))
        further = np.arange(2, n_features)
        whitening[:, further, further] = np.sqrt(0.5) / self.feature_sigma
        rings = Rings(self.beads, self.shares / totals[:, None], self.sigma)
        return Components(peaks, self.means, whitening, rings=rings)


def legs(paths: FloatArray, slack: float = 0.0) -> FloatArray:
    """(K, M + 1) the lengths between a path's points, rounded off by ``slack`` near zero."""
    steps = np.diff(paths, axis=1)
    return np.asarray(np.sqrt(np.square(steps[..., 0]) + np.square(steps[..., 1]) + slack**2))


def loops(centres: FloatArray, depots: FloatArray, radius: float, n_beads: int) -> FloatArray:
    """(K, M, 2) a circle round each centre, open towards its depot."""
    east, north = (depots - centres).T
    angles = np.arctan2(north, east)[:, None] + np.linspace(0, 2 * np.pi, n_beads + 2)[1:-1]
    circles = radius * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    return np.asarray(centres[:, None] + circles)


def restrung(tours: Tours, held: Mapping[int, FloatArray], bare_stems: bool) -> Tours:
    """With the beads spaced anew, and weights to suit the new gaps.

    Left alone, beads bunch up where they started, and stops elsewhere find none to pull on. A
    ``held`` ring gets a bead on its place. With ``bare_stems``, none is put on the legs from and
    to the depot.
    """
    paths = tours.paths
    counts = np.ones(tours.beads.shape[:2]) if tours.counts is None else tours.counts
    if bare_stems:
        paths[:, 1:-1] = _respaced(tours.beads, counts)
    else:
        paths = _respaced(paths, np.pad(counts, ((0, 0), (1, 1))))
    beads = paths[:, 1:-1]
    for ring, place in held.items():
        beads[ring, nearest_bead(beads[ring], place)] = place[:2]
    stretches = _between(legs(paths)) / tours.sigma
    shares = np.minimum(stretches + SHORTEST, LONGEST)
    return replace(tours, beads=beads, shares=shares / shares.sum(), counts=None)


def strung_along(tours: Tours, routes: Sequence[FloatArray]) -> Tours:
    """With each ring's beads spread evenly over the (n, D) stops of a route, in their order."""
    marks = (np.arange(tours.beads.shape[1]) + 0.5) / tours.beads.shape[1]
    beads = np.array([route[(marks * len(route)).astype(int), :2] for route in routes])
    shares = np.full(beads.shape[:2], 1 / tours.shares.size)
    return replace(tours, beads=beads, shares=shares, counts=None)


def at_rest(
    paths: FloatArray, springs: FloatArray, grips: FloatArray, targets: FloatArray
) -> FloatArray:
    """(K, M, 2) the beads with the least Σ grip |bead − target|² + Σ spring × leg².

    The ends of the paths stay. All the rings make one tridiagonal system.
    """
    pulls = grips[..., None] * targets
    pulls[:, [0, -1]] += springs[:, [0, -1], None] * paths[:, [0, -1]]
    bands = np.stack([grips + springs[:, :-1] + springs[:, 1:], -springs[:, 1:]])
    bands[1, :, -1] = 0.0  # no spring joins one ring to the next
    beads = solveh_banded(bands.reshape(2, -1), pulls.reshape(-1, 2), lower=True)
    return np.asarray(beads).reshape(targets.shape)


def nearest_bead(beads: FloatArray, place: FloatArray) -> int:
    return int(np.square(beads - place[:2]).sum(axis=1).argmin())


def _respaced(paths: FloatArray, stops: FloatArray) -> FloatArray:
    """As many points on the same lines, evenly spaced in a blend of length and stops passed."""
    n_rings, n_points, _ = paths.shape
    blend = BY_LENGTH * _fractions(legs(paths)) + (1 - BY_LENGTH) * _fractions(_between(stops))
    # All rings are interpolated in one call: ring k runs from 2k to 2k + 1.
    starts = 2.0 * np.arange(n_rings)[:, None]
    known = np.hstack([starts, starts + blend.cumsum(axis=1)]).ravel()
    wanted = starts + np.linspace(0, 1, n_points)[1:-1]
    spaced = paths.copy()
    for axis in range(2):
        spaced[:, 1:-1, axis] = np.interp(wanted, known, paths[..., axis].ravel())
    return spaced


def _between(rows: FloatArray) -> FloatArray:
    return (rows[:, :-1] + rows[:, 1:]) / 2


def _fractions(rows: FloatArray) -> FloatArray:
    """Each row over its sum. A row of zeros is shared evenly."""
    rows = rows + 1e-200
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class BeadStatistics(Statistics):
    """With the memberships of each ring shared among its beads."""

    bead_counts: FloatArray  # (K, M) Σ q
    bead_centres: FloatArray  # (K, M, 2) Σ q x / Σ q; the bead itself where it has no stops

    def misfit(self, tours: Tours) -> float:
        """Σ q |x − bead|² / 2σ², less the part that no bead's position changes."""
        squares = np.square(tours.beads - self.bead_centres)
        return float(np.einsum("km,kmd->", self.bead_counts, squares)) / (2 * tours.sigma**2)


class ToursModel(Model):
    adjustable = ("means",)
    paced = True

    def __init__(self, sample: Sample, options: FitOptions) -> None:
        super().__init__(sample, options)
        self._large = len(sample.points) * sample.n_territories > LARGE
        # In step with the sample weights, so that their unit does not matter.
        weights = sample.sample_weight
        self._tension = TENSION * float(weights.sum() / np.count_nonzero(weights))

    def initial_mixture(self, means: FloatArray) -> Tours:
        """From each depot, a small loop round the mean. Without depots, the stops' centre."""
        n_rings, n_features = means.shape
        if n_features < 2:
            raise InputError("A mixture of tours needs a map: give it at least two columns.")
        places = self.sample.points[self.sample.sample_weight > 0, :2]
        given = self.options.depots
        depots = np.full(
            (n_rings, 2), places.mean(axis=0) if given is None else given[..., :2], float
        )
        wanted = BEADS_PER_STOP * len(places) / n_rings
        n_beads = int(np.clip(wanted, *(LARGE_BEADS_PER_RING if self._large else BEADS_PER_RING)))
        # Beads that must each stand for several stops are wider.
        spacing = usual_spacing(places) * float(np.sqrt(max(wanted / n_beads, 1.0)))
        spacing *= LARGE_NARROWING if self._large else 1.0
        tours = Tours(
            **vars(super().initial_mixture(means)),
            beads=loops(means[:, :2], depots, spacing / 2, n_beads),
            depots=depots,
            shares=np.empty(0),
            sigma=FIRST_SIGMA * spacing,
            feature_sigma=float(np.sqrt(self.variances.mean())) / n_rings ** (1 / n_features),
            began=clock.now(),
        )
        return restrung(tours, self.options.held_means, self._large)

    def restored(self, mixture: Mixture, further: Mapping[str, FloatArray]) -> Tours:
        beads, depots, shares = further["beads"], further["depots"], further["shares"]
        sigma, feature_sigma = float(further["sigma"]), float(further["feature_sigma"])
        n_rings, n_beads = len(mixture.weights), shares.shape[-1]
        shapes = (n_rings, n_beads, 2), (n_rings, 2), (n_rings, n_beads)
        if (beads.shape, depots.shape, shares.shape) != shapes:
            raise ValueError("a step's rings do not match its territories")
        if min(sigma, feature_sigma) < 1e-100 or shares.min() < 1e-15 or shares.sum() > 1.001:
            raise ValueError("a step's beads have widths or weights that are out of range")
        summary = mixture.weights, mixture.means, mixture.covariances
        progress = float(further["progress"])
        return Tours(*summary, beads, depots, shares, sigma, feature_sigma, progress)

    def price_solver(self, prices: FloatArray) -> PriceSolver:
        return SoftAssignment(self.sample, prices, PRICE_TOLERANCE, self.options.deadline)

    def e_step(self, mixture: Mixture, solver: PriceSolver) -> Memberships:
        """Prices act on whole rings. Then each stop's share of a ring is split among its beads."""
        tours, components = _tours(mixture), self.components(mixture)
        found = solver(components)
        pulls = self.sample.pulls(components, found.prices)
        counts = np.ascontiguousarray(pulls[..., 0])
        centres = tours.beads + pulls[..., 1:] / np.where(counts > 0, counts, 1.0)[..., None]
        sums = BeadStatistics(**vars(found.statistics), bead_counts=counts, bead_centres=centres)
        return replace(found, statistics=sums, remainder=found.remainder + sums.misfit(tours))

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The beads, and then the weights, means and variances that describe each ring's stops."""
        assert isinstance(statistics, BeadStatistics)
        mixture = update_weights(self._update_beads(_tours(mixture), statistics), statistics)
        mixture = update_means(mixture, statistics, self.options.held_means)
        return update_covariances(mixture, statistics, Diagonal(), self.spread)

    def amended(self, mixture: Mixture, changes: dict[str, Any]) -> Mixture:
        """Where a user's update moves a mean, the ring's beads move with it."""
        tours, means = _tours(mixture), changes["means"]
        return replace(tours, means=means, beads=tours.beads + (means - tours.means)[:, None, :2])

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        sums = memberships.statistics
        assert isinstance(sums, BeadStatistics)
        return super().objective(mixture, memberships) - sums.misfit(_tours(mixture))

    def log_prior(self, mixture: Mixture) -> float:
        tours = _tours(mixture)
        return -self._tension / tours.sigma * float(legs(tours.paths, SLACK * tours.sigma).sum())

    def annealing(self, mixture: Mixture) -> bool:
        return _tours(mixture).progress < 1

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return not self.annealing(before) and bool(abs(rise) < SETTLED * self.sample.weights.sum())

    def next_stage(self, mixture: Mixture, iteration: int, converged: bool) -> Stage | None:
        tours = _tours(mixture)
        if not self.annealing(tours):
            return None
        progress = next_progress(tours, iteration, len(self.sample.points), self.options)
        fall = (LAST_SIGMA / FIRST_SIGMA) ** (progress - tours.progress)
        narrower = replace(tours, sigma=tours.sigma * fall, progress=progress)
        note = f"The beads narrow to σ = {number(narrower.sigma)}, and are spaced anew."
        return Stage(restrung(narrower, self.options.held_means, self._large), note)

    def _update_beads(self, tours: Tours, sums: BeadStatistics) -> Tours:
        """Each bead is drawn to its stops, and by springs to its two neighbours.

        A leg of length g becomes a spring of stiffness tension × σ / g, whose energy touches the
        leg's cost there and is above it elsewhere.
        """
        grips, targets, paths = sums.bead_counts.copy(), sums.bead_centres.copy(), tours.paths
        for ring, place in self.options.held_means.items():
            bead = nearest_bead(tours.beads[ring], place)
            grips[ring, bead], targets[ring, bead] = _PINNED * self._tension, place[:2]
        springs = self._tension * tours.sigma / legs(paths, SLACK * tours.sigma)
        stride = STRIDE if self.annealing(tours) else 1.0
        beads = tours.beads + stride * (at_rest(paths, springs, grips, targets) - tours.beads)
        return replace(tours, beads=beads, counts=sums.bead_counts)


def usual_spacing(places: FloatArray) -> float:
    """How far it usually is from an address to its tenth neighbour."""
    places = np.unique(places, axis=0)
    measured = places[:: len(places) // _MEASURED_PLACES + 1]
    gaps = KDTree(places).query(measured, k=[min(NEIGHBOUR + 1, len(places))])[0]
    return float(np.median(gaps)) or 1.0


def next_progress(tours: Tours, iteration: int, n_stops: int, options: FitOptions) -> float:
    """How far the annealing should be after this many iterations.

    What is left of it is shared evenly among the iterations that are left.
    """
    planned = int(np.clip(PLANNED_WORK // n_stops, *PLANNED_ITERATIONS))
    allowed = min(planned, options.max_iter - min(SETTLING, options.max_iter // 4))
    if options.deadline is not None:
        pace = max(clock.now() - tours.began, 1e-9) / iteration
        in_time = int((options.deadline - tours.began) / pace) - SETTLING
        allowed = min(allowed, max(in_time, FEWEST_ITERATIONS))
    left = max(allowed - iteration, 0)
    return 1 - (1 - tours.progress) * left / (left + 1)


def _tours(mixture: Mixture) -> Tours:
    assert isinstance(mixture, Tours)
    return mixture
