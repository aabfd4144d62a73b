"""How fast σ falls: in a planned number of iterations, or in fewer when the budget is short."""

import numpy as np
from scipy.spatial import KDTree

from roundsman._support import clock
from roundsman._support.arrays import FloatArray
from roundsman.mixture.models.tours.parameters import Tours
from roundsman.mixture.options import FitOptions

FIRST_SIGMA, LAST_SIGMA = 1.0, 0.1  # in `spacing`s
NEIGHBOUR = 10
# A small job gains from more iterations, and a large one should not keep its user waiting.
PLANNED_WORK, PLANNED_ITERATIONS = 120_000, (40, 60)  # in stops × iterations; the least and most
FEWEST_ITERATIONS = 6  # however late it is
SETTLING = 4  # iterations that are kept for the last σ
_MEASURED_PLACES = 2000


def spacing(places: FloatArray) -> float:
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
