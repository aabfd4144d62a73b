"""The fourteen covariance models of Celeux and Govaert (1995), under the names that mclust uses.

Σ_k = λ_k D_k A_k D_kᵀ has a volume λ, a shape A and axes D. A name has one letter for each, in that
order: E if it is equal for all components, V if it varies, and I if it is the identity.
"""

from dataclasses import dataclass

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.m_step import CONDITION, Covariance, Diagonal, Spherical, Spread, Tied
from roundsman.mixture.parameters import Groups

FOURTEEN = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
SYNONYMS = {"VVV": "full", "EEE": "tied", "VVI": "diag", "VII": "spherical"}  # scikit-learn's
_TURNS = 2  # that a shared shape and the volumes take in one M-step


@dataclass(frozen=True)
class Decomposed(Covariance):
    """Any of the ten models that scikit-learn lacks: first the axes, then the variances along them.

    Five have no closed form. Their parts are improved in turn, from the previous covariances.
    """

    name: str

    def __post_init__(self) -> None:
        form = f"of the form {self.name}"
        vars(self).update(
            diagonal=self.name[2] == "I", own_ellipse=self.name[1:] == "VV", form=form
        )

    def estimate(
        self,
        own: FloatArray,
        weights: FloatArray,
        spread: Spread,
        groups: Groups | None = None,
        previous: FloatArray | None = None,
    ) -> FloatArray:
        groups = groups or Groups.one(len(own))
        shares = groups.shares(weights)
        bounded = (Diagonal() if self.diagonal else Covariance()).estimate(own, weights, spread)
        last = bounded if previous is None else previous
        axes = self._axes(bounded, shares, groups, last)
        variances = self._variances(_along(axes, bounded), shares, groups, last)
        fitted = np.asarray((axes * variances[:, None]) @ axes.mT)
        np.einsum("kdd->kd", fitted)[:] *= 1 + 1 / CONDITION  # so that rounding leaves it definite
        if previous is None or np.einsum("kdd->kd", bounded == own).all():
            return fitted
        # Bounding the rows' covariances, and not the result, keeps the form but need not raise F.
        rise = groups.pooled(shares, _misfit(previous, own) - _misfit(fitted, own))
        return np.where(rise[:, None, None] >= 0, fitted, previous)

    def count(self, n_territories: int, n_features: int) -> int:
        copies = {"I": 0, "E": 1, "V": n_territories}
        sizes = 1, n_features - 1, n_features * (n_features - 1) // 2
        return sum(copies[letter] * size for letter, size in zip(self.name, sizes, strict=True))

    def _axes(
        self, own: FloatArray, shares: FloatArray, groups: Groups, last: FloatArray
    ) -> FloatArray:
        """(K, D, D) with an axis in each column."""
        if self.diagonal:
            return np.broadcast_to(np.eye(own.shape[1]), own.shape)
        if self.name[2] == "V":  # in order of length, which pairs them best with a shared shape
            return np.linalg.eigh(own).eigenvectors
        if self.name[1] == "E":
            return groups.each(np.linalg.eigh(groups.sum(shares / _volumes(last), own))[1])
        # The previous axes are those of any blend. An uneven one leaves no two equally long.
        blend = groups.sum(np.sqrt(2.0 + groups.places) / np.einsum("kdd->k", last), last)
        axes = np.linalg.eigh(blend).eigenvectors
        pulls = shares[:, None] / _along(groups.each(axes), last).clip(1e-300)
        return groups.each(_rotated(axes, own, pulls, groups))

    def _variances(
        self, found: FloatArray, shares: FloatArray, groups: Groups, last: FloatArray
    ) -> FloatArray:
        """(K, D) the best of this volume and shape, given the rows' own along the same axes."""
        match self.name[:2]:
            case "EI":
                return groups.pooled(shares, found.mean(axis=1))[:, None] * np.ones(found.shape)
            case "EE":
                return groups.pooled(shares, found)
            case "EV":
                volumes = np.exp(np.log(found).mean(axis=1))
                return np.asarray(found * (groups.pooled(shares, volumes) / volumes)[:, None])
            case "VE":
                volumes = _volumes(last)
                for _ in range(_TURNS):
                    shape = groups.pooled(shares / volumes, found)
                    volumes = (found / shape).mean(axis=1)
                return np.asarray(volumes[:, None] * shape)
        return found


def _along(axes: FloatArray, matrices: FloatArray) -> FloatArray:
    """(K, D) the variance along each axis."""
    return np.asarray(np.einsum("kde,kde->ke", axes, matrices @ axes))


def _volumes(matrices: FloatArray) -> FloatArray:
    """(K,) λ = (det Σ)^(1/D)."""
    return np.asarray(np.exp(np.linalg.slogdet(matrices)[1] / matrices.shape[1]))


def _misfit(covariances: FloatArray, own: FloatArray) -> FloatArray:
    """(K,) log det Σ + tr S Σ⁻¹, which is what −2F has of each row of a component."""
    traces = np.einsum("kdd->k", np.linalg.solve(covariances, own))
    return np.asarray(np.linalg.slogdet(covariances)[1] + traces)


def _rotated(axes: FloatArray, own: FloatArray, pulls: FloatArray, groups: Groups) -> FloatArray:
    """Shared axes d_j with a lower Σ_kj pull_kj d_jᵀ S_k d_j, after Flury and Gautschi (1986).

    In the plane of two axes that sum is a sine wave, so the best angle is known. Each round turns
    pairs that share no axis, and the rounds together turn every pair once.
    """
    size = axes.shape[1]
    first, second = np.nonzero(np.tri(size, k=-1))
    for round_ in np.unique((first + second) % size):
        one, other = (each[(first + second) % size == round_] for each in (first, second))
        spread = groups.each(axes)
        seen, gaps = spread.mT @ own @ spread, pulls[:, other] - pulls[:, one]
        waves = np.stack([2 * seen[:, one, other], seen[:, one, one] - seen[:, other, other]], 1)
        sines, cosines = np.add.reduceat(waves * gaps[:, None], groups.firsts).swapaxes(0, 1)
        turn = np.exp(-0.5j * np.arctan2(sines, cosines))[:, None]
        turned = (axes[:, :, one] + 1j * axes[:, :, other]) * turn
        axes[:, :, one], axes[:, :, other] = turned.real, turned.imag
    return axes


COVARIANCES = {"full": Covariance(), "tied": Tied(), "diag": Diagonal(), "spherical": Spherical()}
COVARIANCES |= {
    name: COVARIANCES[SYNONYMS[name]] if name in SYNONYMS else Decomposed(name) for name in FOURTEEN
}
