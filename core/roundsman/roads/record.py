"""What a project keeps of its roads: enough to judge and draw its plan without them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.travel import Screening

_PIECES = slice(0, 2), slice(1, -1), slice(-2, None)  # maps draw a depot's legs apart


def record(problem: Problem, paths: Iterable[IntArray], pace: float) -> dict[str, Any]:
    """For each path, its places, each leg's kilometres and minutes at pace 1, and its course."""
    assert problem.roads is not None
    trips = []
    for path in paths:
        ends = path[:-1], path[1:]
        legs = np.array([problem.travel.distances(*ends), problem.travel.minutes(*ends) / pace])
        trips.append(
            {
                "places": problem.places[path].tolist(),
                "legs": np.where(np.isfinite(legs), legs, np.array(None)).T.tolist(),
                "courses": [problem.course(path[piece]).round(6).tolist() for piece in _PIECES],
                "ferries": problem.roads.ferries(problem.places[path]),
            }
        )
    faults = {
        kind: [[*problem.places[place].tolist(), fault] for place, fault in own.items()]
        for kind, own in problem.roads.screening._asdict().items()
    }
    return {"name": problem.roads.name, "trips": trips, **faults}


class RecordedRoads:
    """Knows the legs of the recorded trips. Asked for any other, it asks for the roads."""

    def __init__(self, saved: Mapping[str, Any], job: Iterable[FloatArray] = ()) -> None:
        """For a ``job``'s places. Raises `ValueError` and the like if the record is damaged."""
        self.name = str(saved["name"])[:100]
        self._legs: dict[bytes, FloatArray] = {}
        self._courses: dict[bytes, FloatArray] = {}
        self._ferries: dict[bytes, list[str]] = {}
        for trip in saved.get("trips", ()):
            # A record with one whole course is drawn in one piece.
            drawn: Any = trip["courses"] if "courses" in trip else ([], trip["course"], [])
            places, measures, *pieces = (
                np.array(each, dtype=np.float64).reshape(-1, 2)
                for each in (trip["places"], trip["legs"], *drawn)
            )
            whole = np.vstack(pieces)
            if (measures < 0).any() or not (np.abs(whole) <= (90, 180)).all() or not len(whole):
                raise ValueError("its record of the roads is out of range")
            pairs = np.hstack([places[:-1], places[1:]])
            measures = np.where(np.isnan(measures), np.inf, measures)
            self._legs |= {pair.tobytes(): leg for pair, leg in zip(pairs, measures, strict=True)}
            for piece, course in zip(_PIECES, pieces, strict=True):
                self._courses[places[piece].tobytes()] = course
            self._courses |= {places.tobytes(): whole, places[:-1].tobytes(): np.vstack(pieces[:2])}
            self._ferries[places.tobytes()] = [str(name)[:200] for name in trip.get("ferries", ())]
        spots, self.screening = list(map(tuple, job)), Screening({}, {})
        for kind, own in self.screening._asdict().items():
            faults = {(float(a), float(b)): str(text)[:200] for a, b, text in saved.get(kind, ())}
            own |= {place: faults[spot] for place, spot in enumerate(spots) if spot in faults}

    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        wanted = np.hstack([coordinates[start], coordinates[end]])
        try:
            return np.array([self._legs[pair.tobytes()] for pair in wanted]).T
        except KeyError:
            raise self.missing() from None

    def table(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        raise self.missing()

    def course(self, places: FloatArray) -> FloatArray:
        return self._courses.get(places.tobytes(), places)

    def ferries(self, places: FloatArray) -> list[str]:
        return self._ferries.get(places.tobytes(), [])

    def streets(self, places: FloatArray) -> FloatArray:
        return np.empty((0, 2))

    def missing(self) -> InputError:
        return InputError(
            f"This was planned on the roads of {self.name}, which a project does not hold. To plan "
            "again or to change the plan, give those roads again."
        )
