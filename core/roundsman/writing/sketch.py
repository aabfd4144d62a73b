"""A trip's shape, as a small SVG drawing for a driver's sheet."""

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.model.problem import Problem
from roundsman.model.trips import Trip
from roundsman.writing.itinerary import course, driven_places

_SKETCH = np.array([680.0, 220.0])
_MARGIN = 14.0
_MOST_LABELS = 40


def sketch(problem: Problem, trip: Trip) -> str:
    """North up. Stops are numbered wherever there is room."""
    places, n_stops = driven_places(trip), len(trip.stops)
    way = problem.projection.to_plane(course(problem, trip))
    extent = np.vstack([way, problem.plane[places]])
    low, high = extent.min(axis=0), extent.max(axis=0)
    scale = ((_SKETCH - 2 * _MARGIN) / np.maximum(high - low, 1e-12)).min()

    def drawn(plane: FloatArray) -> FloatArray:
        return np.asarray(_SKETCH / 2 + (plane - (low + high) / 2) * scale * (1, -1))

    lines = f'<path class="way" d="{_path(drawn(way))}"/>'
    if problem.roads is not None:
        streets = problem.roads.streets(problem.places[places])
        known = np.isfinite(streets).all(axis=1)
        plane = np.full_like(streets, np.nan)
        plane[known] = problem.projection.to_plane(streets[known])
        lines = f'<path class="streets" d="{_path(drawn(plane))}"/>{lines}'
    points = drawn(problem.plane[places])
    dots, labels, taken = [], [], [points[0]]
    for place, point in enumerate(points[1 : n_stops + 1], start=1):
        x, y = point.round(1)
        if len(taken) <= _MOST_LABELS and np.hypot(*(taken - point).T).min() > 17:
            taken.append(point)
            labels.append(f'<circle cx="{x}" cy="{y}" r="8"/><text x="{x}" y="{y}">{place}</text>')
        else:
            dots.append(f'<circle class="dot" cx="{x}" cy="{y}" r="2"/>')
    depots = [
        f'<rect x="{x - 8:.1f}" y="{y - 8:.1f}" width="16" height="16"/>'
        f'<text class="depot" x="{x:.1f}" y="{y:.1f}">D</text>'
        for x, y in (points[0], *points[n_stops + 1 :])
    ]
    return (
        f'<svg viewBox="0 0 {_SKETCH[0]:.0f} {_SKETCH[1]:.0f}" role="img" aria-label="The route">'
        f"{lines}{''.join(dots + labels + depots)}</svg>"
    )


def _path(points: FloatArray) -> str:
    """SVG for the lines between NaNs, without what lies far outside the drawing."""
    shown = (np.abs(points - _SKETCH / 2) < _SKETCH * 0.7).all(axis=1)
    pens = np.where(np.append(False, shown[:-1]), "L", "M")[shown]
    return "".join(f"{pen}{x:.0f} {y:.0f}" for pen, (x, y) in zip(pens, points[shown], strict=True))
