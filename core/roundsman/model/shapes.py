"""Territories as shapes on the map: their overlap, and whether each is one piece.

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
from roundsman.model.problem import Problem
from roundsman.model.trips import Trip

_ON_THE_HULL = 1e-9  # of the stops' spread
_NEAREST = 7
_LEAST_ANGLE = 0.02  # radians by which an edge must beat the other diagonal of its two triangles
_SLAB = 20_000  # addresses at once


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
    was: int  # vehicles, from 1; 0 for one that does not drive
    now: int
    stop: int  # its index
    reason: str = ""

    def __str__(self) -> str:
        whose, why = (
            f", of vehicle {self.was}," * (self.was > 0),
            self.reason and f": {self.reason}",
        )
        return f"Stop {self.id} left {self.zone}{whose} for vehicle {self.now}{why}."


def leavers(problem: Problem, trips: Sequence[Trip]) -> list[Leaver]:
    if (zoning := problem.zoning) is None:
        return []
    labels = trip_labels(len(problem.stops), trips)
    vehicles = np.array([*(trip.vehicle for trip in trips), 0])[labels]
    stops = np.flatnonzero(~zoning.at_home(vehicles - 1) & (vehicles > 0))
    ids, zones = problem.stops.ids, zoning.zones.zones
    return [
        Leaver(str(ids[i]), zones[z].name, int(zoning.vehicles[z]) + 1, int(vehicles[i]), i)
        for i, z in zip(stops.tolist(), zoning.own[stops], strict=True)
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
