"""Colours and layout that every figure and the player share."""

import html
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.plots.colouring import PALETTE, channels, colour_neighbours_apart

if TYPE_CHECKING:
    from roundsman.mixture.history import History

__all__ = ["PALETTE"]

ACCENT = PALETTE[0]
MUTED = "#8792a2"
ALERT = "#e5484d"
MODEL_COLOURS = {"gmm": PALETTE[0], "kmeans": PALETTE[1]}
COLOURING_ITERATION = 4
_STOPS_TO_FIND_BORDERS = 20_000
_colours: WeakKeyDictionary["History", list[str]] = WeakKeyDictionary()


def territory_colours(history: "History") -> list[str]:
    """One colour per territory, for every step. Those that end as neighbours look unalike.

    They are chosen early in the run and mended where its end calls for it, so a run's opening has
    nearly the colours of the whole. Only E-steps count, so routing changes none.
    """
    if history not in _colours:
        fitted = [index for index, step in enumerate(history) if step.kind == "E"] or [0]
        early = [index for index in fitted if history[index].iteration <= COLOURING_ITERATION]
        n_stops, n_territories = len(history.points), len(history[0].counts)
        rows = np.arange(0, n_stops, max(1, n_stops // _STOPS_TO_FIND_BORDERS))
        colours = None
        for index in dict.fromkeys([*early[-1:], fitted[-1]]):
            choices, _ = history.log_memberships(index, 3, rows)
            colours = colour_neighbours_apart(choices, n_territories, colours)
        _colours[history] = colours or []
    return _colours[history]


def blend(territories: IntArray, shares: FloatArray, colours: list[str]) -> list[str]:
    """Each stop's colour: those of its (N, top) territories, mixed by their shares."""
    weights = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    mixed = np.einsum("nt,ntc->nc", weights, channels(colours)[territories]).round().astype(int)
    return [f"#{code:06x}" for code in mixed @ (1 << 16, 1 << 8, 1)]


def translucent(colour: str, alpha: float) -> str:
    red, green, blue = channels([colour])[0].astype(int)
    return f"rgba({red},{green},{blue},{alpha})"


def text(value: object) -> str:
    """A user's text for a title or hover label, where Plotly would otherwise read markup."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def figure(
    title: str = "", x: str = "", y: str = "", height: int = 420, equal: bool = False
) -> go.Figure:
    """An empty, transparent figure. ``equal`` gives both axes one scale."""
    grid = translucent(MUTED, 0.18)
    axis = {"gridcolor": grid, "zeroline": False, "automargin": True}
    same_scale = {"scaleanchor": "x", "scaleratio": 1} if equal else {}
    return go.Figure(
        layout={
            "template": "none",
            "title": {"text": title, "x": 0, "xref": "paper", "font": {"size": 15}},
            "height": height,
            "margin": {"l": 8, "r": 8, "t": 40 if title else 8, "b": 8},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "colorway": PALETTE,
            "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
            "xaxis": axis | {"title": {"text": x}},
            "yaxis": axis | {"title": {"text": y}} | same_scale,
        }
    )


def ellipse(mean: FloatArray, covariance: FloatArray, sigmas: float = 2.0) -> FloatArray:
    """(65, 2) points at Mahalanobis distance ``sigmas``. They enclose 1 − exp(−sigmas² / 2)."""
    variances, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(mean + sigmas * (circle * np.sqrt(np.maximum(variances, 0))) @ axes.T)
