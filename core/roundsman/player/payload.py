"""Everything that the player draws, as one string of bytes. ``web/payload.js`` reads it.

The layout is a 16-byte hash, a 32-bit length, that many bytes of JSON, and then the arrays, each
starting at a multiple of four. In the JSON an array is ``{"$array": [type, offset, length]}``.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.progress import Progress
from roundsman.model import travel
from roundsman.model.problem import Problem
from roundsman.player.narration import Narrator
from roundsman.player.panels import CARDS, curves, gauges, variant
from roundsman.player.steps import (
    TOP,
    Frames,
    Run,
    align,
    collect_frames,
    match,
    pack_rings,
    ring_points_per_step,
    thin,
)
from roundsman.plots import maps, outline, style

# A long run shows fewer of its late steps, to stay within each of these.
_MOST_MEMBERSHIPS = 3_000_000  # positions × stops drawn: about 14 MB a run
_MOST_DENSITIES = 1_500_000_000  # positions × stops drawn × territories, to be computed
_MOST_PARAMETERS = 2_000_000  # positions × territories × features²
_MOST_RING_POINTS = 1_500_000  # positions × points of all rings: 6 MB
_FEWEST_POSITIONS = 30


@dataclass(frozen=True)
class Options:
    height: int | None = None  # of a map, in pixels; by default it fills the window
    autoplay: bool = False
    at_end: bool = False
    unfinished: bool = False  # only a run's opening
    draggable: bool = False
    lockable: bool = False


def build_payload(
    runs: Sequence[Run],
    problem: Problem | None = None,
    feature_names: Sequence[str] = (),
    ids: Sequence[str] | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
) -> bytes:
    """For one run, or two over the same points."""
    points = runs[0].history.points
    rows = maps.drawn_rows(len(points))
    origin = points.mean(axis=0)  # the browser's 32-bit numbers are offsets from it
    kinds = [[step.kind for step in run.history] for run in runs]
    whole = align(kinds)
    evenly = any(run.history.model == "tours" for run in runs)
    shown = thin(whole, kinds, _most_positions(runs, len(rows)), evenly)
    steps = [np.unique(column).tolist() for column in shown.T]
    framed = [
        collect_frames(run.history, own, rows, progress or Progress())
        for run, own in zip(runs, steps, strict=True)
    ]
    matches = _matches(runs, framed, shown)
    colours = [style.territory_colours(run.colours_of or run.history) for run in runs]
    if matches is not None and runs[0].n_territories == runs[1].n_territories:
        colours[1] = [colours[0][counterpart] for counterpart in matches[-1]]
    for at, run in enumerate(runs):
        if run.noise is not None:
            colours[at] = [*colours[at][: run.noise], style.MUTED]
    scene = _scene(points, rows, origin, problem, feature_names, ids)
    if problem is not None:
        framed_places = maps.places_in_view(problem, runs[0].left_out(problem))
        in_view = problem.plane[framed_places] - origin[:2]
        scene["bounds"] = np.transpose([in_view.min(axis=0), in_view.max(axis=0)]).tolist()
    content = {
        "options": asdict(options or Options()),
        "scene": scene,
        "stepsInAll": len(whole),
        "timeline": np.column_stack(list(map(np.searchsorted, steps, shown.T))).tolist(),
        "matches": None if matches is None else matches.astype(np.uint16),
        "runs": [
            _run(run, own, frame, origin, problem, rows) | {"colours": colour}
            for run, own, frame, colour in zip(runs, steps, framed, colours, strict=True)
        ],
    }
    return _pack(content)


def _most_positions(runs: Sequence[Run], n_drawn: int) -> int:
    n_territories = max(run.n_territories for run in runs)
    n_features = runs[0].history.points.shape[1]
    affordable = min(
        _MOST_MEMBERSHIPS // n_drawn,
        _MOST_DENSITIES // (n_drawn * n_territories),
        _MOST_PARAMETERS // (n_territories * n_features**2),
        _MOST_RING_POINTS // max(1, *(ring_points_per_step(run.history) for run in runs)),
    )
    return int(max(affordable, _FEWEST_POSITIONS))


def _matches(runs: Sequence[Run], framed: list[Frames], shown: IntArray) -> IntArray | None:
    """(positions, K): the first run's counterpart of each of the second's territories."""
    if len(runs) != 2:
        return None
    size = max(run.n_territories for run in runs)
    first, second = framed
    return np.array([match(first.likeliest(a), second.likeliest(b), size) for a, b in shown])


def _scene(
    points: FloatArray,
    rows: IntArray,
    origin: FloatArray,
    problem: Problem | None,
    feature_names: Sequence[str],
    ids: Sequence[str] | None,
) -> dict[str, Any]:
    n_features = points.shape[1]
    numbered = ["x", "y"] if n_features == 2 else [f"feature {i + 1}" for i in range(n_features)]
    known_ids = problem.stops.ids if problem is not None and ids is None else ids
    offsets = (points[rows] - origin).astype(np.float32)
    scene: dict[str, Any] = {
        "id": hashlib.sha256(offsets.tobytes()).hexdigest()[:16],
        "total": len(points),
        "features": [str(name) for name in feature_names] or numbered,
        "origin": origin.tolist(),
        "points": offsets,
        "ids": [str(row + 1 if known_ids is None else known_ids[row]) for row in rows.tolist()],
        "isMap": problem is not None,
    }
    if problem is not None:
        scene |= {
            "unit": _unit(problem),
            "demand": problem.stops.demand[rows].astype(np.float32),
            "depots": _depots(problem, origin),
            **_backdrop(problem, origin),
        }
    return scene


def _backdrop(problem: Problem, origin: FloatArray) -> dict[str, object]:
    """Paths with gaps. Roads are credited even when only the trips show them."""
    on_roads = problem.roads
    streets = np.empty((0, 2)) if on_roads is None else on_roads.streets(problem.places)
    return {
        "land": (outline.land(problem.projection, problem.plane) - origin[:2]).astype(np.float32),
        "streets": (maps.on_plane(problem, streets) - origin[:2]).astype(np.float32),
        "credit": None if on_roads is None else {"text": travel.CREDIT, "link": travel.CREDIT_LINK},
    }


def _depots(problem: Problem, origin: FloatArray) -> list[dict[str, object]]:
    """A lone depot needs no name of its own."""
    names = [depot.name for depot in problem.depots] if len(problem.depots) > 1 else ["Depot"]
    places = (problem.depot_points - origin[:2]).tolist()
    return [{"name": name, "place": place} for name, place in zip(names, places, strict=True)]


def _unit(problem: Problem | None) -> str:
    return "km" if problem is not None and problem.stops.geographic else ""


def _run(
    run: Run,
    steps: list[int],
    framed: Frames,
    origin: FloatArray,
    problem: Problem | None,
    rows: IntArray,
) -> dict[str, Any]:
    history = run.history
    sampled = len(rows) < len(history.points)
    narrator = Narrator(history, framed, _unit(problem), sampled)
    mixtures = [history[index].mixture for index in steps]
    narrow = np.uint8 if run.n_territories <= 256 else np.uint16
    return {
        "title": run.title,
        "vehicles": _vehicle_names(run, problem),
        "held": run.held,
        "noise": run.noise,
        "steps": [
            narrator.describe(index, before) | {"index": index, "frame": framed.of_step[index]}
            for index, before in zip(steps, [None, *steps], strict=False)
        ],
        "top": min(TOP, run.n_territories),
        "territories": framed.territories.astype(narrow),
        "shares": framed.shares,
        "weights": np.array([mixture.weights for mixture in mixtures], np.float32),
        "means": np.array([mixture.means - origin for mixture in mixtures], np.float32),
        "covariances": np.array([mixture.covariances for mixture in mixtures], np.float32),
        "gauges": gauges(run, steps, problem),
        "kinds": [step.kind for step in history],
        "rings": pack_rings(history, steps, origin),
        "cards": [[one._asdict() for one in card] for card in CARDS[variant(history)]],
        "curves": curves(history, steps),
        "setAside": _among(rows, run.set_aside(problem)),
        "leftOut": _among(rows, {} if run.plan is None else run.plan.reasons),
        "trips": [] if sampled else _trips(run, origin),
    }


def _vehicle_names(run: Run, problem: Problem | None) -> list[str] | None:
    if run.vehicles is None or problem is None:
        return None
    return [problem.fleet.name(vehicle) for vehicle in run.vehicles.tolist()]


def _among(rows: IntArray, reasons: dict[int, str]) -> dict[int, str]:
    """By each stop's place among those drawn."""
    return {place: reasons[row] for place, row in enumerate(rows.tolist()) if row in reasons}


def _trips(run: Run, origin: FloatArray) -> list[dict[str, Any]]:
    if run.plan is None:
        return []
    problem = run.plan.problem
    trips = []
    for trip in run.plan.trips:
        inner, outer = (
            (maps.on_plane(problem, path) - origin[:2]).astype(np.float32)
            for path in maps.trip_legs(problem, [trip])
        )
        trips.append({"territory": int(trip.territory), "inner": inner, "outer": outer})
    return trips


def _pack(content: dict[str, Any]) -> bytes:
    arrays = bytearray()

    def set_aside(array: np.ndarray[Any, Any]) -> dict[str, object]:
        offset = len(arrays)
        arrays.extend(array.tobytes() + bytes(-array.nbytes % 4))
        return {"$array": [array.dtype.name, offset, array.size]}

    header = json.dumps(content, default=set_aside, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 4)
    body = len(header).to_bytes(4, "little") + header + arrays
    return hashlib.sha256(body).digest()[:16] + body
