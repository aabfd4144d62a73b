"""Maps of the stops as they were read, before there is a job."""

from itertools import product

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray, Point
from roundsman._support.phrases import count, number
from roundsman.drawing import geography, style
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.geometry import Projection, centre
from roundsman.model.stops import Stops
from roundsman.plots import maps
from roundsman.plots.chart import Chart, Trace, hover
from roundsman.plots.timeline import hours
from roundsman.reading.positions import find_outliers

_LOCATOR_KM = 1800.0


def stops_figure(stops: Stops, depots: list[Point], height: int) -> tuple[go.Figure, Projection]:
    """Stops sized by demand, in red if they lie far from the others; and the map's projection.

    Each stop's marker has its index as ``customdata``.
    """
    chart, projection = _stops_chart(stops, depots, height)
    return chart.figure(), projection


def _stops_chart(stops: Stops, depots: list[Point], height: int) -> tuple[Chart, Projection]:
    far = find_outliers(stops.coordinates, stops.geographic).stops[:1000]
    drawn = np.union1d(geography.drawn_rows(len(stops)), far)
    home = depots[0] if depots else centre(stops.coordinates, stops.geographic)
    projection = Projection.around(stops.coordinates[drawn], stops.geographic, home)
    points = projection.to_plane(stops.coordinates[drawn])
    sites = projection.to_plane(np.reshape(depots, (-1, 2)))
    chart = maps.flat_map(projection, points, sites, height)
    if depots:
        maps.add_depots(chart, sites)
    demand, alert = stops.demand[drawn], np.isin(drawn, far)
    weight = np.sqrt(demand / (np.quantile(demand, 0.9) or 1.0)).clip(0.7, 1.4)
    size = np.where(alert, 12, maps.marker_size(len(drawn)) * weight)
    labels = [
        f"<b>{style.text(stops.ids[stop])}</b><br>{a:.7g}, {b:.7g}<br>Demand {number(load)}"
        for stop, (a, b), load in zip(drawn, stops.coordinates[drawn], demand, strict=True)
    ]
    scale: Trace = {"colorscale": [style.ACCENT, style.ALERT], "cmin": 0, "cmax": 1}
    dots = chart.dots(points, alert.astype(np.int8), size=size, opacity=0.8, line_width=0, **scale)
    dots |= hover(text=labels, customdata=drawn.tolist(), type=maps.scatter_type(len(drawn)))
    maps.say_if_sampled(chart, len(drawn), len(stops))
    return chart, projection


def depot_figure(stops: Stops, fleet: Fleet, depots: tuple[Depot, ...]) -> go.Figure:
    """The stops, and each depot with its hours and the number of vehicles that start there."""
    chart, projection = _stops_chart(stops, [depot.position for depot in depots], height=380)
    starting = np.bincount([kind.start for kind in fleet.kinds], fleet.counts, len(depots))
    for depot, size in zip(depots, starting.astype(int).tolist(), strict=True):
        vehicles = f": {count(size, 'vehicle')}" if fleet.counts else ""
        words = [style.text(depot.name) + vehicles, hours(depot.opens, depot.closes)]
        site = projection.to_plane(np.array([depot.position]))[0]
        maps.tag(chart, site, ", ".join(filter(None, words)), style.ACCENT, yshift=20)
    return chart.figure()


def located_figure(stops: Stops, depot: Point, height: int) -> go.Figure:
    """The stops with ``depot`` as their first depot, and an inset of where on earth they are."""
    depots = [depot, *(other.position for other in stops.depots[1:])]
    chart, projection = _stops_chart(stops, depots, height)
    points = projection.to_plane(stops.coordinates[geography.drawn_rows(len(stops))])
    if stops.geographic and not len(geography.land(projection, points)):
        _add_locator(chart, projection, points)
    return chart.figure()


def _add_locator(chart: Chart, projection: Projection, points: FloatArray) -> None:
    """Where on earth the stops are, in the emptiest corner: a town looks alike when swapped."""
    shares = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
    corner = max(product((0, 1), repeat=2), key=lambda c: np.abs(shares - c).max(axis=1).min())
    across, up = ([0.76, 1] if side else [0, 0.24] for side in corner)
    axis = dict.fromkeys(["showgrid", "zeroline", "showticklabels"], False) | {
        "range": [-_LOCATOR_KM, _LOCATOR_KM],
        "constrain": "domain",
        "fixedrange": True,
        "showline": True,
        "mirror": True,
        "linecolor": style.translucent(style.MUTED, 0.5),
    }
    chart.layout["xaxis2"] = axis | {"domain": across, "anchor": "y2"}
    chart.layout["yaxis2"] = axis | {"domain": up, "anchor": "x2", "scaleanchor": "x2"}
    land = geography.land(projection, np.array([[0, 0], [_LOCATOR_KM, _LOCATOR_KM]])).round()
    chart.area(land, style.translucent(style.MUTED, 0.25), 0.7).update(xaxis="x2", yaxis="y2")
    chart.dots([0, 0], style.ALERT, symbol="cross", size=8).update(xaxis="x2", yaxis="y2")
