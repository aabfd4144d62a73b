"""A mixture of any distribution, which the user gives as an object with two methods."""

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman.assignment.components import Statistics
from roundsman.assignment.sample import Memberships
from roundsman.errors import InputError
from roundsman.mixture import m_step
from roundsman.mixture.models.noise import typical_rows
from roundsman.mixture.models.tabulated import Shares, TabulatedModel
from roundsman.mixture.options import Component, FitOptions
from roundsman.mixture.parameters import LEAST_WEIGHT, Mixture, posterior

_EMPTY = 1e-12  # of the whole weight: a component with less keeps its parameters
_SMOOTHING = 1e-3  # of each row goes to every component at first, so that no count is impossible
_SCOUTS_PRIOR = 3.0  # rows' worth, which keeps its Gaussians from collapsing on whole numbers


@dataclass(frozen=True, eq=False)
class CustomMixture(Mixture):
    """The means and covariances are those of each component's rows. They are drawn, not used."""

    parameters: tuple[Any, ...]  # for each component, what its ``fit`` returned


def log_joint(component: Component, mixture: Mixture, points: FloatArray) -> FloatArray:
    """(N, K) log φ_k p(x_i | θ_k), or an `InputError` if the component's answer cannot be that."""
    assert isinstance(mixture, CustomMixture)
    name, columns = f"{type(component).__name__}.log_density", []
    for parameters in mixture.parameters:
        column = np.asarray(component.log_density(points, parameters), dtype=np.float64)
        if column.shape != (len(points),):
            raise InputError(
                f"{name} must return one number for each of the {len(points):,} rows, not the "
                f"shape {column.shape}. Sum it over the features."
            )
        if len(bad := np.flatnonzero(~(column < np.inf))):
            raise InputError(
                f"{name} returned {column[bad[0]]} for row {bad[0]}. Have fit keep the parameters "
                "where the density is finite, such as a scale above zero."
            )
        columns.append(column)
    return np.column_stack(columns) + np.log(np.maximum(mixture.weights, LEAST_WEIGHT))


class CustomModel(TabulatedModel):
    """The M-step is the component's ``fit``, with each row's membership as its weight."""

    def log_joint(self, mixture: Mixture) -> FloatArray:
        return log_joint(self._component, mixture, self._rows)

    def initial_mixture(self, means: FloatArray) -> Mixture:
        return self.adopted(super().initial_mixture(means))

    def adopted(self, mixture: Mixture) -> Mixture:
        """Each component is fitted to the rows that its Gaussian explains."""
        if isinstance(mixture, CustomMixture):
            return mixture
        shares = posterior(mixture, self._rows) + (_SMOOTHING if self._discrete else _EMPTY)
        shares *= self.sample.sample_weight[:, None]
        parameters = tuple(self._fit(own) for own in shares.T)
        weights = np.ones(len(parameters)) if self.options.equal_weights else shares.sum(axis=0)
        return CustomMixture(
            weights / weights.sum(), mixture.means, mixture.covariances, parameters
        )

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The weights, and the ellipses that stand for the components."""
        if not self.options.equal_weights:
            mixture = m_step.update_weights(mixture, statistics)
        mixture = m_step.update_means(mixture, statistics, {})
        return m_step.update_covariances(mixture, statistics, m_step.Covariance(), self.spread)

    def m_step(self, mixture: Mixture, memberships: Memberships) -> Mixture:
        assert isinstance(memberships, Shares)
        fitted = self.refit(mixture, memberships.statistics)
        assert isinstance(fitted, CustomMixture)
        pairs = zip(memberships.shares.T, fitted.parameters, strict=True)
        return replace(fitted, parameters=tuple(self._fitted(*pair) for pair in pairs))

    def flaws(self, covariances: FloatArray, counts: FloatArray) -> tuple[BoolArray, FloatArray]:
        """A distribution of whole numbers gives probabilities, which no collapse takes past 1."""
        collapsed, charges = super().flaws(covariances, counts)
        return collapsed & (not self._discrete), charges * (not self._discrete)

    def scouted_weights(self) -> FloatArray:
        """Without outliers, which a heavy tail explains but which would mislead Gaussians."""
        weights = self.sample.sample_weight
        return (
            weights
            if self._discrete
            else weights * typical_rows(self._rows, weights > 0, self.options)
        )

    def scouted_options(self) -> FitOptions:
        options = super().scouted_options()
        if self._discrete:
            return replace(options, covariance_type="diag", prior_strength=_SCOUTS_PRIOR)
        return replace(options, covariance_type="full")

    def _fitted(self, shares: FloatArray, previous: Any) -> Any:
        if shares.sum() < _EMPTY * self.total_weight:
            return previous
        named = {"previous": previous} if self._takes_previous else {}
        return self._fit(shares, **named)

    def _fit(self, shares: FloatArray, **named: Any) -> Any:
        """The component never sees a row that has no weight."""
        counted = self.sample.sample_weight > 0
        rows = self._rows if counted.all() else self._rows[counted]
        return self._component.fit(rows, shares[counted], **named)

    @cached_property
    def _component(self) -> Component:
        assert self.options.component is not None
        return self.options.component

    @cached_property
    def _takes_previous(self) -> bool:
        return "previous" in inspect.signature(self._component.fit).parameters

    @cached_property
    def _rows(self) -> FloatArray:
        """As the component gets them: it may read them, but not change them."""
        rows = self.sample.points.view()
        rows.flags.writeable = False
        return rows

    @cached_property
    def _discrete(self) -> bool:
        return not (self._rows[self.sample.sample_weight > 0] % 1).any()
