"""The territories at one step of EM."""

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.plots import maps, style
from roundsman.territories.result import Territories

_MOST_NUMBERED = 40


def territory_figure(problem: Problem, territories: Territories, step: int = -1) -> go.Figure:
    """Stops in their blended membership colours, under ellipses at one and two sigma.

    ``step`` indexes the history. Each stop's marker has its index as ``customdata``.
    """
    history = territories.history
    if not -len(history) <= step < len(history):
        raise InputError(f"The history has the steps 0 to {len(history) - 1}, not {step}.")
    colours = style.territory_colours(history)
    figure = maps.base_map(problem.projection, problem.stop_points, problem.depot_points)
    rows = maps.drawn_rows(len(problem.stops))
    best, shares = history.memberships(step, 3, rows)
    names = zip(maps.stop_names(problem, rows), best, shares, strict=True)
    scatter = maps.scatter_type(len(rows))
    marker = {"color": style.blend(best, shares, colours), "size": maps.marker_size(len(rows))}
    labels = [name + _memberships(*membership) for name, *membership in names]
    stops = maps.markers(problem.plane[rows], marker, name="Stops", text=labels, customdata=rows)
    figure.add_trace(stops.update(hovertemplate="%{text}<extra></extra>"))
    mixture = history[step].mixture
    held = np.flatnonzero(history[step].counts > 0.01)
    means, covariances = mixture.means[:, :2], mixture.covariances[:, :2, :2]
    figure.update_traces(showlegend=False)
    for sigmas, dash in ((1, "solid"), (2, "dot")):
        name = f"{sigmas}σ holds {1 - np.exp(-(sigmas**2) / 2):.0%}"
        for order, colour in enumerate(dict.fromkeys(colours[k] for k in held)):
            own = [k for k in held if colours[k] == colour]
            path = maps.joined([style.ellipse(means[k], covariances[k], sigmas) for k in own])
            ring = scatter(maps.line(path, colour, 1.4), line_dash=dash, name=name)
            figure.add_trace(ring.update(legendgroup=name, showlegend=order == 0))
    if len(held) <= _MOST_NUMBERED:
        for k in held:
            maps.tag(figure, means[k], str(k + 1), colours[k])
    maps.say_if_sampled(figure, len(rows), len(problem.stops))
    return figure.update_layout(showlegend=True)


def _memberships(territories: IntArray, shares: FloatArray) -> str:
    pairs = zip(territories, shares, strict=True)
    return "".join(f"<br>Territory {k + 1}: {share:.0%}" for k, share in pairs if share >= 0.005)
