"""The past days as jobs, the places that their orders came from, and each day planned freely."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.errors import InputError, NoPlanError, QuestionError
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.learnt import vehicle_keys, vehicles_of
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation import balance
from roundsman.preparation.preparing import describe
from roundsman.preparation.refusals import refuse_impossible
from roundsman.settings import Settings
from roundsman.territories.axes import MOST_AXES, cost_axes

Result = TypeVar("Result")

FEWEST_DAYS = 5
_MOST_DRIVEN, _FEWEST_DRIVEN, _STOPS_DRIVEN = 48, 16, 60_000  # days, days, and their stops in all
_MOST_PLACES = 10_000
_DECIMALS = 4  # of a place in degrees, which is about ten metres
_EVERY = 4  # of so many days one is held out. No week has a multiple of this, so weekdays vary.
# Iterations of the route search for each stop. A held-out day's free plan is the yardstick.
_FREE_EFFORT, _YARDSTICK_EFFORT, _FEWEST_ITERATIONS = 20, 200, 500


@dataclass(frozen=True)
class Workers:
    """Where the days are driven, and who hears of it."""

    progress: Progress
    executor: Executor | None
    threads: int | None

    def run(
        self, stage: str, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]
    ) -> list[Result]:
        return run_jobs(function, jobs, self.executor, self.threads, self.progress, stage)

    def iterations(self, job: Job, effort: int) -> int:
        """For this effort per stop, or for a tenth of it once the user has asked to stop."""
        effort //= 10 if self.progress.stopping or job.rules.trip_rules else 1
        return max(effort * len(job.stops), _FEWEST_ITERATIONS)


class Day(NamedTuple):
    label: str
    job: Job
    places: IntArray  # (N,) each stop's place
    customers: IntArray  # (N,) numbered over all the days
    free: Plan | None = None  # for the days that are driven


@dataclass(frozen=True, eq=False)
class Past:
    """All that learning needs of the days."""

    stops: Stops
    places: FloatArray  # (P, 2) coordinates
    points: FloatArray  # (P, 2) the same on the flat map
    place_of: IntArray  # for each of ``stops``, the nearest
    fitted: list[Day]
    held_out: list[Day]
    surveyed: list[Day]  # those whose loads give the risks
    notices: tuple[str, ...]

    @property
    def job(self) -> Job:
        """That of the first day, for what all have in common."""
        return self.fitted[0].job

    @cached_property
    def vehicles(self) -> dict[str | int, str]:
        """In a fleet with names, each vehicle that any day has, under its key or its number."""
        fleets = [day.job.fleet for day in self.surveyed]
        named = [(f, vehicle_keys(f, f.size or 0)) for f in fleets if f.has_names]
        return {key or v: f.name(v) for f, keys in named for v, key in enumerate(keys)}

    @property
    def fleet_size(self) -> int | None:
        """How many vehicles there are over all the days; None if as many as it takes."""
        return len(self.vehicles) or max(day.job.fleet.size or 0 for day in self.surveyed) or None

    def keys(self, size: int) -> list[str]:
        """`Territory.key` for each of so many territories."""
        return [key if isinstance(key, str) else "" for key in self.vehicles or range(size)]

    def drivers(self, day: Day, size: int) -> IntArray:
        """(K,) each territory's vehicle on that day; −1 if it has none."""
        return vehicles_of(self.keys(size), day.job.fleet)

    def fleet(self, size: int) -> Fleet:
        """Each territory's vehicle, as it is on the last day on which it drives."""
        kinds = [Vehicle()] * size
        for day in self.surveyed:
            fleet = day.job.fleet
            for k, number in enumerate(self.drivers(day, size).tolist()):
                if number >= 0:
                    kinds[k] = replace(fleet.vehicle(number), name=fleet.name(number))
        return Fleet(tuple(kinds), (1,) * size)

    def visits(self, days: list[Day]) -> FloatArray:
        """(P,) how many orders came from each place on these days."""
        places = np.concatenate([day.places for day in days])
        return np.bincount(places, minlength=len(self.places)).astype(np.float64)

    @cached_property
    def axes(self) -> FloatArray:
        """(P, D) the flat map, then what `cost_axes` adds to it, so that near means cheap.

        Legs are known within a day only. So each day's further axes are turned to match those that
        the earlier days gave to the same places, or else to the nearest on the map.
        """
        sums, visits = np.zeros((len(self.points), MOST_AXES)), np.zeros(len(self.points))

        def so_far(places: IntArray) -> FloatArray:
            known = np.flatnonzero(visits)
            nearest = known[KDTree(self.points[known]).query(self.points[places])[1]]
            return np.asarray(sums[nearest] / visits[nearest, None])

        for day in self.fitted + self.held_out:
            own = cost_axes(day.job)[: len(day.places), 2:]
            own = np.pad(own - own.mean(axis=0), ((0, 0), (0, MOST_AXES - own.shape[1])))
            if sums.any():
                target = so_far(day.places)
                own = own @ orthogonal_procrustes(own, target)[0] + target.mean(axis=0)
            np.add.at(sums, day.places, own)
            np.add.at(visits, day.places, 1)
        return np.hstack([self.points, so_far(np.arange(len(visits)))[:, sums.any(axis=0)]])

    def kernel(self, neighbours: int) -> csr_array:
        """(P, P) how much each place learns from itself and from so many places around it."""
        ranks = np.arange(min(neighbours + 1, len(self.points))) + 1
        gaps, near = map(np.asarray, KDTree(self.axes).query(self.axes, ranks))
        weights = np.exp(-2 * (gaps / np.maximum(gaps[:, -1:], 1e-300)) ** 2)
        starts = len(ranks) * np.arange(len(near) + 1)
        return csr_array((weights.ravel(), near.ravel(), starts), shape=(len(near),) * 2)


