"""The map on which stops are picked, by a click or a lasso."""

from dataclasses import dataclass, field

import numpy as np
import plotly.graph_objects as go
import shapely
import streamlit as st

from roundsman import plots
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, number
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.model.geometry import Projection, centre
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.plots import maps, style
from roundsman.rules import rewriting

# The map takes the window's height, less room for the controls under it.
_FILL_WINDOW = """<style>.st-key-editing-frame, div:has(> .st-key-editing-frame) {
    height: max(360px, 100vh - 390px) !important; flex: none !important; overflow: hidden;
}</style>"""


@dataclass
class Picked:
    """The stops in hand, and how a rule line would name them."""

    fingerprint: str
    stops: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    text: str = ""
    mistake: str = ""


def picked() -> Picked:
    """Nothing is picked once the stops have changed."""
    fingerprint = state.stops().fingerprint
    known: Picked | None = st.session_state.get("editing-picked")
    if known is None or known.fingerprint != fingerprint:
        known = st.session_state["editing-picked"] = Picked(fingerprint)
    return known


def pick(stops: IntArray, text: str | None = None) -> None:
    current = picked()
    current.stops, current.mistake = stops, ""
    current.text = rewriting.id_list(state.stops().ids[stops]) if text is None else text


def drop() -> None:
    pick(np.zeros(0, dtype=np.int64))


def show(stops: Stops, plan: Plan | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="editing-verdict"):
        _verdict(plan)
        # Streamlit reports no clicks while the lasso is out, so one of the two is chosen.
        tool = st.segmented_control(
            "Pick stops by",
            ["Click", "Lasso"],
            default="Click",
            required=True,
            key="editing-tool",
            label_visibility="collapsed",
        )
    with st.container(key="above-map"):
        widgets.warnings(plan.caveats if plan else ())
    if plan is None:
        figure, points = _bare_map(stops)
    else:
        figure, points = plots.route_figure(plan), plan.problem.stop_points
    _ring(figure, points[picked().stops], maps.marker_size(len(stops)))
    figure.update_traces(unselected={"marker": {"opacity": 1}}, selector={"mode": "markers"})
    figure.update_layout(
        height=None,
        title=None,
        showlegend=False,
        dragmode="lasso" if tool == "Lasso" else "pan",
        margin={"t": 8},
        uirevision=stops.fingerprint + tool,
    )
    key = f"editing-map-{tool}"
    st.html(_FILL_WINDOW)
    with st.container(key="editing-frame", height=420, border=False):
        widgets.chart(
            figure,
            key,
            height="stretch",
            on_select=lambda: _on_select(key, points),
            selection_mode=("points", "lasso"),
            config={"modeBarButtonsToRemove": ["toImage", "autoScale2d"]},
        )


def _verdict(plan: Plan | None) -> None:
    if plan is None:
        st.markdown(":gray-badge[No plan]", width="stretch")
        return
    badge = ":green-badge[:material/check: Legal]"
    if not plan.legal:
        badge = ":red-badge[:material/error: Not legal]"
    distance = f"{number(round(plan.distance, 1))} {plan.problem.travel.unit}".strip()
    st.markdown(f"{badge} **{distance}**, {count(plan.vehicles, 'vehicle')}", width="stretch")


def _bare_map(stops: Stops) -> tuple[go.Figure, FloatArray]:
    """The stops alone, so that they can still be picked while there is no plan."""
    middle = centre(stops.coordinates, stops.geographic)
    projection = Projection.around(stops.coordinates, stops.geographic, stops.depot or middle)
    points, rows = projection.to_plane(stops.coordinates), maps.drawn_rows(len(stops))
    figure = maps.base_map(projection, points, None)
    marker = {"color": style.MUTED, "size": maps.marker_size(len(stops))}
    hover = {"hovertext": [style.text(name) for name in stops.ids[rows]], "hoverinfo": "text"}
    markers = maps.markers(points[rows], marker, customdata=rows.tolist(), **hover)
    maps.say_if_sampled(figure, len(rows), len(stops))
    return figure.add_trace(markers), points


def _ring(figure: go.Figure, points: FloatArray, size: float) -> None:
    points = points[maps.drawn_rows(len(points))]
    ink = "#ffffff" if widgets.dark() else "#1c2430"
    marker = {"symbol": "circle-open", "size": size + 6, "color": ink, "line": {"width": 1.5}}
    figure.add_trace(maps.markers(points, marker, hoverinfo="skip"))


def _on_select(key: str, points: FloatArray) -> None:
    selection = st.session_state[key]["selection"]
    # By its outline, since a sampled figure does not show every stop.
    lassos = [shapely.polygons(np.c_[s["x"], s["y"]]) for s in selection["lasso"] if s["x"][2:]]
    found = [np.flatnonzero(shapely.contains_xy(lasso, points)) for lasso in lassos]
    found += [np.ravel(stop)[:1] for stop in widgets.clicked(key)]
    if found:
        pick(np.unique(np.concatenate(found)).astype(np.int64))
