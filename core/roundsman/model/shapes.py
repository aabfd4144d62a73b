"""Territories as shapes on the map: their overlap, whether each is one piece, and their polygons.

Here a territory is the stops of one trip. Each measure takes (N, 2) points on the flat map and (N,)
labels, with −1 for a stop left out. Two stops are neighbours if their Delaunay triangulation joins
them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import Delaunay, KDTree, QhullError

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.geometry import EARTH_RADIUS_KM, Projection
from roundsman.model.problem import Problem
from roundsman.model.trips import Trip
from roundsman.model.zones import ON_A_BORDER, Area

_ON_THE_HULL = 1e-9  # of the stops' spread
_NEAREST = 7
_LEAST_ANGLE = 0.02  # radians by which an edge must beat the other diagonal of its two triangles
_SLAB = 20_000  # addresses at once
_MARGIN = 0.02  # around the stops' convex hull, as a share of their extent
_GRID = 1e-11  # of the extent: corners closer than this are one
_NUDGE = 1e-3  # of the distance to the next address
_MOST_SLACK = 1e-4  # of the extent
_MOST_HALVINGS = 20
_RIM = 0.999 * np.pi * EARTH_RADIUS_KM


def trip_labels(n_stops: int, trips: Sequence[Trip]) -> IntArray:
    """(N,) each stop's place among the trips, or −1."""
    labels = np.full(n_stops, -1)
    for index, trip in enumerate(trips):
        labels[trip.stops] = index
    return labels


def overlap(points: FloatArray, labels: IntArray) -> float:
    """The share of stops that lie strictly inside the convex hull of another territory."""
    points, labels = points[labels >= 0], labels[labels >= 0]
    sizeable = np.flatnonzero(np.bincount(labels)[labels] >= 3)
    if not len(sizeable):
        return 0.0
    points = points - points.mean(axis=0)
    sizeable = sizeable[np.argsort(labels[sizeable], kind="stable")]
    owners, numbers = np.unique(labels[sizeable], return_inverse=True)
    hulls = shapely.convex_hull(shapely.linestrings(points[sizeable], indices=numbers))
    hulls = shapely.buffer(hulls, -_ON_THE_HULL * points.std(), join_style="mitre")
    owners, hulls = owners[shapely.area(hulls) > 0], hulls[shapely.area(hulls) > 0]
    # Each hull looks only at the strip below and above it, and at stops not yet found inside one.
    by_x = np.argsort(points[:, 0])
    (x, y), labels = np.ascontiguousarray(points[by_x].T), labels[by_x]
    inside = np.zeros(len(labels), dtype=bool)
    for label, hull in zip(owners, hulls, strict=True):
        left, bottom, right, top = hull.bounds
        start, end = x.searchsorted((left, right))
        near = start + np.flatnonzero((y[start:end] > bottom) & (y[start:end] < top))
        near = near[(labels[near] != label) & ~inside[near]]
        inside[near] = shapely.contains_xy(hull, x[near], y[near])
    return float(inside.mean())


def cut_off(points: FloatArray, labels: IntArray) -> BoolArray:
    """(N,) the stops outside the largest piece of their territory.

    Two stops of a territory are in one piece if a path of neighbours joins them within it. Short
    edges join nearly all, so only the map around the rest is triangulated.
    """
    served, apart = np.flatnonzero(labels >= 0), np.zeros(len(labels), dtype=bool)
    if len(np.unique(labels[served])) < 2:
        return apart
    (places, address_of), n_labels = addresses(points[served]), labels.max() + 1
    keys = address_of * n_labels + labels[served]
    parts, part_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    address, label = np.divmod(parts, n_labels)

    def strays(edges: IntArray) -> BoolArray:
        return ~in_largest(pieces(between_parts(edges, address), label), label, sizes)

    neighbourhood = Neighbourhood(places)
    short = neighbourhood.short_edges()
    further = neighbourhood.edges_at(np.unique(address[strays(short)]))
    apart[served] = strays(np.vstack([short, further]))[part_of]
    return apart


def in_largest(piece_of: IntArray, labels: IntArray, weights: IntArray) -> BoolArray:
    """Whether each is in the piece of its label that weighs most."""
    owners = np.zeros(piece_of.max() + 1, dtype=np.int64)
    owners[piece_of] = labels
    order = np.lexsort((-np.bincount(piece_of, weights), owners))
    return np.isin(piece_of, order[np.unique(owners[order], return_index=True)[1]])


