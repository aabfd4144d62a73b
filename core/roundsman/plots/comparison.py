"""Figures that set models, values of K, and density estimates side by side."""

from typing import Literal

import numpy as np
import plotly.graph_objects as go

from roundsman._support.phrases import count, listing
from roundsman.comparison.choosing import CRITERIA, FAMILY_NAMES, Family, Sweep
from roundsman.comparison.densities import Densities
from roundsman.comparison.models import TITLES
from roundsman.comparison.scorecard import HELD_OUT, MEASURES, upper_first
from roundsman.comparison.seeds import SeedStudy
from roundsman.errors import InputError
from roundsman.plots import draw, style

Estimate = Literal["mixture", "kernels"]

_FAMILY_LOOKS: dict[Family, tuple[str, str]] = {
    "full": (style.MODEL_COLOURS["gmm"], "circle"),
    "tied": (style.PALETTE[2], "square"),
    "diag": (style.PALETTE[3], "diamond"),
    "spherical": (style.PALETTE[4], "triangle-up"),
    "kmeans": (style.MODEL_COLOURS["kmeans"], "x"),
    "tours": (style.PALETTE[5], "star"),
}
_CONTOURS = 7  # each at half the density of the one inside it
_STOPS_DRAWN = 2000


def legend_name(family: Family) -> str:
    return upper_first(FAMILY_NAMES[family].removesuffix(" covariance"))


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
    unit = f" ({study.unit})" if study.unit and not about.template else ""
    title = f"{about.label}{unit}: {'higher' if about.higher_is_better else 'lower'} is better"
    figure = style.figure(title, x="Seed", height=340)
    for seed, scores in zip(pairs.index, pairs.to_numpy(), strict=True):
        draw.line(figure, [seed, seed], scores, style.translucent(style.MUTED, 0.6))
    for model, colour, symbol in zip(study.pair, draw.COLOURS, ("circle", "diamond"), strict=False):
        places = np.column_stack([pairs.index, pairs[model]])
        trace = draw.dots(figure, places, colour, TITLES[model], size=13, symbol=symbol)
        trace.update(hoverinfo="y+name")
        figure.add_hline(pairs[model].mean(), line={"color": colour, "dash": "dot"}, opacity=0.8)
    figure.update_yaxes(tickformat=".1%" if "%" in about.template else None)
    return figure.update_xaxes(tickvals=list(pairs.index), showgrid=False)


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
    figure = style.figure(f"{CRITERIA[criterion]}{unit}: {better} is better", x="K", height=320)
    dropped = sweep.table.reindex(columns=["left_out"])["left_out"]
    for family, (colour, symbol) in _FAMILY_LOOKS.items():
        rows = sweep.table[sweep.table["family"] == family]
        if rows[criterion].notna().any():
            figure.add_scatter(
                x=rows["k"],
                y=rows[criterion],
                customdata=[[int(k), family] for k in rows["k"]],
                name=legend_name(family),
                mode="lines+markers",
                line={"color": colour, "width": 2},
                marker={"symbol": symbol, "size": 7},
                text=[f", with {n:,.0f} left out" if n > 0 else "" for n in dropped[rows.index]],
                hovertemplate="K = %{x}: %{y:,.2f}%{text}",
            )
    best = sweep.serving.best(criterion) or best
    draw.ring(figure, [best.k, best.score])
    first, last = sweep.table["k"].min(), sweep.table["k"].max()
    if sweep.fewest is not None and max(first, 2) <= sweep.fewest <= last:
        shade = {"fillcolor": style.MUTED, "opacity": 0.13, "line_width": 0, "layer": "below"}
        figure.add_vrect(first - 0.5, sweep.fewest, **shade)
        figure.add_vline(
            sweep.fewest,
            line={"color": style.MUTED, "dash": "dash", "width": 1.5},
            opacity=1,
            annotation={"text": f"Fewest possible: {sweep.fewest}", "xanchor": "left"},
        )
    figure.update_layout(showlegend=True)
    return figure.update_xaxes(range=(first - 0.5, last + 0.5), dtick=max(1, (last - first) // 10))


def density_figure(
    densities: Densities,
    estimate: Estimate = "mixture",
    axes: tuple[str, str] = ("", ""),
    equal: bool = True,
) -> go.Figure:
    """One estimate's contours over the points. Both estimates get the same levels.

    Args:
        densities: What `comparison.compare_densities` gives.
        estimate: ``"mixture"`` or ``"kernels"``.
        axes: The titles of the axes across and up.
        equal: Give both axes one scale, as on a map.
    """
    x, y, places = draw.grid(draw.frame(densities.points))
    if estimate == "mixture":
        title = f"Mixture of {count(len(densities.mixture.weights), 'component')}"
        heights = densities.mixture.log_density(places)
    else:
        title = f"Kernel estimate, bandwidth {densities.kernels.bandwidth:.3g}"
        heights = densities.kernels.log_density(places)
    shown = densities.points[:: 1 + len(densities.points) // _STOPS_DRAWN]
    top = np.quantile(densities.mixture.log_density(shown), 0.9) / np.log(2)
    halvings = np.maximum(heights / np.log(2) - top, -2 * _CONTOURS)
    figure = style.figure(title, style.text(axes[0]), style.text(axes[1]), height=400, equal=equal)
    figure.add_contour(
        x=x,
        y=y,
        z=halvings.reshape(len(y), len(x)).astype(np.float32),
        contours={"start": 1 - _CONTOURS, "end": 0, "size": 1},
        colorscale=[style.translucent(style.ACCENT, alpha) for alpha in (0.0, 0.08, 0.3)],
        line={"color": style.translucent(style.ACCENT, 0.7), "width": 1},
        showscale=False,
        hoverinfo="skip",
    )
    draw.dots(figure, shown, style.translucent(style.MUTED, 0.9), size=3.5)
    figure.update_xaxes(range=x[[0, -1]], constrain="domain", showgrid=False)
    return figure.update_yaxes(range=y[[0, -1]], constrain="domain", showgrid=False)
