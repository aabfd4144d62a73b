"""EM for the mixture of tours (the elastic net of Durbin and Willshaw)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import number
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.rings import Rings
from roundsman.assignment.sample import Memberships, Sample
from roundsman.mixture.covariance import COVARIANCES
from roundsman.mixture.m_step import Update, update_covariances, update_means, update_weights
from roundsman.mixture.models.base import Model, PriceSolver, Stage
from roundsman.mixture.models.tours.parameters import Tours
from roundsman.mixture.models.tours.springs import relax, untangle
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture

FIRST_SIGMA, LAST_SIGMA = 1.5, 0.08  # of the distance to a tenth neighbour
TENSION = 0.5
SLACK = 0.01  # of σ
STAGES, ITERATIONS_PER_STAGE = 60, 2


@dataclass(frozen=True, eq=False)
class BeadStatistics(Statistics):
    grips: FloatArray  # (K, M) Σ q / σ² over each bead's stops
    targets: FloatArray  # (K, M, 2) their centre

    def misfit(self, beads: FloatArray) -> float:
        """Σ q |x − bead|² / 2σ², less the part that does not depend on the beads."""
        return float(np.einsum("km,kmd->", self.grips, np.square(beads - self.targets))) / 2


class ToursModel(Model):
    def __init__(self, sample: Sample, options: FitOptions) -> None:
        super().__init__(sample, options)
        places = np.unique(sample.points[:, :2], axis=0)
        tenth = KDTree(places).query(places, k=[min(11, len(places))])[0]
        self.spacing = float(np.median(tenth)) or 1.0

    def initial_mixture(self, means: FloatArray) -> Mixture:
        circles = super().initial_mixture(means)
        given = self.options.depots
        depot = self.sample.points[:, :2].mean(axis=0) if given is None else given
        depots = np.broadcast_to(depot, (len(means), 2))
        n_beads = int(np.clip(2 * len(self.sample.points) / len(means), 8, 60))
        east, north = (depots - means[:, :2]).T
        angles = np.arctan2(north, east)[:, None] + np.linspace(0, 2 * np.pi, n_beads + 2)[1:-1]
        loops = self.spacing / 2 * np.stack([np.cos(angles), np.sin(angles)], axis=2)
        beads, sigma = means[:, None, :2] + loops, FIRST_SIGMA * self.spacing
        return Tours(circles.weights, means, circles.covariances, beads, depots, sigma)

    def components(self, mixture: Mixture) -> Components:
        assert isinstance(mixture, Tours)
        n_rings, n_beads, _ = mixture.beads.shape
        n_features = mixture.means.shape[1]
        peaks = np.full(n_rings, -np.log(2 * np.pi * mixture.sigma**2 * n_rings))
        shares = np.full((n_rings, n_beads), 1 / n_beads)
        rings = Rings(mixture.beads, shares, np.full(len(self.sample.points), mixture.sigma))
        whitening = np.zeros((n_rings, n_features, n_features))
        return Components(peaks, mixture.means, whitening, rings=rings)

    def e_step(self, mixture: Mixture, solver: PriceSolver) -> Memberships:
        assert isinstance(mixture, Tours)
        components = self.components(mixture)
        found = solver(components)
        pulls = self.sample.pulls(components, found.prices)
        grips = pulls[..., 0]
        targets = mixture.beads + pulls[..., 1:] / np.maximum(grips, 1e-300)[..., None]
        statistics = BeadStatistics(**vars(found.statistics), grips=grips, targets=targets)
        remainder = found.remainder + statistics.misfit(mixture.beads)
        return replace(found, statistics=statistics, remainder=remainder)

    def updates(self) -> list[Update]:
        return [self._update_beads, update_weights, update_means, self._update_covariances]

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        assert isinstance(mixture, Tours)
        assert isinstance(memberships.statistics, BeadStatistics)
        length = np.hypot(mixture.gaps, SLACK * mixture.sigma).sum()
        cost = memberships.statistics.misfit(mixture.beads) + TENSION / mixture.sigma * length
        return super().objective(mixture, memberships) - float(cost)

    def next_stage(self, mixture: Mixture, iteration: int, converged: bool) -> Stage | None:
        assert isinstance(mixture, Tours)
        if mixture.progress >= 1 or iteration % ITERATIONS_PER_STAGE:
            return None
        progress = min(iteration / ITERATIONS_PER_STAGE / STAGES, 1.0)
        sigma = self.spacing * FIRST_SIGMA * (LAST_SIGMA / FIRST_SIGMA) ** progress
        paths = mixture.paths
        untangle(paths, np.empty(paths.shape[1] - 1))
        narrower = replace(mixture, beads=paths[:, 1:-1], sigma=sigma, progress=progress)
        return Stage(narrower, f"The beads narrow to σ = {number(sigma)}.")

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        assert isinstance(before, Tours)
        return before.progress >= 1 and rise < 1e-3 * self.sample.weights.sum()

    def log_likelihood(self, mixture: Mixture) -> float:
        no_prices = np.empty((0, len(mixture.weights)))
        return self.free_sample.sweep(self.components(mixture), no_prices).value

    def _update_beads(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        assert isinstance(mixture, Tours)
        assert isinstance(statistics, BeadStatistics)
        paths, sigma = mixture.paths, mixture.sigma
        grips, carried = np.ascontiguousarray(statistics.grips), np.empty(paths.shape[1] - 1)
        relax(paths, grips, statistics.targets, TENSION / sigma, SLACK * sigma, carried)
        return replace(mixture, beads=paths[:, 1:-1])

    def _update_covariances(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        return update_covariances(mixture, statistics, COVARIANCES["full"], self.floor, 0.0)
