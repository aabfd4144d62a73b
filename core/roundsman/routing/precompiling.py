"""Compiling the search in a second process, while EM runs."""

from dataclasses import replace
from functools import cache

import numpy as np

from roundsman._support.compiled.background import call_in_background
from roundsman._support.compiled.caching import awaits_compiling
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel
from roundsman.routing.instance import Instance
from roundsman.routing.repairing import loaded
from roundsman.routing.search.annealing import advance
from roundsman.routing.search.arrays import DaySearch, Search
from roundsman.routing.solution import Solution


@cache
def compile_in_background(has_day: bool) -> None:
    """Start on the search of a plain job or of a working day, unless it is on disk already."""
    if awaits_compiling(advance, DaySearch if has_day else Search):
        call_in_background(compile_search, has_day)


@cache
def compile_search(has_day: bool = False) -> None:
    """Compile the search's loop here, or load it from disk."""
    places = np.array([(1.0, 0), (2, 1), (0, 3), (4, 4), (3, 0), (0, 0)])
    stops, travel = Stops.from_arrays(places[:-1]), StraightTravel(places, geographic=False)
    depots, service = (Depot("", (0.0, 0.0)),), np.zeros(len(stops))
    problem = Problem(stops=stops, depots=depots, fleet=Fleet(), travel=travel, service=service)
    problem = replace(problem, objective="cost" if has_day else "distance")
    one_trip = Solution.of([np.arange(len(stops))], np.array([0]), np.array([-1]))
    loaded(Instance.of(problem, None), one_trip, 0)
