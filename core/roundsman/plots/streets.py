"""Where traces are drawn: on the problem's flat map, or over OpenStreetMap's tiles.

Only the tiles use the network.
"""

import html
import os
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray
from roundsman.model.problem import Problem
from roundsman.plots import maps

TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_CREDIT = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors'
_MOST_ZOOM = 19  # OpenStreetMap has no tiles beyond
_WORLD_PIXELS = 512  # at zoom 0
_MOST_LATITUDE = 85.0  # where the tiles end


class Canvas(NamedTuple):
    problem: Problem
    n_drawn: int  # stops
    street_tiles: bool = False

    def trace(self, coordinates: FloatArray, **properties: Any) -> Any:
        """Through (n, 2) coordinates, which may have gaps."""
        if self.street_tiles:
            return go.Scattermap(degrees(self.problem, coordinates) | properties)
        x, y = maps.on_plane(self.problem, coordinates).T
        return maps.scatter_type(self.n_drawn)(x=x, y=y, **properties)

    def flat_trace(self, points: FloatArray, **properties: Any) -> Any:
        """Through (n, 2) points of the flat map. Never WebGL, which fills no path with gaps."""
        if not self.street_tiles:
            return go.Scatter(x=points[:, 0], y=points[:, 1], **properties)
        coordinates, drawn = points.copy(), ~np.isnan(points[:, 0])
        coordinates[drawn] = self.problem.projection.to_coordinates(points[drawn])
        return self.trace(coordinates, **properties)


def street_map(problem: Problem, height: int, left_out: Collection[int] = ()) -> go.Figure:
    """An empty map, framed on the stops and the depot. Offline it is blank under the trips."""
    lat, lon = degrees(problem, problem.places[maps.places_in_view(problem, left_out)]).values()
    middle = (lat.min() + lat.max()) / 2
    span = max(np.ptp(lat) / np.cos(np.radians(middle)), np.ptp(lon) / 1.2, 0.002)
    view = {
        "style": _style(),
        "center": {"lat": middle, "lon": (lon.min() + lon.max()) / 2},
        "zoom": max(float(np.log2(0.9 * height * 360 / (_WORLD_PIXELS * span))), 0.0),
    }
    margin = dict.fromkeys("lrtb", 0)
    return go.Figure(layout={"map": view, "height": height, "margin": margin, "showlegend": False})


def tile_address() -> str:
    """OpenStreetMap's, unless ``ROUNDSMAN_TILES`` names another server's."""
    return os.environ.get("ROUNDSMAN_TILES") or TILES


def _style() -> dict[str, object]:
    """A MapLibre style. Unlike a Plotly layer, it can end the zoom and link a credit."""
    own = html.escape(os.environ.get("ROUNDSMAN_TILES_CREDIT", ""))
    tiles = {
        "type": "raster",
        "tiles": [tile_address()],
        "tileSize": 256,
        "maxzoom": _MOST_ZOOM,
        "attribution": " | ".join(filter(None, [own, _CREDIT])),
    }
    layers = [
        {"id": "paper", "type": "background", "paint": {"background-color": "#ffffff"}},
        {"id": "tiles", "type": "raster", "source": "tiles", "paint": {"raster-opacity": 0.6}},
    ]
    return {"version": 8, "sources": {"tiles": tiles}, "layers": layers}


def add_depots(figure: go.Figure, problem: Problem) -> None:
    figure.add_scattermap(
        **degrees(problem, problem.places[len(problem.stops) :]),
        marker={"size": 14, "color": maps.DEPOT_MARKER["color"]},
        text=maps.depot_names(problem),
        hovertemplate="%{text}<extra></extra>",
        showlegend=False,
    )


def degrees(problem: Problem, places: FloatArray) -> dict[str, FloatArray]:
    """Longitudes run on past ±180, so that a leg over the date line stays short."""
    middle = problem.projection.origin[1]
    return {
        "lat": np.clip(places[:, 0], -_MOST_LATITUDE, _MOST_LATITUDE),
        "lon": (places[:, 1] - middle + 180) % 360 - 180 + middle,
    }
