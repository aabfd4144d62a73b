"""The territories at one step of EM, and what EM climbs from step to step."""

from collections.abc import Callable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.mixture.history import History
from roundsman.mixture.models.tours import Tours
from roundsman.mixture.parameters import Mixture
from roundsman.model.problem import Problem
from roundsman.plots import maps, style
from roundsman.plots.streets import Canvas
from roundsman.plots.zones import given_zones, zone_traces
from roundsman.territories.result import Territories

_MOST_NUMBERED = 40

# What a line is called, how it is dashed, and its path for a territory.
Outline = tuple[str, str, Callable[[int], FloatArray]]
_PANELS = {"y": (0.56, 1.0), "y2": (0.0, 0.44)}


def territory_figure(problem: Problem, territories: Territories, step: int = -1) -> go.Figure:
    """Stops in their blended membership colours, under ellipses at one and two sigma, or rings.

    Each stop's marker has its index as ``customdata``.

    Args:
        problem: The job, such as ``plan.problem``.
        territories: What EM made of it, such as ``plan.territories``.
        step: An index into ``territories.history``. The default is the last step.
    """
    history = territories.history
    if not -len(history) <= step < len(history):
        raise InputError(f"The history has the steps 0 to {len(history) - 1}, not {step}.")
    colours = style.territory_colours(history)
    figure, rows = maps.problem_map(problem), maps.drawn_rows(len(problem.stops))
    zones = given_zones(problem, territories.vehicles.tolist(), colours)
    figure.add_traces(zone_traces(Canvas(problem, len(rows)), zones))
    figure.add_trace(_stops(problem, territories, step, rows, colours))
    figure.update_traces(showlegend=False)
    mixture, held = history[step].mixture, np.flatnonzero(history[step].counts > 0.01).tolist()
    for name, dash, path_of in _outlines(mixture):
        for order, colour in enumerate(dict.fromkeys(colours[k] for k in held)):
            path = maps.joined([path_of(k) for k in held if colours[k] == colour])
            line = maps.line(path, colour, 1.4)
            trace = maps.scatter_type(len(rows))(line, line_dash=dash, name=name)
            figure.add_trace(trace.update(legendgroup=name, showlegend=order == 0))
    if len(held) <= _MOST_NUMBERED:
        for k in held:
            maps.tag(figure, mixture.means[k, :2], str(k + 1), colours[k])
    maps.say_if_sampled(figure, len(rows), len(problem.stops))
    return figure.update_layout(showlegend=True)


def _stops(
    problem: Problem, territories: Territories, step: int, rows: IntArray, colours: list[str]
) -> Any:
    best, shares = territories.history.memberships(step, 3, rows)
    blended, notes = style.blend(best, shares, colours), list(map(_memberships, best, shares))
    for place in np.flatnonzero(territories.labels[rows] < 0):
        blended[place], notes[place] = style.MUTED, "<br>In no territory"
    return maps.markers(
        problem.plane[rows],
        {"color": blended, "size": maps.marker_size(len(rows))},
        name="Stops",
        text=list(map(str.__add__, maps.stop_names(problem, rows), notes)),
        customdata=rows,
        hovertemplate="%{text}<extra></extra>",
    )


def _outlines(mixture: Mixture) -> list[Outline]:
    if isinstance(mixture, Tours):
        return [("Ring", "solid", mixture.paths.__getitem__)]

    def ellipse(sigmas: int, dash: str) -> Outline:
        means, covariances = mixture.means[:, :2], mixture.covariances[:, :2, :2]
        name = f"{sigmas}σ holds {1 - np.exp(-(sigmas**2) / 2):.0%}"
        return name, dash, lambda k: style.ellipse(means[k], covariances[k], sigmas)

    return [ellipse(1, "solid"), ellipse(2, "dot")]


def _memberships(territories: IntArray, shares: FloatArray) -> str:
    pairs = zip(territories, shares, strict=True)
    return "".join(f"<br>Territory {k + 1}: {share:.0%}" for k, share in pairs if share >= 0.005)


def history_figure(history: History) -> go.Figure:
    """The objective and the log-likelihood. Only for textbook EM do they share a panel.

    Steps that are neither E nor M, where the objective may fall, are marked with their kind.

    Args:
        history: A run of EM, such as ``plan.territories.history``.
    """
    hard = history.model == "kmeans"
    apart = history.model != "gmm" or history[0].model.options.shape == "compact"
    measure = "Inertia" if hard else "Objective F"
    figure = style.figure(y=measure if apart else "Total over the stops")
    shown = [index for index, step in enumerate(history) if step.kind != "start"]
    steps = [history[index] for index in shown]
    objective = {i: history[i].inertia if hard else history[i].objective for i in shown}
    common = {
        "x": shown,
        "text": [step.kind for step in steps],
        "hovertemplate": "%{y:,.6g} (%{text})",
        "mode": "lines",
    }
    figure.add_scatter(
        y=list(objective.values()),
        name=measure,
        line={"color": style.MODEL_COLOURS["kmeans" if hard else "gmm"], "width": 2.5},
        **common,
    )
    figure.add_scatter(
        y=[step.log_likelihood for step in steps],
        name="Log-likelihood",
        line={"color": style.MUTED, "dash": "dash", "width": 1.5},
        yaxis="y2" if apart else "y",
        **common,
    )
    labelled = [index for index in shown if history[index].kind not in ("E", "M")]
    figure.add_scatter(
        x=labelled,
        y=[objective[index] for index in labelled],
        text=[history[index].kind for index in labelled],
        name="Outside EM's promise",
        mode="markers",
        marker={"symbol": "diamond", "size": 8, "color": style.ALERT},
        hovertemplate="%{text}<extra></extra>",
    )
    figure.update_layout(hovermode="x unified", xaxis_title="Half-step")
    if apart:
        lower = {"domain": _PANELS["y2"], "title": {"text": "Log-likelihood"}}
        figure.update_layout(yaxis2=figure.layout.yaxis.to_plotly_json() | lower)
        figure.update_layout(yaxis_domain=_PANELS["y"], xaxis_anchor="y2")
    return figure
