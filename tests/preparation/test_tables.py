"""Tables of distances and times, from labels to legs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist

import roundsman
from roundsman import InputError, Stops
from roundsman.model.travel import TableTravel
from roundsman.planning.arguments import make_settings
from roundsman.preparation.preparing import describe

INPUTS = Path(__file__).parents[1] / "planning" / "inputs"
MATRIX = pd.read_csv(INPUTS / "depot_matrix.csv", index_col=0)
LABELS = ["1", "2", "3", "depot"]


def job(stops, **settings):
    return describe(stops, make_settings(stops, **settings))


def leg_to_first_stop(problem):
    return problem.travel.distances(len(problem.stops), 0), problem.stops.ids[0]


def test_a_stop_that_is_made_the_depot_takes_its_own_row():
    table = pd.read_csv(INPUTS / "depot_stops.csv")[1:]
    table["type"] = np.where(table["id"] == "K014", "depot", "stop")
    length, stop = leg_to_first_stop(job(roundsman.read_stops(table), matrix=MATRIX))
    assert length == MATRIX.loc["K014", stop]


def test_a_typed_depot_takes_the_row_of_the_stop_there_or_gets_a_warning():
    stops = roundsman.read_stops(INPUTS / "depot_stops.csv")
    at_k014 = stops.coordinates[stops.ids == "K014"][0]
    length, stop = leg_to_first_stop(job(stops, matrix=MATRIX, depot=at_k014))
    assert length == MATRIX.loc["K014", stop]
    assert "row 'depot' of the matrix" in job(stops, matrix=MATRIX, depot=(52.42, 4.93)).notices[-1]
    assert job(stops, matrix=MATRIX, depot=stops.depot).notices == ()


@pytest.mark.parametrize("unit", [1e-3, 1, 1000])
def test_a_depot_that_really_is_far_away_stays_open(unit):
    places = np.array([(500, 0), (500, 1), (500, -1), (0, 0)])
    matrix = pd.DataFrame(cdist(places, places).round() * unit, LABELS, LABELS)
    problem = job(Stops.from_arrays(places[:3]), matrix=matrix, depot=(0, 0))
    assert not problem.travel.has_closed_legs


def test_times_give_a_clock_and_close_legs_for_distances_too():
    stops = Stops.from_arrays([(1, 0), (2, 0), (3, 0)])
    times = pd.DataFrame(np.full((4, 4), 7.0), LABELS, LABELS)
    times.loc["1", "2"], times.loc["2", "3"] = np.nan, 99_999
    for more in ({}, {"matrix": times.notna() * 0 + 2}):
        travel = job(stops, times=times, depot=(0, 0), speed=1, **more).travel
        assert travel.minutes(np.arange(4), np.array([1, 2, 0, 3])).tolist() == [np.inf] * 2 + [
            7,
            0,
        ]
        assert travel.distances(np.arange(3), np.array([1, 2, 0])).tolist() == [np.inf] * 2 + [2]
        assert np.isfinite(travel.passable().distances(0, 1) + travel.passable().minutes(0, 1))


def test_dimacs_cuts_each_leg_and_its_time():
    travel = job(Stops.from_arrays([(2, 2)]), depot=(0, 0), dimacs=True, speed=60).travel
    assert (travel.distances(0, 1), travel.minutes(0, 1)) == pytest.approx((2.8, 2.8))


@pytest.mark.parametrize("cell", [-1, "far"])
def test_a_cell_that_is_no_length_is_refused(cell):
    times = pd.DataFrame(np.ones((4, 4)), LABELS, LABELS, dtype=object)
    times.loc["2", "depot"] = cell
    with pytest.raises(InputError, match="table of times has no usable value from 2 to depot"):
        job(Stops.from_arrays([(1, 0), (2, 0), (3, 0)]), times=times)


def test_least_ways_are_shortest_paths():
    random = np.random.default_rng(0)
    table = np.where(random.random((12, 12)) < 0.8, np.inf, random.uniform(1, 9, (12, 12)))
    np.fill_diagonal(table, 0)
    travel, shortest = TableTravel(table), floyd_warshall(table)
    np.testing.assert_allclose(travel.shortest_ways(table[3], travel.distances), shortest[3])
