"""The figures of the lessons. Each takes what its lesson in `roundsman.lessons` gives."""

from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go
from contourpy import contour_generator
from numpy.typing import ArrayLike

from roundsman import lessons
from roundsman._support.arrays import FloatArray
from roundsman.comparison.scorecard import Contender
from roundsman.drawing import geography, style
from roundsman.drawing.style import ACCENT, ALERT, MUTED
from roundsman.mixture.parameters import Mixture, posterior
from roundsman.planning.plan import Plan
from roundsman.plots.chart import Chart, box_around, grid, hover
from roundsman.settings import Seeding

COLOURS, LETTERS = list(style.PALETTE[:3]), "ABC"  # of the territories
_WASH_ALPHA = 70  # of 255
LIKELIHOOD_COLOUR = style.PALETTE[2]
BOUND_COLOUR = style.PALETTE[0]
_BOUND_DEPTH = 1.25  # of the picture, as a multiple of the log-likelihood's own range
SEEDING_NAMES: dict[Seeding, str] = {"random": "Random", "k-means++": "k-means++"}


class _Picture(Chart):
    """A lesson's chart, which cannot be zoomed and has its words on the picture itself."""

    def figure(self, **layout: Any) -> go.Figure:
        self.axes(fixedrange=True)
        return super().figure(**layout)

    def label(self, place: ArrayLike, text: str, colour: str, **options: Any) -> None:
        self.note(place, text, font={"color": colour, "size": 14}, **options)

    def tag(self, place: ArrayLike, text: str, colour: str) -> None:
        """A name on a plate of colour, legible over stops."""
        self.label(place, f"<b>{text}</b>", "white", bgcolor=colour, borderpad=3)


class _Field(_Picture):
    """A box with equal scales and no axes: a lesson's stops are nowhere in particular."""

    def __init__(self, box: FloatArray, height: int) -> None:
        super().__init__(height, equal=True)
        self.frame(box, visible=False, constrain="domain")
        self.box = box

    def ellipses(self, mixture: Mixture, sigmas: float = 2.0) -> None:
        """One for each territory."""
        for k, mean in enumerate(mixture.means):
            self.line(style.ellipse(mean, mixture.covariances[k], sigmas), COLOURS[k], width=1.5)

    def wash(self, mixture: Mixture) -> None:
        """The whole box, faintly, in the colour that a stop there would have."""
        x, y, places = grid(self.box)
        colours = posterior(mixture, places) @ style.channels(COLOURS[: len(mixture.weights)])
        pixels = np.column_stack([colours, np.full(len(places), _WASH_ALPHA)]).astype(np.uint8)
        image = {"type": "image", "colormodel": "rgba256", "zsmooth": "fast", "hoverinfo": "skip"}
        placed = {"x0": x[0], "dx": x[1] - x[0], "y0": y[0], "dy": y[1] - y[0]}
        self.traces.append({"z": pixels.reshape(len(y), len(x), 4), **image, **placed})

    def borders(self, mixture: Mixture, prices: FloatArray | float = 0.0) -> FloatArray:
        """The path along which the likeliest territory changes, with prices off the log-joint.

        It is traced here, because Plotly takes half a second over a contour with gaps.
        """
        x, y, places = grid(self.box)
        scores, pieces = mixture.log_joint(places) - prices, list[Any]()
        for k in range(scores.shape[1] - 1):
            # Drawn only where no earlier territory wins, so that no border is drawn twice.
            lead = scores[:, k] - scores[:, k + 1 :].max(axis=1)
            lead[scores.argmax(axis=1) < k] = np.nan
            pieces += contour_generator(x, y, lead.reshape(len(y), len(x))).lines(0.0)
        return geography.joined(pieces)


def _blended(memberships: FloatArray) -> list[str]:
    """The colours of stops with these (N, K) memberships."""
    territories = np.broadcast_to(np.arange(memberships.shape[1]), memberships.shape)
    return style.blend(territories, memberships, COLOURS)


def _hardened(memberships: FloatArray, hard: bool) -> FloatArray:
    return np.eye(memberships.shape[1])[memberships.argmax(axis=1)] if hard else memberships


