"""Figures for the lessons on EM in use: where K-means fails, local maxima, and prices."""

import numpy as np
import plotly.graph_objects as go

from roundsman.arrays import FloatArray, IntArray
from roundsman.lessons.failures import FailureLesson
from roundsman.lessons.maxima import SAME_PEAK, MaximaLesson
from roundsman.lessons.price import PriceLesson
from roundsman.plots import style
from roundsman.plots.lessons_em import BOUND_COLOUR, LIKELIHOOD_COLOUR
from roundsman.plots.lessons_parts import (
    COLOURS,
    blank_map,
    blended,
    borders,
    dots,
    frame,
    label,
    line,
    tag,
)
from roundsman.settings import Seeding

SEEDING_NAMES: dict[Seeding, str] = {"random": "Random", "k-means++": "k-means++"}
_PEAK_COLUMNS = 45  # into which the axis of final log-likelihoods is cut, to stack the dots


def failure_figure(lesson: FailureLesson) -> go.Figure:
    """The true groups, both models' borders, and the stops that K-means misplaces."""
    box = frame(lesson.points)
    figure = blank_map(box, height=500)
    for group, (colour, symbol) in enumerate([(style.MUTED, "circle"), (COLOURS[2], "diamond")]):
        members = lesson.points[lesson.truth == group]
        figure.add_trace(dots(members, colour, f"True group {group + 1}", symbol=symbol, size=6))
    kmeans, colour = lesson.attempts["kmeans"], style.MODEL_COLOURS["kmeans"]
    wrong = lesson.points[kmeans.wrong]
    figure.add_trace(dots(wrong, colour, "Misplaced by K-means", symbol="circle-open", size=11))
    figure.add_trace(line(*kmeans.mixture.means.T, colour, dash="dot", width=2))
    outline = {"color": "white", "width": 1.5}
    figure.add_trace(
        dots(kmeans.mixture.means, colour, "K-means' means", symbol="x", size=15, line=outline)
    )
    for model, name in ("kmeans", "K-means' border"), ("gmm", "The mixture's border"):
        mixture = lesson.attempts["gmm" if model == "gmm" else "kmeans"].mixture
        figure.add_traces(borders(mixture, box, style.MODEL_COLOURS[model], name, width=3))
    return figure


def maxima_figure(lesson: MaximaLesson, picked: tuple[Seeding, int] | None = None) -> go.Figure:
    """A dot for each start at its final log-likelihood. Its custom data is its seeding and seed."""
    figure = style.figure(x="Final log-likelihood: further right is better", height=270)
    worst = min(finals.min() for finals in lesson.finals.values())
    width = max(lesson.best - worst, SAME_PEAK) / _PEAK_COLUMNS
    for row, (seeding, name) in enumerate(SEEDING_NAMES.items()):
        finals = lesson.finals[seeding]
        places = _stack(np.round((lesson.best - finals) / width).astype(np.int64))
        heights = row + 0.8 * (places + 0.5) / max(places.max() + 1, 8)
        colours = np.where(finals > lesson.best - SAME_PEAK, LIKELIHOOD_COLOUR, style.MUTED)
        trace = dots(np.column_stack([finals, heights]), list(colours), size=10).update(
            customdata=[[seeding, seed] for seed in range(len(finals))],
            hoverinfo=None,
            hovertemplate=f"{name} start: %{{x:,.1f}}<br>Click to replay it<extra></extra>",
            unselected={"marker": {"opacity": 1}},
        )
        figure.add_trace(trace)
        figure.add_hline(row, line={"color": style.MUTED, "width": 1}, opacity=0.5)
        if picked is not None and picked[0] == seeding:
            place = [finals[picked[1]], heights[picked[1]]]
            ring = {"symbol": "circle-open", "size": 19, "line": {"width": 3}}
            figure.add_trace(dots(place, style.ALERT, **ring, opacity=1))
    names = [
        f"<b>{name}</b><br>{lesson.successes(seeding)} of {len(lesson.finals[seeding])}"
        "<br>reach the top"
        for seeding, name in SEEDING_NAMES.items()
    ]
    figure.update_yaxes(tickvals=[0.4, 1.4], ticktext=names, range=(-0.05, 1.95), showgrid=False)
    return figure.update_xaxes(fixedrange=True).update_yaxes(fixedrange=True)


def _stack(columns: IntArray) -> FloatArray:
    """For each entry, how many earlier ones share its column."""
    return np.asarray(np.tril(columns[:, None] == columns, -1).sum(axis=1), dtype=np.float64)


def price_figure(lesson: PriceLesson) -> go.Figure:
    """The two territories under one capacity, with their border as it is and as it was."""
    box, chosen = frame(lesson.points), lesson.chosen
    figure = blank_map(box, height=340)
    figure.add_trace(dots(lesson.points, blended(chosen.memberships)))
    free, mixture = lesson.free.step.mixture, chosen.step.mixture
    figure.add_traces(borders(free, box, style.MUTED, "Border with no limit", dash="dash"))
    figure.add_traces(borders(mixture, box, style.ALERT, "Border at this price", chosen.prices))
    for k, (name, x) in enumerate([("Town", -4.2), ("Village", 3.6)]):
        load = f"{name}: {chosen.loads[k]:.0f} of {chosen.capacity:.0f}"
        tag(figure, [x, box[1, 1] - 0.4], load, COLOURS[k])
    return figure


def price_curve_figure(lesson: PriceLesson) -> go.Figure:
    """The town's price as the capacity tightens."""
    capacities, prices = np.array([(fit.capacity, fit.prices[0]) for fit in lesson.curve]).T
    figure = _against_capacity("The town's price λ")
    figure.add_trace(line(capacities, prices, style.ALERT))
    return figure.add_trace(
        dots([lesson.chosen.capacity, lesson.chosen.prices[0]], style.ALERT, size=12)
    )


def price_gap_figure(lesson: PriceLesson) -> go.Figure:
    """The objective parting from the log-likelihood as the capacity tightens."""
    rows = [(fit.capacity, fit.step.log_likelihood, fit.step.objective) for fit in lesson.curve]
    capacities, log_likelihoods, objectives = np.array(rows).T
    figure = _against_capacity("The KL gap opens")
    figure.add_trace(line(capacities, log_likelihoods, LIKELIHOOD_COLOUR))
    shade = {"fill": "tonexty", "fillcolor": style.translucent(style.ALERT, 0.15)}
    figure.add_trace(line(capacities, objectives, BOUND_COLOUR).update(shade))
    step, capacity = lesson.chosen.step, lesson.chosen.capacity
    here = [(capacity, step.log_likelihood), (capacity, step.objective)]
    figure.add_trace(dots(here, [LIKELIHOOD_COLOUR, BOUND_COLOUR], size=12))
    top = [capacities[-1], log_likelihoods[0]]
    label(figure, top, "Log-likelihood", LIKELIHOOD_COLOUR, xanchor="right", yanchor="bottom")
    end = [capacities[-1], objectives[-1]]
    label(figure, end, "Objective F", BOUND_COLOUR, xanchor="right", xshift=-14)
    return figure


def _against_capacity(title: str) -> go.Figure:
    figure = style.figure(title, x="Capacity, tightening", height=220)
    return figure.update_xaxes(autorange="reversed", fixedrange=True).update_yaxes(fixedrange=True)
