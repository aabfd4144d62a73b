"""An earlier plan, matched to today's stops and vehicles."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.preparation.tables import refuse_repeated
from roundsman.settings import KeptPlan


def keeping(problem: Job, keep: Mapping[str, int]) -> Job:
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
