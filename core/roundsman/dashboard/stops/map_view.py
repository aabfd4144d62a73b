"""The Stops page's map, on which stops are picked: as the depot, or to be removed."""

from itertools import product

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman._support.phrases import count, number
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.model.geometry import Projection, centre
from roundsman.model.stops import Stops
from roundsman.plots import maps, outline, style
from roundsman.reading.rows.outliers import find_outliers

_LOCATOR_KM = 1800.0


def show(stops: Stops, height: int) -> None:
    depot, origin = _depot(stops)
    figure = stops_figure(stops, depot, height)
    key = f"stops-map-{stops.fingerprint[:16]}-{depot}"
    points = widgets.chart(figure, key, on_select="rerun")["selection"]["points"]
    picked = np.unique([point["customdata"][0] for point in points if "customdata" in point])
    if len(picked):
        _actions(stops, picked.astype(np.int64))
    else:
        where = f"{depot[0]:.7g}, {depot[1]:.7g}"
        which = (
            "squares are the depots. The first is" if stops.depots[1:] else "square is the depot:"
        )
        st.caption(f"The {which} {origin}, at {where}. Click a stop to pick another.")


def stops_figure(stops: Stops, depot: Point, height: int) -> go.Figure:
    """Stops sized by demand, and in red if they lie far from the others."""
    far = find_outliers(stops.coordinates, stops.geographic).stops[:1000]
    drawn = np.union1d(maps.drawn_rows(len(stops)), far)
    projection = Projection.around(stops.coordinates[drawn], stops.geographic, depot)
    points = projection.to_plane(stops.coordinates[drawn])
    depots = np.array([depot, *(other.position for other in stops.depots[1:])])
    figure = maps.base_map(projection, points, projection.to_plane(depots), height)
    demand = stops.demand[drawn]
    weight = np.sqrt(demand / (np.quantile(demand, 0.9) or 1.0)).clip(0.7, 1.4)
    labels = np.array(
        [
            f"<b>{style.text(stops.ids[stop])}</b><br>{a:.7g}, {b:.7g}<br>Demand {number(load)}"
            for stop, (a, b), load in zip(drawn, stops.coordinates[drawn], demand, strict=True)
        ],
        dtype=object,
    )
    alert = np.isin(drawn, far)
    for part, colour in ((~alert, style.ACCENT), (alert, style.ALERT)):
        size = maps.marker_size(len(drawn)) * weight[part] if colour == style.ACCENT else 12
        figure.add_trace(
            maps.scatter_type(len(drawn))(
                x=points[part, 0],
                y=points[part, 1],
                mode="markers",
                marker={"color": colour, "size": size, "opacity": 0.8, "line": {"width": 0}},
                customdata=drawn[part, None].tolist(),
                text=labels[part],
                hovertemplate="%{text}<extra></extra>",
            )
        )
    maps.say_if_sampled(figure, len(drawn), len(stops))
    if stops.geographic and not len(outline.land(projection, points)):
        _add_locator(figure, projection, points)
    return figure


def _add_locator(figure: go.Figure, projection: Projection, points: FloatArray) -> None:
    """Where on earth the stops are, in the emptiest corner: a town looks alike when swapped."""
    shares = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
    corner = max(product((0, 1), repeat=2), key=lambda c: np.abs(shares - c).max(axis=1).min())
    for axis, side in zip(("xaxis2", "yaxis2"), corner, strict=True):
        figure.layout[axis] = {
            "domain": [0.76, 1] if side else [0, 0.24],
            "range": [-_LOCATOR_KM, _LOCATOR_KM],
            "anchor": "y2" if axis == "xaxis2" else "x2",
            "constrain": "domain",
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
            "showticklabels": False,
            "showline": True,
            "mirror": True,
            "linecolor": style.translucent(style.MUTED, 0.5),
        }
    figure.layout["yaxis2"].scaleanchor = "x2"
    land = outline.land(projection, np.array([[0, 0], [_LOCATOR_KM, _LOCATOR_KM]])).round()
    inset, shade = {"xaxis": "x2", "yaxis": "y2"}, style.translucent(style.MUTED, 0.25)
    figure.add_scatter(**maps.line(land, shade, 0.7), **inset, fill="toself", fillcolor=shade)
    here = {"color": style.ALERT, "symbol": "cross", "size": 8}
    figure.add_scatter(x=[0], y=[0], mode="markers", marker=here, hoverinfo="skip", **inset)


def _depot(stops: Stops) -> tuple[Point, str]:
    chosen: Point | None = state.document().values["depot"]
    if chosen is not None and not (stops.geographic and (np.abs(chosen) > (90, 180)).any()):
        return chosen, "as set in the sidebar"
    if stops.depot is not None:
        return stops.depot, "from the table"
    return centre(stops.coordinates, stops.geographic), "the stops' centre"


def _actions(stops: Stops, picked: IntArray) -> None:
    rows = stops.rows[picked].tolist()

    def make_depot() -> None:
        others = [depot.row for depot in stops.depots] if stops.depots[1:] else []
        editing.mend("pick the depot", ("depots", [*others, *rows]))

    def start_here() -> None:
        place = tuple(stops.coordinates[picked[0]].tolist())
        state.change("move the depot", state.document().with_settings({"depot": place}, "stops"))

    with st.container(horizontal=True, vertical_alignment="center"):
        name = stops.ids[picked[0]] if len(picked) == 1 else count(len(picked), "stop")
        st.markdown(f"**{widgets.plain(name)}**", width="content")
        if len(picked) == 1:
            label = "Make it a depot" if stops.depots[1:] else "Make it the depot"
            st.button(label, help="It is no longer a stop.", on_click=make_depot)
            st.button(
                "Start trips here",
                help="The depot moves here, and this stop is still delivered to.",
                on_click=start_here,
            )
        st.button("Remove", on_click=lambda: editing.mend("remove stops", ("remove", rows)))
