"""Lines, dots and labels, drawn onto the figures of lessons and comparisons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from contourpy import contour_generator
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray
from roundsman.lessons.common import posterior
from roundsman.mixture.parameters import Mixture
from roundsman.plots import style

COLOURS = list(style.PALETTE[:3])
LETTERS = "ABC"
_GRID = 90
_WASH_ALPHA = 70  # of 255


def frame(points: FloatArray) -> FloatArray:
    """(2, 2) the lower and upper corner of a box around the points, with a margin."""
    low, high = points.min(axis=0), points.max(axis=0)
    margin = 0.04 * (high - low).max()
    return np.array([low - margin, high + margin])


def grid(box: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The x and y of a grid over the box, and its points row by row."""
    x, y = np.linspace(box[0], box[1], _GRID).T
    return x, y, np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def blank_map(box: FloatArray, height: int) -> go.Figure:
    """Equal scales and no axes: a lesson's stops are nowhere in particular."""
    figure = style.figure(height=height, equal=True)
    figure.update_xaxes(range=box[:, 0], visible=False, constrain="domain", fixedrange=True)
    figure.update_yaxes(range=box[:, 1], visible=False, constrain="domain", fixedrange=True)
    return figure


def line(
    figure: go.Figure, x: ArrayLike, y: ArrayLike, colour: str, name: str = "", **look: Any
) -> go.Scatter:
    """A curve, in the legend if it has a name. ``look`` is the line's width, dash or shape."""
    return _add(figure, x, y, name, mode="lines", line={"color": colour, "width": 2.5, **look})


def path(figure: go.Figure, points: ArrayLike, colour: str, name: str = "", **look: Any) -> None:
    """A `line` through (n, 2) points."""
    x, y = np.reshape(points, (-1, 2)).T
    line(figure, x, y, colour, name, **look)


def ring(figure: go.Figure, place: ArrayLike) -> None:
    """Marks one point as the chosen one."""
    dots(figure, place, style.ALERT, symbol="circle-open", size=18, line={"width": 2.5})


def dots(
    figure: go.Figure, points: ArrayLike, colour: str | Sequence[str], name: str = "", **look: Any
) -> go.Scatter:
    """Markers at (n, 2) points, in the legend if they have a name."""
    x, y = np.reshape(points, (-1, 2)).T
    return _add(figure, x, y, name, mode="markers", marker={"color": colour, "size": 7, **look})


def _add(figure: go.Figure, x: ArrayLike, y: ArrayLike, name: str, **options: Any) -> go.Scatter:
    figure.add_scatter(x=x, y=y, name=name, showlegend=bool(name), hoverinfo="skip", **options)
    return figure.data[-1]


def blended(memberships: FloatArray) -> list[str]:
    """The colours of stops with these (N, K) memberships."""
    territories = np.broadcast_to(np.arange(memberships.shape[1]), memberships.shape)
    return style.blend(territories, memberships, COLOURS)


def wash(figure: go.Figure, mixture: Mixture, box: FloatArray) -> None:
    """The whole box, faintly, in the colour that a stop there would have."""
    x, y, places = grid(box)
    colours = posterior(mixture, places) @ style.channels(COLOURS[: len(mixture.weights)])
    pixels = np.column_stack([colours, np.full(len(places), _WASH_ALPHA)]).astype(np.uint8)
    figure.add_image(
        z=pixels.reshape(len(y), len(x), 4),
        colormodel="rgba256",
        zsmooth="fast",
        x0=x[0],
        dx=x[1] - x[0],
        y0=y[0],
        dy=y[1] - y[0],
        hoverinfo="skip",
    )


def ellipses(figure: go.Figure, mixture: Mixture, sigmas: float = 2.0) -> None:
    """One for each territory."""
    for mean, covariance, colour in zip(mixture.means, mixture.covariances, COLOURS, strict=False):
        path(figure, style.ellipse(mean, covariance, sigmas), colour, width=1.5)


def borders(
    figure: go.Figure,
    mixture: Mixture,
    box: FloatArray,
    colour: str,
    name: str,
    prices: FloatArray | float = 0.0,
    **look: Any,
) -> None:
    """Where a stop's likeliest territory changes, with ``prices`` taken off the log-joint.

    They are traced here, because Plotly takes half a second over a contour with gaps.
    """
    x, y, places = grid(box)
    scores = mixture.log_joint(places) - prices
    gap = np.full((1, 2), np.nan)
    pieces = [gap]
    for k in range(scores.shape[1] - 1):
        # Drawn only where no earlier territory wins, so that no border is drawn twice.
        lead = scores[:, k] - scores[:, k + 1 :].max(axis=1)
        lead[scores.argmax(axis=1) < k] = np.nan
        for piece in contour_generator(x, y, lead.reshape(len(y), len(x))).lines(0.0):
            pieces += [np.asarray(piece), gap]
    path(figure, np.vstack(pieces), colour, name, **look)


def label(figure: go.Figure, place: ArrayLike, text: str, colour: str, **options: Any) -> None:
    """Words on the picture itself, where a legend would make the eye travel."""
    x, y = np.asarray(place, dtype=np.float64)
    font = {"color": colour, "size": 14}
    figure.add_annotation(x=x, y=y, text=text, font=font, **{"showarrow": False, **options})


def tag(figure: go.Figure, place: ArrayLike, text: str, colour: str) -> None:
    """A name on a plate of colour, legible over stops."""
    label(figure, place, f"<b>{text}</b>", "white", bgcolor=colour, borderpad=3)
