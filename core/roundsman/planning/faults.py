"""The checker's tests. They recount everything, and share no code with the solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import clock, count, listing, number
from roundsman.model import constraints as names
from roundsman.model.constraints import BALANCE, BALANCE_BAND, CAPACITY, TOLERANCE, Limit
from roundsman.model.problem import Job, Problem
from roundsman.model.shapes import cut_off, trip_labels
from roundsman.model.trips import Fault, Trip
from roundsman.planning.driving import SLACK


def visit_faults(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    """Stops that must be served and are not, and stops that are served twice."""
    visits = np.zeros(len(problem.stops), dtype=np.int64)
    for trip in trips:
        np.add.at(visits, trip.stops, 1)
    missed = (visits == 0) & ~problem.optional
    for rule in problem.rules.must_serve:
        if len(own := rule.stops[missed[rule.stops]]):
            yield Fault(rule.name, f"Against “{rule.name}”, {_named(problem, own)} get no visit.")
            missed[own] = False
    if missed.any():
        yield Fault("visits", f"No vehicle visits {_named(problem, np.flatnonzero(missed))}.")
    if (visits > 1).any():
        repeated = _named(problem, np.flatnonzero(visits > 1))
        yield Fault("visits", f"There is more than one visit to {repeated}.")


def day_faults(problem: Problem, day: list[Trip]) -> Iterator[Fault]:
    """All that one vehicle's trips can break, whatever the other vehicles do."""
    vehicle, size = day[0].vehicle, problem.fleet.size
    name, limits = problem.fleet.name(vehicle - 1), problem.fleet.vehicle(vehicle - 1)
    if vehicle < 1 or (size is not None and vehicle > size):
        known = f"are numbered from 1{'' if size is None else f' to {size}'}"
        yield Fault("vehicles", f"The plan uses vehicle {vehicle}; vehicles {known}.")
    if limits.trips is not None and len(day) > limits.trips:
        made = count(len(day), "trip")
        yield Fault("trips", f"{name} makes {made}, but may make {limits.trips}.")
    if _passes(minutes := sum(trip.minutes or 0.0 for trip in day), limits.max_minutes):
        over = f"{number(minutes)} minutes, over the shift of {number(limits.max_minutes)}"
        yield Fault(names.SHIFT, f"{name} works {over}.")
    if _passes(distance := sum(trip.distance for trip in day), limits.max_distance):
        over = f"{number(distance)}, over the {number(limits.max_distance)} of its day"
        yield Fault(names.DAYS_DISTANCE, f"{name} drives {over}.")
    yield from _clock_faults(problem, day)
    for trip in day:
        yield from _trip_faults(problem, trip)


def plan_faults(problem: Job, trips: Sequence[Trip]) -> Iterator[Fault]:
    """What takes the whole plan to judge: bans, links, one piece each, and balance."""
    yield from _placement_faults(problem, trips)
    if problem.contiguous:
        yield from _split_trips(problem, trips)
    for limit in with_even_shares(problem, trips).rules.limits:
        if limit.name == BALANCE:
            for trip in trips:
                yield from _limit_faults(_title(problem, trip), trip, limit)
    if problem.even_minutes and trips:
        yield from _uneven_days(problem, trips)
    for rule in problem.constraints.others:
        yield Fault(rule.name, f"The checker has no test for “{rule.name}”.")


def with_even_shares(job: Job, trips: Sequence[Trip]) -> Job:
    """The job with the bounds that balanced loads or stops must keep on these trips.

    This is the definition of balance. The work of the stops that are served is divided among the
    trips, in proportion to their vehicles' capacities. If the trips are fewer than K, or without a
    K fewer than the vehicles, the missing ones count too, on the largest vehicles that stay at
    home. A trip lies within `BALANCE_BAND` of its share, or the largest stop if that is more.
    """
    others = tuple(limit for limit in job.rules.limits if limit.name != BALANCE)
    if len(others) == len(job.rules.limits) or not trips:
        return job
    work = job.stops.demand if job.settings.balance == "load" else np.ones(len(job.stops))
    served = ~job.optional | (trip_labels(len(work), trips) >= 0)
    sizes = job.fleet.capacities
    sizes = sizes / sizes.max() if np.isfinite(sizes).all() and np.ptp(sizes) else np.ones(1)
    drivers = np.array([trip.vehicle - 1 for trip in trips]).clip(0, len(sizes) - 1)
    missing = min(job.settings.territories or job.fleet.present or 1, len(work)) - len(trips)
    idle = np.delete(sizes, [*drivers, *(v for v in job.fleet.absent if v < len(sizes))])
    at_home = np.append(np.sort(idle)[::-1], np.ones(max(missing, 0)))
    shares = work[served].sum() * sizes / (sizes[drivers].sum() + at_home[: max(missing, 0)].sum())
    bands = np.maximum(BALANCE_BAND * shares, work.max())
    own = [Limit(BALANCE, work, shares + bands, float((shares - bands).min()))]
    if len(sizes) > 1:
        own.append(Limit(BALANCE, -work, bands - shares, negated=True))
    return replace(job, rules=replace(job.rules, limits=(*others, *own)))


