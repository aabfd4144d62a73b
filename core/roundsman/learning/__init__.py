"""Territories learnt from many days, with what to expect of them on days that are still to come.

`past` reads the days, `em` fits the territories to most of them, `risk` says how often each
overflows, and this module measures them on the days that were held out.
"""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import connect
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.errors import InputError, NoPlanError
from roundsman.learning.em import STAGES, Learner, Round, Run, normalised
from roundsman.learning.past import Day, Past, Workers, read_past
from roundsman.learning.risk import Fills, even_territories, within_risk
from roundsman.model.learnt import CARRIED, FORMAT, TOP, VERSION, Learnt, Territory, Trial
from roundsman.model.stops import Stops
from roundsman.planning.arguments import make_settings
from roundsman.planning.days import Days, same_driver
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import with_places
from roundsman.preparation.usual import files_of, with_learnt
from roundsman.reading import Addresses, as_stops
from roundsman.settings import Settings

DEFAULT_RISK = 0.1
_STRENGTHS = (0.1, 0.25, 0.45, 0.7, 1.1, 2.0, 6.0)  # at which the held-out days are planned
# By default enough customers keep their driver: more while that is cheap, and fewer if it is dear.
_LEAST_SAME_DRIVER, _ENOUGH_SAME_DRIVER = 0.87, 0.885
_CHEAP, _DEAR = 0.025, 0.055  # extra distance
_WEAKEST, _STRONGEST = 0.3, 2.0
_FEWEST_PAIRS, _ORDINARY = 100, 0.7  # with fewer pairs of visits to go by, it is the second
_EFFORT = 80  # iterations of the route search for each stop of a held-out day
_ROUGH_BELOW = 12  # days
_WITHIN_REACH = 0.98  # of the orders
_MOST_MORE = 12  # numbers of territories that are tried beyond the estimate


class Learning(NamedTuple):
    """Learnt territories, with how they came about."""

    learnt: Learnt
    past: Past
    run: Run  # the rounds that led to them
    loads: FloatArray  # (days, K) the demand in each territory on each of ``past.surveyed``


def learn(
    stops: Stops,
    *,
    risk: float | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    addresses: Addresses = None,
    **settings: Any,
) -> Learnt:
    """Fit territories that are short to drive, and that keep customers with their driver.

    Give the result to `solve` as ``learnt=``. It is the same on any number of threads.

    Raises:
        InputError: There are fewer than five days, or a file or a setting cannot be used.
        NoPlanError: Too few of the days have a legal plan.

    Args:
        stops: The orders of past days, as `read_stops` gives them or anything that it takes.
        risk: The share of days on which a territory may overflow. Without a number of vehicles,
            there are as few territories as that allows. Default: 0.1.
        executor: Drives the days. Default: local threads.
        scheduler: The address of a Dask scheduler to drive them on.
        progress: Receives reports, and can stop the learning early.
        addresses: As for `solve`.
        settings: Those of `solve` that describe the job, and ``objective``, ``seed`` and
            ``threads``. A ``tidiness`` moves the point that days are planned at by default.
    """
    stops = as_stops(stops, addresses, settings.get("roads"), progress)
    with connect(scheduler) as cluster:
        chosen = make_settings(stops, **settings)
        return learning(stops, chosen, risk, progress, executor or cluster).learnt


