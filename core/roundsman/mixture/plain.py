"""EM under a capacity, in plain NumPy, to be read. A test holds the fast code equal to it.

Shapes: points (N, D), demand (N,), memberships (N, K), and capacity and prices (K,).
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import multivariate_normal

from roundsman._support.arrays import FloatArray
from roundsman.mixture.parameters import Mixture


def log_joint(points: FloatArray, mixture: Mixture) -> FloatArray:
    """log p_ik = log φ_k + log N(x_i | μ_k, Σ_k)."""
    gaussians = map(multivariate_normal, mixture.means, mixture.covariances)
    return np.column_stack([g.logpdf(points) for g in gaussians]) + np.log(mixture.weights)


def find_prices(log_p: FloatArray, demand: FloatArray, capacity: FloatArray) -> FloatArray:
    """The λ ≥ 0 that minimise the dual of F. Its gradient is the room left in each territory."""

    def dual(prices: FloatArray) -> tuple[float, FloatArray]:
        scores = log_p - np.outer(demand, prices)
        loads = demand @ softmax(scores, axis=1)
        return float(logsumexp(scores, axis=1).sum() + prices @ capacity), capacity - loads

    bounds = [(0, None)] * len(capacity)
    return np.asarray(minimize(dual, np.zeros(len(capacity)), jac=True, bounds=bounds, tol=0).x)


def e_step(log_p: FloatArray, demand: FloatArray, prices: FloatArray) -> FloatArray:
    """q_ik ∝ p_ik exp(−λ_k w_i). At prices of zero, this is Bayes' rule."""
    return np.asarray(softmax(log_p - np.outer(demand, prices), axis=1))


def m_step(points: FloatArray, memberships: FloatArray) -> Mixture:
    """Each territory's share of the stops, and their weighted mean and covariance."""
    counts = memberships.sum(axis=0)
    means = memberships.T @ points / counts[:, None]
    covariances = [np.atleast_2d(np.cov(points.T, aweights=q, bias=True)) for q in memberships.T]
    return Mixture(counts / len(points), means, np.array(covariances))


def iterations(
    points: FloatArray, demand: FloatArray, capacity: FloatArray, mixture: Mixture
) -> Iterator[tuple[Mixture, FloatArray, float]]:
    """Yield the mixture, the prices and F after each E-step, without end."""
    while True:
        log_p = log_joint(points, mixture)
        prices = find_prices(log_p, demand, capacity)
        memberships = e_step(log_p, demand, prices)
        yield mixture, prices, np.sum(memberships * log_p - xlogy(memberships, memberships))
        mixture = m_step(points, memberships)
