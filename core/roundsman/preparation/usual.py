"""A day on learnt territories: each stop's usual vehicle, and whether the day is a usual one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.errors import InputError
from roundsman.model.geometry import distances
from roundsman.model.learnt import TOP, Learnt, vehicles_of
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.zones import Usual, Zoning
from roundsman.preparation.fleets import fleet_table
from roundsman.settings import OPTIONS, Settings

_ORPHAN = 0.3  # of its weight is left to a stop that a neighbour takes from an absent vehicle
_UNUSUAL = 3.5  # standard deviations from the mean load
_FAR_SHARE = 0.1  # of a day's stops; 2% of the past ones lay beyond the reach


def carried_over(stops: Stops, settings: Settings) -> tuple[Settings, tuple[str, ...]]:
    """The settings with their gaps filled from the learnt territories, and notices of that."""
    if settings.learnt is None:
        return settings, ()
    learnt = settings.learnt if isinstance(settings.learnt, Learnt) else Learnt(settings.learnt)
    if settings.zones is not None:
        raise InputError("Zones and learnt territories both say who drives where. Leave one out.")
    if learnt["geographic"] != stops.geographic:
        kind = "latitude and longitude" if learnt["geographic"] else "planar x and y"
        raise InputError(f"The territories were learnt in {kind}. Give the stops in the same.")
    given = {name for name in OPTIONS if not _is_default(settings, name)}
    given |= {"depot"} if stops.depots else set()
    given |= {"vehicles", "capacity"} if fleet_table(stops, settings.fleet) is not None else set()
    given |= {"vehicles"} if isinstance(settings.capacity, tuple) else set()
    taken = {n: OPTIONS[n].convert(v) for n, v in learnt["settings"].items() if n not in given}
    notices = []
    if taken:
        shown = (f"{name.replace('_', ' ')} {_shown(value)}" for name, value in taken.items())
        notices.append(f"As when the territories were learnt: {listing(shown, most=9)}.")
    if lacking := [each for each in learnt["learnt_with"] if each not in files_of(stops, settings)]:
        notices.append(
            f"The territories were learnt with {listing(lacking)}, which their file does not hold "
            "and this job does not have."
        )
    return replace(settings, learnt=learnt, **taken), tuple(notices)


def files_of(stops: Stops, settings: Settings) -> list[str]:
    """What a job has besides its stops and its plain settings."""
    tables = (stops.matrix, settings.matrix, settings.times, settings.roads)
    has = {
        "a fleet table": fleet_table(stops, settings.fleet) is not None,
        "rules": bool(settings.rules),
        "streets or a table of legs": any(each is not None for each in tables),
    }
    return [name for name in has if has[name]]


def _is_default(settings: Settings, name: str) -> bool:
    value = getattr(settings, name)
    return value is None or (isinstance(value, float | int) and value == getattr(Settings, name))


def _shown(value: object) -> str:
    parts = value if isinstance(value, tuple) else (value,)
    return ",".join(f"{part:.9g}" if isinstance(part, float) else str(part) for part in parts)


def usual_vehicles(memberships: FloatArray, weights: FloatArray, vehicles: IntArray) -> Usual:
    """From (N, K) memberships of territories, whose ``vehicles`` are −1 if they do not drive."""
    present = np.flatnonzero(vehicles >= 0)
    order = np.argsort(-memberships[:, present], axis=1, kind="stable")[:, :TOP]
    shares = np.take_along_axis(memberships[:, present], order, axis=1)
    return Usual(vehicles[present][order], shares, weights)


def with_learnt(job: Job, learnt: Learnt) -> Job:
    """The job with a zone for each territory, and with what each stop pays for leaving it."""
    stops, zones = job.stops, learnt.zones
    vehicles = vehicles_of([territory.key for territory in learnt.territories], job.fleet)
    likeliest = learnt.memberships.argmax(axis=1)
    driven = vehicles[likeliest] >= 0
    if not driven.any():
        raise InputError(
            "None of the vehicles that the territories were learnt for is in this fleet. Give "
            "them the names that they had, or learn the territories again."
        )
    gaps, places = learnt.nearest(stops.coordinates)
    hosts = np.where(driven[places], places, learnt.nearest(stops.coordinates, driven)[1])
    weights = learnt.weights(gaps, places) * np.where(driven[places], 1.0, _ORPHAN)
    usual = usual_vehicles(learnt.memberships[hosts], learnt["strength"] * weights, vehicles)
    territories = np.array([zone.vehicle for zone in zones.zones]) - 1
    own, homes = (territories.searchsorted(likeliest[each]) for each in (places, hosts))
    zoning = Zoning(zones, vehicles[territories], homes, np.empty((0, 2), np.int64), own, usual)
    unusual = tuple(_unusual(job, learnt, gaps, likeliest[places]))
    return replace(job, zoning=zoning, notices=(*job.notices, *unusual))


def _unusual(job: Job, learnt: Learnt, gaps: FloatArray, territories: IntArray) -> Iterator[str]:
    """A notice if the day is unlike those that were learnt from."""
    stops, findings = job.stops, []
    total, mean, spread = stops.demand.sum(), learnt["mean_load"], learnt["spread"]
    if abs(total - mean) > _UNUSUAL * max(spread, 0.03 * mean):
        findings.append(f"its demand is {number(total)}, where {number(round(mean, 1))} is usual")
    else:
        loads = np.bincount(territories, stops.demand, len(learnt.territories))
        most = [t.mean_load + 1.5 * _UNUSUAL * t.spread + 0.03 * mean for t in learnt.territories]
        if len(busy := np.flatnonzero(loads > most) + 1):
            findings.append(f"territory {listing(busy)} has far more demand than usual")
    if (far := gaps > learnt["reach"]).sum() > max(_FAR_SHARE * len(stops), 3):
        away = f"{count(int(far.sum()), 'stop')} lie far from any past order"
        findings.append(f"{away} ({listing(stops.ids[far])})")
    if "depot" in learnt["settings"]:
        depots = np.array([learnt["settings"]["depot"], job.depots[0].position])
        if distances(depots[0], depots[1], stops.geographic) > 3 * learnt["reach"]:
            findings.append("the depot has moved")
    if findings:
        yield (
            f"This day is unlike those that were learnt from: {'; '.join(findings)}. The plan "
            "keeps every limit, but may be longer than forecast. If that lasts, learn again."
        )
