"""The measures on which the two models are compared, and how results are put into words."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from roundsman._support.phrases import number
from roundsman.settings import ModelName

MODELS: tuple[ModelName, ModelName] = ("gmm", "kmeans")
TITLES: dict[ModelName, str] = {"gmm": "Gaussian mixture", "kmeans": "K-means"}
NAMES: dict[ModelName, str] = {"gmm": "the Gaussian mixture", "kmeans": "K-means"}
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

    def winner(self, gmm: float, kmeans: float) -> ModelName | None:
        margin = self.level_within * (1.0 if self.template else max(gmm, kmeans))
        if math.isclose(gmm, kmeans, abs_tol=margin):
            return None
        return "gmm" if (gmm > kmeans) == self.higher_is_better else "kmeans"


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
    Measure(
        HELD_OUT,
        "Held-out log-likelihood",
        "Per unseen point; for K-means, of its spherical mixture",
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
    Measure("iterations", "Iterations", "M-steps until the fit settled", "{:,.0f}"),
    Measure("fit_seconds", "Time to fit", "Without routing", "{:.3f} s", level_within=0.005),
)
MEASURES = {measure.key: measure for measure in _MEASURES}

_ACHIEVEMENTS = {
    "distance": "drives {margin} less: {figures}",
    "longest": "has a longest route that is {margin} shorter: {figures}",
    "load_distance": "needs {margin} less load times distance: {figures}",
    HELD_OUT: "predicts unseen points better: a log-likelihood of {figures}",
    "rand_index": "finds the known groups better: an adjusted Rand index of {figures}",
}


def tabulate(scores: Mapping[ModelName, Scores], unit: str = "") -> pd.DataFrame:
    """A row of text for each measure that either model has, with the better model named."""
    rows = {}
    for key, measure in MEASURES.items():
        gmm, kmeans = (scores[model].get(key) for model in MODELS)
        if gmm is None and kmeans is None:
            continue
        better = "–"
        if gmm is not None and kmeans is not None:
            winner = measure.winner(gmm, kmeans)
            better = "Level" if winner is None else TITLES[winner]
        rows[measure.label] = (measure.show(gmm, unit), measure.show(kmeans, unit), better)
    columns = [*TITLES.values(), "Better"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("Measure")


def margin(key: str, difference: float, reference: float) -> str:
    """A difference in words: a share of ``reference`` where lower is better, else as it is."""
    if MEASURES[key].higher_is_better:
        return f"{difference:.2f}"
    return f"{difference / reference:.1%}"


def sentences(keys: Sequence[str], scores: Mapping[ModelName, Scores], unit: str = "") -> str:
    """Who wins on each of these measures, and by how much."""
    words, leader = [], None
    for key in keys:
        measure = MEASURES[key]
        gmm, kmeans = (scores[model][key] for model in MODELS)
        winner = measure.winner(gmm, kmeans)
        if winner is None:
            words.append(f"The two models are level on {lower_first(measure.label)}.")
        else:
            won, lost = (gmm, kmeans) if winner == "gmm" else (kmeans, gmm)
            achievement = _ACHIEVEMENTS[key].format(
                margin=margin(key, abs(won - lost), lost),
                figures=f"{measure.show(won, unit)} against {measure.show(lost, unit)}",
            )
            rival = f"But {NAMES[winner]}" if leader else upper_first(NAMES[winner])
            words.append(f"{'It also' if winner == leader else rival} {achievement}.")
        leader = winner
    return " ".join(words)


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
