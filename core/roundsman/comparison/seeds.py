"""The same comparison from several starts, to tell a real difference from luck."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from roundsman.arrays import FloatArray
from roundsman.comparison.pairs import Comparison, compare, compare_table
from roundsman.comparison.scorecard import (
    MEASURES,
    MODELS,
    NAMES,
    TITLES,
    Scores,
    margin,
    sentences,
    tabulate,
)
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.executors import run_jobs
from roundsman.preparing import prepare
from roundsman.progress import Progress
from roundsman.settings import Model, Settings
from roundsman.stops import Stops

DEFAULT_SEEDS = 8


@dataclass(frozen=True, eq=False)
class SeedStudy:
    """Both models' scores for each seed. The two share a start, so the scores come in pairs."""

    scores: Mapping[int, Mapping[Model, Scores]]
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
        low, high = self.interval(key)
        return low > 0 or high < 0

    def wins(self, key: str, model: Model) -> int:
        pairs = self.pairs(key).to_numpy()
        return sum(MEASURES[key].winner(gmm, kmeans) == model for gmm, kmeans in pairs)

    @property
    def means(self) -> dict[Model, Scores]:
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
        key, paired = self.headline, len(self.pairs(self.headline))
        missing = " ".join(
            f"{TITLES[model]} gave no result on {failed} of the {len(self.scores)} seeds."
            for model in MODELS
            if (failed := sum(key not in scores[model] for scores in self.scores.values()))
        )
        if paired < 2:
            return f"Too few seeds gave a result with both models to compare them. {missing}"
        means = self.means
        average = f"{sentences([key], means, self.unit)[:-1]}, on average over {paired} seeds."
        winner = MEASURES[key].winner(means["gmm"][key], means["kmeans"][key])
        if winner is None:
            return f"{average} {missing}".strip()
        sign = np.sign(means["gmm"][key] - means["kmeans"][key])
        reference = max(means["gmm"][key], means["kmeans"][key])
        low, high = (
            margin(key, end, reference) for end in sorted(sign * np.array(self.interval(key)))
        )
        luck = "more than luck" if self.beyond_luck(key) else "within what luck gives"
        return (
            f"{average} That is {luck}: {NAMES[winner]} wins {self.wins(key, winner)} of them, "
            f"and the 95% interval for its lead runs from {low} to {high}. {missing}"
        ).strip()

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
        raise results[0]
    scores: dict[int, Mapping[Model, Scores]] = {
        seed: {"gmm": {}, "kmeans": {}} for seed in numbers
    }
    for study in studies:
        scores.update(study.scores)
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