def split(points: FloatArray, labels: IntArray) -> IntArray:
    """The labels of the territories that are in more than one piece."""
    return np.unique(labels[cut_off(points, labels)])


class Leaver(NamedTuple):
    """A stop that is served by another vehicle than its zone's."""

    id: str
    zone: str
    was: int  # vehicles, from 1
    now: int
    stop: int  # its index

    def __str__(self) -> str:
        return f"Stop {self.id} left {self.zone}, of vehicle {self.was}, for vehicle {self.now}."


def leavers(problem: Problem, trips: Sequence[Trip]) -> list[Leaver]:
    if (zoning := problem.zoning) is None:
        return []
    labels = trip_labels(len(problem.stops), trips)
    vehicles = np.array([*(trip.vehicle for trip in trips), 0])[labels]
    stops = np.flatnonzero(~zoning.at_home(vehicles - 1) & (vehicles > 0))
    ids, zones = problem.stops.ids, zoning.zones.zones
    return [
        Leaver(str(ids[i]), zones[z].name, int(zoning.vehicles[z]) + 1, int(vehicles[i]), i)
        for i, z in zip(stops.tolist(), zoning.homes[stops], strict=True)
    ]


class Mesh(NamedTuple):
    """A triangulation of the addresses. An *address* is a place that one or more stops share."""

    points: FloatArray  # (A, 2) less the origin, and divided by the scale
    origin: FloatArray  # (2,)
    scale: float
    address_of: IntArray  # (N,)
    triangles: NDArray[np.integer]  # (T, 3) none if the addresses lie on a line
    across: NDArray[np.integer]  # (T, 3) the triangle opposite each corner, or −1

    @classmethod
    def of(cls, points: FloatArray) -> "Mesh":
        places, address_of = addresses(points)
        origin, scale = places.mean(axis=0), float(np.ptp(places, axis=0).max()) or 1.0
        places = (places - origin) / scale
        try:
            found = Delaunay(places)
        except QhullError:
            none = np.empty((0, 3), dtype=np.int64)
            return cls(places, origin, scale, address_of, none, none)
        # Addresses that are too close for Qhull to tell apart count as one.
        same = np.arange(len(places))
        same[found.coplanar[:, 0]] = found.coplanar[:, 2]
        return cls(places, origin, scale, same[address_of], found.simplices, found.neighbors)

    def sides(self) -> tuple[IntArray, IntArray]:
        """Each edge once, as a triangle and the corner of it that the edge lies opposite."""
        triangles, corners = np.nonzero(self.across < np.arange(len(self.across))[:, None])
        return triangles, corners

    def edges(self) -> IntArray:
        """(E, 2) neighbouring addresses, in the order of `sides` if there are triangles."""
        if not len(self.triangles):
            along = np.argsort(self.points[:, np.ptp(self.points, axis=0).argmax()])
            return np.column_stack([along[:-1], along[1:]])
        triangles, corners = self.sides()
        return np.column_stack([self.triangles[triangles, corners - turn] for turn in (1, 2)])

    def clear_edges(self) -> IntArray:
        """(E, 2) the neighbours whose Voronoi cells plainly share a border among the stops.

        Cells that meet only in a corner, or far outside, would give zones that look split, and
        would not be neighbours on another projection.
        """
        edges = self.edges()
        if not len(self.triangles):
            return edges
        triangles, corners = self.sides()
        others, places = self.across[triangles, corners], self.points @ (1, 1j)
        start, end = places[edges.T]
        tip = self.triangles[triangles, corners]
        tips = tip, np.where(others < 0, tip, self.triangles[others].sum(axis=1) - edges.sum(1))
        near, far = (np.abs(np.angle((start - places[t]) / (end - places[t]))) for t in tips)
        far[others < 0] = 0.0
        hull = shapely.linestrings(self.points).convex_hull
        inside = np.append(shapely.contains_xy(hull, *self.circumcentres().T), False)
        among = inside[triangles] | inside[others] | (np.maximum(near, far) < np.pi / 2)
        clear = among & (near + far < np.pi - _LEAST_ANGLE)
        # The shortest tree is in every triangulation, and keeps the map in one piece.
        lengths = sparse.csr_array((np.abs(start - end), tuple(edges.T)), (len(places),) * 2)
        tree = np.column_stack(minimum_spanning_tree(lengths).nonzero())
        return np.unique(np.vstack([edges[clear], tree]), axis=0)

    def circumcentres(self) -> FloatArray:
        """(T, 2) the corners of the addresses' Voronoi cells."""
        first, second, third = (self.points[corner] @ (1, 1j) for corner in self.triangles.T)
        b, c = second - first, third - first
        with np.errstate(divide="ignore", invalid="ignore"):
            centres = first + (abs(b) ** 2 * c - abs(c) ** 2 * b) / (2j * (b.conj() * c).imag)
        return np.column_stack([centres.real, centres.imag])


