"""A figure in the making, with the layout that all share and the marks that they are made of."""

from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray
from roundsman.drawing import style

Trace = dict[str, Any]
_GRID = 90
_CLEAR = "rgba(0,0,0,0)"


class Chart:
    """Traces and layout as plain data, in Plotly's terms. ``x`` and ``y`` are the axes' layout.

    Plotly is slow over each change to a figure, so it is given the data once, by `figure`.
    """

    def __init__(
        self, height: int, title: str = "", x: str = "", y: str = "", equal: bool = False
    ) -> None:
        """``x`` and ``y`` are the axes' titles. ``equal`` gives both axes one scale."""
        grid = style.translucent(style.MUTED, 0.18)
        axis: dict[str, Any] = {"gridcolor": grid, "zeroline": False, "automargin": True}
        self.x, self.y = axis | {"title": {"text": x}}, axis | {"title": {"text": y}}
        self.y |= {"scaleanchor": "x", "scaleratio": 1} if equal else {}
        self.traces: list[Trace] = []
        self.scatter = "scatter"  # the type of the traces that are added next
        self.layout: dict[str, Any] = {
            "template": "none",
            "title": {"text": title, "x": 0, "xref": "paper", "font": {"size": 15}},
            "height": height,
            "margin": {"l": 8, "r": 8, "t": 40 if title else 8, "b": 8},
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "colorway": style.PALETTE,
            "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
            "modebar": {"bgcolor": _CLEAR, "color": style.MUTED, "activecolor": style.ACCENT},
            "xaxis": self.x,
            "yaxis": self.y,
        }

    def figure(self, **layout: Any) -> go.Figure:
        return go.Figure(self.traces, self.layout | layout)

    def axes(self, **layout: Any) -> None:
        """Set these on both axes."""
        self.x |= layout
        self.y |= layout

    def frame(self, box: FloatArray, **layout: Any) -> None:
        """Show just the (2, 2) lower and upper corner of a box."""
        self.x["range"], self.y["range"] = box.T.tolist()
        self.axes(**layout)

    def add(self, points: ArrayLike, name: str = "", **properties: Any) -> Trace:
        """A trace through (n, 2) points, in the legend if it has a name. It can be added to."""
        x, y = np.reshape(points, (-1, 2)).T
        trace = {"type": self.scatter, "x": x, "y": y, "name": name, "showlegend": bool(name)}
        self.traces.append(trace | {"hoverinfo": "skip"} | properties)
        return self.traces[-1]

    def line(self, points: ArrayLike, colour: str, name: str = "", **look: Any) -> Trace:
        """``look`` is the line's width, dash or shape. A row of NaN leaves a gap."""
        return self.add(points, name, mode="lines", line={"color": colour, "width": 2.5, **look})

    def area(self, points: ArrayLike, colour: str, width: float) -> Trace:
        """A closed line, filled with its colour."""
        line = {"color": colour, "width": width}
        return self.add(points, mode="lines", line=line, fill="toself", fillcolor=colour)

    def dots(self, points: ArrayLike, colour: Any, name: str = "", **look: Any) -> Trace:
        """Markers, with one colour or one each. ``look`` is their size, symbol or outline."""
        return self.add(points, name, mode="markers", marker={"color": colour, "size": 7, **look})

    def ring(self, place: ArrayLike) -> None:
        """Mark one point as the chosen one."""
        self.dots(place, style.ALERT, symbol="circle-open", size=18, line={"width": 2.5})

    def rule(self, axis: Literal["x", "y"], at: float, colour: str, **look: Any) -> Trace:
        """A line across the whole chart, where this axis has the value ``at``."""
        return self.band(axis, at, at, type="line", line={"color": colour, **look}, opacity=1)

    def band(self, axis: Literal["x", "y"], low: float, high: float, **look: Any) -> Trace:
        """A shape across the whole chart, between two values of this axis."""
        other = "y" if axis == "x" else "x"
        across = {f"{other}ref": f"{other} domain", f"{other}0": 0, f"{other}1": 1}
        shape = {f"{axis}ref": axis, f"{axis}0": low, f"{axis}1": high} | across | look
        self.layout.setdefault("shapes", []).append(shape)
        return shape

    def note(self, place: ArrayLike, text: str, **options: Any) -> None:
        """Words at a point, as one of Plotly's annotations."""
        x, y = np.asarray(place, dtype=np.float64)
        note = {"x": x, "y": y, "text": text, "showarrow": False}
        self.layout.setdefault("annotations", []).append(note | options)


def hover(template: str = "%{text}<extra></extra>", **properties: Any) -> Trace:
    """The properties that make a trace answer the pointer, by default with each point's text."""
    return {"hoverinfo": None, "hovertemplate": template, **properties}


def box_around(points: FloatArray, margin: float = 0.04) -> FloatArray:
    """(2, 2) the lower and upper corner of a box around the points, widened by a share of it."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = margin * (high - low).max() or 1.0
    return np.array([low - room, high + room])


def grid(box: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The x and y of a grid over the box, and its points row by row."""
    x, y = np.linspace(box[0], box[1], _GRID).T
    return x, y, np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
