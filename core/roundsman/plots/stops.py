"""Maps of the stops as they were read, before there is a job."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray, Point
from roundsman._support.phrases import count, number
from roundsman.drawing import geography, style
from roundsman.model.fleet import Depot, Fleet
from roundsman.model.geometry import Projection, centre
from roundsman.model.stops import Candidate, Stops
from roundsman.model.travel import CREDIT, CREDIT_LINK
from roundsman.plots import maps
from roundsman.plots.chart import Chart, Trace, hover
from roundsman.plots.timeline import hours
from roundsman.reading.positions import find_outliers

_LOCATOR_KM = 1800.0
_MOST_NAMED = 8  # streets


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
        vehicles = f": {count(size, 'vehicle')}" if fleet.counts and size else ""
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


def candidates_figure(
    candidates: Sequence[Candidate], pin: Point | None, known: pd.DataFrame, box: FloatArray
) -> go.Figure:
    """Where an address may be, among the streets and houses around. Any spot can be clicked.

    Each point has its latitude, its longitude and its address, if any, as ``customdata``.

    Args:
        candidates: They are numbered from 1.
        pin: A place that has been clicked.
        known: What to draw: ``lat``, ``lon``, ``label``, and the ``way`` of a street's points.
        box: (2, 2) the corners of the view, in degrees.
    """
    projection = Projection(centre(box, True), True)
    chart = maps.flat_map(projection, projection.to_plane(box), np.empty((0, 2)), height=400)
    chart.axes(showgrid=False, showticklabels=False)
    chart.layout["clickmode"] = "event+select"

    def clickable(places: FloatArray, labels: Sequence[str], colour: str, **look: Any) -> Trace:
        dots = chart.dots(projection.to_plane(places), colour, **look)
        data = [[*place, label] for place, label in zip(places.tolist(), labels, strict=True)]
        dots |= hover(text=[style.text(label) or "Here" for label in labels], customdata=data)
        dots["unselected"] = {"marker": {"opacity": look.get("opacity", 1)}}
        return dots

    streets, houses = known[known["way"].notna()], known[known["way"].isna()]
    points = projection.to_plane(streets[["lat", "lon"]].to_numpy())
    gaps = np.flatnonzero((streets["way"].diff() != 0) | (streets.index.diff() != 1))
    chart.line(np.insert(points, gaps, np.nan, axis=0), style.translucent(style.MUTED, 0.4))
    in_view = (np.abs(points) < np.abs(projection.to_plane(box)).max(axis=0)).all(axis=1)
    by_name = pd.DataFrame(points[in_view]).groupby(streets["label"].to_numpy()[in_view])
    for name in by_name.size().nlargest(_MOST_NAMED).index if by_name.ngroups < 50 else ():
        own = by_name.get_group(name).to_numpy()
        chart.add(own[len(own) // 2], mode="text", text=style.text(str(name)), textfont_size=11)
    spots = np.array(list(product(*np.linspace(box[0], box[1], 50).T)))
    clickable(spots.round(7), [""] * len(spots), style.MUTED, opacity=0)
    clickable(houses[["lat", "lon"]].to_numpy(), houses["label"].tolist(), style.MUTED, size=5)
    if candidates:
        labels, places = zip(*candidates, strict=True)
        dots = clickable(np.array(places), labels, style.ACCENT, size=22, opacity=1)
        dots |= {"mode": "markers+text", "hovertemplate": "%{hovertext}<extra></extra>"}
        dots |= {"hovertext": dots["text"], "text": list(range(1, len(places) + 1))}
        dots["textfont"] = {"color": "#ffffff"}
    if pin:
        chart.ring(projection.to_plane(np.array([pin])))
    credit = f'<a href="{CREDIT_LINK}">{CREDIT}</a>'
    chart.note([1, 0], credit, font={"size": 10}, yshift=4, xref="paper", yref="paper")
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
