"""Everything that the player draws, as one string of bytes. ``web/player.js`` reads it.

The layout is a 16-byte hash, a 32-bit length, that many bytes of JSON, and then the arrays, each
starting at a multiple of four. In the JSON an array is ``{"$array": [type, offset, length]}``.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman._support.progress import Progress
from roundsman.drawing import fits, geography, style
from roundsman.mixture.history import History
from roundsman.model import travel
from roundsman.model.problem import Problem
from roundsman.planning.plan import Plan
from roundsman.player import narration, steps
from roundsman.player.steps import Frame, Run
from roundsman.player.wording import OF_A_JOB, OF_A_TABLE

# A long run shows fewer of its late steps, to stay within each of these.
_MOST_MEMBERSHIPS = 3_000_000  # positions × stops drawn: about 14 MB a run
_MOST_DENSITIES = 1_500_000_000  # positions × stops drawn × territories, to be computed
_MOST_PARAMETERS = 2_000_000  # positions × territories × features²
_MOST_RING_POINTS = 1_500_000  # positions × points of all rings: 12 MB
_FEWEST_POSITIONS = 30


@dataclass(frozen=True)
class Options:
    """How the player looks and what it lets the user do."""

    height: int | None = None  # of a map, in pixels; by default it fills the window
    autoplay: bool = False
    at_end: bool = False
    at_move: bool = False  # open just before the last merge and split, if there is one
    draggable: bool = False  # then the means can be locked too
    columns: tuple[int, ...] = ()  # those to draw, if the points are a table's rows and not stops


def build_payload(
    runs: Sequence[Run],
    problem: Problem | None = None,
    feature_names: Sequence[str] = (),
    ids: Sequence[str] | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
) -> bytes:
    """For one run, or two over the same points. A *position* on the timeline has a step of each."""
    options = options or Options()
    scene = _Scene(runs[0].history, problem, options.columns)
    kinds = [[step.kind for step in run.history] for run in runs]
    ringed = np.array([run.history.model == "tours" for run in runs])
    whole, most = steps.align(kinds), _most_positions(runs, *scene.offsets.shape)
    shown = steps.thin(whole, steps.arriving(whole, kinds), most, evenly=bool(ringed.any()))
    own_steps = [np.unique(column).tolist() for column in shown.T]
    frames = [
        steps.collect_frames(run, own, scene.rows, progress or Progress())
        for run, own in zip(runs, own_steps, strict=True)
    ]
    marked, counterparts = _marked(frames, shown, max(run.n_territories for run in runs))
    colours = [style.territory_colours(run.colours_of or run.history) for run in runs]
    if len(runs) == 2 and runs[0].n_territories == runs[1].n_territories:
        colours[1] = [colours[0][counterpart] for counterpart in counterparts]
    arriving = steps.arriving(shown, kinds)
    passing = ["", "E", "M", "stage"] if ringed.any() else ["", "E", "M"]  # rings have many stages
    content = {
        "options": asdict(options),
        "scene": scene.points(feature_names, ids) | scene.map(runs[0]),
        "stepsInAll": len(whole),
        "timeline": np.column_stack(list(map(np.searchsorted, own_steps, shown.T))).tolist(),
        "kinds": arriving.tolist(),
        "labelled": (~np.isin(arriving, passing)).any(axis=1).tolist(),
        "beats": (arriving[:, ringed] == "M").any(axis=1).tolist() if ringed.any() else None,
        "marked": marked,
        "runs": list(map(scene.run, runs, own_steps, frames, colours)),
    }
    return _pack(content)


def _most_positions(runs: Sequence[Run], n_drawn: int, n_features: int) -> int:
    n_territories = max(run.n_territories for run in runs)
    ring_points = max(run.n_territories * len(steps.ring_points(run.history)) for run in runs)
    affordable = min(
        _MOST_MEMBERSHIPS // n_drawn,
        _MOST_DENSITIES // (n_drawn * n_territories),
        _MOST_PARAMETERS // (n_territories * n_features**2),
        _MOST_RING_POINTS // max(1, ring_points),
    )
    return int(max(affordable, _FEWEST_POSITIONS))


def _marked(
    frames: list[dict[int, Frame]], shown: IntArray, size: int
) -> tuple[list[Any], IntArray]:
    """The stops to ring at each position: where two runs disagree, or those that one run moved.

    With them comes, as it is at the end, the first run's counterpart of each of the second's
    territories.
    """
    at = [list(map(own.get, column)) for own, column in zip(frames, shown.T, strict=True)]
    marked, counterparts = [], np.arange(size)
    for first, second in zip(*at, strict=True) if len(at) == 2 else pairwise([None, *at[0]]):
        if len(at) == 2:
            counterparts = steps.match(first, second, size)
        marked.append(steps.differing(first, second, counterparts).astype(np.uint16))
    return marked, counterparts


class _Scene:
    """The stops that are drawn, and all that lies among them.

    Every position is given as an offset from their mean, which 32 bits hold well enough.
    """

    def __init__(self, history: History, problem: Problem | None, columns: Sequence[int]) -> None:
        self.problem, self.total, self.of_table = problem, len(history.points), bool(columns)
        self.rows = geography.drawn_rows(self.total)
        self.columns = list(columns or range(history.points.shape[1]))
        points = fits.points_on(history, self.rows, self.columns)
        self.origin = np.ma.masked_invalid(points).mean(axis=0).filled(0.0)
        self.offsets = (points - self.origin).astype(np.float32)
        self.unit = "km" if problem is not None and problem.stops.geographic else ""

    def points(self, feature_names: Sequence[str], ids: Sequence[str] | None) -> dict[str, Any]:
        size = len(self.columns)
        numbered = ["x", "y"] if size == 2 else [f"feature {i + 1}" for i in range(size)]
        known = self.problem.stops.ids if self.problem is not None and ids is None else ids
        names = [str(row + 1 if known is None else known[row]) for row in self.rows.tolist()]
        return {
            "id": hashlib.sha256(self.offsets.tobytes()).hexdigest()[:16],
            "total": self.total,
            "features": [*map(str, feature_names or numbered), *["Density"] * (size == 1)],
            "bells": size == 1,  # then each Gaussian is a curve over the points
            "origin": self.origin.tolist(),
            "points": self.offsets,
            "ranges": _ranges(np.nan_to_num(self.offsets)),
            "gaps": bool(np.isnan(self.offsets).any()),
            "ids": [f"Row {row}" for row in self.rows.tolist()] if self.of_table else names,
            "isTable": self.of_table,
            "isMap": self.problem is not None,
        }

    def map(self, run: Run) -> dict[str, Any]:
        """What a delivery job adds. Roads are credited even when only the trips show them."""
        if (problem := self.problem) is None:
            return {}
        unserved = run.left_out(problem)
        in_view = problem.plane[geography.places_in_view(problem, unserved)]
        streets = problem.roads.streets(problem.places) if problem.roads else np.empty((0, 2))
        names = [depot.name for depot in problem.depots] if len(problem.depots) > 1 else ["Depot"]
        depots = zip(names, (problem.depot_points - self.origin[:2]).tolist(), strict=True)
        return {
            "unit": self.unit,
            "bounds": _ranges(in_view - self.origin[:2]),
            "demand": problem.stops.demand[self.rows],
            "depots": [{"name": name, "place": place} for name, place in depots],
            "land": geography.land(problem.projection, problem.plane) - self.origin[:2],
            "streets": problem.projection.to_plane(streets) - self.origin[:2],
            "credit": problem.roads and {"text": travel.CREDIT, "link": travel.CREDIT_LINK},
        }

    def run(
        self, run: Run, shown: list[int], frames: dict[int, Frame], colours: list[str]
    ) -> dict[str, Any]:
        """One run, with the steps ``shown``. A step's ``place`` is its index among those."""
        history, problem, options = run.history, self.problem, run.history[0].model.options
        sampled = len(self.rows) < self.total
        nouns = OF_A_TABLE if self.of_table else OF_A_JOB
        narrator = narration.Narrator(
            history, {} if sampled else frames, self.unit, problem is not None, nouns
        )
        noise = run.n_territories - 1 if options.noise else None  # it takes the outliers
        colours = colours if noise is None else [*colours[:noise], style.MUTED]
        mixtures = {history[index].mixture for index in shown}
        marginals = {mixture: fits.marginal(mixture, self.columns) for mixture in mixtures}

        def one_step(place: int, index: int) -> dict[str, Any]:
            step = history[index]
            idle = (step.counts < 0.01) & (step.kind != "start")
            return {
                **narrator.describe(index, shown[place - 1] if place else -1),
                **(frames[index]._asdict() if index in frames else {}),
                "index": index,
                "place": place,
                "weights": step.mixture.weights,
                "means": marginals[step.mixture].means - self.origin,
                "covariances": marginals[step.mixture].covariances,
                "empty": (idle | (np.arange(len(idle)) == noise)).astype(np.uint8),  # not drawn
            }

        vehicles = [] if run.vehicles is None else run.vehicles.tolist()
        return {
            "title": run.title,
            "nouns": nouns.named(),
            "size": run.n_territories,
            "top": min(steps.TOP, run.n_territories),
            "colours": colours,
            "rgb": style.channels(colours).tolist(),
            "vehicles": problem and [problem.fleet.name(vehicle) for vehicle in vehicles],
            "held": sorted(map(int, options.held_means)),
            "noise": noise,
            "kinds": [step.kind for step in history],
            "steps": [one_step(place, index) for place, index in enumerate(shown)],
            "gauges": steps.gauges(run, shown, problem, nouns.stops.title()),
            "rings": steps.pack_rings(history, shown, self.origin),
            **narration.curves(history, shown, nouns),
            "setAside": self._among_drawn(run.set_aside(problem)),
            "leftOut": self._among_drawn({} if run.plan is None else run.plan.reasons),
            "trips": [] if sampled or run.plan is None else self._trips(run.plan),
        }

    def _among_drawn(self, reasons: dict[int, str]) -> dict[int, str]:
        """By each stop's place among those drawn."""
        return {at: reasons[row] for at, row in enumerate(self.rows.tolist()) if row in reasons}

    def _trips(self, plan: Plan) -> list[dict[str, Any]]:
        trips, to_plane = [], plan.problem.projection.to_plane
        for trip in plan.trips:
            legs = geography.trip_legs(plan.problem, [trip])
            inner, outer = (to_plane(path) - self.origin[:2] for path in legs)
            trips.append({"territory": int(trip.territory), "inner": inner, "outer": outer})
        return trips


def _ranges(points: Any) -> Any:
    """The least and the greatest value in each column."""
    return np.transpose([points.min(axis=0), points.max(axis=0)]).tolist()


def _pack(content: dict[str, Any]) -> bytes:
    """Floats go in 32 bits. An array that ``content`` holds several times is written once."""
    arrays, written = bytearray(), dict[int, object]()

    def reference(array: np.ndarray[Any, Any]) -> dict[str, object]:
        if id(array) not in written:
            narrow = array.astype(np.float32) if array.dtype.kind == "f" else array
            written[id(array)] = [narrow.dtype.name, len(arrays), narrow.size]
            arrays.extend(narrow.tobytes() + bytes(-narrow.nbytes % 4))
        return {"$array": written[id(array)]}

    header = json.dumps(content, default=reference, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 4)
    body = len(header).to_bytes(4, "little") + header + arrays
    return hashlib.sha256(body).digest()[:16] + body
