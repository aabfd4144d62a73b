"""The measures on which models are compared, and how results are put into words."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from roundsman._support.phrases import number
from roundsman.comparison.models import NAMES, TITLES, Contender

HELD_OUT = "held_out_log_likelihood"

# One model's figures by key. A measure that does not apply is left out.
Scores = Mapping[str, float]


class Measure(NamedTuple):
    key: str
    label: str
    meaning: str
    template: str = ""  # none for a length, which takes the problem's unit
    higher_is_better: bool = False
    level_within: float = 0.0  # a smaller difference is a tie; for a length, a share of it

    def show(self, value: float | None, unit: str = "") -> str:
        if value is None:
            return "–"
        if self.template:
            return self.template.format(value).replace("-", "−")
        return f"{number(value)} {unit}".strip()

    def leaders(self, values: Mapping[Contender, float]) -> list[Contender]:
        """The best model, and any that are level with it."""
        best = (max if self.higher_is_better else min)(values.values())

        def level(value: float) -> bool:
            margin = self.level_within * (1.0 if self.template else max(value, best))
            return math.isclose(value, best, abs_tol=margin)

        return [model for model, value in values.items() if level(value)]

    def winner(self, values: Mapping[Contender, float]) -> Contender | None:
        first, *level = self.leaders(values)
        return None if level else first


_MEASURES = (
    Measure("distance", "Distance", "Driven by all vehicles together", level_within=0.001),
    Measure("longest", "Longest route", "The busiest vehicle's distance", level_within=0.001),
    Measure(
        "load_distance",
        "Load times distance",
        "Each leg's length times the weight aboard",
        "{:,.0f}",
        level_within=0.5,
    ),
    Measure("cost", "Cost", "The fleet's, and any prizes lost", "{:,.2f}", level_within=0.005),
    Measure("stops_left_out", "Stops left out", "A plan without them drives less", "{:,.4g}"),
    Measure(
        "load_spread",
        "Spread of loads",
        "Standard deviation of the trips' loads, over their mean",
        "{:.1%}",
        level_within=0.001,
    ),
    Measure(
        "overload",
        "Overload before the limits act",
        "The worst excess over capacity, in a fit with no limits",
        "{:.1%}",
        level_within=0.001,
    ),
    Measure(
        "overlap",
        "Overlap of territories",
        "Stops inside the convex hull of another trip",
        "{:.1%}",
        level_within=0.001,
    ),
    Measure("split_territories", "Split territories", "In more than one piece", "{:,.4g}"),
    Measure(
        HELD_OUT,
        "Held-out log-likelihood",
        "Per unseen point. K-means is scored as a mixture of equal circles",
        "{:.3f}",
        higher_is_better=True,
        level_within=0.01,
    ),
    Measure(
        "rand_index",
        "Adjusted Rand index",
        "Agreement with the known groups: 1 is perfect, 0 is chance",
        "{:.3f}",
        higher_is_better=True,
        level_within=0.005,
    ),
    Measure("iterations", "Iterations", "M-steps taken", "{:,.0f}"),
    Measure("fit_seconds", "Time to fit", "Without routing", "{:.3f} s", level_within=0.005),
)
MEASURES = {measure.key: measure for measure in _MEASURES}

_ACHIEVEMENTS = {
    "distance": "drives {margin} less: {figures}",
    "longest": "has a longest route that is {margin} shorter: {figures}",
    "load_distance": "needs {margin} less load times distance: {figures}",
    "cost": "costs {margin} less: {figures}",
    "stops_left_out": "leaves out fewer stops: {figures}",
    HELD_OUT: "predicts unseen points better: a log-likelihood of {figures}",
    "rand_index": "finds the known groups better: an adjusted Rand index of {figures}",
}


def values_of(key: str, scores: Mapping[Contender, Scores]) -> dict[Contender, float]:
    """One measure, for the models that have it."""
    return {model: own[key] for model, own in scores.items() if key in own}


def tabulate(scores: Mapping[Contender, Scores], unit: str = "") -> pd.DataFrame:
    """A row of text for each measure that any model has, with the best of them named."""
    rows = {}
    for key, measure in MEASURES.items():
        if values := values_of(key, scores):
            figures = (measure.show(values.get(model), unit) for model in scores)
            rows[measure.label] = (*figures, _best(measure, values))
    columns = [*(TITLES[model] for model in scores), "Better"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("Measure")


def _best(measure: Measure, values: Mapping[Contender, float]) -> str:
    if len(values) < 2:
        return "–"
    leaders = measure.leaders(values)
    return "Level" if len(leaders) == len(values) else ", ".join(TITLES[m] for m in leaders)


def margin(key: str, difference: float, reference: float) -> str:
    """A difference in words: a share of ``reference`` where lower is better, else as it is."""
    if MEASURES[key].higher_is_better:
        return f"{difference:.2f}"
    return f"{difference / reference:.1%}"


def sentences(keys: Sequence[str], scores: Mapping[Contender, Scores], unit: str = "") -> str:
    """Which of two models wins on each of these measures, and by how much."""
    words, leader = [], None
    for key in keys:
        measure, values = MEASURES[key], values_of(key, scores)
        winner = measure.winner(values)
        if winner is None:
            words.append(f"The two models are level on {lower_first(measure.label)}.")
        else:
            won, (lost,) = values.pop(winner), values.values()
            achievement = _ACHIEVEMENTS[key].format(
                margin=margin(key, abs(won - lost), lost),
                figures=f"{measure.show(won, unit)} against {measure.show(lost, unit)}",
            )
            rival = f"But {NAMES[winner]}" if leader else upper_first(NAMES[winner])
            words.append(f"{'It also' if winner == leader else rival} {achievement}.")
        leader = winner
    return " ".join(words)


def outsider(
    key: str, scores: Mapping[Contender, Scores], pair: Sequence[Contender], unit: str = ""
) -> str:
    """A sentence if a model outside the pair beats both, else none."""
    measure, values = MEASURES[key], values_of(key, scores)
    if not values or set(leaders := measure.leaders(values)) & set(pair):
        return ""
    best, label = leaders[0], lower_first(measure.label)
    return f"{upper_first(NAMES[best])} beats both on {label}: {measure.show(values[best], unit)}."


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
