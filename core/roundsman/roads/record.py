"""What a project keeps of its roads: enough to judge and draw its plan without them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.problem import Problem


def record(problem: Problem, paths: Iterable[IntArray], pace: float) -> list[dict[str, Any]]:
    """For each path, its places, each leg's kilometres and minutes at pace 1, and its course."""
    assert problem.roads is not None
    trips = []
    for path in paths:
        ends, places = (path[:-1], path[1:]), problem.places[path]
        legs = np.array([problem.travel.distances(*ends), problem.travel.minutes(*ends) / pace])
        trips.append(
            {
                "places": places.tolist(),
                "legs": np.where(np.isfinite(legs), legs, np.array(None)).T.tolist(),
                "course": problem.roads.course(places).round(6).tolist(),
            }
        )
    return trips


@dataclass(frozen=True, eq=False)
class RecordedRoads:
    """Knows the legs of the recorded trips. Asked for any other, it asks for the roads."""

    name: str
    legs: Mapping[bytes, FloatArray]
    courses: Mapping[bytes, FloatArray]

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "RecordedRoads":
        """Raises `ValueError` and the like if the record is damaged."""
        legs: dict[bytes, FloatArray] = {}
        courses = {}
        for trip in saved.get("trips", ()):
            places, measures, course = (
                np.array(trip[key], dtype=np.float64).reshape(-1, 2)
                for key in ("places", "legs", "course")
            )
            if (measures < 0).any() or not (np.abs(course) <= (90, 180)).all() or not len(course):
                raise ValueError("its record of the roads is out of range")
            pairs = np.hstack([places[:-1], places[1:]])
            measures = np.where(np.isnan(measures), np.inf, measures)
            legs |= {pair.tobytes(): leg for pair, leg in zip(pairs, measures, strict=True)}
            courses[places.tobytes()] = course
        return cls(str(saved["name"])[:100], legs, courses)

    def pairs(self, coordinates: FloatArray, start: IntArray, end: IntArray) -> FloatArray:
        wanted = np.hstack([coordinates[start], coordinates[end]])
        try:
            return np.array([self.legs[pair.tobytes()] for pair in wanted]).T
        except KeyError:
            raise self.missing() from None

    def table(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        raise self.missing()

    def course(self, places: FloatArray) -> FloatArray:
        return self.courses.get(places.tobytes(), places)

    def streets(self, places: FloatArray) -> FloatArray:
        return np.empty((0, 2))

    def missing(self) -> InputError:
        return InputError(
            f"This was planned on the roads of {self.name}, which a project does not hold. To plan "
            "again or to change the plan, give those roads again."
        )
