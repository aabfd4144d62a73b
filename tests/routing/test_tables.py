"""Tables of distances: closed and huge legs, one-way streets, and a table that is too large."""

import itertools
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pytest

from roundsman.errors import NoPlanError
from roundsman.model.travel import TableTravel
from roundsman.routing import distances, improving, tour
from roundsman.routing.touring import shortest_round
from tests.routing.jobs import scattered, sectors, solved


def tabled(count, **fields):
    """A problem, and its straight lines made up to 40% longer, each way apart."""
    problem = scattered(count, **fields)
    places = np.arange(count + 1)
    table = problem.travel.distances(places[:, None], places)
    return problem, table * np.random.default_rng(0).uniform(1, 1.4, table.shape)


@pytest.mark.parametrize("cell", [1e9, 2.0**63, np.finfo(float).max, np.inf])
def test_one_huge_cell_does_not_harm_the_plan(cell):
    problem, table = tabled(12, vehicles=4, capacity=20)
    lengths = []
    for length in (9999, cell):
        table[-1, 3] = length
        lengths.append(solved(replace(problem, travel=TableTravel(table))).distance)
    assert lengths[1] == pytest.approx(lengths[0])


def ring(count, **fields):
    problem, order = scattered(count, **fields), np.random.default_rng(0).permutation(count + 1)
    table = np.where(np.eye(count + 1), 0.0, np.inf)
    table[order, np.roll(order, -1)] = 1.0
    return replace(problem, travel=TableTravel(table))


@pytest.mark.parametrize("tidiness", [0, 0.3, 1])
def test_the_only_open_round_is_found_though_a_vehicle_stays_idle(tidiness):
    problem = ring(14, vehicles=2, tidiness=tidiness)
    assert solved(problem, sectors(problem, 2)).distance == 15


def test_a_tour_avoids_closed_legs():
    problem = ring(8, vehicles=1)
    path = problem.path(0, tour(problem, np.arange(8)))
    assert problem.travel.distances(path[:-1], path[1:]).sum() == 9


def test_a_closed_leg_is_never_driven():
    with pytest.raises(NoPlanError, match="closed legs"):
        solved(ring(6, vehicles=2, capacity=25))


@dataclass(frozen=True, eq=False)
class OnDemand(TableTravel):
    on_demand: ClassVar[bool] = True
    asked: list = field(default_factory=list)

    def _unrounded(self, start, end):
        self.asked.append(np.broadcast(start, end).size)
        return super()._unrounded(start, end)


@pytest.mark.parametrize("shift", [{}, {"max_shift_minutes": 230}])
def test_without_a_whole_table_only_regions_are_asked_for(shift, monkeypatch):
    for module in (distances, improving):
        monkeypatch.setattr(module, "LARGEST_LOOKUP", 70)
    monkeypatch.setattr(distances, "_SAMPLE", 30)
    problem, table = tabled(200, capacity=70, speed=60, **shift)
    whole = solved(replace(problem, travel=TableTravel(table, speed=60)), iterations=30_000)
    travel = OnDemand(table, speed=60)
    monkeypatch.setattr(improving, "_ROUND_EFFORT", 25)
    plan = solved(replace(problem, travel=travel), iterations=30_000)
    assert max(travel.asked) < 100**2
    assert plan.distance < 1.04 * whole.distance


@pytest.mark.parametrize("seed", range(4))
def test_the_polish_finds_the_shortest_one_way_round(seed):
    table = np.random.default_rng(seed).uniform(1, 100, (8, 8))
    legs = distances.Distances.of(scattered(7, matrix=table), np.arange(7), [0], timed=False)
    paths = np.pad(list(itertools.permutations(range(7))), ((0, 0), (1, 1)), constant_values=7)
    found = shortest_round(legs, 200, ordered=True)
    assert legs.along(found).sum() == pytest.approx(table[paths[:, :-1], paths[:, 1:]].sum(1).min())


def test_more_kicks_never_lengthen_a_one_way_round():
    problem, table = tabled(120)
    problem = replace(problem, travel=TableTravel(table))
    legs = distances.Distances.of(problem, np.arange(120), [0], timed=False)
    rounds = [shortest_round(legs, kicks, ordered=True) for kicks in range(0, 200, 10)]
    lengths = [legs.along(order).sum() for order in rounds]
    assert sorted(rounds[-1]) == list(range(120))
    assert (np.diff(lengths) < 1e-9).all()
    assert lengths[-1] < lengths[0]
