"""`select`: the number of components and the covariance model, chosen by BIC or ICL."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from roundsman._support.executors import run_jobs
from roundsman.errors import InputError, NoPlanError
from roundsman.estimators.base import draw_seed
from roundsman.estimators.models import GaussianMixture
from roundsman.mixture.covariances import FOURTEEN
from roundsman.mixture.grid import TRYING, Cell, Key, fit_grid, scored_cell
from roundsman.mixture.options import checked_points, checked_weights
from roundsman.settings import OPTIONS
from roundsman.settings.kinds import check_whole

Criterion = Literal["bic", "icl"]
_FOR_FIT = set(inspect.signature(GaussianMixture.fit).parameters) - {"self", "X"}
# Any other argument is one that the fits cannot obey side by side.
_SIDE_BY_SIDE = {
    *("random_state", "threads", "keep_history", "sample_weight", "n_init", "tol", "max_iter"),
    *("variance_floor", "reg_covar", "equal_weights", "max_elongation"),
}
_AS_GOOD = 1e-3  # criteria that are this close count as one
_BRIEFLY = 20  # iterations
_CONTENDERS = 3  # the most fits at the top that get the whole search
_WITHIN_REACH = 0.02  # per row: how far a criterion may be behind the best, for a search to help


@dataclass(frozen=True, eq=False)
class Selection:
    """What `select` found. `roundsman.plots.selection_figure` draws it.

    Attributes:
        best: The fitted estimator with the lowest criterion.
        table: A row for each fit, the best first: ``covariance_type``, ``n_components``,
            ``log_likelihood``, ``n_parameters``, ``bic``, ``icl`` and ``aic``. Lower criteria are
            better. Where a fit collapsed or has no legal labels they are NaN, and ``note`` says so.
        criterion: The column that decided.
    """

    best: GaussianMixture
    table: pd.DataFrame
    criterion: Criterion


def select(
    X: ArrayLike,
    n_components: int | Iterable[int] = range(1, 10),
    covariance_type: str | Iterable[str] = FOURTEEN,
    criterion: Criterion = "bic",
    **arguments: Any,
) -> Selection:
    """Fit a Gaussian mixture for each K and each covariance model, and choose among them.

    Every fit is the best of a few starts. Those that lead then get the whole search.

    >>> select(X).best.labels_

    Args:
        X: (N, D) the rows to cluster.
        n_components: The values of K to try. Any above N is passed over.
        covariance_type: The covariance models to try. By default, all fourteen.
        criterion: "bic", or "icl", which also charges for rows that lie between clusters.
        **arguments: Any other arguments of `GaussianMixture` or of its ``fit``, such as
            ``capacity`` and ``demand``. Also ``executor`` and ``progress``, as for `solve`.

    Raises:
        InputError: An argument cannot be used, or every fit collapsed.
        NoPlanError: No K has legal labels.
    """
    if criterion not in ("bic", "icl"):
        raise InputError(f"Set criterion to 'bic' or 'icl', not {criterion!r}.")
    sizes = _each(n_components, Integral, "n_components")
    kinds = _each(covariance_type, str, "covariance_type")
    for size in sizes:
        check_whole("n_components", size, least=1)
    for kind in kinds:
        OPTIONS["covariance_type"].check("covariance_type", kind)
    executor, progress = arguments.pop("executor", None), arguments.pop("progress", None)
    given = {name: arguments[name] for name in arguments.keys() & _FOR_FIT}
    template = GaussianMixture(min(sizes), **{n: arguments[n] for n in arguments.keys() - _FOR_FIT})
    template.random_state = draw_seed(template.random_state)
    points = template._training_points(X, given.get("demand"), given.get("table"))[0]
    options = template._options(points)
    sizes = sorted(int(size) for size in sizes if size <= len(points))
    fit = partial(_fitted, clone(template), X, given)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if arguments.keys() <= _SIDE_BY_SIDE and not options.missing:
            weights = checked_weights(given.get("sample_weight"), len(points))
            points = checked_points(points, options)
            cells = fit_grid(points, options, sizes, kinds, weights, executor, progress)
        else:
            keys = [(kind, size) for kind in kinds for size in sizes]
            seeding = arguments.get("init_params", "kmeans")
            jobs = [(partial(fit, init_params=seeding, threads=1), key) for key in keys]
            outcomes = run_jobs(_screened, jobs, executor, options.threads, progress, TRYING)
            cells = dict(zip(keys, outcomes, strict=True))
        best = _search_the_leaders(cells, fit, criterion, _WITHIN_REACH * len(points))
    rows = [
        {"covariance_type": kind, "n_components": k} | cell.row()
        for (kind, k), cell in cells.items()
    ]
    table = pd.DataFrame(rows).sort_values(criterion, kind="stable", ignore_index=True)
    return Selection(best, table, criterion)


def _search_the_leaders(
    cells: dict[Key, Cell], fit: Callable[..., GaussianMixture], criterion: Criterion, reach: float
) -> GaussianMixture:
    """The best estimator. Cells are replaced as the whole search finds better ones.

    It is given to the leader, to those within ``reach`` of it, and to the K on either side: where
    the few starts miss the true groups, a larger K makes up for that, and so leads wrongly.
    """

    def score(cell: Cell) -> float:
        return np.inf if cell.refusal else float(getattr(cell, criterion))

    fitted: dict[Key, GaussianMixture] = {}
    sizes = sorted({size for _, size in cells})
    while ranked := sorted(
        (k for k in cells if not cells[k].refusal), key=lambda k: score(cells[k])
    ):
        (kind, size), best = ranked[0], score(cells[ranked[0]])
        beside = sizes[max(sizes.index(size) - 1, 0) : sizes.index(size) + 2]
        wanted = [key for key in ranked[:_CONTENDERS] if score(cells[key]) <= best + reach]
        wanted += [(kind, k) for k in beside if cells[kind, k].mixture is not None]
        if (key := next((key for key in wanted if key not in fitted), None)) is None:
            break
        models = [fit(key)]
        if score(_cell(models[0])) > score(cells[key]) + _AS_GOOD:
            models.append(fit(key, **_start_at(cells[key], key, models[0])))
        fitted[key] = min(models, key=lambda model: score(_cell(model)))
        cells[key] = _cell(fitted[key])
        if score(cells[key]) < best - reach:  # it found groups that the other models may suit too
            for other in [each for each in cells if each[1] == key[1] and each not in fitted]:
                start = _start_at(cells[key], other, models[0]) | {"max_iter": _BRIEFLY}
                cells[other] = min(cells[other], _screened(partial(fit, **start), other), key=score)
    if ranked:
        return fitted[ranked[0]]
    if all(cell.mixture is None for cell in cells.values()):
        raise NoPlanError(
            f"No K that was tried has legal labels. {cells[max(cells)].refusal}", False
        )
    raise InputError(
        "In every fit a component collapsed onto rows that share a value. Include K = 1, or set "
        "prior_strength=1."
    )


def _fitted(
    template: GaussianMixture, X: ArrayLike, given: dict[str, Any], key: Key, **changes: Any
) -> GaussianMixture:
    model: GaussianMixture = clone(template)
    model.set_params(covariance_type=key[0], n_components=key[1], **changes)
    return model.fit(X, **given)


def _each(given: Any, single: type, name: str) -> list[Any]:
    """The different values that are given: one, or several."""
    several = isinstance(given, Iterable) and not isinstance(given, single)
    if not (values := list(dict.fromkeys(given if several else [given]))):
        raise InputError(f"Give at least one value of {name}.")
    return values


def _cell(model: GaussianMixture) -> Cell:
    return scored_cell(model.history_[-1])


def _screened(fit: Callable[..., GaussianMixture], key: Key) -> Cell:
    try:
        return _cell(fit(key))
    except NoPlanError as error:
        return Cell(refusal=error.reason)


def _start_at(cell: Cell, key: Key, searched: GaussianMixture) -> dict[str, Any]:
    """The arguments for the fit ``key`` to go on from a cell's, as long as the search would."""
    assert cell.mixture is not None
    start = cell.mixture.without_noise()
    options = replace(searched.history_[0].model.options, covariance_type=cast(Any, key[0]))
    precisions = np.linalg.inv(start.covariances)
    return {
        "weights_init": start.weights,
        "means_init": start.means,
        "precisions_init": options.outward.compact((precisions + precisions.mT) / 2),
        "tol": options.tol / 10 if searched.tol is None else searched.tol,
        "max_iter": options.max_iter,
    }
