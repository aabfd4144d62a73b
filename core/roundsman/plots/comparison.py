"""Figures that set steps of EM, models, values of K, and density estimates side by side."""

from typing import Literal

import numpy as np
import plotly.graph_objects as go

from roundsman._support.phrases import count, listing
from roundsman.comparison.choosing import CRITERIA, FAMILY_NAMES, Densities, Family, Sweep
from roundsman.comparison.scorecard import HELD_OUT, MEASURES, TITLES, SeedStudy, upper_first
from roundsman.drawing import fits, style
from roundsman.errors import InputError
from roundsman.estimators import Selection
from roundsman.mixture.history import History
from roundsman.planning.plan import Plan
from roundsman.plots.chart import Chart, box_around, grid, hover

Estimate = Literal["mixture", "kernels"]

_FAMILY_LOOKS: dict[Family, tuple[str, str]] = {
    "full": (style.MODEL_COLOURS["gmm"], "circle"),
    "tied": (style.PALETTE[2], "square"),
    "diag": (style.PALETTE[3], "diamond"),
    "spherical": (style.PALETTE[4], "triangle-up"),
    "kmeans": (style.MODEL_COLOURS["kmeans"], "x"),
    "tours": (style.PALETTE[5], "star"),
}
# Under mclust's names, the colour stands for the volume and shape, and the symbol for the axes.
_HUES = dict(zip(("EI", "VI", "EE", "VE", "EV", "VV"), (9, 4, 2, 7, 6, 0), strict=True))
_SYMBOLS = {"I": "diamond-open", "E": "square-open", "V": "circle-open"}
_FAMILY_LOOKS |= {
    name: (style.PALETTE[_HUES[name[:2]]], _SYMBOLS[name[2]])
    for name in FAMILY_NAMES
    if name.isupper()
}
_CROWDED = 6  # curves: with more, the worst scores start out of view
_PAIR_LOOKS = (style.PALETTE[0], "circle"), (style.PALETTE[1], "diamond")
_CONTOURS = 7  # each at half the density of the one inside it
_STOPS_DRAWN = 2000


def legend_name(family: Family) -> str:
    return upper_first(FAMILY_NAMES[family].removesuffix(" covariance"))


def history_figure(history: History | Plan | fits.Fitted) -> go.Figure:
    """The objective and the log-likelihood. Only for textbook EM do they share a panel.

    Steps that are neither E nor M, where the objective may fall, are marked with their kind.

    Args:
        history: A plan, a fitted estimator, or the history of one.
    """
    history = fits.history_of(history)
    hard = history.model == "kmeans"
    apart = history.model != "gmm" or history[0].model.options.shape == "compact"
    measure = "Inertia" if hard else "Objective F"
    chart = Chart(420, x="Half-step", y=measure if apart else "Objective and log-likelihood")
    shown = [index for index, step in enumerate(history) if step.kind != "start"]
    climbed = {i: history[i].inertia if hard else history[i].objective for i in shown}
    kinds = hover("%{y:,.6g} (%{text})", text=[history[index].kind for index in shown])
    colour = style.MODEL_COLOURS["kmeans" if hard else "gmm"]
    chart.line(np.array(list(climbed.items())), colour, measure).update(kinds)
    likelihoods = [(index, history[index].log_likelihood) for index in shown]
    line = chart.line(likelihoods, style.MUTED, "Log-likelihood", dash="dash", width=1.5)
    line.update(kinds, yaxis="y2" if apart else "y")
    labelled = [index for index in shown if history[index].kind not in ("E", "M")]
    places = np.array([(index, climbed[index]) for index in labelled])
    marks = chart.dots(places, style.ALERT, "Outside EM's promise", symbol="diamond", size=8)
    marks |= hover(text=[history[index].kind for index in labelled])
    if apart:
        lower = {"domain": (0.0, 0.44), "title": {"text": "Log-likelihood"}}
        chart.layout["yaxis2"] = chart.y | lower
        chart.y["domain"], chart.x["anchor"] = (0.56, 1.0), "y2"
    return chart.figure(hovermode="x unified")


def seeds_figure(study: SeedStudy, measure: str | None = None) -> go.Figure:
    """Two models' scores on each seed, joined by a line.

    Args:
        study: What `comparison.compare_seeds` gives.
        measure: One of ``study.measures``. The default is the one that its verdict is about.
    """
    key = measure or study.headline
    if key not in study.measures:
        raise InputError(f"Choose the measure from {listing(study.measures, 12, 'or')}.")
    pairs, about = study.pairs(key), MEASURES[key]
    unit = f" ({study.unit})" if study.unit and not (about.template or about.own_unit) else ""
    title = f"{about.label}{unit}: {'higher' if about.higher_is_better else 'lower'} is better"
    chart = Chart(340, title, x="Seed")
    for seed, scores in zip(pairs.index, pairs.to_numpy(), strict=True):
        chart.line([(seed, score) for score in scores], style.translucent(style.MUTED, 0.6))
    for model, (colour, symbol) in zip(study.pair, _PAIR_LOOKS, strict=True):
        places = np.c_[pairs.index, pairs[model]]
        chart.dots(places, colour, TITLES[model], size=13, symbol=symbol)["hoverinfo"] = "y+name"
        chart.rule("y", pairs[model].mean(), colour, dash="dot")["opacity"] = 0.8
    chart.x.update(tickvals=list(pairs.index), showgrid=False)
    chart.y.update(tickformat=".1%" if "%" in about.template else None)
    return chart.figure()


