"""The rounds of learning as a history that the player shows, over a map of the places."""

from dataclasses import dataclass, field, replace

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.sample import make_sample
from roundsman.learning import Learning
from roundsman.learning.em import Round, normalised
from roundsman.mixture.history import History, Kind, Step
from roundsman.mixture.models import make_model
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Constraints
from roundsman.model.learnt import CORE
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel

_FREE = "Each day is planned freely, and its vehicles are renumbered to match the other days'."
_EVEN = "The places are shared out so that no territory passes the stated risk."


@dataclass(frozen=True, eq=False, kw_only=True)
class DrivenStep(Step):
    """A step whose memberships were counted on plans. Its ellipses only describe them."""

    shares: FloatArray = field(repr=False)  # (P, K)
    extra_cost: float  # in percent
    agreement: float  # in percent


class DrivenHistory(History):
    def log_memberships(
        self, index: int, top: int, rows: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        step = self.steps[index]
        assert isinstance(step, DrivenStep)
        shares = step.shares if rows is None else step.shares[rows]
        order = np.argsort(-shares, axis=1, kind="stable")[:, :top]
        return order, np.log(np.take_along_axis(shares, order, axis=1) + 1e-300)


def map_of(found: Learning) -> Problem:
    """The places as stops, each with its demand on a mean day, and a vehicle for each territory."""
    past, job = found.past, found.past.job
    demand = np.bincount(past.place_of, past.stops.demand, len(past.places)) / len(past.stops.days)
    stops = Stops.from_arrays(past.places, demand, geographic=past.stops.geographic)
    firsts = np.unique(past.place_of, return_index=True)[1]
    if len(firsts) == len(stops):
        stops = replace(stops, ids=past.stops.ids[firsts])
    places = np.vstack([past.places, *(depot.position for depot in job.depots)])
    travel = StraightTravel(places, stops.geographic, roads=job.roads)
    fleet, service = past.fleet(len(found.learnt.territories)), np.zeros(len(stops))
    return Problem(stops=stops, depots=job.depots, fleet=fleet, travel=travel, service=service)


def history_of(found: Learning, problem: Problem) -> History:
    """An E-step shows who drove each place's own orders, and an M-step the memberships."""
    past, points, size = found.past, problem.stop_points, len(found.learnt.territories)
    model = make_model(make_sample(points, size, None, 1), FitOptions(size))
    visits, none = past.visits(past.surveyed), np.empty((0, size))

    def step(kind: Kind, number: int, of: Round, shares: FloatArray, note: str) -> DrivenStep:
        mixture = _ellipses(points, visits[:, None] * (drawn if kind == "E" else shares))
        likeliest = np.isin(np.arange(size), drawn.argmax(axis=1))  # a spare gets no ellipse
        counts = likeliest * (visits @ shares) / len(past.surveyed)
        return DrivenStep(
            *(kind, number, mixture, 0.0, None, Constraints(), none, none, counts, model, mixture),
            note=note,
            shares=shares,
            extra_cost=100 * of.extra_cost,
            agreement=100 * of.agreement if number or kind == "E" else np.nan,
        )

    start, *rounds = found.run
    drawn = start.memberships
    steps = [step("start", 0, start, drawn, "The days begin with no territories.")]
    steps.append(step("stage", 0, start, drawn, _FREE if start.served_by else _EVEN))
    for number, each in enumerate(rounds):
        days = (past.fitted + past.held_out)[: len(each.served_by)]
        driven = 1e-6 * each.memberships
        for day, served_by in zip(days, each.served_by, strict=True):
            np.add.at(driven, (day.places[served_by >= 0], served_by[served_by >= 0]), 1.0)
        which = "All the days, those held out too," if len(days) > len(past.fitted) else "The days"
        told = (
            f"{which} are driven. A stop pays for a vehicle that seldom comes its way: the plans "
            f"cost {each.extra_cost:.1%} more than free ones."
        )
        steps.append(step("E", number, each, normalised(driven), told))
        drawn = each.memberships
        cores = np.average(drawn.max(axis=1) >= CORE, weights=visits)
        told = f"Each place takes after the orders around it: {cores:.0%} of orders lie in a core."
        steps.append(step("M", number + 1, each, drawn, told))
    return DrivenHistory(points, tuple(steps), "gmm", None, converged=True)


def _ellipses(points: FloatArray, weights: FloatArray) -> Mixture:
    """The mean and the covariance of the places under each column of (P, K) weights."""
    weights = weights + 1e-9
    means = weights.T @ points / weights.sum(axis=0)[:, None]
    covariances = np.array([np.cov(points.T, aweights=own, ddof=0) for own in weights.T])
    floor = 1e-9 * (points.var() or 1.0) * np.eye(2)
    return Mixture(weights.sum(axis=0) / weights.sum(), means, covariances + floor)
