"""Figures for the lessons on how EM works: memberships, the bound, and the K-means limit."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from roundsman.lessons.bound import ROAD, BoundLesson, road_mixture
from roundsman.lessons.limit import LimitLesson
from roundsman.lessons.memberships import MembershipLesson
from roundsman.plots import draw, style
from roundsman.plots.draw import COLOURS, LETTERS

LIKELIHOOD_COLOUR = style.PALETTE[2]
BOUND_COLOUR = style.PALETTE[0]
_BOUND_DEPTH = 1.25  # of the picture, as a multiple of the log-likelihood's own range


def membership_figure(lesson: MembershipLesson, hard: bool = False) -> go.Figure:
    """The stops in their membership colours, and the worked stop on its walk."""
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
    """The worked stop's memberships at each point of its walk."""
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
    """The log-likelihood along the free mean, the bound under it, and EM's path so far."""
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
    figure.update_yaxes(range=(top - _BOUND_DEPTH * span, top + 0.08 * span))
    return _with_road_axis(figure.update_layout(legend={"y": 1, "yanchor": "top"}))


def bound_road_figure(lesson: BoundLesson) -> go.Figure:
    """The stops and both territories, on the same axis as `bound_figure`."""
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
    """The stops in their membership colours at one σ, over K-means' answer."""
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
    """How sure the average stop is of its territory, as σ shrinks."""
    sigmas, certainties = np.array([(fit.sigma, fit.certainty) for fit in lesson.curve]).T
    figure = style.figure(x="σ, shrinking", y="Top membership", height=180)
    draw.line(figure, sigmas, certainties, style.ACCENT)
    draw.dots(figure, [lesson.chosen.sigma, lesson.chosen.certainty], style.ACCENT, size=13)
    figure.add_hline(1, line={"color": style.MUTED, "dash": "dot", "width": 1.5}, opacity=1)
    draw.label(figure, [np.log10(sigmas[-1]), 0.86], "K-means: 100%", style.MUTED, xanchor="right")
    ticks = [2, 1, 0.5, 0.2, 0.1]
    figure.update_xaxes(type="log", autorange="reversed", tickvals=ticks, fixedrange=True)
    return figure.update_yaxes(tickformat=".0%", range=(0.28, 1.08), dtick=0.25, fixedrange=True)
