"""Joining each territory's pieces, with no regard to its limits."""

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

from roundsman._support.arrays import BoolArray, IntArray
from roundsman.assignment.rounding.border_moves import Map
from roundsman.model.borders import Mesh, pieces
from roundsman.model.shapes import in_largest

_LEAST_ANGLE = 0.02  # radians by which an edge must beat the other diagonal of its two triangles
_ROUNDS = 30


def clear_edges(mesh: Mesh) -> IntArray:
    """(E, 2) the neighbours whose Voronoi cells plainly share a border among the stops.

    Cells that meet only in a corner, or far outside, would give zones that look split, and would
    not be neighbours on another projection.
    """
    edges = mesh.edges()
    if not len(mesh.triangles):
        return edges
    triangles, corners = mesh.sides()
    others, places = mesh.across[triangles, corners], mesh.points @ (1, 1j)
    start, end = places[edges.T]
    tips = [mesh.triangles[triangles, corners], mesh.triangles[others].sum(axis=1) - edges.sum(1)]
    tips[1] = np.where(others < 0, tips[0], tips[1])
    near, far = (np.abs(np.angle((start - places[t]) / (end - places[t]))) for t in tips)
    far[others < 0] = 0.0
    hull = shapely.linestrings(mesh.points).convex_hull
    inside = np.append(shapely.contains_xy(hull, *mesh.circumcentres().T), False)
    among = inside[triangles] | inside[others] | (np.maximum(near, far) < np.pi / 2)
    clear = among & (near + far < np.pi - _LEAST_ANGLE)
    # The shortest tree is in every triangulation, and keeps the map in one piece.
    lengths = sparse.csr_array((np.abs(start - end), tuple(edges.T)), (len(places),) * 2)
    tree = np.column_stack(minimum_spanning_tree(lengths).nonzero())
    return np.unique(np.vstack([edges[clear], tree]), axis=0)


def join(area: Map, labels: IntArray) -> tuple[IntArray, BoolArray]:
    """Labels with each territory in one piece, and the bundles for which that could not be done.

    A stray piece goes to the territories around it. What may not is reached by a corridor.
    """
    starts = np.repeat(np.arange(len(labels)), np.diff(area.firsts))
    edges, labels = np.column_stack([starts, area.neighbours]), labels.copy()
    corridor = np.zeros(len(labels), dtype=bool)
    for rounds in range(_ROUNDS + 1):
        joined = in_largest(pieces(edges, labels), labels, np.ones_like(labels))
        _spread(area, edges, labels, joined)
        if joined.all() or rounds == _ROUNDS:
            break
        for territory in np.unique(labels[~joined]):
            _dig(area, edges, labels, joined, corridor, territory)
    return labels, ~joined


def _spread(area: Map, edges: IntArray, labels: IntArray, joined: BoolArray) -> None:
    """Let the joined pieces grow into the strays, a ring of neighbours at a time."""
    while True:
        edges = edges[~joined[edges[:, 0]]]
        stray, beside = edges[joined[edges[:, 1]]].T
        permitted = area.allowed[area.kinds[stray], labels[beside]]
        stray, targets = stray[permitted], labels[beside[permitted]]
        if not len(stray):
            return
        ranks = np.cumprod(area.choices[stray] != targets[:, None], axis=1).sum(axis=1)
        order = np.lexsort((ranks, stray))
        best = order[np.unique(stray[order], return_index=True)[1]]
        labels[stray[best]], joined[stray[best]] = targets[best], True


def _dig(
    area: Map,
    edges: IntArray,
    labels: IntArray,
    joined: BoolArray,
    corridor: BoolArray,
    territory: int,
) -> None:
    """Give a territory the shortest ways to its strays that cross no other's corridor."""
    own = labels == territory
    passable = own | (area.allowed[area.kinds, territory] & ~corridor)
    start, end = edges[passable[edges].all(axis=1)].T
    steps = sparse.csr_array((np.where(own[end], 0.01, 1.0), (start, end)), (len(labels),) * 2)
    sources = np.flatnonzero(own & joined)
    before = dijkstra(steps, indices=sources, min_only=True, return_predecessors=True)[1]
    walkers = np.flatnonzero(own & ~joined)
    while len(walkers := np.unique(before[walkers][before[walkers] >= 0])):
        labels[walkers], corridor[walkers] = territory, True
