"""The conjugate prior on covariances, for ``prior_strength`` and for the compact mixture."""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray


class CovariancePrior(NamedTuple):
    """An inverse Wishart: as if each territory had ``strength`` more stops, spread as its mode.

    log prior = −ν/2 Σ_k (log det Σ_k + tr Ψ_k Σ_k⁻¹), up to a constant.
    """

    strength: float  # ν
    modes: FloatArray  # (K, D, D) Ψ

    def log_density(self, covariances: FloatArray) -> float:
        """Measured from the mode, so that it is never above zero and has no unit."""
        traces = np.einsum("kdd->", np.linalg.solve(covariances, self.modes))
        log_ratios = np.linalg.slogdet(covariances)[1] - np.linalg.slogdet(self.modes)[1]
        n_territories, n_features, _ = covariances.shape
        return float(-self.strength / 2 * (traces + log_ratios.sum() - n_territories * n_features))
