"""What lies under every figure of stops: a flat map with its land, or OpenStreetMap's tiles.

Both are drawn on in the points of the problem's projection. Only the tiles use the network.
"""

import html
import os
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray
from roundsman.drawing import geography, style
from roundsman.model.geometry import Projection
from roundsman.model.problem import Problem
from roundsman.model.travel import CREDIT, CREDIT_LINK
from roundsman.plots.chart import Chart, Trace, box_around, hover

_MOST_POINTS_AS_SVG = 6_000
_ON_PAPER = {"xref": "paper", "yref": "paper"}

_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_TILES_CREDIT = f'© <a href="{CREDIT_LINK}">OpenStreetMap</a> contributors'
_MOST_ZOOM = 19  # OpenStreetMap has no tiles beyond
_WORLD_PIXELS = 512  # at zoom 0
_MOST_LATITUDE = 85.0  # where the tiles end


def flat_map(projection: Projection, points: FloatArray, depots: FloatArray, height: int) -> Chart:
    """A map with equal axes, framed on the points and the depots, and with land if it is wide."""
    in_view, chart = np.vstack([points, depots]), Chart(height, equal=True)
    coasts = geography.land(projection, in_view)
    chart.layout |= {"showlegend": False, "dragmode": "pan", "hovermode": "closest"}
    chart.layout["margin"] = dict.fromkeys("lrtb", 1) | {"pad": 0}
    chart.frame(
        box_around(in_view, margin=0.06),
        showgrid=not len(coasts),
        showticklabels=not len(coasts),
        ticklabelposition="inside",
        automargin=False,
        nticks=7,
        gridcolor=style.translucent(style.MUTED, 0.13),
        showline=True,
        mirror=True,
        linecolor=style.translucent(style.MUTED, 0.3),
        ticksuffix=" km" if projection.geographic else "",
        tickfont={"size": 11, "color": style.MUTED},
    )
    if len(coasts):
        chart.area(coasts.round(), style.translucent(style.MUTED, 0.16), 0.7)
    return chart


def add_depots(chart: Chart, depots: FloatArray, names: str | list[str] = "Depot") -> None:
    """Squares above all else, with their ``names`` as hover labels."""
    outline = {"color": "#ffffff", "width": 2}
    squares = chart.dots(depots, style.INK, symbol="square", size=13, line=outline)
    squares |= hover(text=names, zorder=10)


def problem_map(problem: Problem, height: int = 520, left_out: Collection[int] = ()) -> Chart:
    """The `flat_map` of a problem, with every depot under its name, and any streets."""
    in_view = problem.plane[geography.places_in_view(problem, left_out)]
    chart = flat_map(problem.projection, in_view, problem.depot_points, height)
    add_depots(chart, problem.depot_points, depot_names(problem))
    if problem.roads is not None:
        if len(streets := problem.projection.to_plane(problem.roads.streets(problem.places))):
            chart.line(streets, style.translucent(style.MUTED, 0.35), width=0.7)
        credit = f'<a href="{CREDIT_LINK}">{CREDIT}</a>'
        chart.note([1, 0], credit, font={"size": 10}, yshift=18, **_ON_PAPER)
    return chart


class TiledMap(Chart):
    """OpenStreetMap, framed on the stops and the depots. Offline it is blank under the trips."""

    def __init__(self, problem: Problem, height: int, left_out: Collection[int]) -> None:
        super().__init__(height)
        self._projection = problem.projection
        lat, lon = self._degrees(problem.plane[geography.places_in_view(problem, left_out)])
        middle = (lat.min() + lat.max()) / 2
        span = max(np.ptp(lat) / np.cos(np.radians(middle)), np.ptp(lon) / 1.2, 0.002)
        view = {
            "style": _tile_style(),
            "center": {"lat": middle, "lon": (lon.min() + lon.max()) / 2},
            "zoom": max(float(np.log2(0.9 * height * 360 / (_WORLD_PIXELS * span))), 0.0),
        }
        self.layout = {name: self.layout[name] for name in ("height", "modebar")}
        self.layout |= {"map": view, "margin": dict.fromkeys("lrtb", 0), "showlegend": False}

    def add(self, points: ArrayLike, name: str = "", **properties: Any) -> Trace:
        trace = super().add(points, name, **properties, type="scattermap")
        trace["lat"], trace["lon"] = self._degrees(np.c_[trace.pop("x"), trace.pop("y")])
        return trace

    def _degrees(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Longitudes run on past ±180, so that a leg over the date line stays short."""
        (lat, lon), middle = self._projection.to_coordinates(points).T, self._projection.origin[1]
        return lat.clip(-_MOST_LATITUDE, _MOST_LATITUDE), (lon - middle + 180) % 360 - 180 + middle


def tile_address() -> str:
    """OpenStreetMap's, unless ``ROUNDSMAN_TILES`` names another server's."""
    return os.environ.get("ROUNDSMAN_TILES") or _TILES


def _tile_style() -> dict[str, object]:
    """A MapLibre style. Unlike a Plotly layer, it can end the zoom and link a credit."""
    own = html.escape(os.environ.get("ROUNDSMAN_TILES_CREDIT", ""))
    tiles = {
        "type": "raster",
        "tiles": [tile_address()],
        "tileSize": 256,
        "maxzoom": _MOST_ZOOM,
        "attribution": " | ".join(filter(None, [own, _TILES_CREDIT])),
    }
    layers = [
        {"id": "paper", "type": "background", "paint": {"background-color": "#ffffff"}},
        {"id": "tiles", "type": "raster", "source": "tiles", "paint": {"raster-opacity": 0.6}},
    ]
    return {"version": 8, "sources": {"tiles": tiles}, "layers": layers}


def depot_names(problem: Problem) -> list[str]:
    """Safe for a hover label."""
    names = [style.text(depot.name) for depot in problem.depots]
    return ["Depot" if name.lower() == "depot" else f"Depot {name}" for name in names]


def scatter_type(n_points: int) -> str:
    """SVG while it is quick, since it needs no graphics card; WebGL beyond."""
    return "scatter" if n_points <= _MOST_POINTS_AS_SVG else "scattergl"


def marker_size(n_stops: int) -> float:
    return float(np.clip(170 / np.sqrt(n_stops), 3, 9))


def say_if_sampled(chart: Chart, drawn: int, n_stops: int, noun: str = "stops") -> None:
    if drawn < n_stops:
        chart.note([1, 1], f"Showing {drawn:,} of {n_stops:,} {noun}", **_ON_PAPER)


def tag(chart: Chart, place: FloatArray, text: str, colour: str, **options: Any) -> None:
    """A small label that reads on any background."""
    plate = {"bgcolor": "#ffffff", "bordercolor": colour, "borderwidth": 2, "borderpad": 2}
    chart.note(place, f"<b>{text}</b>", font={"size": 11, "color": style.INK}, **plate, **options)
