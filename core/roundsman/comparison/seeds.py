"""The same comparison from several starts, to tell a real difference from luck."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.comparison.models import NAMES, USUAL_PAIR, Contender, Pair, checked
from roundsman.comparison.pairs import Comparison, compare, compare_table
from roundsman.comparison.scorecard import (
    MEASURES,
    Scores,
    lower_first,
    margin,
    outsider,
    sentences,
    tabulate,
    upper_first,
)
from roundsman.comparison.tables import Features
from roundsman.errors import InputError, NoPlanError
from roundsman.model.stops import Stops
from roundsman.preparation.preparing import prepare
from roundsman.settings import Settings

DEFAULT_SEEDS = 8


@dataclass(frozen=True, eq=False)
class SeedStudy:
    """Every model's scores for each seed. They share a start, so the scores come in pairs.

    The verdict, and whether a difference is luck, are about ``pair``.
    """

    scores: Mapping[int, Mapping[Contender, Scores]]
    headline: str  # the key of the measure that the verdict is about
    unit: str = ""
    models: tuple[Contender, ...] = USUAL_PAIR
    pair: Pair = USUAL_PAIR

    @property
    def measures(self) -> list[str]:
        """The keys of the measures that both of the pair have for some seed."""
        return [key for key in MEASURES if len(self.pairs(key))]

    def pairs(self, key: str) -> pd.DataFrame:
        """A row for each seed on which the pair have this measure; a column for each of them."""
        rows = {
            seed: [scores[model][key] for model in self.pair]
            for seed, scores in self.scores.items()
            if all(key in scores[model] for model in self.pair)
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(self.pair))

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
        level = MEASURES[key].winner({model: self.means[model][key] for model in self.pair}) is None
        return not level and (low > 0 or high < 0)

    def wins(self, key: str, model: Contender) -> int:
        rows = (dict(zip(self.pair, row, strict=True)) for row in self.pairs(key).to_numpy())
        return sum(MEASURES[key].winner(row) == model for row in rows)

    @cached_property
    def means(self) -> dict[Contender, Scores]:
        """Over the seeds on which the pair have the measure, and only if a model has it on all."""
        means: dict[Contender, dict[str, float]] = {model: {} for model in self.models}
        for key in self.measures:
            seeds = self.pairs(key).index
            for model in self.models:
                values = [self.scores[seed][model].get(key, np.nan) for seed in seeds]
                if not np.isnan(values).any():
                    means[model][key] = float(np.mean(values))
        return dict(means)

    def scorecard(self) -> pd.DataFrame:
        """Mean scores as text, with the seeds that each model won and whether that is luck."""
        card = tabulate(self.means, self.unit)
        card["Seeds won"] = [
            " to ".join(str(self.wins(key, model)) for model in self.pair) for key in self.measures
        ]
        card["More than luck"] = ["Yes" if self.beyond_luck(key) else "No" for key in self.measures]
        return card

    @property
    def verdict(self) -> str:
        key = self.headline
        failures = {
            m: sum(key not in each[m] for each in self.scores.values()) for m in self.models
        }
        caveats = [
            f"{upper_first(NAMES[model])} gave no result on {failed} of {len(self.scores)} seeds."
            for model, failed in failures.items()
            if failed
        ]
        third = outsider(key, self.means, self.pair, self.unit)
        return " ".join(filter(None, [self._finding(key), third, *caveats]))

    def _finding(self, key: str) -> str:
        paired, measure = len(self.pairs(key)), MEASURES[key]
        if paired < 2:
            return "Too few seeds gave a result with both models to compare them."
        means = {model: self.means[model][key] for model in self.pair}
        winner = measure.winner(means)
        if winner is None or not self.beyond_luck(key):
            records = "; ".join(
                f"{NAMES[model]} averages {measure.show(mean, self.unit)} and wins "
                f"{self.wins(key, model)}"
                for model, mean in means.items()
            )
            return (
                f"Neither model is better on {lower_first(measure.label)} by more than luck. Over "
                f"{paired} seeds {records}."
            )
        finding = sentences([key], {model: self.means[model] for model in self.pair}, self.unit)
        ends = sorted(map(abs, self.interval(key)))
        low, high = (margin(key, end, max(means.values())) for end in ends)
        return (
            f"{finding} That is more than luck: it wins on "
            f"{self.wins(key, winner)} of {paired} seeds, and the 95% interval for its mean lead "
            f"runs from {low} to {high}."
        )

    def summary(self) -> dict[str, object]:
        """Plain data: the mean scores under each model's key, and each seed's own."""
        seeds = [{"seed": seed, **scores} for seed, scores in self.scores.items()]
        means: dict[str, object] = {model: dict(self.means[model]) for model in self.models}
        luck = {key: self.beyond_luck(key) for key in self.measures}
        return {**means, "seeds": seeds, "more_than_luck": luck, "verdict": self.verdict}


def compare_seeds(
    stops: Stops,
    settings: Settings,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    models: Sequence[Contender] = USUAL_PAIR,
) -> SeedStudy:
    """`compare` from several starts.

    Args:
        stops, settings, progress, executor, models: As for `compare`. Given means are not used.
        seeds: How many, from ``settings.seed`` up.
    """
    settings = replace(settings, means=None)
    prepare(stops, settings)  # refuses an impossible job once, not once for each seed
    return _study(
        partial(compare, stops, models=checked(models)), settings, seeds, progress, executor
    )


def compare_table_seeds(
    features: Features,
    k: int,
    settings: Settings | None = None,
    seeds: int = DEFAULT_SEEDS,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    noise: bool = False,
) -> SeedStudy:
    """`compare_table` from several starts.

    Args:
        features, k, settings, progress, executor, noise: As for `compare_table`.
        seeds: How many, from ``settings.seed`` up.
    """
    compare_once = partial(compare_table, features, k, noise=noise)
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
    nothing: dict[Contender, Scores] = {model: {} for model in studies[0].models}
    scores = {seed: found.get(seed, nothing) for seed in numbers}
    return replace(studies[0], scores=scores)


def _one_seed(
    compare_once: Callable[[Settings], Comparison], settings: Settings
) -> SeedStudy | NoPlanError:
    """Only the scores come back from a worker, not the histories and plans."""
    try:
        found = compare_once(settings)
    except NoPlanError as error:
        return error
    return SeedStudy(
        {settings.seed: found.scores}, found.headline, found.unit, found.models, found.pair
    )