def membership_figure(lesson: lessons.MembershipLesson, hard: bool = False) -> go.Figure:
    """The stops in their membership colours, and the worked stop on its walk.

    Args:
        lesson: What `lessons.membership_lesson` gives.
        hard: Give each stop wholly to its likeliest territory.
    """
    mixture, chart = lesson.mixture, _Field(box_around(lesson.points), 350)
    chart.dots(lesson.points, _blended(_hardened(lesson.memberships, hard)), opacity=0.85)
    chart.ellipses(mixture)
    chart.line(lesson.walk, MUTED, dash="dot", width=2)
    own = _blended(_hardened(lesson.walk_memberships[[lesson.position]], hard))
    chart.dots(lesson.walk[lesson.position], own, size=22, line={"color": ALERT, "width": 3})
    for k, outline in enumerate(map(style.ellipse, mixture.means, mixture.covariances)):
        chart.tag(outline[np.linalg.norm(outline, axis=1).argmax()], LETTERS[k], COLOURS[k])
    return chart.figure()


def membership_walk_figure(lesson: lessons.MembershipLesson, hard: bool = False) -> go.Figure:
    """The worked stop's memberships at each point of its walk.

    Args:
        lesson: What `lessons.membership_lesson` gives.
        hard: Give each stop wholly to its likeliest territory.
    """
    shares = _hardened(lesson.walk_memberships, hard)
    chart = _Picture(190, x="Way along the dotted path", y="Membership")
    along = np.arange(len(shares))
    for column, letter, colour in zip(shares.T, LETTERS, COLOURS, strict=True):
        chart.line(np.c_[along, column], colour, shape="hvh" if hard else "linear")
        chart.dots([lesson.position, column[lesson.position]], colour, size=11)
        chart.label([np.average(along, weights=column**4), 0.72], f"<b>{letter}</b>", colour)
    chart.rule("x", lesson.position, ALERT, width=1.5)
    chart.x.update(ticksuffix="%", range=(-1, 101))
    chart.y.update(tickformat=".0%", range=(-0.08, 1.08), dtick=0.5)
    return chart.figure()


def bound_figure(lesson: lessons.BoundLesson) -> go.Figure:
    """The log-likelihood along the free mean, the bound under it, and EM's path so far.

    Args:
        lesson: What `lessons.bound_lesson` gives.
    """
    now = lesson.steps[-1]
    chart = _Picture(360, y="Log-likelihood")
    if lesson.earlier_bounds is not None:
        faint = style.translucent(BOUND_COLOUR, 0.45)
        chart.line(np.c_[lesson.means, lesson.earlier_bounds], faint, "Last bound", dash="dot")
    likelihoods = np.c_[lesson.means, lesson.log_likelihoods]
    chart.line(likelihoods, LIKELIHOOD_COLOUR, "Log-likelihood", width=3.5)
    chart.line(np.c_[lesson.means, lesson.bounds], BOUND_COLOUR, "Lower bound F")
    path = np.array([(step.mean, step.split.bound) for step in lesson.steps])
    chart.line(path, MUTED, width=1.5)
    chart.dots(path[:-1], MUTED)
    above = (now.mean, now.split.log_likelihood)
    if now.kind == "M":
        chart.line([path[-1], above], ALERT, "KL gap", width=4)
        chart.dots(above, LIKELIHOOD_COLOUR, size=10)
    chart.dots(path[-1], BOUND_COLOUR, size=13)
    for step, place in zip(lesson.steps[::-1], path[::-1], strict=True):
        # The M-step's label hangs inside the bound; the E-step's stands outside the likelihood.
        outward = 1 if step.mean > lesson.means[lesson.log_likelihoods.argmax()] else -1
        ax, ay = (0, 48) if step.kind == "M" else (55 * outward, -34)
        pointer = {"showarrow": True, "arrowcolor": MUTED, "ax": ax, "ay": ay, "standoff": 8}
        words = "<b>M: climb</b>" if step.kind == "M" else "<b>E: touch</b>"
        chart.label(place, words, BOUND_COLOUR, **pointer)
        if step.kind == "E":
            break
    top, span = lesson.log_likelihoods.max(), np.ptp(lesson.log_likelihoods)
    chart.y["range"] = (top - _BOUND_DEPTH * span, top + 0.24 * span)
    chart.layout["legend"].update(y=1, yanchor="top")
    return _on_the_road(chart)


