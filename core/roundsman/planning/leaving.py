"""Why a stop is away from its usual vehicle."""

from collections.abc import Sequence

import numpy as np

from roundsman._support.phrases import listing
from roundsman.model import shapes
from roundsman.model.problem import Job
from roundsman.model.shapes import Leaver
from roundsman.model.trips import Route, Trip
from roundsman.planning.insertion import Draft, effort_text, without
from roundsman.rules.conflicts import title

_MOST_TRIED = 300  # stops that are put back on their usual vehicles, to see what that breaks
_POSITIONS = 12  # on one trip


def leavers(job: Job, trips: Sequence[Trip]) -> list[Leaver]:
    """The stops that left their zone. Each has a reason if the zone is learnt or has no vehicle."""
    if (zoning := job.zoning) is None:
        return []
    routes = [Route(trip.vehicle - 1, trip.stops) for trip in trips]
    found = shapes.leavers(job, trips)
    for rank, leaver in enumerate(found):
        if zoning.own[leaver.stop] != zoning.homes[leaver.stop]:
            found[rank] = leaver._replace(reason="its usual vehicle is absent")
        elif zoning.usual is not None:
            reason = _reason(job, routes, leaver, rank < _MOST_TRIED)
            found[rank] = leaver._replace(reason=reason)
    return found


def _reason(job: Job, routes: list[Route], leaver: Leaver, with_the_day: bool) -> str:
    stop, vehicle = leaver.stop, leaver.was - 1
    own = [index for index, route in enumerate(routes) if route.vehicle == vehicle]
    if not own:
        return "its usual vehicle is not needed on this day"
    tries: list[tuple[set[str], float]] = []
    for index in own:
        draft, longer = Draft.of(job, routes, index), np.append(routes[index].stops, stop)
        broken = {c.name for c in job.constraints.on_trips if c.violation(longer, vehicle) > 0}
        if with_the_day and not broken:
            broken |= draft.inserting(stop, _POSITIONS).broken
        tries.append((broken, float(draft.insertion_costs(stop).min())))
    broken, added = min(tries, key=lambda each: (len(each[0]), each[1]))
    if broken:
        return f"on its usual vehicle it would break {listing(map(title, sorted(broken)))}"
    now = next(index for index, route in enumerate(routes) if stop in route.stops)
    saved = added - Draft.of(job, without(routes, stop), now).insertion_costs(stop).min()
    if saved > 0.005:
        return f"that saves {effort_text(job, saved)}"
    return "it goes with the stops around it, which shortens the day"
