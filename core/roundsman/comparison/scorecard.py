"""The models that can be compared, the measures that they are scored on, and the words for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import stdtrit

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing, number
from roundsman.errors import InputError
from roundsman.settings import Settings

# "gmm" has whichever shape the settings give it. "textbook" and "compact" set one.
Contender = Literal["gmm", "textbook", "compact", "kmeans", "tours"]
Pair = tuple[Contender, Contender]

USUAL_PAIR: Pair = ("gmm", "kmeans")
MODELS: tuple[Contender, ...] = (*USUAL_PAIR, "tours")
TITLES: dict[Contender, str] = {
    "gmm": "Gaussian mixture",
    "textbook": "Textbook mixture",
    "compact": "Compact mixture",
    "kmeans": "K-means",
    "tours": "Mixture of tours",
}
NAMES: dict[Contender, str] = {  # inside a sentence
    "gmm": "the Gaussian mixture",
    "textbook": "the textbook mixture",
    "compact": "the compact mixture",
    "kmeans": "K-means",
    "tours": "the mixture of tours",
}

HELD_OUT = "held_out_log_likelihood"
# For each objective that counts the user's effort, the measure that it then lowers.
IN_EFFORT = {"distance": "effort", "longest": "longest_effort", "load-distance": "load_effort"}

# One model's figures by key. A measure that does not apply is left out.
Scores = Mapping[str, float]


def settings_for(model: Contender, settings: Settings) -> Settings:
    """With one start, since the best run of each model would have a start of its own."""
    if model == "textbook" or model == "compact":
        shape: Literal["free", "compact"] = "free" if model == "textbook" else model
        return replace(settings, restarts=1, model="gmm", shape=shape)
    return replace(settings, restarts=1, model=model)


def checked(models: Sequence[Contender]) -> tuple[Contender, ...]:
    """The models, each once. The first two are set against each other."""
    different = tuple(dict.fromkeys(models))
    if len(different) < 2 or not set(different) <= TITLES.keys():
        choices = listing(map(repr, TITLES))
        raise InputError(f"Compare two or more of the models {choices}, not {models!r}.")
    return different


class Measure(NamedTuple):
    label: str
    meaning: str
    template: str = ""  # none for a length, which takes the problem's unit
    higher_is_better: bool = False
    level_within: float = 0.0  # a smaller difference is a tie; for a length, a share of it
    own_unit: bool = False  # a length in a unit that is not the problem's

    def show(self, value: float | None, unit: str = "") -> str:
        if value is None:
            return "–"
        if self.template:
            return self.template.format(value).replace("-", "−")
        return f"{number(value)} {'' if self.own_unit else unit}".strip()

    def leaders(self, values: Mapping[Contender, float]) -> list[Contender]:
        """The best model, and any that are level with it."""
        best = (max if self.higher_is_better else min)(values.values())

        def level(value: float) -> bool:
            margin = self.level_within * (1.0 if self.template else max(value, best))
            return math.isclose(value, best, abs_tol=margin)

        return [model for model, value in values.items() if level(value)]

    def margin(self, difference: float, reference: float) -> str:
        """A difference in words: a share of ``reference`` where lower is better, else as it is."""
        return f"{difference:.2f}" if self.higher_is_better else f"{difference / reference:.1%}"


_length = partial(Measure, level_within=0.001)
_amount = partial(_length, own_unit=True)
_share = partial(Measure, template="{:.1%}", level_within=0.001)
_score = partial(Measure, template="{:.3f}", higher_is_better=True)
MEASURES = {
    "effort": _amount("Effort", "What all the legs cost, by your definition"),
    "longest_effort": _amount("Greatest effort", "The busiest vehicle's effort"),
    "load_effort": _amount("Load times effort", "Each leg's effort times the weight aboard"),
    "waiting": _amount("Waiting", "Minutes, or else distance, until service, over all stops"),
    "distance": _length("Distance", "Driven by all vehicles together"),
    "longest": _length("Longest route", "The busiest vehicle's distance"),
    "load_distance": Measure(
        "Load times distance",
        "Each leg's length times the weight aboard",
        "{:,.0f}",
        level_within=0.5,
    ),
    "cost": Measure("Cost", "The fleet's, and any prizes lost", "{:,.2f}", level_within=0.005),
    "stops_left_out": Measure("Stops left out", "A plan without them drives less", "{:,.4g}"),
    "load_spread": _share(
        "Spread of loads", "Standard deviation of the trips' loads, over their mean"
    ),
    "overload": _share(
        "Overload before the limits act", "The worst excess over capacity, in a fit with no limits"
    ),
    "overlap": _share("Overlap of territories", "Stops inside the convex hull of another trip"),
    "split_territories": Measure("Split territories", "In more than one piece", "{:,.4g}"),
    HELD_OUT: _score(
        "Held-out log-likelihood",
        "Per unseen point. K-means is scored as a mixture of equal circles",
        level_within=0.01,
    ),
    "rand_index": _score(
        "Adjusted Rand index",
        "Agreement with the known groups: 1 is perfect, 0 is chance",
        level_within=0.005,
    ),
    "iterations": Measure("Iterations", "M-steps taken", "{:,.0f}"),
    "fit_seconds": Measure("Time to fit", "Without routing", "{:.3f} s", level_within=0.005),
}
# What a winner does. The margin goes into the braces, and the two figures follow.
_ACHIEVEMENTS = {
    "effort": "takes {} less effort:",
    "longest_effort": "asks {} less effort of its busiest vehicle:",
    "load_effort": "needs {} less load times effort:",
    "waiting": "keeps customers waiting {} less:",
    "distance": "drives {} less:",
    "longest": "has a longest route that is {} shorter:",
    "load_distance": "needs {} less load times distance:",
    "cost": "costs {} less:",
    "stops_left_out": "leaves out fewer stops:",
    HELD_OUT: "predicts unseen points better: a log-likelihood of",
    "rand_index": "finds the known groups better: an adjusted Rand index of",
}


def spread(loads: FloatArray) -> float:
    """The standard deviation as a share of the mean: 0 when all loads are equal."""
    return float(loads.std() / loads.mean()) if loads.any() else 0.0


def overload(labels: IntArray, demand: FloatArray, capacities: FloatArray) -> float:
    """By what share of its capacity the most overloaded territory passes it; 0 if none does."""
    loads = np.bincount(labels, demand, len(capacities))
    return max(0.0, float((loads / capacities).max()) - 1)


def disagreement(first: IntArray, second: IntArray) -> BoolArray:
    """(N,) where two labellings differ, once their territories are paired to agree the most."""
    size = max(first.max(), second.max()) + 1
    shared = np.bincount(first * size + second, minlength=size * size).reshape(size, size)
    _, partner = linear_sum_assignment(shared, maximize=True)
    return np.asarray(partner[first] != second)


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Every model's scores. The table has them all, and a verdict is about ``pair``."""

    scores: Mapping[Contender, Scores]
    headline: str  # the key of the measure that the verdict is about
    unit: str
    pair: Pair

    @property
    def measures(self) -> list[str]:
        """The keys of the measures that both of the pair have."""
        return [key for key in MEASURES if all(key in self.scores[model] for model in self.pair)]

    def values(self, key: str) -> dict[Contender, float]:
        """One measure, for the models that have it."""
        return {model: own[key] for model, own in self.scores.items() if key in own}

    def winner(self, key: str) -> Contender | None:
        """The better of the pair on one of `measures`, or None if they are level."""
        first, *level = MEASURES[key].leaders({m: self.scores[m][key] for m in self.pair})
        return None if level else first

    def scorecard(self) -> pd.DataFrame:
        """A row of text for each measure that any model has: every figure, and which is best."""
        rows = {}
        for key, measure in MEASURES.items():
            if values := self.values(key):
                figures = (measure.show(values.get(model), self.unit) for model in self.scores)
                rows[measure.label] = (*figures, _best(measure, values))
        columns = [*(TITLES[model] for model in self.scores), "Better"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("Measure")

    def sentences(self, keys: Sequence[str]) -> str:
        """Which of the pair wins on each of these measures, and by how much."""
        words, leader = [], None
        for key in keys:
            measure, winner = MEASURES[key], self.winner(key)
            if winner is None:
                words.append(f"The two models are level on {_lower_first(measure.label)}.")
            else:
                (lost,) = (self.scores[model][key] for model in self.pair if model != winner)
                won = self.scores[winner][key]
                figures = f"{measure.show(won, self.unit)} against {measure.show(lost, self.unit)}"
                achievement = _ACHIEVEMENTS[key].format(measure.margin(abs(won - lost), lost))
                rival = f"But {NAMES[winner]}" if leader else upper_first(NAMES[winner])
                words.append(f"{'It also' if winner == leader else rival} {achievement} {figures}.")
            leader = winner
        return " ".join(words)

    def outsider(self) -> str:
        """A sentence if a model outside the pair beats both on the headline, else none."""
        measure, values = MEASURES[self.headline], self.values(self.headline)
        if not values or set(leaders := measure.leaders(values)) & set(self.pair):
            return ""
        name, figure = upper_first(NAMES[leaders[0]]), measure.show(values[leaders[0]], self.unit)
        return f"{name} beats both on {_lower_first(measure.label)}: {figure}."


@dataclass(frozen=True, eq=False)
class SeedStudy(Scorecard):
    """The same comparison from several starts, to tell a real difference from luck.

    The models share each start, so their scores come in pairs. ``scores`` holds the means: over the
    seeds on which the pair have the measure, and only if a model has it on all of those.
    """

    seeds: Mapping[int, Scorecard]

    @classmethod
    def of(cls, seeds: Mapping[int, Scorecard]) -> Self:
        """From each seed's scorecard. All must have the same models."""
        first = next(iter(seeds.values()))
        means: dict[Contender, dict[str, float]] = {model: {} for model in first.scores}
        for key in MEASURES:
            table = pd.DataFrame(card.values(key) for card in _having(key, seeds).values())
            for model in means.keys() & table.dropna(axis=1).columns:
                means[model][key] = float(table[model].mean())
        return cls(means, first.headline, first.unit, first.pair, seeds)

    def pairs(self, key: str) -> pd.DataFrame:
        """A row for each seed on which the pair have this measure; a column for each of them."""
        cards = _having(key, self.seeds)
        return pd.DataFrame([card.values(key) for card in cards.values()], [*cards], [*self.pair])

    def interval(self, key: str) -> tuple[float, float]:
        """The paired t interval, at 95%, for the first model's mean score less the second's."""
        first, second = self.pairs(key).to_numpy().T
        differences: FloatArray = first - second
        if len(differences) < 2:
            return -np.inf, np.inf
        error = differences.std(ddof=1) / np.sqrt(len(differences))
        reach = float(stdtrit(len(differences) - 1, 0.975) * error)
        return float(differences.mean()) - reach, float(differences.mean()) + reach

    def beyond_luck(self, key: str) -> bool:
        """Whether the means differ enough to matter, and their interval leaves out zero."""
        low, high = self.interval(key)
        return self.winner(key) is not None and (low > 0 or high < 0)

    def wins(self, key: str, model: Contender | None) -> int:
        return sum(card.winner(key) == model for card in _having(key, self.seeds).values())

    def scorecard(self) -> pd.DataFrame:
        """Mean scores as text, with the seeds that each model won and whether that is luck."""
        won = [" to ".join(str(self.wins(key, m)) for m in self.pair) for key in self.measures]
        real = ["Yes" if self.beyond_luck(key) else "No" for key in self.measures]
        return super().scorecard().assign(**{"Seeds won": won, "More than luck": real})

    @property
    def verdict(self) -> str:
        words = [self._finding(self.headline), self.outsider()]
        for model in self.scores:
            if failed := sum(self.headline not in c.scores[model] for c in self.seeds.values()):
                name = upper_first(NAMES[model])
                words.append(f"{name} gave no result on {failed} of {len(self.seeds)} seeds.")
        return " ".join(filter(None, words))

    def _finding(self, key: str) -> str:
        paired, measure = len(self.pairs(key)), MEASURES[key]
        if paired < 2:
            return "Too few seeds gave a result with both models to compare them."
        means = {model: self.scores[model][key] for model in self.pair}
        if not self.beyond_luck(key):
            records = "; ".join(
                f"{NAMES[model]} averages {measure.show(mean, self.unit)} and wins "
                f"{self.wins(key, model)}"
                for model, mean in means.items()
            )
            return (
                f"Neither model is better on {_lower_first(measure.label)} by more than luck. "
                f"Over {paired} seeds {records}."
            )
        ends = sorted(map(abs, self.interval(key)))
        low, high = (measure.margin(end, max(means.values())) for end in ends)
        return (
            f"{self.sentences([key])} That is more than luck: it wins on "
            f"{self.wins(key, self.winner(key))} of {paired} seeds, and the 95% interval for its "
            f"mean lead runs from {low} to {high}."
        )

    def summary(self) -> dict[str, object]:
        """Plain data: the mean scores under each model's key, and each seed's own."""
        seeds = [{"seed": seed, **card.scores} for seed, card in self.seeds.items()]
        luck = {key: self.beyond_luck(key) for key in self.measures}
        means: dict[str, object] = {model: dict(own) for model, own in self.scores.items()}
        return {**means, "seeds": seeds, "more_than_luck": luck, "verdict": self.verdict}


def _having(key: str, seeds: Mapping[int, Scorecard]) -> dict[int, Scorecard]:
    """The seeds on which both of the pair have this measure."""
    return {seed: card for seed, card in seeds.items() if key in card.measures}


def _best(measure: Measure, values: Mapping[Contender, float]) -> str:
    if len(values) < 2:
        return "–"
    leaders = measure.leaders(values)
    return "Level" if len(leaders) == len(values) else ", ".join(TITLES[m] for m in leaders)


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def _lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
