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
from roundsman.mixture.history import History
from roundsman.model.problem import Problem
from roundsman.player import frames, timeline
from roundsman.player.gauges import gauges
from roundsman.player.narration import Narrator
from roundsman.player.run import Run
from roundsman.plots import maps, outline, style

# A long run shows fewer of its late steps, to stay within each of these.
_MOST_MEMBERSHIPS = 3_000_000  # positions × stops drawn: about 14 MB a run
_MOST_DENSITIES = 1_500_000_000  # positions × stops drawn × territories, to be computed
_MOST_PARAMETERS = 2_000_000  # positions × territories × features²
_FEWEST_POSITIONS = 30


@dataclass(frozen=True)
class Options:
    height: int | None = None  # of a map, in pixels; by default it fills the window
    autoplay: bool = False
    at_end: bool = False
    unfinished: bool = False  # only a run's opening
    draggable: bool = False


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
    whole = timeline.align(kinds)
    shown = timeline.thin(whole, kinds, _most_positions(runs, len(rows)))
    steps = [np.unique(column).tolist() for column in shown.T]
    framed = [
        frames.collect(run.history, own, rows, progress or Progress())
        for run, own in zip(runs, steps, strict=True)
    ]
    matches = _matches(runs, framed, shown)
    colours = [style.territory_colours(run.colours_of or run.history) for run in runs]
    if matches is not None and runs[0].n_territories == runs[1].n_territories:
        colours[1] = [colours[0][counterpart] for counterpart in matches[-1]]
    scene = _scene(points, rows, origin, problem, feature_names, ids)
    content = {
        "options": asdict(options or Options()),
        "scene": scene,
        "stepsInAll": len(whole),
        "timeline": np.column_stack(list(map(np.searchsorted, steps, shown.T))).tolist(),
        "matches": None if matches is None else matches.astype(np.uint16),
        "runs": [
            _run(run, own, frame, origin, problem, len(rows) < len(points)) | {"colours": colour}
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
    )
    return int(max(affordable, _FEWEST_POSITIONS))


def _matches(runs: Sequence[Run], framed: list[frames.Frames], shown: IntArray) -> IntArray | None:
    """(positions, K): the first run's counterpart of each of the second's territories."""
    if len(runs) != 2:
        return None
    size = max(run.n_territories for run in runs)
    first, second = framed
    return np.array([frames.match(first.likeliest(a), second.likeliest(b), size) for a, b in shown])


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
            "depots": (problem.depot_points - origin[:2]).tolist(),
            "land": (outline.land(problem.projection, problem.plane) - origin[:2]).astype("f4"),
        }
    return scene


def _unit(problem: Problem | None) -> str:
    return "km" if problem is not None and problem.stops.geographic else ""


def _run(
    run: Run,
    steps: list[int],
    framed: frames.Frames,
    origin: FloatArray,
    problem: Problem | None,
    sampled: bool,
) -> dict[str, Any]:
    history = run.history
    narrator = Narrator(history, framed, _unit(problem), sampled)
    mixtures = [history[index].mixture for index in steps]
    narrow = np.uint8 if run.n_territories <= 256 else np.uint16
    return {
        "title": run.title,
        "model": history.model,
        "vehicles": None if run.vehicles is None else run.vehicles.tolist(),
        "steps": [
            narrator.describe(index, before) | {"index": index, "frame": framed.of_step[index]}
            for index, before in zip(steps, [None, *steps], strict=False)
        ],
        "top": min(frames.TOP, run.n_territories),
        "territories": framed.territories.astype(narrow),
        "shares": framed.shares,
        "weights": np.array([mixture.weights for mixture in mixtures], np.float32),
        "means": np.array([mixture.means - origin for mixture in mixtures], np.float32),
        "covariances": np.array([mixture.covariances for mixture in mixtures], np.float32),
        "gauges": gauges(run, steps, problem),
        "kinds": [step.kind for step in history],
        "curves": _curves(history, steps),
        "trips": [] if sampled else _trips(run, origin),
    }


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


def _curves(history: History, steps: list[int]) -> dict[str, list[float | None]]:
    """A value per step of the history, or None. Likelihoods cost a pass, so only those shown."""
    fitted = {index for index, step in enumerate(history) if step.kind != "start"}
    wanted = {"objective": fitted, "inertia": fitted, "log_likelihood": fitted & set(steps)}
    return {
        name: [_finite(getattr(step, name)) if i in own else None for i, step in enumerate(history)]
        for name, own in wanted.items()
    }


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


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
