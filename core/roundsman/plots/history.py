"""What EM climbs, step by step."""

import plotly.graph_objects as go

from roundsman.mixture.history import History
from roundsman.plots import style

_PANELS = {"y": (0.56, 1.0), "y2": (0.0, 0.44)}


def history_figure(history: History) -> go.Figure:
    """The objective and the log-likelihood. Only for textbook EM do they share a panel.

    Steps that are neither E nor M, where the objective may fall, are marked with their kind.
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


def search_figure(bests: list[tuple[float, float]], measure: str) -> go.Figure:
    """The best plan's objective against the seconds that the route search has run."""
    figure = style.figure(x="Seconds", y=measure, height=280)
    figure.add_scatter(
        x=[seconds for seconds, _ in bests],
        y=[best for _, best in bests],
        mode="lines",
        line={"color": style.ACCENT, "width": 2.5, "shape": "hv"},
        hoverinfo="skip",
    )
    return figure
