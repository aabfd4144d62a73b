import numpy as np
import pytest
import shapely
from scipy.spatial import Delaunay, KDTree

from roundsman.model import shapes
from roundsman.model.geometry import Projection
from roundsman.model.shapes import Mesh, Neighbourhood, addresses
from roundsman.model.tiling import tile


def ragged(seed, n=300, k=7):
    random = np.random.default_rng(seed)
    points = random.random((n, 2))
    return points, KDTree(points[:k]).query(points + random.normal(0, 0.04, (n, 2)))[1]


@pytest.mark.parametrize("seed", range(4))
def test_overlap_is_the_share_inside_another_hull(seed):
    points, labels = ragged(seed, k=7 if seed else 280)
    inside = np.zeros(len(points), dtype=bool)
    for label in set(labels):
        hull = shapely.multipoints(points[labels == label]).convex_hull
        inside |= shapely.contains(hull, shapely.points(points)) & (labels != label)
    assert shapes.overlap(points, labels) == pytest.approx(np.mean(inside))


@pytest.mark.parametrize("seed", range(4))
def test_split_territories_are_those_that_a_walk_does_not_cover(seed):
    points, labels = ragged(seed, k=40)
    points[:, 0] += 0.3 * seed * np.floor(3 * points[:, 0])  # gaps, which only long edges cross
    firsts, neighbours = Delaunay(points).vertex_neighbor_vertices
    split = []
    for label in np.unique(labels):
        reached = [np.flatnonzero(labels == label)[0]]
        for stop in reached:
            beside = neighbours[firsts[stop] : firsts[stop + 1]]
            reached += [
                other for other in beside if labels[other] == label and other not in reached
            ]
        split += [label] * int(len(reached) < np.sum(labels == label))
    assert shapes.split(points, labels).tolist() == split


@pytest.mark.parametrize(
    ("points", "labels", "split"),
    [
        ([(0, 0), (1, 1), (2, 2), (3, 3)], [0, 0, 1, 1], []),
        ([(0, 0), (0, 1), (0, 2), (0, 3)], [0, 1, 0, 2], [0]),
        ([(0, 0), (0, 1), (0, 2), (0, 3)], [0, -1, 0, 1], []),
        ([(5, 5)] * 4, [0, 1, 0, 1], []),
        ([(0, 0), (1, 0), (1, 0), (2, 0)], [0, 0, 1, 0], []),
        ([(0, 0), (1, 0)], [0, 1], []),
        ([(0, 0)], [-1], []),
    ],
)
def test_stops_on_a_line_or_at_one_address(points, labels, split):
    points, labels = np.array(points, float), np.array(labels)
    assert shapes.split(points, labels).tolist() == split
    assert shapes.overlap(points, labels) == 0
    assert set(tile(points, labels)) == set(labels) - {-1}


@pytest.mark.parametrize("seed", range(4))
def test_edges_found_locally_are_those_of_the_whole_triangulation(seed):
    random = np.random.default_rng(seed)
    clumps = random.random((9, 2))[random.integers(9, size=900)]
    places, _ = addresses(clumps + random.normal(0, 0.01, (900, 2)))
    whole, wanted = set(map(frozenset, Mesh.of(places).edges().tolist())), np.arange(0, 900, 17)
    neighbourhood = Neighbourhood(places)
    assert set(map(frozenset, neighbourhood.short_edges().tolist())) < whole
    found = set(map(frozenset, neighbourhood.edges_at(wanted).tolist()))
    assert found == {edge for edge in whole if edge & set(wanted.tolist())}


def layouts():
    points, labels = ragged(1)
    grid = np.indices((12, 12)).reshape(2, -1).T / 12
    yield "ragged", points, labels
    yield "grid", grid, np.random.default_rng(0).integers(4, size=144)
    yield "shared addresses", np.round(points * 6) / 6, labels
    yield "line", points[:, [0, 0]], labels
    yield "one territory", points, labels * 0


PLACES = {
    "plane": ((4e5, 6e6), 1e4, False),
    "town": ((52.3, 4.8), 0.2, True),
    "date line": ((-17.5, 179.5), 1.0, True),
    "pole": ((80.0, -180.0), (9.9, 359.0), True),
    "globe": ((-80.0, -180.0), (160.0, 359.0), True),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("name", "points", "labels"), list(layouts()), ids=[row[0] for row in layouts()]
)
def test_zones_tile_and_hold_their_stops(place, name, points, labels):
    corner, size, geographic = PLACES[place]
    coordinates = corner + points * size
    if geographic:
        coordinates[:, 1] = (coordinates[:, 1] + 180) % 360 - 180
    projection = Projection.around(coordinates, geographic, (90.0, 0.0))
    zones = tile(projection.to_plane(coordinates), labels, projection)
    areas = np.array([zones[label] for label in range(labels.max() + 1)])
    assert shapely.is_valid(areas).all()
    whole = shapely.union_all(areas)
    assert shapely.area(areas).sum() == pytest.approx(whole.area, rel=1e-9)
    if place != "globe":
        assert not any(part.interiors for part in shapely.get_parts(whole))
    places = coordinates[:, ::-1] if geographic else coordinates
    turns = [shapely.points(places + np.array([turn, 0])) for turn in (0, 360 * geographic)]
    assert shapely.distance(areas[labels], turns).min(axis=0).max() <= 1e-6 * np.max(size)
    if geographic:
        assert shapely.box(-180, -90, 180, 90).covers(whole)
    if place == "date line":
        assert whole.area < 2