def learning(
    stops: Stops,
    settings: Settings,
    risk: float | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Learning:
    """What `learn` does, for a front end that also shows how."""
    if risk is not None and not (isinstance(risk, float) and 0 < risk < 1):
        raise InputError(f"Set the risk to a share between 0 and 1, such as 0.1, not {risk!r}.")
    workers = Workers(progress or Progress(), executor, settings.threads)
    stops = with_places(stops, settings, progress)
    past = read_past(stops, replace(settings, absent=()), workers)
    learner, starts = _starts(past, workers, risk, settings.seed)
    run = learner.best_of(starts)
    unmeasured = _as_learnt(past, run[-1], past.fitted, None, [Trial(1.0, 0.0, None)], 1.0)
    curve = _trials(past.held_out, unmeasured, workers)
    # The held-out days have had their say on the forecast, and now have it on the territories.
    everything = replace(learner, days=past.fitted + past.held_out)
    run = (
        *run,
        *everything.iterate([run[-1]], run[-1].strength or _ORDINARY, "Driving all the days"),
    )
    fills = Fills.of(past, _labels(past, run[-1].mass), learner.size)
    firmer = _odds(settings.tidiness) / _odds(Settings.tidiness)
    strength = min(firmer * _default(past, curve), _STRENGTHS[-1])
    learnt = _as_learnt(past, run[-1], past.surveyed, fills, curve, strength)
    needed = fills.territories_needed(risk or DEFAULT_RISK) if past.fleet_size else learner.size
    learnt |= {"risk": risk or DEFAULT_RISK, "drivers_needed": needed}
    notices = _notices(past, learnt, risk, workers.progress.stopping)
    return Learning(Learnt(learnt, notices), past, run, fills.loads)


def sample_days(past: Past, learnt: Learnt, progress: Progress) -> Days:
    """The days that were learnt from, each planned on the territories by a short search."""
    days = sorted(past.fitted + past.held_out, key=lambda day: past.stops.days.index(day.label))
    workers = Workers(progress, None, None)
    tasks = [
        (day, learnt, Settings.tidiness, workers.iterations(day.job, _EFFORT // 2)) for day in days
    ]
    plans = workers.run("Planning the days", _planned, tasks)
    return Days(past.stops, {day.label: plan for day, plan in zip(days, plans, strict=True)})


def _starts(
    past: Past, workers: Workers, risk: float | None, seed: int
) -> tuple[Learner, list[Round]]:
    """The learner, and what it starts from.

    That is the free plans' consensus or, where the risk is to be bounded, even shares of the work.
    """
    rng, given, n_starts = np.random.default_rng(seed), past.fleet_size, STAGES[0][0]
    driven = max(day.free.vehicles for day in past.fitted if day.free)
    learner = Learner(past, past.fitted, given or driven, workers)
    by_demand = np.argsort([day.job.stops.demand.sum() for day in past.fitted], kind="stable")
    firsts = np.unique(by_demand[np.linspace(0, 0.7 * len(by_demand), n_starts).astype(int)])
    workers.progress.report("Matching the days' trips", 0.0)
    if given and risk is None:
        return learner, [learner.consensus(first, rng) for first in firsts.tolist()]
    fills = Fills.of(past, _labels(past, learner.consensus(firsts[0], rng).mass), learner.size)
    bound = partial(within_risk, past, risk or DEFAULT_RISK)
    needed = fills.territories_needed(risk or DEFAULT_RISK)
    if not given and needed is None:
        raise InputError(
            "Nothing says how many territories to learn. Give the number of vehicles, or a limit "
            "such as a capacity. (--vehicles, --capacity)"
        )
    for size in [given] if given else range(needed or 1, (needed or 1) + _MOST_MORE):
        workers.progress.report(f"Trying {count(size, 'territory', 'territories')}", 0.0)
        seeds = range(seed, seed + n_starts) if size <= len(past.places) and needed else ()
        masses = (bound(even_territories(past, fills.work, size, each)) for each in seeds)
        if starts := [Round(0.0, [], mass) for mass in masses if mass is not None]:
            return replace(learner, size=size, bound=bound), starts
    if given:
        return _starts(past, workers, None, seed)
    raise NoPlanError(
        f"Even among {size:,} territories, some overflow on more than {risk or DEFAULT_RISK:.0%} "
        "of days. Allow more risk, or give the number of vehicles.",
        proved=False,
    )


def _labels(past: Past, mass: FloatArray) -> IntArray:
    """(P,) each place's likeliest territory. One that has none takes the nearest place's."""
    known = np.flatnonzero(mass.any(axis=1))
    return np.asarray(mass.argmax(axis=1)[known[KDTree(past.points[known]).query(past.points)[1]]])


def _default(past: Past, curve: list[Trial]) -> float:
    """The strength to plan at, unless the user picks another."""
    if _pairs(past) < _FEWEST_PAIRS:
        return _ORDINARY
    strengths, extra, same = np.maximum.accumulate(np.array(curve, dtype=np.float64)).T
    least, enough = np.interp([_LEAST_SAME_DRIVER, _ENOUGH_SAME_DRIVER], same, strengths)
    cheap, dear = np.interp([_CHEAP, _DEAR], extra, strengths)
    return round(float(np.clip(max(least, cheap, min(enough, dear)), _WEAKEST, _STRONGEST)), 3)


def _pairs(past: Past) -> int:
    """How many pairs of visits to one customer the held-out days have."""
    visits = np.bincount(np.concatenate([np.unique(day.customers) for day in past.held_out]))
    return int(visits @ (visits - 1)) // 2


def _odds(tidiness: float) -> float:
    return tidiness / max(1 - tidiness, 1e-9)


def _trials(days: list[Day], learnt: Learnt, workers: Workers) -> list[Trial]:
    """Plan the days on the territories at each strength, as a dispatcher would."""
    odds = [each * _odds(Settings.tidiness) for each in _STRENGTHS]
    tasks = [
        (day, learnt, each / (1 + each), workers.iterations(day.job, _EFFORT))
        for each in odds
        for day in days
    ]
    plans, trials = iter(workers.run("Planning the held-out days", _planned, tasks)), []
    shortest = sum(day.free.effort for day in days if day.free)
    for strength in _STRENGTHS:
        own = [(day.customers, next(plans)) for day in days]
        extra = sum(plan.effort for _, plan in own) / shortest - 1 if shortest else 0.0
        trials.append(Trial(strength, extra, same_driver(own)))
    return trials


def _planned(day: Day, learnt: Learnt, tidiness: float, iterations: int) -> Plan:
    """If that short search finds no plan, the day keeps its free one."""
    job = with_learnt(day.job, learnt).with_options(tidiness=tidiness, iterations=iterations)
    try:
        return replace(make_plan(job), territories=None)
    except NoPlanError:
        assert day.free is not None
        return day.free


def _as_learnt(
    past: Past,
    last: Round,
    days: list[Day],
    fills: Fills | None,
    curve: list[Trial],
    strength: float,
) -> Learnt:
    """Territories over the places that these days have. Without ``fills``, their risks are 0."""
    job, visits, size = past.job, past.visits(days), last.mass.shape[1]
    kept = (visits > 0) & last.mass.any(axis=1)
    memberships = normalised(last.mass[kept])
    order = np.argsort(-memberships, axis=1, kind="stable")[:, :TOP]
    shares = np.floor(1000 * np.take_along_axis(memberships, order, axis=1)).astype(int)
    shares[:, 0] += shares[:, 0] < 1000  # so that rounding never changes which is the likeliest
    loads = np.zeros((2, size)) if fills is None else fills.loads
    figures = (
        loads.mean(axis=0),
        loads.std(axis=0, ddof=1),
        loads[0] if fills is None else fills.risks,
    )
    territories = zip(
        range(1, size + 1), past.keys(size), *np.round(figures, 4).tolist(), strict=True
    )
    gaps = KDTree(past.points[kept]).query(past.points[kept], [2])[0][:, 0]
    settings = {name: getattr(job.settings, name) for name in CARRIED}
    settings |= {"depot": job.depots[0].position}
    return Learnt(
        {
            "format": FORMAT,
            "version": VERSION,
            "geographic": past.stops.geographic,
            "days": len(past.stops.days),
            "held_out": len(past.held_out),
            "settings": {name: np.array(v).tolist() for name, v in settings.items() if v},
            "learnt_with": files_of(job.stops, job.settings),
            "strength": strength,
            "curve": [trial._asdict() for trial in curve],
            "risk": DEFAULT_RISK,
            "drivers_needed": None,
            "mean_load": float(loads.sum(axis=1).mean()),
            "spread": float(loads.sum(axis=1).std(ddof=1)),
            "reach": float(np.quantile(np.nan_to_num(gaps, posinf=0.0), _WITHIN_REACH)),
            "territories": [Territory(*each)._asdict() for each in territories],
            "places": past.places[kept].tolist(),
            "visits": visits[kept].astype(int).tolist(),
            "memberships": np.stack([order, shares], axis=2).tolist(),
        }
    )


def _notices(past: Past, learnt: Learnt, risk: float | None, stopped: bool) -> tuple[str, ...]:
    said = set(past.stops.notices)
    notices = [*(each for each in past.job.notices if each not in said), *past.notices]
    if learnt["days"] < _ROUGH_BELOW:
        notices.append(
            f"{learnt['days']} days are few to learn from: the forecast rests on "
            f"{count(learnt['held_out'], 'day')}, and is rough. Learn again when there are 20."
        )
    if 0 < (pairs := _pairs(past)) < _FEWEST_PAIRS:
        notices.append(
            f"Few customers came on two of the held-out days, so the share who keep their driver "
            f"rests on {count(pairs, 'pair')} of visits."
        )
    if risk is not None and max(each.risk for each in learnt.territories) > risk:
        notices.append(
            f"With {count(len(learnt.territories), 'vehicle')}, no territories were found that "
            f"each overflow on at most {risk:.0%} of days. These were learnt without that bound."
        )
    if stopped:
        notices.append("The learning was stopped early. Left to finish, it finds shorter days.")
    return (*notices, *past.job.caveats)