def selection_figure(selection: Selection) -> go.Figure:
    """The criterion against K, with a curve for each covariance model and the best ringed.

    Args:
        selection: What `roundsman.select` gives.
    """
    table = selection.table.rename(columns={"covariance_type": "family", "n_components": "k"})
    return sweep_figure(Sweep(table.sort_values("k")), selection.criterion)


def sweep_figure(sweep: Sweep, criterion: str = "bic") -> go.Figure:
    """A score against K, with the fewest that fit marked and the best ringed.

    A point's custom data is its K and its family.

    Args:
        sweep: What `comparison.sweep_stops` or `comparison.sweep_table` gives.
        criterion: One of ``sweep.criteria``.
    """
    best = sweep.best(criterion) if criterion in sweep.criteria else None
    if best is None:
        raise InputError(f"Choose the criterion from {listing(sweep.criteria, last='or')}.")
    unit = f" ({sweep.unit})" if sweep.unit and criterion == "distance" else ""
    better = "higher" if criterion == HELD_OUT else "lower"
    crowded = sweep.table["family"].nunique() > _CROWDED
    chart = Chart(
        440 if crowded else 320, f"{CRITERIA[criterion]}{unit}: {better} is better", x="K"
    )
    dropped = sweep.table.reindex(columns=["left_out"])["left_out"]
    for family, (colour, symbol) in _FAMILY_LOOKS.items():
        rows = sweep.table[sweep.table["family"] == family]
        if rows[criterion].notna().any():
            notes = [f", with {n:,.0f} left out" if n > 0 else "" for n in dropped[rows.index]]
            picks = [[int(k), family] for k in rows["k"]]
            scores = rows[["k", criterion]].to_numpy(float)
            line = chart.line(scores, colour, legend_name(family), width=2)
            line.update(mode="lines+markers", marker={"symbol": symbol, "size": 7})
            line |= hover("K = %{x}: %{y:,.2f}%{text}", text=notes, customdata=picks)
    best = sweep.serving.best(criterion) or best
    chart.ring([best.k, best.score])
    if crowded and criterion != "distance":
        top = sweep.table[criterion].quantile(1.0 if criterion == HELD_OUT else 0.0)
        span = sweep.table[criterion].quantile(0.3 if criterion == HELD_OUT else 0.7) - top
        chart.y["range"] = sorted([top - span / 12, top + span]) if span else None
    first, last = sweep.table["k"].min(), sweep.table["k"].max()
    if sweep.fewest is not None and max(first, 2) <= sweep.fewest <= last:
        shade = {"fillcolor": style.MUTED, "opacity": 0.13, "line_width": 0, "layer": "below"}
        chart.band("x", first - 0.5, sweep.fewest, type="rect", **shade)
        chart.rule("x", sweep.fewest, style.MUTED, dash="dash", width=1.5)
        corner = {"yref": "y domain", "xanchor": "left", "yanchor": "top"}
        chart.note([sweep.fewest, 1], f"Fewest possible: {sweep.fewest}", **corner)
    chart.x.update(range=(first - 0.5, last + 0.5), dtick=max(1, (last - first) // 10))
    return chart.figure(showlegend=True)


def density_figure(
    densities: Densities | fits.Fitted,
    estimate: Estimate = "mixture",
    axes: tuple[str, str] = ("", ""),
    equal: bool = True,
    *,
    features: fits.Features = None,
) -> go.Figure:
    """One estimate's contours over the points. Both estimates get the same levels.

    Args:
        densities: What `comparison.compare_densities` gives, or a fitted estimator, which brings
            its own axes and has no kernels.
        estimate: ``"mixture"`` or ``"kernels"``.
        axes: The titles of the axes across and up.
        equal: Give both axes one scale, as on a map.
        features: Two columns of an estimator's ``X``, as for `territory_figure`.
    """
    if isinstance(densities, Densities):
        points, mixture, kernels = densities.points, densities.mixture, densities.kernels
        box = box_around(points)
    else:
        history, columns = fits.history_of(densities), fits.chosen_columns(densities, features, 2)
        if len(columns) < 2 or estimate != "mixture":
            raise InputError("An estimator has no kernels, and its contours need two columns.")
        points = np.ma.compress_rows(np.ma.masked_invalid(history.points[:, list(columns)]))
        mixture = fits.marginal(history[-1].mixture.without_noise(), list(columns))
        (across, up), box = columns.values(), np.hstack([box_around(c[:, None]) for c in points.T])
        axes, equal = (across, up), False
    x, y, places = grid(box)
    if estimate == "mixture":
        title = f"Mixture of {count(len(mixture.weights), 'component')}"
        heights = mixture.log_density(places)
    else:
        title = f"Kernel estimate, bandwidth {kernels.bandwidth:.3g}"
        heights = kernels.log_density(places)
    shown = points[:: 1 + len(points) // _STOPS_DRAWN]
    top = np.quantile(mixture.log_density(shown), 0.9) / np.log(2)
    halvings = np.maximum(heights / np.log(2) - top, -2 * _CONTOURS)
    chart = Chart(400, title, style.text(axes[0]), style.text(axes[1]), equal)
    contours = go.Contour(
        x=x,
        y=y,
        z=halvings.reshape(len(y), len(x)).astype(np.float32),
        contours={"start": 1 - _CONTOURS, "end": 0, "size": 1},
        colorscale=[style.translucent(style.ACCENT, alpha) for alpha in (0.0, 0.08, 0.3)],
        line={"color": style.translucent(style.ACCENT, 0.7), "width": 1},
        showscale=False,
        hoverinfo="skip",
    )
    chart.traces.append(contours)
    chart.dots(shown, style.translucent(style.MUTED, 0.9), size=3.5)
    chart.frame(box, constrain="domain", showgrid=False)
    return chart.figure()
