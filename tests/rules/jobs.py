"""Small jobs for the tests of rules."""

import numpy as np
import pandas as pd

import roundsman
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.rules import read_rulebook
from roundsman.settings import Settings

SHOP = pd.DataFrame(
    {
        "id": ["A1", "A2", "A3", "B 4", "B5", "007"],
        "x": [-10, -11, -10, 10, 11, 10],
        "y": [0, 0, 1, 0, 0, 1],
        "kg": [5, 5, 4, 3, 3, 0],
        "kind": ["frozen", "dry", "Frozen ", "dry", "chilled", ""],
        "box size": ["1.5", "2", "", "0.5", "1", "1"],
        "postcode": ["01", "01", "02", "1", "03", "03"],
    }
)


def shop():
    """Three stops west of (0, 0) and three east of it."""
    return roundsman.read_stops(SHOP, id="id", x="x", y="y", demand="kg", geographic=False)


def rulebook(rules, stops, vehicles):
    """For so many vehicles without names, or any number if None."""
    return read_rulebook(rules, stops, Fleet.of(Vehicle(trips=None), vehicles))


def shop_plan(trips, rules="", **settings):
    """The judged plan in which vehicle v + 1 drives the stops ``trips[v]`` in that order."""
    problem = describe(shop(), Settings(depot=(0, 0), rules=(rules,), **settings))
    return judge(problem, [Route(v, np.array(stops), v) for v, stops in enumerate(trips)])


def town(n_stops, seed=0):
    """Stops scattered over a square, with a few columns for rules to speak of."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 100, (2, n_stops)).round(2)
    table = {
        "id": [f"S{number}" for number in range(1, n_stops + 1)],
        "x": x,
        "y": y,
        "demand": random.integers(1, 10, n_stops),
        "volume": random.integers(1, 6, n_stops) / 10,
        "kind": random.choice(["dry", "frozen"], n_stops, p=[0.9, 0.1]),
        "postcode": [f"P{int(a // 25)}{int(b // 25)}" for a, b in zip(x, y, strict=True)],
        "bank": np.where(x < 50, "west", "east"),
        "floor": random.integers(0, 6, n_stops),
    }
    return roundsman.read_stops(pd.DataFrame(table), demand="demand", geographic=False)
