"""The reason for leaving a stop out names what really keeps it out."""

import numpy as np
import pandas as pd
import pytest

from roundsman import read_fleet, read_stops
from roundsman.advice import move_stops
from roundsman.advice.effects import obeying_only, rule_names
from roundsman.model.trips import Route
from roundsman.planning.arguments import make_settings
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.rules.conflicts import title

# Either of the two vehicles could serve C alone. The first serves A, and the second B.
STOPS = b"""id,x,y,demand,volume,opens,closes
depot,0,0,,,,
A,10,0,1,2,08:10,08:15
B,-10,0,1,2,08:10,08:15
C,0,10,1,2,08:10,08:15
"""
ROOMY = {"vehicles": 2, "capacity": 50, "speed": 60, "leave_out": True}
ROOMY |= {"waive": ("opens", "closes")}
CASES = {
    "capacity": {"capacity": 1},
    "max distance": {"max_distance": 25},
    "shift": {"max_shift_minutes": 25},
    "windows": {"waive": ()},
    "sum(volume) <= 3": {"rules": "sum(volume) <= 3"},
    "apart A, B, C": {"rules": "apart A, B, C"},
    "day's distance": {"fleet": read_fleet(pd.DataFrame({"count": [2], "max_distance": [25]}))},
}
ROUTES = [Route(0, np.array([0])), Route(1, np.array([1]))]


def job_with(**settings):
    stops = read_stops(STOPS, geographic=False)
    return describe(stops, make_settings(stops, **ROOMY | settings))


@pytest.mark.parametrize("name", CASES)
def test_lifting_what_is_blamed_lets_the_stop_in(name):
    job = job_with(**CASES[name])
    plan = judge(job, ROUTES)
    assert plan.reasons == {2: f"at best it would break {title(name)} on Vehicle 1"}
    assert not move_stops(plan, [2], vehicle=1).legal
    lifted = judge(obeying_only(job, set(rule_names(job)) - {name}), ROUTES)
    assert move_stops(lifted, [2], vehicle=1).legal


def test_nothing_is_blamed_while_a_vehicle_or_a_trip_is_free():
    for more in ({"vehicles": 3}, {"trips": 2}):
        plan = judge(job_with(max_distance=25, **more), ROUTES)
        assert plan.reasons == {2: "the search found no place for it"}