def working_minutes(problem: Problem, trips: Sequence[Trip]) -> dict[int, float]:
    """Each driven vehicle's driving and service, by its number from 1. Waiting is not work."""
    work: dict[int, float] = {}
    for trip in trips:
        places = trip.schedule.places
        minutes = problem.travel.minutes(places[:-1], places[1:]).sum()
        minutes += problem.service[trip.stops].sum()
        work[trip.vehicle] = work.get(trip.vehicle, 0.0) + float(minutes)
    return work


def _passes(amount: float, bound: float, size: float = 0.0) -> bool:
    """Whether ``amount`` is above ``bound`` by more than rounding explains. NaN always is."""
    return not amount <= bound + TOLERANCE * max(abs(bound), size)


def _named(problem: Problem, stops: IntArray) -> str:
    return f"{'stop' if len(stops) == 1 else 'stops'} {listing(problem.stops.ids[stops])}"


def _title(problem: Problem, trip: Trip) -> str:
    return f"{problem.fleet.name(trip.vehicle - 1)}, trip {trip.number}"


def _clock_faults(problem: Problem, day: list[Trip]) -> Iterator[Fault]:
    """Late starts, a late end, and a break that is missing."""
    driver, starts = day[0].vehicle - 1, day[-1].schedule.starts
    if starts is None:
        return
    vehicle, end = problem.fleet.vehicle(driver), float(starts[-1])
    name = problem.fleet.name(driver)
    faults = [fault for trip in day for fault in _late_visits(problem, trip)]
    if end > vehicle.latest + SLACK:
        late = f"ends its day at {clock(end)}, after {clock(vehicle.latest)}"
        faults.append(Fault(names.HOURS, f"{name} {late}."))
    rested = any(trip.schedule.break_start is not None for trip in day)
    if vehicle.break_minutes and end > vehicle.break_until + SLACK and not (rested or faults):
        between = f"between {clock(vehicle.break_from)} and {clock(vehicle.break_until)}"
        faults.append(Fault(names.BREAK, f"{name} has no time to start its break {between}."))
    yield from faults


def _late_visits(problem: Problem, trip: Trip) -> Iterator[Fault]:
    places, starts = trip.schedule.places, trip.schedule.starts
    assert starts is not None
    name = problem.fleet.name(trip.vehicle - 1)
    if problem.windows is not None:
        windows, begun = problem.windows[trip.stops], starts[1:-1, None]
        inside = (windows[..., 0] - SLACK <= begun) & (begun <= windows[..., 1] + SLACK)
        late = [
            f"{problem.stops.ids[trip.stops[i]]} at {clock(begun[i, 0])} "
            f"(closes {clock(windows[i, -1, 1])})"
            for i in np.flatnonzero(~inside.any(axis=1))
        ]
        if late:
            yield Fault(names.WINDOWS, f"{name} comes too late to stop {listing(late)}.")
    ends = [0] * (trip.number == 1) + [-1] * trip.schedule.returns
    for place, time in zip(places[ends] - len(problem.stops), starts[ends], strict=True):
        depot = problem.depots[place]
        if time > depot.closes + SLACK:
            late_at = f"at {depot.name} at {clock(time)}, after it closes at {clock(depot.closes)}"
            yield Fault(names.HOURS, f"{name} is {late_at}.")


def _trip_faults(problem: Problem, trip: Trip) -> Iterator[Fault]:
    places, aboard, title = trip.schedule.places, trip.schedule.aboard, _title(problem, trip)
    vehicle = problem.fleet.vehicle(trip.vehicle - 1)
    for leg in np.flatnonzero(~np.isfinite(trip.schedule.legs)):
        start, end = (problem.place_name(place) for place in places[leg : leg + 2])
        name = problem.fleet.name(trip.vehicle - 1)
        yield Fault(names.CLOSED_LEGS, f"{name} has no way from {start} to {end}.")
    # The limits below see only the load that leaves the depot.
    if aboard.argmax() and _passes(aboard.max(), vehicle.capacity):
        where = f"after stop {problem.place_name(places[aboard.argmax()])}"
        said = f"carries {number(aboard.max())} {where}, over its {number(vehicle.capacity)}"
        yield Fault(CAPACITY, f"{title} {said}.")
    length = trip.distance + problem.stop_allowance * len(trip.stops)
    yield from _out_of_bounds(title, names.MAX_DISTANCE, length, vehicle.max_trip_distance)
    for limit in problem.constraints.limits:
        if limit.name != BALANCE:
            yield from _limit_faults(title, trip, limit)
    for distinct in problem.constraints.distinct:
        kinds = len(set(distinct.codes[trip.stops].tolist()) - {-1})
        yield from _out_of_bounds(title, distinct.name, kinds, distinct.upper, distinct.lower)
    for rule in problem.constraints.trip_rules:
        yield from _out_of_bounds(title, rule.name, rule.excess(trip.stops), 0.0)


