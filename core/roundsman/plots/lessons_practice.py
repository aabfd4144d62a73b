"""Figures for the lessons on EM in use: where K-means fails, local maxima, prices and driving."""

import numpy as np
import plotly.graph_objects as go

from roundsman.comparison.models import Contender
from roundsman.lessons.driving import DrivingLesson
from roundsman.lessons.failures import FailureLesson
from roundsman.lessons.maxima import SAME_PEAK, MaximaLesson
from roundsman.lessons.price import PriceLesson
from roundsman.plots import draw, style
from roundsman.plots.draw import COLOURS
from roundsman.plots.lessons_em import BOUND_COLOUR, LIKELIHOOD_COLOUR
from roundsman.settings import Seeding

SEEDING_NAMES: dict[Seeding, str] = {"random": "Random", "k-means++": "k-means++"}


def failure_figure(lesson: FailureLesson) -> go.Figure:
    """The true groups, both models' borders, and the stops that K-means misplaces."""
    box = draw.frame(lesson.points)
    figure = draw.blank_map(box, height=450)
    kmeans, orange = lesson.attempts["kmeans"], style.MODEL_COLOURS["kmeans"]
    for group, (colour, symbol) in enumerate([(style.MUTED, "circle"), (COLOURS[2], "diamond")]):
        members = lesson.points[(lesson.truth == group) & ~kmeans.wrong]
        draw.dots(figure, members, colour, f"True group {group + 1}", symbol=symbol, size=6)
    symbols = np.where(lesson.truth[kmeans.wrong], "diamond-open", "circle-open")
    wrong = lesson.points[kmeans.wrong]
    draw.dots(figure, wrong, style.ALERT, "Misplaced by K-means", symbol=symbols, size=7)
    draw.borders(figure, kmeans.mixture, box, orange, "K-means' border", width=3.5)
    mixture, blue = lesson.attempts["gmm"].mixture, style.MODEL_COLOURS["gmm"]
    draw.borders(figure, mixture, box, blue, "The mixture's border", width=3.5)
    means, outline = kmeans.mixture.means, {"color": "white", "width": 1.5}
    draw.path(figure, means, orange, dash="dot", width=2)
    draw.dots(figure, means, orange, "K-means' means", symbol="x", size=16, line=outline)
    return figure


def maxima_figure(lesson: MaximaLesson, picked: tuple[Seeding, int] | None = None) -> go.Figure:
    """Where each start ends, worst first. A dot's custom data is its seeding and seed."""
    figure = style.figure(y="Final log-likelihood", height=250)
    middles, names = [], []
    for block, (seeding, name) in enumerate(SEEDING_NAMES.items()):
        seeds = lesson.ranked(seeding)[::-1]
        finals = lesson.finals[seeding][seeds]
        places = np.column_stack([1.12 * block + np.linspace(0, 1, len(seeds)), finals])
        colours = np.where(finals > lesson.best - SAME_PEAK, LIKELIHOOD_COLOUR, style.MUTED)
        draw.dots(figure, places, list(colours), size=8).update(
            customdata=[[seeding, seed] for seed in seeds],
            hoverinfo=None,
            hovertemplate="%{y:,.1f}: click to replay<extra></extra>",
            unselected={"marker": {"opacity": 1}},
        )
        if picked is not None and picked[0] == seeding:
            draw.ring(figure, places[seeds.index(picked[1])])
        middles.append(places[:, 0].mean())
        names.append(f"<b>{name}</b><br>{lesson.successes(seeding)} of {len(seeds)} reach the top")
    figure.add_hline(lesson.best, line={"color": LIKELIHOOD_COLOUR, "dash": "dot", "width": 1})
    draw.label(
        figure, [0, lesson.best], "Highest peak", LIKELIHOOD_COLOUR, xanchor="left", yshift=11
    )
    figure.add_vline(1.06, line={"color": style.MUTED, "width": 1}, opacity=0.5)
    figure.update_xaxes(tickvals=middles, ticktext=names, showgrid=False, range=(-0.04, 2.16))
    return figure.update_xaxes(fixedrange=True).update_yaxes(fixedrange=True)


