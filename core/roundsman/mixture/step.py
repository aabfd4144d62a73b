"""One entry in the history of a fit."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.sample import Memberships, Splits
from roundsman.mixture.models import Model
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Constraints

# The kinds after "M" are the labelled steps, at which the objective may fall.
Kind = Literal["start", "E", "M", "stage", "round", "refresh", "ban", "route"]


class Status(Enum):
    """What an E-step has to report. Its value is the step's note."""

    CONVERGED = "EM has converged."
    BEYOND_LIMITS = "No prices were found that bring every load within its limits."
    OUT_OF_TIME = "EM was stopped before it converged: its share of the time ran out."
    OUT_OF_ITERATIONS = "EM was stopped before it converged: it has used all its iterations."
    STOPPED = "EM was stopped on request, before it converged."

    @classmethod
    def from_note(cls, note: str) -> "Status | None":
        """For project files, which store the sentence alone."""
        return next((status for status in cls if status.value == note), None)


@dataclass(frozen=True, eq=False)
class Step:
    """The state after one half-step. An M-step has new parameters and its E-step's memberships.

    The start shows the starting mixture before any price acts. Its objective is that of the first
    E-step, since F has no value until there are memberships within the limits.
    """

    kind: Kind
    iteration: int  # M-steps so far
    mixture: Mixture = field(repr=False)
    objective: float  # F; for K-means, minus the inertia and any penalties
    inertia: float | None
    constraints: Constraints = field(repr=False)
    prices: FloatArray = field(repr=False)  # (L, K) above 0 for an upper bound, below for a lower
    loads: FloatArray = field(repr=False)  # (L, K)
    counts: FloatArray = field(repr=False)  # (K,) Σ sample weight × membership
    model: Model = field(repr=False)  # with the next two and the prices, gives the memberships
    assigned_by: Mixture = field(repr=False)
    splits: Splits | None = field(default=None, repr=False)
    labels: IntArray | None = field(default=None, repr=False)  # (N,) on "round" and "route" steps
    note: str = ""  # for people to read; code reads `kind` and `status`
    status: Status | None = None

    @staticmethod
    def after_e(
        model: Model, iteration: int, mixture: Mixture, memberships: Memberships, converged: bool
    ) -> "Step":
        status = Status.CONVERGED if converged else None
        if not memberships.within_limits:
            status = Status.BEYOND_LIMITS
        return Step(
            kind="E",
            iteration=iteration,
            mixture=mixture,
            objective=model.objective(mixture, memberships),
            inertia=model.inertia(mixture, memberships.statistics),
            constraints=model.sample.constraints,
            prices=memberships.prices,
            loads=memberships.loads,
            counts=memberships.statistics.counts,
            model=model,
            assigned_by=mixture,
            splits=memberships.splits,
            note=status.value if status else "",
            status=status,
        )

    def after_m(self, mixture: Mixture, memberships: Memberships) -> "Step":
        """The M-step that follows this E-step."""
        return replace(
            self,
            kind="M",
            iteration=self.iteration + 1,
            mixture=mixture,
            objective=self.model.objective(mixture, memberships),
            inertia=self.model.inertia(mixture, memberships.statistics),
            note="",
            status=None,
        )

    def ended_by(self, status: Status) -> "Step":
        """This E-step as the last of a run that was cut short, unless it has more to report."""
        return self if self.status else replace(self, status=status, note=status.value)

    def labelled(self, kind: Kind, note: str = "") -> "Step":
        """The same state as a step of another kind."""
        return replace(self, kind=kind, note=note, status=None)

    @property
    def log_likelihood(self) -> float:
        """Of this step's mixture, with no regard to rules. Worked out when first asked for."""
        return self.model.log_likelihood(self.mixture)

    @property
    def nbytes(self) -> int:
        """At most what the step's own arrays take."""
        own = [self.prices, self.loads, self.counts, self.labels, *vars(self.mixture).values()]
        own += vars(self.splits).values() if self.splits else []
        return 2048 + sum(value.nbytes for value in own if isinstance(value, np.ndarray))