def bound_road_figure(lesson: lessons.BoundLesson) -> go.Figure:
    """The stops and both territories, on the same axis as `bound_figure`.

    Args:
        lesson: What `lessons.bound_lesson` gives.
    """
    now = lesson.steps[-1]
    chart = _Picture(170, x="Position along the road, and the mean μ of territory A")
    bells = np.exp(lessons.road_mixture(now.mean).log_joint(lesson.means[:, None]))
    a_is_left = bells[:, 0].argmax() <= bells[:, 1].argmax()
    for bell, words, colour in zip(bells.T, ("A: free", "B: held"), COLOURS, strict=False):
        shade = {"fill": "tozeroy", "fillcolor": style.translucent(colour, 0.15)}
        chart.line(np.c_[lesson.means, bell], colour, width=2).update(shade)
        peak = lesson.means[bell.argmax()]
        side = "right" if (colour == COLOURS[0]) == a_is_left else "left"
        chart.label([peak, 0.24], words, colour, xanchor=side)
    chart.rule("x", now.mean, COLOURS[0], width=1, dash="dot")
    heights = -0.02 - 0.07 * np.random.default_rng(0).random(len(lesson.points))
    chart.dots(np.c_[lesson.points, heights], _blended(now.memberships))
    chart.y.update(visible=False, range=(-0.11, 0.28))
    return _on_the_road(chart)


def _on_the_road(chart: _Picture) -> go.Figure:
    """With a fixed axis and margin, so that one such figure lines up under another."""
    chart.x["range"], chart.y["automargin"], chart.layout["margin"]["l"] = lessons.ROAD, False, 64
    return chart.figure()


def limit_figure(lesson: lessons.LimitLesson) -> go.Figure:
    """The stops in their membership colours at one σ, over K-means' answer.

    Args:
        lesson: What `lessons.limit_lesson` gives.
    """
    mixture, chart = lesson.chosen.mixture, _Field(box_around(lesson.points) * (1.2, 1.0), 370)
    chart.wash(mixture)
    chart.dots(lesson.points, _blended(lesson.chosen.memberships), size=6)
    kmeans = replace(mixture, means=lesson.kmeans_means)
    chart.line(chart.borders(kmeans), MUTED, "K-means' borders", width=1.5)
    chart.ellipses(mixture, sigmas=1.0)
    outline = {"color": "white", "width": 2}
    name = "EM's means, in circles of radius σ"
    chart.dots(mixture.means, COLOURS, name, size=18, line=outline)
    chart.dots(lesson.kmeans_means, ALERT, "K-means' means", symbol="x", size=11)
    return chart.figure()


def limit_curve_figure(lesson: lessons.LimitLesson) -> go.Figure:
    """How sure the average stop is of its territory, as σ shrinks.

    Args:
        lesson: What `lessons.limit_lesson` gives.
    """
    chart = _Picture(180, x="σ, shrinking", y="Top membership")
    chart.line([(fit.sigma, fit.certainty) for fit in lesson.curve], ACCENT)
    chart.dots([lesson.chosen.sigma, lesson.chosen.certainty], ACCENT, size=13)
    chart.rule("y", 1, MUTED, dash="dot", width=1.5)
    chart.label([np.log10(lesson.curve[-1].sigma), 0.86], "K-means: 100%", MUTED, xanchor="right")
    chart.x.update(type="log", autorange="reversed", tickvals=[2, 1, 0.5, 0.2, 0.1])
    chart.y.update(tickformat=".0%", range=(0.28, 1.08), dtick=0.25)
    return chart.figure()


def failure_figure(lesson: lessons.FailureLesson) -> go.Figure:
    """The true groups, both models' borders, and the stops that K-means misplaces.

    Args:
        lesson: What `lessons.failure_lesson` gives.
    """
    chart = _Field(box_around(lesson.points), 450)
    kmeans, orange = lesson.attempts["kmeans"], style.MODEL_COLOURS["kmeans"]
    for group, (colour, symbol) in enumerate([(MUTED, "circle"), (COLOURS[2], "diamond")]):
        members = lesson.points[(lesson.truth == group) & ~kmeans.wrong]
        chart.dots(members, colour, f"True group {group + 1}", symbol=symbol, size=6)
    symbols = np.where(lesson.truth[kmeans.wrong], "diamond-open", "circle-open")
    wrong = lesson.points[kmeans.wrong]
    chart.dots(wrong, ALERT, "Misplaced by K-means", symbol=symbols, size=7)
    chart.line(chart.borders(kmeans.mixture), orange, "K-means' border", width=3.5)
    mixture, blue = lesson.attempts["gmm"].mixture, style.MODEL_COLOURS["gmm"]
    chart.line(chart.borders(mixture), blue, "The mixture's border", width=3.5)
    means, outline = kmeans.mixture.means, {"color": "white", "width": 1.5}
    chart.line(means, orange, dash="dot", width=2)
    chart.dots(means, orange, "K-means' means", symbol="x", size=16, line=outline)
    return chart.figure()


