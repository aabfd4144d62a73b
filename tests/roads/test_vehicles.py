"""Which vehicle may take which street."""

import numpy as np
import pytest

from roundsman import InputError
from roundsman._support.progress import Progress
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.roads import graphs
from roundsman.roads.client import Router
from roundsman.roads.vehicles import GOODS_VEHICLES
from roundsman.writing.handouts import handouts
from tests.roads.test_planning import described
from tests.roads.town import position, stops_at, streets

pytestmark = pytest.mark.xdist_group("roads")
STREET = "highway=residential"
# A short cut's tags, or those of a node on it, and who drives through.
SHORT_CUTS = {
    "maxheight=2.1 maxweight=2.5 hgv=no goods=no": "car",
    "maxheight=1.9": "",
    "maxheight=2.7": "car",
    "maxheight=2.8": "car van",
    "maxheight=12'6": "car van",
    "maxheight=4": "car van truck",
    "maxheight=default maxweight=none": "car van truck",
    "maxheight=below_default": "car van",
    "maxheight=3.5 maxheight:physical=4.2": "car van",
    "maxwidth=1.8": "",
    "maxwidth=2": "car",
    "maxwidth=2.5": "car van",
    "maxwidth=2.6": "car van truck",
    "maxlength=8": "car van",
    "maxweight=1.9": "",
    "maxweight=3": "car",
    "maxweight=3.5": "car van",
    "maxweight=18": "car van truck",
    "maxweight:forward=12": "car van",
    "maxweight=3 maxweightrating=30": "car",
    "maxweightrating:hgv=7.5": "car van",
    "maxweight=7.5 maxweight:conditional=none@destination": "car van",
    "hgv=no": "car van",
    "hgv=destination": "car van",
    "hgv=delivery": "car van",
    "hgv:conditional=no@(weight>7.5)": "car van",
    "hgv:conditional=no@(weight>26)": "car van truck",
    "goods=no": "car",
    "motor_vehicle=no goods=yes": "van",
    "motor_vehicle=no hgv=yes": "truck",
    "motor_vehicle=delivery": "car van truck",
    "node barrier=height_restrictor maxheight=2.2": "car",
    "node barrier=gate access=yes maxwidth=2.3": "car van",
    "node hgv=no": "car van",
}
# The only way to a stop, and whether a truck gets there.
DEAD_ENDS = {
    "maxweight=7.5 maxweight:conditional=none@delivery": True,
    "hgv=delivery": True,
    "hgv=destination": True,
    "hgv=no": False,
}


@pytest.fixture(scope="module")
def ladder(extract, tmp_path_factory):
    """Each short cut is 400 m long, and has a detour of 600 m. The dead ends lie to the south."""
    rows = range(-2 * len(DEAD_ENDS), 2 * len(SHORT_CUTS), 2)
    ways = [(STREET, *((0, row) for row in rows))]
    for row, tags in zip(rows, [*DEAD_ENDS, *SHORT_CUTS], strict=True):
        if row < 0:
            ways += [(STREET, (0, row), (1, row)), (f"{STREET} {tags}", (1, row), (9, row))]
            continue
        own = STREET if tags.startswith("node") else f"{STREET} {tags}"
        ways += [(STREET, (0, row), (1, row)), (own, (1, row), (3, row), (5, row))]
        ways += [(STREET, (1, row), (1, row + 1), (5, row + 1), (5, row), (6, row))]
    path = streets(tmp_path_factory.mktemp("ladder") / "ladder.osm", *ways)
    text = path.read_text()
    for row, (kind, *tags) in enumerate(map(str.split, SHORT_CUTS)):
        if kind == "node":
            place = 'lat="{:.7f}" lon="{:.7f}"'.format(*position(3, 2 * row))
            tagged = "".join('<tag k="{}" v="{}"/>'.format(*tag.split("=")) for tag in tags)
            text = text.replace(f"{place}/>", f"{place}>{tagged}</node>")
    path.write_text(text)
    return path


def kilometres(extract, profile, rows, east):
    router = Router(graphs.graph_of(extract, profile, Progress()), profile, extract.name)
    starts, ends = (np.array([position(x, row) for row in rows]) for x in (0.5, east))
    return router.table(starts, ends)[0].diagonal()


@pytest.mark.parametrize("profile", ["car", "van", "truck"])
def test_a_vehicle_goes_round_what_it_may_not_pass(ladder, profile):
    driven = kilometres(ladder, profile, range(0, 2 * len(SHORT_CUTS), 2), 5.5).round(1)
    expected = {tags: 0.5 if profile in who else 0.7 for tags, who in SHORT_CUTS.items()}
    assert dict(zip(SHORT_CUTS, driven.tolist(), strict=True)) == expected


def test_a_ban_that_exempts_deliveries_lets_a_truck_reach_its_stop(ladder):
    driven = kilometres(ladder, "truck", range(-2 * len(DEAD_ENDS), 0, 2), 8.5).round(1)
    assert dict(zip(DEAD_ENDS, (driven == 0.8).tolist(), strict=True)) == DEAD_ENDS


def test_a_stop_behind_a_lorry_ban_is_refused_for_a_truck(extract, tmp_path):
    ways = (STREET, (0, 0), (0, 2), (4, 2)), (f"{STREET} hgv=no", (4, 2), (12, 2), (12, 3))
    lane, stops = streets(tmp_path / "lane.osm", *ways), stops_at(farm=(11, 2))
    with pytest.raises(InputError, match=r"stop farm is 70\d m .* street that a truck may use"):
        described(stops, roads=lane, profile="truck")
    plan = judge(described(stops, roads=lane, profile="van"), [Route(0, np.array([0]))])
    page, gpx = handouts(plan).values()
    assert b"not for a van" in page
    assert b"<trkpt" in gpx


def test_graphs_are_told_apart_by_the_vehicle_and_its_size(ladder, monkeypatch):
    folders = {graphs.graph_of(ladder, each, Progress()) for each in ("car", "van", "truck")}
    monkeypatch.setitem(GOODS_VEHICLES, "van", GOODS_VEHICLES["van"]._replace(height=2.5))
    assert len({*folders, graphs.graph_of(ladder, "van", Progress())}) == 4