def _limit_faults(title: str, trip: Trip, limit: Limit) -> Iterator[Fault]:
    values = limit.values[trip.stops]
    total, size = float(values.sum()), float(np.abs(values).sum())
    upper, lower = float(limit.upper_for(np.array(trip.vehicle - 1))), limit.lower
    if limit.negated:
        total, upper, lower = -total, np.inf, -upper
    return _out_of_bounds(title, limit.name, total, upper, lower, size)


def _out_of_bounds(
    title: str, name: str, amount: float, upper: float, lower: float = -np.inf, size: float = 0.0
) -> Iterator[Fault]:
    if _passes(amount, upper, size):
        beyond = f"{number(amount - upper)} over {number(upper)}"
    elif _passes(-amount, -lower, size):
        beyond = f"{number(lower - amount)} short of {number(lower)}"
    else:
        return
    yield Fault(name, f"{title} breaks “{name}”: {number(amount)} is {beyond}.")


def _placement_faults(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    """Bans and links. A stop that no trip visits breaks none: it is a fault already."""
    trip_of = trip_labels(len(problem.stops), trips)
    vehicle_of = np.array([trip.vehicle - 1 for trip in trips], dtype=np.int64)

    def visited(stops: IntArray) -> IntArray:
        return np.unique(stops[trip_of[stops] >= 0])

    for ban in problem.constraints.bans:
        stops = visited(ban.stops)
        wrong = stops[~ban.allows(vehicle_of[trip_of[stops]])]
        if len(wrong):
            yield Fault(ban.name, f"“{ban.name}” forbids the vehicle of {_named(problem, wrong)}.")
    for link in problem.constraints.together:
        spread = len(np.unique(trip_of[visited(link.stops)]))
        if spread and (problem.optional[link.stops] & (trip_of[link.stops] < 0)).any():
            yield Fault(link.name, f"Only some stops of “{link.name}” are served.")
        elif spread > 1:
            yield Fault(link.name, f"The stops of “{link.name}” are on {spread} different trips.")
    for rule in problem.constraints.apart:
        stops = visited(rule.stops)
        sharing = stops[np.bincount(trip_of[stops])[trip_of[stops]] > 1]
        if len(sharing):
            named = _named(problem, sharing)
            yield Fault(rule.name, f"Against “{rule.name}”, {named} share a trip.")


def _split_trips(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    """Each trip whose stops are in several pieces of the map."""
    labels = trip_labels(len(problem.stops), trips)
    strays = np.flatnonzero(cut_off(problem.stop_points, labels))
    for index in np.unique(labels[strays]):
        trip, named = trips[index], _named(problem, strays[labels[strays] == index])
        whose = f"The territory of vehicle {trip.vehicle}, trip {trip.number}"
        yield Fault("contiguous", f"{whose} is not one piece: other territories cut off {named}.")


def _uneven_days(problem: Problem, trips: Sequence[Trip]) -> Iterator[Fault]:
    """A day lies within `BALANCE_BAND` of the mean, or one stop's minutes if that is more."""
    work = working_minutes(problem, trips)
    mean = sum(work.values()) / len(work)
    band = max(BALANCE_BAND * mean, *(_longest_detour(problem, trip) for trip in trips))
    even = f"even working time is {number(max(mean - band, 0))} to {number(mean + band)}"
    for vehicle, minutes in work.items():
        if abs(minutes - mean) > band * (1 + 1e-9):
            name = problem.fleet.name(vehicle - 1)
            yield Fault(BALANCE, f"{name} works {number(minutes)} minutes, but {even}.")


def _longest_detour(problem: Problem, trip: Trip) -> float:
    """The most minutes that skipping one stop would save."""
    places, minutes = trip.schedule.places, problem.travel.minutes
    legs = minutes(places[:-1], places[1:])
    with np.errstate(invalid="ignore"):  # a closed leg takes for ever
        detours = np.fmax(legs[:-1] + legs[1:] - minutes(places[:-2], places[2:]), 0.0)
    return float((detours + problem.service[trip.stops]).max())
