"""Trips over OpenStreetMap's tiles: the one part of the product that uses the network."""

import html
import os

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


def street_map(problem: Problem, height: int) -> go.Figure:
    """An empty map, framed on the stops and the depot. Offline it is blank under the trips."""
    lat, lon = degrees(problem, problem.places).values()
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
