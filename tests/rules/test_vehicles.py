"""Vehicles by name in rule lines, holds that go stale, and which columns the rules read."""

import numpy as np
import pandas as pd
import pytest

from roundsman import read_stops
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.rules import RuleError, limit, penalty, read_rulebook, rewriting, rule
from roundsman.rules.parser import HoldError
from tests.rules.jobs import shop

STOPS = shop()


def fleet_of(*names, **columns):
    table = pd.DataFrame({"name": names, **columns})
    return Fleet(tuple(Vehicle(name=name) for name in names), (1,) * len(names), table)


def allowed(line, fleet):
    (ban,) = read_rulebook(line, STOPS, fleet).constraints.bans
    return np.flatnonzero(ban.allowed).tolist()


NAMES = (
    *("Reefer", "Reefer", "Anna van Dijk", "May", "1", "4711", "7.5 tonner", "Vehicle B"),
    *("Vehicle 2", 'Al "Big" Ng, jr', "", "not", "2-3", "Zoë", "ann", "Ann", "#9", "O'Neil"),
)


@pytest.mark.parametrize(
    ("line", "vehicles"),
    [
        ("pin A1 to Reefer 2", [1]),
        ('pin A1 to "reefer  2"', [1]),
        ("pin A1 to Reefer", [0, 1]),
        ("pin A1 to vehicle Anna van Dijk", [2]),
        ("only May, Anna van Dijk or 7.5 tonner may take A1", [2, 3, 6]),
        ("only May may take A1", [3]),
        ("pin A1 to 1", [0]),
        ('pin A1 to "1"', [4]),
        ('pin A1 to "3"', [2]),
        ("pin A1 to 4711", [5]),
        ("pin A1 to Vehicle B", [7]),
        ("pin A1 to Vehicle 2", [1]),
        ("only 2-3 may take A1", [1, 2]),
    ],
)
def test_a_vehicle_is_taken_by_name_wherever_by_number(line, vehicles):
    assert allowed(line, fleet_of(*NAMES)) == vehicles


def test_the_word_written_for_a_vehicle_reads_back_as_that_vehicle():
    fleet = fleet_of(*NAMES)
    for vehicle in range(len(NAMES)):
        assert allowed(rewriting.access_line("A1", [vehicle + 1], fleet), fleet) == [vehicle]
    everyone = rewriting.access_line("A1", range(1, len(NAMES) + 1), fleet)
    assert allowed(everyone, fleet) == list(range(len(NAMES)))


def test_a_written_line_follows_its_vehicle_when_the_fleet_is_sorted():
    line = rewriting.access_line("A1", [2], fleet_of("Ann", "Bob", "Cy"))
    assert line == "pin A1 to Bob"
    assert allowed(line, fleet_of("Cy", "Ann", "Bob")) == [2]
    with pytest.raises(RuleError, match="No vehicle is called Bob"):
        allowed(line, fleet_of("Cy", "Ann"))


def test_a_notice_names_the_vehicles_that_rules_give_by_number():
    fleet = fleet_of("Cy", "Ann", "")
    (notice,) = read_rulebook("pin A1 to 2\nonly 1-3 may take A2", STOPS, fleet).notices
    assert "vehicle 1 is Cy and vehicle 2 is Ann." in notice
    assert read_rulebook("pin A1 to Ann\npin A2 to 3", STOPS, fleet).notices == ()


def test_two_of_a_vehicles_columns_both_bound_one_side():
    fleet = fleet_of("Cy", "Ann", shelves=["3", "9"], axle=["5", "4"])
    book = read_rulebook("vehicle.shelves >= sum(kg) <= vehicle.axle", STOPS, fleet)
    assert book.constraints.limits[0].upper.tolist() == [3, 4]


def test_the_rulebook_knows_which_columns_its_rules_read():
    def read(rules):
        book = read_rulebook(rules, STOPS, fleet_of("Cy", Volume=["3"], kind=["van"]))
        stops = [name for name in STOPS.table if book.reads_stop_column(name)]
        return stops, [name for name in ("Volume", "kind") if book.reads_fleet_column(name)]

    assert read('sum("Box Size") <= vehicle.volume  # kind') == (["box size"], ["Volume"])
    assert read('only vehicle.kind == "van" may take postcode == "kg"') == (["postcode"], ["kind"])
    assert read(limit(at_most=9)(lambda stops: stops.get("kg", np.ones(6)))) == (["kg"], [])
    assert read(rule(lambda trip: trip.postcode.nunique() - 2)) == (["postcode"], [])
    assert read(penalty(lambda stops, k: np.outer(stops.kg, range(k)))) == ([], [])
    assert read(None) == ([], [])


@pytest.mark.parametrize(
    ("stale", "words"),
    [
        ("hold 4 at 52.4, 4.9", "no territory 4 to hold"),
        ("Hold territory 2 at 48.85, 2.35  # Paris", "off the map, 4.* km from the nearest stop"),
        ("hold 2 at 300, 700", "latitude and longitude"),
    ],
)
def test_a_hold_without_its_territory_or_its_map_is_named_and_can_be_dropped(stale, words):
    stops = read_stops(pd.DataFrame({"lat": [52.37, 52.38, 52.36], "lon": [4.89, 4.9, 4.91]}))
    kept = "hold 3 at 52.09, 5.12\nsum(typo) <= 3\nhold on"  # a home 35 km away, and two mistakes
    with pytest.raises(HoldError, match=f"^Rules, line 1: .*{words}[^^]*$"):
        read_rulebook(stale, stops, Fleet.of(Vehicle(), 3))
    found = rewriting.without_stale_holds(f"{stale}\n{kept}", stops, 3)
    assert (found.text, found.changed) == (kept, (stale,))