def read_past(stops: Stops, settings: Settings, workers: Workers) -> Past:
    """The days, of which as many as the time allows are planned freely, evenly over the period."""
    _require_days(stops)
    affordable = np.clip(
        _STOPS_DRIVEN * len(stops.days) // len(stops), _FEWEST_DRIVEN, _MOST_DRIVEN
    )
    spread = np.linspace(0, len(stops.days) - 1, min(affordable, len(stops.days)))
    labels = [stops.days[index] for index in spread.round().astype(int)]
    settings = replace(settings, zones=None, learnt=None, keep=None, seconds=None, threads=1)
    notices = []
    if _one_could_do_all(_job(stops, settings, labels[0], workers.progress)):
        settings = replace(settings, balance="stops")
        notices.append("Nothing limits a vehicle's day, so the stops are shared about evenly.")
    jobs = {day: _job(stops, settings, day, workers.progress) for day in labels}
    first = jobs[labels[0]]
    places = _places(stops.coordinates[np.isin(np.asarray(stops.dates), labels)], stops.geographic)
    points = first.projection.to_plane(places)
    place_of = np.asarray(KDTree(points).query(first.projection.to_plane(stops.coordinates))[1])

    def day(label: str, job: Job, free: Plan | None = None) -> Day:
        own = stops.dates == label
        return Day(label, job, place_of[own], stops.customers[own], free)

    held = set(labels[::-_EVERY])
    efforts = [_YARDSTICK_EFFORT if label in held else _FREE_EFFORT for label in labels]
    tasks = [
        (jobs[d], workers.iterations(jobs[d], n)) for d, n in zip(labels, efforts, strict=True)
    ]
    outcomes = dict(zip(labels, workers.run("Planning each day freely", _free, tasks), strict=True))
    failed = {label: each for label, each in outcomes.items() if isinstance(each, NoPlanError)}
    driven = [
        day(label, balance.aim_that_holds(plan.problem, plan.labelling), plan)
        for label, plan in outcomes.items()
        if isinstance(plan, Plan)
    ]
    fitted, held_out = ([d for d in driven if (d.label in held) == side] for side in (False, True))
    for label, error in list(failed.items())[:1]:
        lost = f"{count(len(failed), 'day has', 'days have')} no plan ({listing(failed)})."
        if len(driven) < FEWEST_DAYS or not held_out:
            raise NoPlanError(f"{lost} On {label}: {error.reason}", error.proved)
        notices.append(f"{lost} Only their loads are learnt from. On {label}: {error}")
    if isinstance(first.travel, StraightTravel) and not (
        first.fleet.limits_driving or first.may_wait
    ):
        others = (label for label in stops.days if label not in jobs)  # these are quick to survey
        jobs |= {label: _job(stops, settings, label, workers.progress) for label in others}
    surveyed = [day(label, jobs[label]) for label in stops.days if label in jobs]
    return Past(stops, places, points, place_of, fitted, held_out, surveyed, tuple(notices))


def _require_days(stops: Stops) -> None:
    if not stops.days:
        raise InputError(
            "Territories are learnt from several days, and these stops have no dates. Choose the "
            "column of the day, or of the run's number. (--date)"
        )
    if len(stops.days) < FEWEST_DAYS:
        raise InputError(
            f"{count(len(stops.days), 'day is', 'days are')} too few to learn from. It takes at "
            f"least {FEWEST_DAYS}, and 20 give a good forecast. Until then, plan on the zones of "
            "one ordinary day."
        )


def _job(stops: Stops, settings: Settings, day: str, progress: Progress) -> Job:
    progress.report("Reading the days", stops.days.index(day) / len(stops.days))
    job = describe(stops, replace(settings, on=day))
    if job.questions:
        raise QuestionError(job.questions)
    return job


def _one_could_do_all(job: Job) -> bool:
    """Whether several vehicles were asked for, and the shortest plan needs only one of them."""
    fleet, limits = job.fleet, job.constraints.limits
    limited = fleet.limits_driving or job.may_wait or (limits and fleet.trips is not None)
    shared = job.settings.balance is not None or job.objective not in ("distance", "load-distance")
    return (fleet.size or 1) > 1 and not (limited or shared)


def _places(coordinates: FloatArray, geographic: bool) -> FloatArray:
    """The different positions or, if they are too many, the most visited."""
    rounded = coordinates.round(_DECIMALS) if geographic else coordinates
    places, visits = np.unique(rounded, axis=0, return_counts=True)
    ties = np.random.default_rng(0).random(len(places))
    return places[np.sort(np.lexsort((ties, -visits))[:_MOST_PLACES])]


def _free(job: Job, iterations: int) -> Plan | NoPlanError:
    try:
        refuse_impossible(job)
        return replace(
            make_plan(job.with_options(tidiness=0.0, iterations=iterations)), territories=None
        )
    except NoPlanError as error:
        return error
