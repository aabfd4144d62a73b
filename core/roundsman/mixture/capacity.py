"""Which of the limits does most to decide the territories' sizes."""

import numpy as np

from roundsman.model.constraints import Limit


def tightest(limits: tuple[Limit, ...]) -> Limit | None:
    """Of the limits that act like a capacity, the one with the least room to spare."""
    capacities = [
        limit
        for limit in limits
        if limit.values.min() >= 0 and limit.upper.min() > 0 and limit.upper.max() < np.inf
    ]
    return max(capacities, key=lambda limit: limit.values.sum() / limit.upper.mean(), default=None)