def maxima_figure(
    lesson: lessons.MaximaLesson, picked: tuple[Seeding, int] | None = None
) -> go.Figure:
    """Where each start ends, worst first. A dot's custom data is its seeding and seed.

    Args:
        lesson: What `lessons.maxima_lesson` gives.
        picked: The seeding and the seed of a start to ring, such as ``("random", 3)``.
    """
    chart = _Picture(250, y="Final log-likelihood")
    middles, names = [], []
    for block, (seeding, name) in enumerate(SEEDING_NAMES.items()):
        seeds = lesson.ranked(seeding)[::-1]
        finals = lesson.finals[seeding][seeds]
        places = np.column_stack([1.12 * block + np.linspace(0, 1, len(seeds)), finals])
        colours = np.where(finals > lesson.best - lessons.SAME_PEAK, LIKELIHOOD_COLOUR, MUTED)
        dots = chart.dots(places, list(colours), size=8)
        dots.update(customdata=[[seeding, seed] for seed in seeds], unselected_marker_opacity=1)
        dots |= hover("%{y:,.1f}: click to replay<extra></extra>")
        if picked is not None and picked[0] == seeding:
            chart.ring(places[seeds.index(picked[1])])
        middles.append(places[:, 0].mean())
        names.append(f"<b>{name}</b><br>{lesson.successes(seeding)} of {len(seeds)} reach the top")
    chart.rule("y", lesson.best, LIKELIHOOD_COLOUR, dash="dot", width=1)
    chart.label([0, lesson.best], "Highest peak", LIKELIHOOD_COLOUR, xanchor="left", yshift=11)
    chart.rule("x", 1.06, MUTED, width=1)["opacity"] = 0.5
    chart.x.update(tickvals=middles, ticktext=names, showgrid=False, range=(-0.04, 2.16))
    return chart.figure()


def price_figure(lesson: lessons.PriceLesson) -> go.Figure:
    """The two territories under one capacity, with their border as it is and as it was.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
    chosen, chart = lesson.chosen, _Field(box_around(lesson.points), 340)
    chart.dots(lesson.points, _blended(chosen.memberships))
    free, mixture = lesson.free.step.mixture, chosen.step.mixture
    chart.ellipses(mixture)
    chart.line(chart.borders(free), MUTED, "Border with no limit", dash="dash")
    chart.line(chart.borders(mixture, chosen.prices), ALERT, "Border at this price")
    for k, (name, x) in enumerate([("Town", -4.2), ("Village", 3.6)]):
        load = f"{name}: {chosen.loads[k]:.0f} of {chosen.capacity:.0f}"
        chart.tag([x, chart.box[1, 1] - 0.4], load, COLOURS[k])
    return chart.figure()


def price_curve_figure(lesson: lessons.PriceLesson) -> go.Figure:
    """The town's price as the capacity tightens.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
    chart = _against_capacity("The town's price λ")
    before = [(fit.capacity, fit.prices[0]) for fit in lesson.curve_before]
    chart.line(before, MUTED, dash="dot", width=1.5)
    chart.line([(fit.capacity, fit.prices[0]) for fit in lesson.curve], ALERT)
    chart.dots([lesson.chosen.capacity, lesson.chosen.prices[0]], ALERT, size=12)
    return chart.figure()


