"""The run of EM behind a plan or an estimator, and its rows and Gaussians over chosen columns."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.mixture.history import History
from roundsman.mixture.parameters import Mixture
from roundsman.planning.plan import Plan
from roundsman.territories.result import Territories

Features = Sequence[str | int] | None  # columns of X, each by its name or its position from 0


class Fitted(Protocol):
    """An estimator after ``fit``."""

    history_: History


def territories_of(plan: Plan, features: Features = None) -> Territories:
    if features is not None:
        raise InputError("A plan is drawn on its map. Leave out features, which is for estimators.")
    if plan.territories is None:
        raise InputError("This plan was made without EM. Draw it with plots.route_figure.")
    return plan.territories


def history_of(fitted: History | Plan | Fitted) -> History:
    if isinstance(fitted, Plan):
        return territories_of(fitted).history
    if isinstance(history := getattr(fitted, "history_", fitted), History):
        return history
    name = type(fitted).__name__
    if not hasattr(fitted, "keep_history"):
        raise InputError(
            f"This {name} is neither a plan nor one of Roundsman's estimators. If it holds one, "
            "give that, as in pipeline[-1] or search.best_estimator_."
        )
    if hasattr(fitted, "labels_"):
        raise InputError(f"This {name} has no history_, which a pickle leaves out. Fit it again.")
    raise InputError(f"This {name} has not been fitted. Call its fit(X) first.")


def chosen_columns(estimator: Fitted, features: Features, most: int) -> dict[int, str]:
    """The position and the name of each column to draw. The first two are the axes.

    Unless ``features`` names them, they are the ``most`` on which the components lie farthest
    apart for their widths. A table of two columns keeps its order.
    """
    mixture = history_of(estimator)[-1].mixture.without_noise()
    weights, means, size = mixture.weights, mixture.means, mixture.means.shape[1]
    names = list(getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(size)]))
    if features is None:
        between = weights @ (means - weights @ means) ** 2
        within = weights @ np.einsum("kdd->kd", mixture.covariances)
        ranked = np.argsort(-(between / within).round(6), kind="stable").tolist()
        features = sorted(ranked[:2]) + ranked[2:most]
    wanted = [features] if isinstance(features, str | int) else list(features)
    known: dict[str | int, int] = {key: i for i, name in enumerate(names) for key in (i, name)}
    if not 1 <= len(wanted) <= most or not all(each in known for each in wanted):
        raise InputError(
            f"Set features to a list of 1 to {most} columns, by name or by position from 0, not "
            f"{listing(map(repr, wanted)) or 'none'}. The fit has {listing(map(repr, names), 12)}."
        )
    return {known[each]: str(names[known[each]]) for each in wanted}


def points_on(history: History, rows: IntArray, columns: list[int]) -> FloatArray:
    """These rows over these columns. A lone column gains heights that fill its histogram."""
    points: FloatArray = history.points[np.ix_(rows, columns)]
    if len(columns) > 1:
        return points
    known, heights = np.isfinite(points[:, 0]), np.random.default_rng(0).random(len(rows))
    weights = None if history.sample_weight is None else history.sample_weight[rows][known]
    n_bins = round(len(rows) ** 0.5)
    densities, edges = np.histogram(points[known, 0], n_bins, weights=weights, density=True)
    return np.column_stack([points, heights * densities[np.digitize(points[:, 0], edges[1:-1])]])


def marginal(mixture: Mixture, columns: list[int]) -> Mixture:
    """The Gaussians over these columns. Beside a lone column they get a height of 0."""
    means, covariances = mixture.means[:, columns], mixture.covariances[:, columns][:, :, columns]
    more = (0, int(len(columns) == 1))
    padded = np.pad(means, ((0, 0), more)), np.pad(covariances, ((0, 0), more, more))
    return Mixture(mixture.weights, *padded)