class Neighbourhood:
    """Parts of the triangulation of (A, 2) `addresses`, which cost less than the whole.

    Every plan reports its split territories. On a million stops in tidy territories, these parts
    take half the time of the whole triangulation, and 330 MB less memory.
    """

    def __init__(self, places: FloatArray) -> None:
        self.places = places
        self.tree = KDTree(places, balanced_tree=False, compact_nodes=False)

    def short_edges(self) -> IntArray:
        """(E, 2) from each address to those of its nearest with no other in the circle between."""
        edges, flat = [], self.places @ (1, 1j)
        for own in np.array_split(self.tree.indices, len(flat) // _SLAB + 1):
            nearest = self._nearest(own).T
            ways, clear = flat[nearest] - flat[own], np.ones(nearest.shape, dtype=bool)
            for rank, way in enumerate(ways[:-1], start=1):
                clear[rank:] &= (way.conj() * (way - ways[rank:])).real > 0
            ranks, rows = np.nonzero(clear)
            edges.append(np.column_stack([own[rows], nearest[ranks, rows]]).astype(np.int32))
        return np.vstack(edges)

    def edges_at(self, wanted: IntArray) -> IntArray:
        """(E, 2) every edge at these addresses.

        A triangle of a few addresses is one of the whole if no other address lies in its
        circumcircle. One that does joins the few, and they are triangulated again.
        """
        edges = [np.empty((0, 2), dtype=np.int64)]
        if len(self.places) < 2 or not len(wanted):
            return edges[0]
        hull = shapely.get_coordinates(shapely.linestrings(self.places).convex_hull)
        corners, around = self.tree.query(hull)[1], self._nearest(wanted).ravel()
        while len(wanted):
            few = np.unique(np.concatenate([wanted, around, corners]))
            mesh = Mesh.of(self.places[few])
            twins = np.column_stack([few, few[mesh.address_of]])
            wanted = np.union1d(wanted, twins[np.isin(few, wanted), 1])
            triangles = few[mesh.triangles]
            near = np.flatnonzero(np.isin(triangles, wanted).any(axis=1))
            intruders = self._intruders(mesh, near)
            false = (intruders >= 0) & ~np.isin(intruders, few)
            unsure = np.intersect1d(wanted, triangles[near[false]])
            found = few[mesh.edges()]
            sure = np.isin(found, np.setdiff1d(wanted, unsure)).any(axis=1)
            edges += [found[sure], twins[twins[:, 0] != twins[:, 1]]]
            around = np.append(found[np.isin(found, unsure).any(axis=1)], intruders[false])
            wanted = unsure
        return np.vstack(edges)

    def _nearest(self, own: IntArray) -> IntArray:
        ranks = min(_NEAREST + 1, len(self.places))
        return np.asarray(self.tree.query(self.places[own], np.arange(ranks) + 1)[1])[:, 1:]

    def _intruders(self, mesh: Mesh, triangles: IntArray) -> IntArray:
        """An address inside each triangle's circumcircle, or −1."""
        centres, firsts = mesh.circumcentres()[triangles], mesh.points[mesh.triangles[triangles, 0]]
        centres = np.where(np.isfinite(centres).all(axis=1, keepdims=True), centres, firsts)
        gaps, nearest = self.tree.query(mesh.origin + mesh.scale * centres)
        radii = mesh.scale * np.hypot(*(centres - firsts).T)
        return np.where(gaps < radii * (1 - 1e-12), nearest, -1)


def addresses(points: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct points (A, 2), and which of them each point is."""
    distinct, which = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    return np.column_stack([distinct.real, distinct.imag]), which


def between_parts(edges: IntArray, address_of: IntArray) -> IntArray:
    """(E, 2) the same edges between the parts of addresses. Parts of one address are neighbours.

    ``address_of`` gives each part's address, in ascending order.
    """
    sizes = np.bincount(address_of, minlength=edges.max(initial=0) + 1)
    if (sizes == 1).all():
        return edges
    shared = np.flatnonzero(sizes > 1)
    start, end = np.vstack([edges, np.column_stack([shared, shared])]).T
    firsts, counts = np.cumsum(sizes) - sizes, sizes[start] * sizes[end]
    edge = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
    one, other = np.divmod(rank, sizes[end][edge])
    pairs = np.column_stack([firsts[start][edge] + one, firsts[end][edge] + other])
    return np.asarray(pairs[(start != end)[edge] | (one < other)])


def pieces(edges: IntArray, labels: IntArray) -> IntArray:
    """A number for each node, shared by those that edges within one label join."""
    start, end = edges[labels[edges[:, 0]] == labels[edges[:, 1]]].T
    joined = sparse.coo_array((np.ones(len(start), bool), (start, end)), shape=(len(labels),) * 2)
    return np.asarray(connected_components(joined, directed=False)[1], dtype=np.int64)


def tile(
    points: FloatArray, labels: IntArray, projection: Projection | None = None
) -> dict[int, Area]:
    """A polygon or multipolygon for each label from 0. Stops labelled −1 have no say.

    They tile the stops' area: each is its stops' Voronoi cells, merged. Only the edges between
    cells of different territories are built. With the outline they cut the map into faces, and each
    face belongs to the stop nearest to it. Neighbouring polygons so share every corner, in degrees
    as on the flat map.

    They lie on the flat map of ``points`` or, given its ``projection``, in longitude and latitude,
    cut at the date line.
    """
    if not (labels >= 0).any():
        return {}
    extent = float(np.ptp(points, axis=0).max()) or 1.0
    hull = shapely.linestrings(np.vstack([points, points[:1]])).convex_hull
    outline = hull.buffer(_MARGIN * extent, quad_segs=3)
    sites, owners, shared = _sites(points[labels >= 0], labels[labels >= 0], extent)
    globe = projection if projection is not None and projection.geographic else None
    if globe is not None:
        outline &= shapely.Point(0, 0).buffer(_RIM, quad_segs=64)
    segments, between = _borders(sites, owners, outline, extent)
    ring = shapely.get_coordinates(outline.exterior)
    if globe is None:
        faces = _faces([outline.exterior, *shapely.linestrings(segments)], _GRID * extent)
        inner = shapely.get_coordinates(shapely.point_on_surface(faces))
    else:
        # A border may stray from its line, but not so far that a stop changes sides.
        gaps = np.hypot(*(sites[between[:, 0]] - sites[between[:, 1]]).T)
        slack = np.where(shared[between].all(axis=1), ON_A_BORDER * extent / 4, gaps / 16)
        slack = np.minimum(np.append(slack, np.full(len(ring) - 1, np.inf)), _MOST_SLACK * extent)
        segments = np.vstack([segments, np.stack([ring[:-1], ring[1:]], axis=1)])
        lines = _cut_at_date_line(_in_degrees(segments, slack, globe))
        world = shapely.box(-180, -90, 180, 90).exterior
        faces = _faces([world, *shapely.linestrings(lines)], _GRID * extent / 100)
        # A point far enough from each face's edge that a bent border does not matter.
        tolerance = shapely.area(faces) / shapely.length(faces) / 2
        centres = shapely.get_point(shapely.maximum_inscribed_circle(faces, tolerance), 0)
        inner = globe.to_plane(shapely.get_coordinates(centres)[:, ::-1])
    within = shapely.contains_xy(outline, *inner.T)
    faces, held_by = faces[within], owners[KDTree(sites).query(inner[within])[1]]
    order = np.argsort(held_by, kind="stable")
    found, firsts = np.unique(held_by[order], return_index=True)
    groups = np.split(faces[order], firsts[1:])
    merged = [group[0] if len(group) == 1 else shapely.union_all(group) for group in groups]
    return dict(zip(found.tolist(), shapely.orient_polygons(merged), strict=True))


def _sites(
    points: FloatArray, labels: IntArray, extent: float
) -> tuple[FloatArray, IntArray, BoolArray]:
    """A point for each territory at each address, its territory, and whether it shares the address.

    Territories that share an address stand in a tiny circle round it, so each gets a wedge.
    """
    places, address_of = addresses(points)
    n_labels = labels.max() + 1
    address, owners = np.divmod(np.unique(address_of * n_labels + labels), n_labels)
    sites, sharers = places[address], np.bincount(address)[address]
    shared = sharers > 1
    if shared.any():
        room = np.minimum(KDTree(places).query(sites[shared], [2])[0], extent)
        rank = np.arange(len(address)) - np.searchsorted(address, address)
        angles = 2 * np.pi * rank[shared] / sharers[shared]
        sites[shared] += _NUDGE * room * np.column_stack([np.cos(angles), np.sin(angles)])
    return sites, owners, shared


def _borders(
    sites: FloatArray, owners: IntArray, outline: Area, extent: float
) -> tuple[FloatArray, IntArray]:
    """(E, 2, 2) the borders within the outline, and (E, 2) the sites that each runs between."""
    # Four far points close every cell, and are nearest to no place within the outline.
    guards = sites.mean(axis=0) + 3 * extent * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    guarded = np.vstack([sites, guards])
    mesh = Mesh.of(guarded)
    site_at = np.zeros(len(mesh.points), dtype=np.int64)
    site_at[mesh.address_of] = np.arange(len(guarded))
    between, (triangles, corners) = site_at[mesh.edges()], mesh.sides()
    sides = np.append(owners, [-1] * 4)[between]
    border = (sides[:, 0] != sides[:, 1]) & (sides >= 0).all(axis=1)
    centres = mesh.origin + mesh.scale * mesh.circumcentres()
    ends = np.column_stack([triangles, mesh.across[triangles, corners]])[border]
    # Cut a little beyond the outline, so that a border is sure to cross it.
    beyond = outline.buffer(_MARGIN * extent / 10, join_style="mitre")
    cut = shapely.intersection(shapely.linestrings(centres[ends]), beyond)
    within = shapely.length(cut) > 0
    return shapely.get_coordinates(cut[within]).reshape(-1, 2, 2), between[border][within]


def _in_degrees(segments: FloatArray, slack: FloatArray, globe: Projection) -> FloatArray:
    """Segments in longitude and latitude, halved until they stay within ``slack`` of their line."""
    done = []
    for halvings in range(_MOST_HALVINGS + 1):
        degrees = globe.to_coordinates(segments.reshape(-1, 2)).reshape(-1, 2, 2)
        way = degrees[:, 1] - degrees[:, 0]
        way[:, 1] = (way[:, 1] + 180) % 360 - 180
        bent = np.zeros(len(segments), dtype=bool)
        for share in (1 / 3, 2 / 3) if halvings < _MOST_HALVINGS else ():
            straight = (1 - share) * segments[:, 0] + share * segments[:, 1]
            bent |= np.hypot(*(globe.to_plane(degrees[:, 0] + share * way) - straight).T) > slack
        done.append(degrees[~bent, :, ::-1])
        if not bent.any():
            break
        first, middles, last = segments[bent, 0], segments[bent].mean(axis=1), segments[bent, 1]
        segments = np.vstack([np.stack([first, middles], 1), np.stack([middles, last], 1)])
        slack = np.tile(slack[bent], 2)
    return np.vstack(done)


def _cut_at_date_line(segments: FloatArray) -> FloatArray:
    crosses = np.abs(segments[:, 1, 0] - segments[:, 0, 0]) > 180
    start, end = segments[crosses, 0], segments[crosses, 1]
    edge = 180 * np.sign(start[:, 0])
    width = end[:, 0] + 2 * edge - start[:, 0]
    share = (edge - start[:, 0]) / np.where(width == 0, 1.0, width)
    latitude = start[:, 1] + share * (end[:, 1] - start[:, 1])
    before = np.stack([start, np.column_stack([edge, latitude])], axis=1)
    after = np.stack([np.column_stack([-edge, latitude]), end], axis=1)
    return np.vstack([segments[~crosses], before, after])


def _faces(lines: list[Area], grid: float) -> Area:
    """The polygons into which these lines cut the plane. They need not meet at their ends."""
    grid = 10.0 ** np.floor(np.log10(grid))  # so that ±180 and ±90 lie on it
    noded = shapely.union_all(shapely.GeometryCollection(lines), grid_size=grid)
    return shapely.get_parts(shapely.set_precision(shapely.polygonize([noded]), 0))