def price_gap_figure(lesson: lessons.PriceLesson) -> go.Figure:
    """The objective parting from the log-likelihood as the capacity tightens.

    Args:
        lesson: What `lessons.price_lesson` gives.
    """
    likelihoods = [(fit.capacity, fit.step.log_likelihood) for fit in lesson.curve]
    objectives = [(fit.capacity, fit.step.objective) for fit in lesson.curve]
    chart = _against_capacity("The KL gap opens")
    before = [(fit.capacity, fit.step.objective) for fit in lesson.curve_before]
    chart.line(before, MUTED, dash="dot", width=1.5)
    chart.line(likelihoods, LIKELIHOOD_COLOUR)
    shade = {"fill": "tonexty", "fillcolor": style.translucent(ALERT, 0.15)}
    chart.line(objectives, BOUND_COLOUR).update(shade)
    step, capacity = lesson.chosen.step, lesson.chosen.capacity
    here = [(capacity, step.log_likelihood), (capacity, step.objective)]
    chart.dots(here, [LIKELIHOOD_COLOUR, BOUND_COLOUR], size=12)
    top = [likelihoods[-1][0], likelihoods[0][1]]
    chart.label(top, "Log-likelihood", LIKELIHOOD_COLOUR, xanchor="right", yshift=15)
    under = objectives[len(objectives) // 2]
    chart.label(under, "Objective F", BOUND_COLOUR, xanchor="right", yshift=-16)
    return chart.figure()


def driving_figure(lesson: lessons.DrivingLesson, model: Contender = "textbook") -> go.Figure:
    """One model's routes, over the 2σ ellipses that they came from if it has any.

    Args:
        lesson: What `lessons.driving_lesson` gives.
        model: ``"textbook"``, ``"compact"`` or ``"tours"``.
    """
    plan = lesson.plans[model]
    return _driven(_Field(box_around(plan.problem.plane), 430), plan, ellipses=model != "tours")


def effort_figure(lesson: lessons.EffortLesson, on_the_map: bool = False) -> go.Figure:
    """The routes above and below the cliff.

    Args:
        lesson: What `lessons.effort_lesson` gives.
        on_the_map: Show those from EM on straight lines, not those from EM on the effort.
    """
    plan = lesson.on_the_map if on_the_map else lesson.on_the_effort
    chart = _Field(box_around(plan.problem.plane, margin=0.02), 250)
    (left, _), (right, top) = chart.box
    edge = np.vstack([(left, lessons.EDGE[0, 1]), lessons.EDGE, (right, lessons.EDGE[-1, 1])])
    chart.area(np.vstack([edge, (right, top), (left, top)]), style.translucent(MUTED, 0.22), 0)
    chart.line(edge, MUTED)
    return _driven(chart, plan, ellipses=False)


def overfit_figure(lesson: lessons.OverfitLesson) -> go.Figure:
    """The past days' parcels and the borders, with each territory's mean load then and later.

    Args:
        lesson: What `lessons.overfit_lesson` gives.
    """
    fit, chart = lesson.chosen, _Field(np.array([(-6.1, -3.1), (6.1, 3.1)]), 330)
    chart.dots(fit.points.reshape(-1, 2), MUTED, size=4 if len(fit.points) > 3 else 7, opacity=0.5)
    chart.line(chart.borders(fit.step.mixture, fit.step.prices[0]), style.INK, width=2)
    for k, mean in enumerate(fit.step.mixture.means):
        loads = f"{fit.past_loads[:, k].mean():.0f} then, {fit.new_loads[:, k].mean():.0f} later"
        chart.tag(mean, loads, style.PALETTE[k])
    return chart.figure()


def overfit_curve_figure(lesson: lessons.OverfitLesson) -> go.Figure:
    """How uneven the loads are on the past days and on new ones, against the number of past days.

    Args:
        lesson: What `lessons.overfit_lesson` gives.
    """
    days = lessons.PAST_DAYS
    chart = _Picture(240, "Parcels by which a load misses its share", x="Past days")
    curves = ("New days", lesson.new_misses, ALERT), ("Past days", lesson.past_misses, ACCENT)
    for (name, misses, colour), shift in zip(curves, (14, -14), strict=True):
        chart.line(np.column_stack([days, misses]), colour)
        chart.label((days[-2], misses[-2]), name, colour, yshift=shift)
        count = len(lesson.chosen.points)
        chart.dots([count, np.interp(count, days, misses)], colour, size=12)
    return chart.figure()


def _driven(chart: _Field, plan: Plan, ellipses: bool) -> go.Figure:
    places = plan.problem.plane
    assert plan.territories is not None
    history = plan.territories.history
    mixture, colours = history[-1].mixture, style.territory_colours(history)
    for trip in plan.trips:
        k, colour = trip.territory, colours[trip.territory]
        if ellipses:
            outline = style.ellipse(mixture.means[k], mixture.covariances[k])
            chart.area(outline, style.translucent(colour, 0.12), width=1)
        chart.line(places[trip.schedule.places], colour, width=1.8)
        chart.dots(places[trip.stops], colour, size=6)
    chart.tag(places[-1], "Depot", style.INK)
    return chart.figure()


def _against_capacity(title: str) -> _Picture:
    chart = _Picture(220, title, x="Capacity, tightening")
    chart.x["autorange"] = "reversed"
    return chart
