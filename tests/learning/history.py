"""Made-up days of orders whose true rates are known."""

import numpy as np
import pandas as pd

JOB = {"vehicles": 4, "capacity": 60, "depot": (0, 0)}


def orders(n_days, seed=0, first=0):
    """About 40 orders a day, from the same 100 customers in three villages whatever the seed."""
    town = np.random.default_rng(1)
    villages = np.array([(300, 0), (-200, 250), (-150, -300)])
    places = (villages[np.arange(100) % 3] + town.normal(0, 70, (100, 2))).round()
    often, random, days = town.beta(1.2, 1.8, 100), np.random.default_rng(seed), []
    for day in range(first, first + n_days):
        who = np.flatnonzero(random.random(100) < often * random.lognormal(0, 0.08))
        cells = {
            "date": str(np.datetime64("2026-03-02") + np.timedelta64(day, "D")),
            "customer": [f"Shop {number}" for number in who],
            "phone": [f"555-01{number:02}" for number in who],
            "x": places[who, 0],
            "y": places[who, 1],
            "kg": random.integers(1, 7, len(who)),
        }
        days.append(pd.DataFrame(cells))
    table = pd.concat(days, ignore_index=True)
    return table.assign(id=[f"O{first}-{row}" for row in table.index])