def price_figure(lesson: PriceLesson) -> go.Figure:
    """The two territories under one capacity, with their border as it is and as it was."""
    box, chosen = draw.frame(lesson.points), lesson.chosen
    figure = draw.blank_map(box, height=340)
    draw.dots(figure, lesson.points, draw.blended(chosen.memberships))
    free, mixture = lesson.free.step.mixture, chosen.step.mixture
    draw.ellipses(figure, mixture)
    draw.borders(figure, free, box, style.MUTED, "Border with no limit", dash="dash")
    draw.borders(figure, mixture, box, style.ALERT, "Border at this price", chosen.prices)
    for k, (name, x) in enumerate([("Town", -4.2), ("Village", 3.6)]):
        load = f"{name}: {chosen.loads[k]:.0f} of {chosen.capacity:.0f}"
        draw.tag(figure, [x, box[1, 1] - 0.4], load, COLOURS[k])
    return figure


def price_curve_figure(lesson: PriceLesson) -> go.Figure:
    """The town's price as the capacity tightens."""
    capacities, prices = np.array([(fit.capacity, fit.prices[0]) for fit in lesson.curve]).T
    figure = _against_capacity("The town's price λ")
    before = [fit.prices[0] for fit in lesson.curve_before]
    draw.line(figure, capacities, before, style.MUTED, dash="dot", width=1.5)
    draw.line(figure, capacities, prices, style.ALERT)
    draw.dots(figure, [lesson.chosen.capacity, lesson.chosen.prices[0]], style.ALERT, size=12)
    return figure


def price_gap_figure(lesson: PriceLesson) -> go.Figure:
    """The objective parting from the log-likelihood as the capacity tightens."""
    rows = [(fit.capacity, fit.step.log_likelihood, fit.step.objective) for fit in lesson.curve]
    capacities, log_likelihoods, objectives = np.array(rows).T
    figure = _against_capacity("The KL gap opens")
    before = [fit.step.objective for fit in lesson.curve_before]
    draw.line(figure, capacities, before, style.MUTED, dash="dot", width=1.5)
    draw.line(figure, capacities, log_likelihoods, LIKELIHOOD_COLOUR)
    shade = {"fill": "tonexty", "fillcolor": style.translucent(style.ALERT, 0.15)}
    draw.line(figure, capacities, objectives, BOUND_COLOUR).update(shade)
    step, capacity = lesson.chosen.step, lesson.chosen.capacity
    here = [(capacity, step.log_likelihood), (capacity, step.objective)]
    draw.dots(figure, here, [LIKELIHOOD_COLOUR, BOUND_COLOUR], size=12)
    top = [capacities[-1], log_likelihoods[0]]
    draw.label(figure, top, "Log-likelihood", LIKELIHOOD_COLOUR, xanchor="right", yshift=15)
    middle = len(capacities) // 2
    under = [capacities[middle], objectives[middle]]
    draw.label(figure, under, "Objective F", BOUND_COLOUR, xanchor="right", yshift=-16)
    return figure


def driving_figure(lesson: DrivingLesson, model: Contender = "textbook") -> go.Figure:
    """One model's routes, over the 2σ ellipses that they came from if it has any."""
    plan = lesson.plans[model]
    places = plan.problem.plane
    figure = draw.blank_map(draw.frame(places), height=430)
    assert plan.territories is not None
    history = plan.territories.history
    mixture, colours = history[-1].mixture, style.territory_colours(history)
    for trip in plan.trips:
        k, colour = trip.territory, colours[trip.territory]
        if model != "tours":
            x, y = style.ellipse(mixture.means[k], mixture.covariances[k]).T
            shade = style.translucent(colour, 0.12)
            draw.line(figure, x, y, shade, width=1).update(fill="toself", fillcolor=shade)
        draw.path(figure, places[trip.schedule.places], colour, width=1.8)
        draw.dots(figure, places[trip.stops], colour, size=6)
    draw.tag(figure, places[-1], "Depot", "#1c2430")
    return figure


def _against_capacity(title: str) -> go.Figure:
    figure = style.figure(title, x="Capacity, tightening", height=220)
    return figure.update_xaxes(autorange="reversed", fixedrange=True).update_yaxes(fixedrange=True)
