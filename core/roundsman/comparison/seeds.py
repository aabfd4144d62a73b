"""The same comparison from several starts, to tell a real difference from luck."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.comparison.pairs import Comparison, compare, compare_table
from roundsman.comparison.scorecard import (
    MEASURES,
    MODELS,
    NAMES,
    Scores,
    lower_first,
    margin,
    sentences,
    tabulate,
    upper_first,
)
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.model.stops import Stops
from roundsman.preparation.preparing import prepare
from roundsman.settings import ModelName, Settings

DEFAULT_SEEDS = 8


@dataclass(frozen=True, eq=False)
class SeedStudy:
    """Both models' scores for each seed. The two share a start, so the scores come in pairs."""

    scores: Mapping[int, Mapping[ModelName, Scores]]
    headline: str  # the key of the measure that the verdict is about
    unit: str = ""

    @property
    def measures(self) -> list[str]:
        """The keys of the measures that both models have for some seed."""
        return [key for key in MEASURES if len(self.pairs(key))]

    def pairs(self, key: str) -> pd.DataFrame:
        """A row for each seed on which both models have this measure; a column for each model."""
        rows = {
            seed: [scores[model][key] for model in MODELS]
            for seed, scores in self.scores.items()
            if all(key in scores[model] for model in MODELS)
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(MODELS))

    def interval(self, key: str) -> tuple[float, float]:
        """The paired t interval, at 95%, for the mixture's mean score less that of K-means."""
        pairs = self.pairs(key)
        differences: FloatArray = (pairs["gmm"] - pairs["kmeans"]).to_numpy()
        if len(differences) < 2:
            return -np.inf, np.inf
        error = differences.std(ddof=1) / np.sqrt(len(differences))
        reach = float(stdtrit(len(differences) - 1, 0.975) * error)
        return float(differences.mean()) - reach, float(differences.mean()) + reach

    def beyond_luck(self, key: str) -> bool:
        """Whether the means differ enough to matter, and their interval leaves out zero."""
        low, high = self.interval(key)
        level = MEASURES[key].winner(*(self.means[model][key] for model in MODELS)) is None
        return not level and (low > 0 or high < 0)

    def wins(self, key: str, model: ModelName) -> int:
        pairs = self.pairs(key).to_numpy()
        return sum(MEASURES[key].winner(gmm, kmeans) == model for gmm, kmeans in pairs)

    @cached_property
    def means(self) -> dict[ModelName, Scores]:
        pairs = {key: self.pairs(key) for key in self.measures}
        return {model: {key: float(pairs[key][model].mean()) for key in pairs} for model in MODELS}

    def scorecard(self) -> pd.DataFrame:
        """Mean scores as text, with the seeds that each model won and whether that is luck."""
        card = tabulate(self.means, self.unit)
        card["Seeds won"] = [
            " to ".join(str(self.wins(key, model)) for model in MODELS) for key in self.measures
        ]
        card["More than luck"] = ["Yes" if self.beyond_luck(key) else "No" for key in self.measures]
        return card

    @property
    def verdict(self) -> str:
        key = self.headline
        failures = {m: sum(key not in each[m] for each in self.scores.values()) for m in MODELS}
        caveats = [
            f"{upper_first(NAMES[model])} gave no result on {failed} of {len(self.scores)} seeds."
            for model, failed in failures.items()
            if failed
        ]
        return " ".join([self._finding(key), *caveats])

    def _finding(self, key: str) -> str:
        paired, measure = len(self.pairs(key)), MEASURES[key]
        if paired < 2:
            return "Too few seeds gave a result with both models to compare them."
        gmm, kmeans = (self.means[model][key] for model in MODELS)
        winner = measure.winner(gmm, kmeans)
        if winner is None or not self.beyond_luck(key):
            return (
                f"Neither model is better on {lower_first(measure.label)} by more than luck. Over "
                f"{paired} seeds the mixture averages {measure.show(gmm, self.unit)} and wins "
                f"{self.wins(key, 'gmm')}; K-means averages {measure.show(kmeans, self.unit)} and "
                f"wins {self.wins(key, 'kmeans')}."
            )
        ends = sorted(map(abs, self.interval(key)))
        low, high = (margin(key, end, max(gmm, kmeans)) for end in ends)
        return (
            f"{sentences([key], self.means, self.unit)} That is more than luck: it wins on "
            f"{self.wins(key, winner)} of {paired} seeds, and the 95% interval for its mean lead "
            f"runs from {low} to {high}."
        )

    def summary(self) -> dict[str, object]:
        """Plain data: the mean scores under ``gmm`` and ``kmeans``, and each seed's own."""
        seeds = [{"seed": seed, **scores} for seed, scores in self.scores.items()]
        means: dict[str, object] = {model: dict(self.means[model]) for model in MODELS}
        luck = {key: self.beyond_luck(key) for key in self.measures}
        return {**means, "seeds": seeds, "more_than_luck": luck, "verdict": self.verdict}


def compare_seeds(
    stops: Stops,
    settings: Settings,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> SeedStudy:
    """`compare` for ``seeds`` seeds from ``settings.seed`` up. Given means are not used."""
    settings = replace(settings, means=None)
    prepare(stops, settings)  # refuses an impossible job once, not once for each seed
    return _study(partial(compare, stops), settings, seeds, progress, executor)


def compare_table_seeds(
    features: Features,
    k: int,
    settings: Settings | None = None,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> SeedStudy:
    """`compare_table` for ``seeds`` seeds from ``settings.seed`` up."""
    compare_once = partial(compare_table, features, k)
    return _study(compare_once, settings or Settings(), seeds, progress, executor)


def _study(
    compare_once: Callable[[Settings], Comparison],
    settings: Settings,
    seeds: int,
    progress: Progress | None,
    executor: Executor | None,
) -> SeedStudy:
    if seeds < 2:
        raise InputError(f"Telling a difference from luck takes 2 seeds or more, not {seeds}.")
    numbers = range(settings.seed, settings.seed + seeds)
    jobs = [(compare_once, replace(settings, seed=seed, threads=1)) for seed in numbers]
    results = run_jobs(_one_seed, jobs, executor, settings.threads, progress, "Comparing seeds")
    studies = [result for result in results if isinstance(result, SeedStudy)]
    if not studies:
        raise next(result for result in results if isinstance(result, NoPlanError))
    found = {seed: scores for study in studies for seed, scores in study.scores.items()}
    scores = {seed: found.get(seed, {"gmm": {}, "kmeans": {}}) for seed in numbers}
    return replace(studies[0], scores=scores)


def _one_seed(
    compare_once: Callable[[Settings], Comparison], settings: Settings
) -> SeedStudy | NoPlanError:
    """Only the scores come back from a worker, not the histories and plans."""
    try:
        comparison = compare_once(settings)
    except NoPlanError as error:
        return error
    return SeedStudy({settings.seed: comparison.scores}, comparison.headline, comparison.unit)
