"""Territories as polygons that tile the map, on the plane or in degrees."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.geometry import EARTH_RADIUS_KM, Projection
from roundsman.model.shapes import Mesh, addresses
from roundsman.model.zones import ON_A_BORDER, Area

_MARGIN = 0.02  # around the stops' convex hull, as a share of their extent
_GRID = 1e-11  # of the extent: corners closer than this are one
_NUDGE = 1e-3  # of the distance to the next address
_MOST_SLACK = 1e-4  # of the extent
_MOST_HALVINGS = 20
_RIM = 0.999 * np.pi * EARTH_RADIUS_KM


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
