"""Stops and settings to a `Problem`: defaults filled in, rules compiled, nonsense refused."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.depots import Depot
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.preparation import days
from roundsman.preparation.balance import balanced
from roundsman.preparation.depots import make_depots, unused_depots
from roundsman.preparation.fleets import make_fleet
from roundsman.preparation.refusals import refuse_impossible
from roundsman.preparation.roads import OnRoads, on_roads
from roundsman.preparation.tables import make_travel, refuse_repeated
from roundsman.preparation.zones import with_zones
from roundsman.reading.zones import read_zones
from roundsman.rules import Rulebook, read_rulebook
from roundsman.settings import KeptPlan, Settings


def prepare(stops: Stops, settings: Settings, progress: Progress | None = None) -> Job:
    """The problem to solve. Raises `NoPlanError` if it is plainly impossible."""
    problem = describe(stops, settings, progress)
    refuse_impossible(problem)
    return problem


def rulebook_of(stops: Stops, settings: Settings) -> Rulebook:
    """The job's rules, each with its source, also when the rest of the job is at fault."""
    fleet = make_fleet(stops, settings, make_depots(stops, settings)[0], has_clock=True)
    return read_rulebook(settings.rules, stops, fleet)


def describe(stops: Stops, settings: Settings, progress: Progress | None = None) -> Job:
    """The problem, possible or not: enough to judge a plan by."""
    depots, notices = make_depots(stops, settings)
    travel, of_travel, roads, off_road = _travel(stops, depots, settings, progress or Progress())
    if settings.max_shift_minutes is not None and not travel.has_clock:
        raise InputError("A maximum shift needs a speed, to turn distance into time. Set one.")
    fleet = make_fleet(stops, settings, depots, travel.has_clock)
    notices += tuple(() if settings.fleet is None else settings.fleet.attrs.get("notices", ()))
    rulebook = read_rulebook(settings.rules, stops, fleet)
    from_file = settings.max_distance is None and stops.limits.route_limit is not None
    problem = Job(
        stops=stops,
        depots=depots,
        fleet=fleet,
        travel=travel,
        roads=roads,
        off_road=off_road,
        service=days.service_minutes(stops, settings),
        windows=days.windows_on_the_clock(stops, depots, fleet) if travel.has_clock else None,
        pickup=stops.pickup if stops.pickup is not None and stops.pickup.any() else None,
        prizes=stops.prize,
        leave_out=settings.leave_out,
        rules=rulebook.constraints,
        contiguous=settings.contiguous,
        objective=settings.objective,
        stop_allowance=stops.limits.service_time if from_file else 0.0,
        notices=(*notices, *unused_depots(depots, fleet), *of_travel, *rulebook.notices),
        settings=settings,
    )
    problem = replace(problem, caveats=tuple(days.caveats(problem)))
    if settings.territories is not None and settings.territories > problem.fleet.total_trips:
        raise InputError(
            f"{settings.territories} territories are {settings.territories} trips, but the fleet "
            f"drives at most {problem.fleet.total_trips:.0f}. Add vehicles or allow more trips."
        )
    if settings.zones is not None:
        problem = with_zones(problem, read_zones(settings.zones, geographic=stops.geographic))
    if settings.keep is not None:
        problem = _keeping(problem, settings.keep)
    return problem if settings.balance is None else balanced(problem)


def _travel(
    stops: Stops, depots: tuple[Depot, ...], settings: Settings, progress: Progress
) -> OnRoads:
    if settings.roads is not None:
        return on_roads(stops, depots, settings, progress)
    timed = replace(settings, speed=settings.speed or stops.limits.speed)
    travel, notices = make_travel(stops, depots, timed)
    if (settings.pace, settings.profile) != (Settings.pace, Settings.profile):
        notices += ("A pace and a profile apply only to roads, and none are given.",)
    return OnRoads(travel, notices)


def _keeping(problem: Job, keep: Mapping[str, int]) -> Job:
    ids = problem.stops.ids
    refuse_repeated((name for name in ids if name in keep), "Keeping a plan")
    kept: IntArray = np.array([keep.get(name, 0) - 1 for name in ids], dtype=np.int64)
    notices = problem.notices
    if (kept < 0).all():
        notices += ("No id of the plan to keep is among these stops, so all are planned afresh.",)
    elif (gone := kept >= (problem.fleet.size or math.inf)).any():
        kept[gone] = -1
        notices += (f"The earlier vehicle of {count(int(gone.sum()), 'stop')} has left the fleet.",)
    stop_of = {ids[stop]: stop for stop in np.flatnonzero(kept >= 0)}
    routes = (
        Route(vehicle - 1, np.array([stop_of[n] for n in names if n in stop_of], dtype=np.int64))
        for vehicle, names in (keep.trips if isinstance(keep, KeptPlan) else ())
    )
    return replace(
        problem,
        kept=kept if stop_of else None,
        kept_routes=tuple(route for route in routes if len(route.stops)),
        notices=notices,
    )
