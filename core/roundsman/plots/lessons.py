"""The figures of the seven lessons. Each takes what its lesson in `roundsman.lessons` gives."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from roundsman.comparison.models import Contender
from roundsman.lessons.bound import ROAD, BoundLesson, road_mixture
from roundsman.lessons.driving import DrivingLesson
from roundsman.lessons.failures import FailureLesson
from roundsman.lessons.limit import LimitLesson
from roundsman.lessons.maxima import SAME_PEAK, MaximaLesson
from roundsman.lessons.memberships import MembershipLesson
from roundsman.lessons.price import PriceLesson
from roundsman.plots import draw, style
from roundsman.plots.draw import COLOURS, LETTERS
from roundsman.settings import Seeding

LIKELIHOOD_COLOUR = style.PALETTE[2]
BOUND_COLOUR = style.PALETTE[0]
_BOUND_DEPTH = 1.25  # of the picture, as a multiple of the log-likelihood's own range
SEEDING_NAMES: dict[Seeding, str] = {"random": "Random", "k-means++": "k-means++"}


def membership_figure(lesson: MembershipLesson, hard: bool = False) -> go.Figure:
    """The stops in their membership colours, and the worked stop on its walk.

    Args:
        lesson: What `lessons.membership_lesson` gives.
        hard: Give each stop wholly to its likeliest territory.
    """
    shares, walk_shares = lesson.memberships, lesson.walk_memberships
    if hard:
        shares, walk_shares = (np.eye(q.shape[1])[q.argmax(axis=1)] for q in (shares, walk_shares))
    here = lesson.walk[lesson.position]
    figure = draw.blank_map(draw.frame(lesson.points), height=350)
    draw.dots(figure, lesson.points, draw.blended(shares), opacity=0.85)
    draw.ellipses(figure, lesson.mixture)
    draw.path(figure, lesson.walk, style.MUTED, dash="dot", width=2)
    ring = {"color": style.ALERT, "width": 3}
    draw.dots(figure, here, draw.blended(walk_shares[[lesson.position]]), size=22, line=ring)
    for mean, covariance, letter, colour in zip(
        lesson.mixture.means, lesson.mixture.covariances, LETTERS, COLOURS, strict=True
    ):
        outline = style.ellipse(mean, covariance)
        draw.tag(figure, outline[np.linalg.norm(outline, axis=1).argmax()], letter, colour)
    return figure


def membership_walk_figure(lesson: MembershipLesson, hard: bool = False) -> go.Figure:
    """The worked stop's memberships at each point of its walk.

    Args:
        lesson: What `lessons.membership_lesson` gives.
        hard: Give each stop wholly to its likeliest territory.
    """
    shares = lesson.walk_memberships
    if hard:
        shares = np.eye(shares.shape[1])[shares.argmax(axis=1)]
    figure = style.figure(x="Way along the dotted path", y="Membership", height=190)
    along = np.arange(len(shares))
    for column, letter, colour in zip(shares.T, LETTERS, COLOURS, strict=True):
        draw.line(figure, along, column, colour, shape="hvh" if hard else "linear")
        draw.dots(figure, [lesson.position, column[lesson.position]], colour, size=11)
        draw.label(figure, [np.average(along, weights=column**4), 0.72], f"<b>{letter}</b>", colour)
    figure.add_vline(lesson.position, line={"color": style.ALERT, "width": 1.5}, opacity=1)
    figure.update_xaxes(ticksuffix="%", range=(-1, 101), fixedrange=True)
    return figure.update_yaxes(tickformat=".0%", range=(-0.08, 1.08), dtick=0.5, fixedrange=True)


def bound_figure(lesson: BoundLesson) -> go.Figure:
    """The log-likelihood along the free mean, the bound under it, and EM's path so far.

    Args:
        lesson: What `lessons.bound_lesson` gives.
    """
    now = lesson.steps[-1]
    figure = style.figure(y="Log-likelihood", height=360)
    if lesson.earlier_bounds is not None:
        faint = style.translucent(BOUND_COLOUR, 0.45)
        draw.line(figure, lesson.means, lesson.earlier_bounds, faint, "Last bound", dash="dot")
    draw.line(
        figure, lesson.means, lesson.log_likelihoods, LIKELIHOOD_COLOUR, "Log-likelihood", width=3.5
    )
    draw.line(figure, lesson.means, lesson.bounds, BOUND_COLOUR, "Lower bound F")
    path = np.array([(step.mean, step.split.bound) for step in lesson.steps])
    draw.path(figure, path, style.MUTED, width=1.5)
    draw.dots(figure, path[:-1], style.MUTED)
    above = (now.mean, now.split.log_likelihood)
    if now.kind == "M":
        draw.path(figure, np.array([path[-1], above]), style.ALERT, "KL gap", width=4)
        draw.dots(figure, above, LIKELIHOOD_COLOUR, size=10)
    draw.dots(figure, path[-1], BOUND_COLOUR, size=13)
    for step, place in zip(lesson.steps[::-1], path[::-1], strict=True):
        # The M-step's label hangs inside the bound; the E-step's stands outside the likelihood.
        outward = 1 if step.mean > lesson.means[lesson.log_likelihoods.argmax()] else -1
        ax, ay = (0, 48) if step.kind == "M" else (55 * outward, -34)
        pointer = {"showarrow": True, "arrowcolor": style.MUTED, "ax": ax, "ay": ay, "standoff": 8}
        words = "<b>M: climb</b>" if step.kind == "M" else "<b>E: touch</b>"
        draw.label(figure, place, words, BOUND_COLOUR, **pointer)
        if step.kind == "E":
            break
    top, span = lesson.log_likelihoods.max(), np.ptp(lesson.log_likelihoods)
    figure.update_yaxes(range=(top - _BOUND_DEPTH * span, top + 0.24 * span))
    return _with_road_axis(figure.update_layout(legend={"y": 1, "yanchor": "top"}))


def bound_road_figure(lesson: BoundLesson) -> go.Figure:
    """The stops and both territories, on the same axis as `bound_figure`.

    Args:
        lesson: What `lessons.bound_lesson` gives.
    """
    now = lesson.steps[-1]
    figure = style.figure(x="Position along the road, and the mean μ of territory A", height=170)
    bells = np.exp(road_mixture(now.mean).log_joint(lesson.means[:, None]))
    a_is_left = bells[:, 0].argmax() <= bells[:, 1].argmax()
    for bell, words, colour in zip(bells.T, ("A: free", "B: held"), COLOURS, strict=False):
        shade = {"fill": "tozeroy", "fillcolor": style.translucent(colour, 0.15)}
        draw.line(figure, lesson.means, bell, colour, width=2).update(shade)
        peak = lesson.means[bell.argmax()]
        side = "right" if (colour == COLOURS[0]) == a_is_left else "left"
        draw.label(figure, [peak, 0.24], words, colour, xanchor=side)
    figure.add_vline(now.mean, line={"color": COLOURS[0], "width": 1, "dash": "dot"}, opacity=1)
    heights = -0.02 - 0.07 * np.random.default_rng(0).random(len(lesson.points))
    draw.dots(figure, np.column_stack([lesson.points, heights]), draw.blended(now.memberships))
    return _with_road_axis(figure.update_yaxes(visible=False, range=(-0.11, 0.28)))


def _with_road_axis(figure: go.Figure) -> go.Figure:
    figure.update_xaxes(range=ROAD, fixedrange=True)
    return figure.update_yaxes(automargin=False, fixedrange=True).update_layout(margin={"l": 64})


def limit_figure(lesson: LimitLesson) -> go.Figure:
    """The stops in their membership colours at one σ, over K-means' answer.

    Args:
        lesson: What `lessons.limit_lesson` gives.
    """
    mixture, box = lesson.chosen.mixture, draw.frame(lesson.points) * (1.2, 1.0)
    figure = draw.blank_map(box, height=370)
    draw.wash(figure, mixture, box)
    draw.dots(figure, lesson.points, draw.blended(lesson.chosen.memberships), size=6)
    kmeans = replace(mixture, means=lesson.kmeans_means)
    draw.borders(figure, kmeans, box, style.MUTED, "K-means' borders", width=1.5)
    draw.ellipses(figure, mixture, sigmas=1.0)
    outline = {"color": "white", "width": 2}
    name = "EM's means, in circles of radius σ"
    draw.dots(figure, mixture.means, COLOURS, name, size=18, line=outline)
    draw.dots(figure, lesson.kmeans_means, style.ALERT, "K-means' means", symbol="x", size=11)
    return figure


def limit_curve_figure(lesson: LimitLesson) -> go.Figure:
    """How sure the average stop is of its territory, as σ shrinks.

    Args:
        lesson: What `lessons.limit_lesson` gives.
    """
    sigmas, certainties = np.array([(fit.sigma, fit.certainty) for fit in lesson.curve]).T
    figure = style.figure(x="σ, shrinking", y="Top membership", height=180)
    draw.line(figure, sigmas, certainties, style.ACCENT)
    draw.dots(figure, [lesson.chosen.sigma, lesson.chosen.certainty], style.ACCENT, size=13)
    figure.add_hline(1, line={"color": style.MUTED, "dash": "dot", "width": 1.5}, opacity=1)
    draw.label(figure, [np.log10(sigmas[-1]), 0.86], "K-means: 100%", style.MUTED, xanchor="right")
    ticks = [2, 1, 0.5, 0.2, 0.1]
    figure.update_xaxes(type="log", autorange="reversed", tickvals=ticks, fixedrange=True)
    return figure.update_yaxes(tickformat=".0%", range=(0.28, 1.08), dtick=0.25, fixedrange=True)


def failure_figure(lesson: FailureLesson) -> go.Figure:
    """The true groups, both models' borders, and the stops that K-means misplaces.

    Args:
        lesson: What `lessons.failure_lesson` gives.
    """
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
    """Where each start ends, worst first. A dot's custom data is its seeding and seed.

    Args:
        lesson: What `lessons.maxima_lesson` gives.
        picked: The seeding and the seed of a start to ring, such as ``("random", 3)``.
    """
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
    """The two territories under one capacity, with their border as it is and as it was.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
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
    """The town's price as the capacity tightens.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
    capacities, prices = np.array([(fit.capacity, fit.prices[0]) for fit in lesson.curve]).T
    figure = _against_capacity("The town's price λ")
    before = [fit.prices[0] for fit in lesson.curve_before]
    draw.line(figure, capacities, before, style.MUTED, dash="dot", width=1.5)
    draw.line(figure, capacities, prices, style.ALERT)
    draw.dots(figure, [lesson.chosen.capacity, lesson.chosen.prices[0]], style.ALERT, size=12)
    return figure


def price_gap_figure(lesson: PriceLesson) -> go.Figure:
    """The objective parting from the log-likelihood as the capacity tightens.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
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
    """One model's routes, over the 2σ ellipses that they came from if it has any.

    Args:
        lesson: What `lessons.driving_lesson` gives.
        model: ``"textbook"``, ``"compact"`` or ``"tours"``.
    """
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
