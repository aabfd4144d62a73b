"""Starting means for a city whose centre needs more territories than k-means++ gives it.

k-means++ spreads means over the area; a capacity wants them where the load is. EM mends a local
mismatch in a few steps. Across hundreds of territories it would take thousands, and meanwhile the
prices would push stops far from home.
"""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.capacity import tightest
from roundsman.mixture.models import Model

# The share of the load that does not fit its nearest mean, times √K, is roughly how many
# territories' widths the prices would have to push it. EM is left to mend this many.
MENDABLE = 1.5
STOPS_PER_MEAN = 200  # enough to place a cut


def spread_by_load(model: Model, means: FloatArray, random: np.random.Generator) -> FloatArray:
    """These means if little load lacks room near them, or else the centres of even slices of it."""
    sample, n_territories = model.free_sample, len(means)
    limit = tightest(model.sample.constraints.limits)
    if limit is None:
        return means
    capacities = limit.upper_for(np.arange(n_territories))
    needs = limit.values / capacities.mean()
    cells = sample.rank(model.distances(means), np.empty((0, n_territories)), 1).territories[:, 0]
    fills = np.bincount(cells, needs, n_territories)
    if np.maximum(fills - 1, 0).sum() / np.sqrt(n_territories) <= MENDABLE:
        return means
    # The room that the load leaves over stays where k-means++ put it.
    room = np.maximum(1 - fills, 0) + 1e-9
    spare = room * max(n_territories - needs.sum(), 1e-6) / room.sum()
    claims = needs + spare[cells] / np.bincount(cells)[cells]
    stride = max(len(claims) // (STOPS_PER_MEAN * n_territories), 1)
    stops = np.arange(0, len(claims), stride)
    return np.array(_slice(sample.points, claims, stops, capacities, random))


def _slice(
    points: FloatArray,
    claims: FloatArray,
    stops: IntArray,
    capacities: FloatArray,
    random: np.random.Generator,
) -> list[FloatArray]:
    """Cut the stops roughly across their length, in proportion to the two sides' capacities."""
    own = points[stops]
    centre = own.mean(axis=0)
    if len(capacities) == 1 or len(stops) == 1:
        return [centre] * len(capacities)
    own -= centre
    direction = random.normal(size=len(centre))
    for _ in range(2):  # each round turns it towards the longest axis
        direction = own.T @ (own @ direction)
        direction /= np.abs(direction).max() or 1.0
    stops = stops[np.argsort(own @ direction, kind="stable")]
    half, running = len(capacities) // 2, np.cumsum(claims[stops])
    wanted = running[-1] * capacities[:half].sum() / capacities.sum()
    cut = min(np.searchsorted(running, wanted * (1 - 1e-9)) + 1, len(stops) - 1)
    near = _slice(points, claims, stops[:cut], capacities[:half], random)
    return near + _slice(points, claims, stops[cut:], capacities[half:], random)
