"""The scout that searches for a model, and the many starts that it sets out from.

K-means finds round groups of one size, in whatever units it is given. So the starts measure
distance in three ways: in the rows' own units, with each feature standardised, and whitened.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward

from roundsman._support.arrays import FloatArray
from roundsman.assignment.sample import make_sample
from roundsman.mixture.models.base import Model
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.rivals import Rivals, Scout
from roundsman.mixture.seeding import POOL, kmeans_plus_plus, pool_of_candidates

_TREE_ROWS = 400, 2500  # the fewest and the most; Ward's tree takes time as their square
_SEEDED_ROWS = 2000, POOL
_KMEANS_ITERATIONS = 5
_GENTLE_ITERATIONS = 5


def make_scout(model: Model) -> Scout:
    """On the model's different rows in order, or on a sample of very many."""
    points, weights = pool_of_candidates(model.sample, model.scouted_weights())
    options = model.scouted_options()
    return Scout(make_sample(points, options.n_components, weights, options.threads), options)


def many_starts(
    scout: Scout, sizes: Sequence[int], n_each: int, random: np.random.Generator
) -> Rivals:
    """So many starts with each number of components.

    The first three are from Ward's tree and the others from k-means++. K-means tidies them all.
    Every other one then climbs with diagonal covariances, since in many dimensions full ones cling
    to the rows that they begin with.
    """
    metrics = np.diag(scout.variances), scout.whole_covariance, np.eye(len(scout.variances))
    seeds = []
    for place in range(n_each):
        metric = metrics[place % 3]
        factor = np.linalg.cholesky(metric)
        most = np.clip(10 * max(sizes), *(_TREE_ROWS if place < 3 else _SEEDED_ROWS))
        rows = np.sort(random.permutation(len(scout.sample.points))[:most])
        points, weights = scout.sample.points[rows], scout.sample.sample_weight[rows]
        points = np.einsum("de,ne->nd", np.linalg.inv(factor), points)
        if place < 3 and len(points) > 1:
            tree = ward(points)
            found = [_centres(points, fcluster(tree, size, "maxclust"), size) for size in sizes]
        else:
            drawn = kmeans_plus_plus(points, weights, max(sizes), random)
            found = [drawn[:size] for size in sizes]
        for means in found:
            covariances = np.broadcast_to(metric, (len(means), *metric.shape))
            seeds.append(
                Mixture(np.full(len(means), 1 / len(means)), means @ factor.T, covariances)
            )
    kmeans = scout.under(fixed=("weights", "covariances"), covariance_type="full", tol=0.0)
    kmeans.hard = True
    rivals = kmeans.climb(Rivals.of(seeds), _KMEANS_ITERATIONS)
    rivals = kmeans.under(fixed=(), prior_strength=0.1 * scout.row_weight).climb(rivals, 1)
    gentle, upright = rivals.tags // len(sizes) % 2 == 0, scout.under(covariance_type="diag")
    eased = upright.climb(upright.adopted(rivals.take(gentle)), _GENTLE_ITERATIONS)
    return eased.joined(rivals.take(~gentle)).afresh()


def _centres(points: FloatArray, labels: NDArray[np.int32], size: int) -> FloatArray:
    """(size, D) the mean of each label's points. Where ties left too few labels, some repeat."""
    members = labels == np.resize(np.unique(labels), size)[:, None]
    return np.asarray(np.einsum("kn,nd->kd", members / members.sum(axis=1, keepdims=True), points))
