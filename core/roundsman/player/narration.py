"""What the player says: a name, a sentence and a formula for each step, and what EM climbs."""

from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import Any

import numpy as np

from roundsman._support.phrases import count, listing, number
from roundsman.comparison.scorecard import disagreement
from roundsman.mixture.history import History, Status, Step
from roundsman.mixture.models.compact import CompactMixture
from roundsman.mixture.models.custom import CustomMixture
from roundsman.player.steps import Frame, Variant, differing, sign, tours_at, variant
from roundsman.player.wording import OF_A_JOB, Nouns

_WITHOUT_A_NOTE = {
    "round": "Each {stop} is given wholly to one {territory}, within every limit.",
    "split": "Two {territories} are merged, and one is split.",
    "refresh": "Each stop's share of its trip's length is measured again on real tours.",
    "ban": "{Stops} that broke a rule are banned from their {territories}, and EM goes on.",
    "route": "The route search orders each trip, and moves a stop where that pays.",
}
_ENDINGS = {
    Status.CONVERGED: "EM has converged",
    Status.OUT_OF_TIME: "EM is stopped by the budget, before it has converged",
    Status.OUT_OF_ITERATIONS: "EM has used all its iterations, and has not converged",
    Status.STOPPED: "EM is stopped on request, before it has converged",
    Status.BEYOND_LIMITS: "No prices are found that bring every load within its limits",
}
_SHARED = "Each {stop} is shared among the {territories} by how well they explain it"
_E_STEPS = {
    "kmeans": "Each {stop} joins its nearest mean",
    "tours": "Each stop is shared among the rings by how near their beads are",
}
# In a formula ``_{…}`` is a subscript, and ``^{…}`` a superscript.
_SCORES: dict[Variant, str] = {
    "textbook": "q_{ik} ∝ φ_{k} N(x_{i} | μ_{k}, Σ_{k})",
    "compact": "q_{ik} ∝ [φ_{k} N(x_{i} | μ_{k}, Σ_{k})]^{1/T}",
    "kmeans": "k(i) = argmin_{k} ‖x_{i} − μ_{k}‖²",
    "tours": "q_{ik} ∝ ∑_{m} φ_{km} N(x_{i} | y_{km}, σ²I)",
}
_MEANS = "μ_{k} = ∑_{i} q_{ik} x_{i} / ∑_{i} q_{ik}"
_DRIVEN = {
    "E": "z = argmin cost(z) − λ ∑_{i} w_{i} q_{i z(i)}",
    "M": "q_{ik} ∝ ∑_{j} κ(x_{i}, x_{j}) [z(j) = k]",
}
_ANY_SCORE = "q_{ik} ∝ φ_{k} p(x_{i} | θ_{k})"
_ANY_FIT = "θ_{k} = argmax ∑_{i} q_{ik} log p(x_{i} | θ)"
_BEADS = "y_{m} = a weighted mean of its stops, y_{m−1} and y_{m+1}"

# For each curve: the attribute of `Step` that it draws, its label, its colour and its digits.
# One without a colour is dashed, in the text's colour.
_CURVES = {
    "objective": ("objective", "Objective F", "#3b8fe0", 6),
    "log_likelihood": ("log_likelihood", "Log-likelihood", "", 6),
    "inertia": ("inertia", "Inertia", "#f0932b", 6),
    "length": ("mixture.lengths", "Length of the rings", "#f0932b", 4),
    "extra_cost": ("extra_cost", "Extra cost of the plans, %", "#f0932b", 2),
    "agreement": ("agreement", "Agreement among the days, %", "#3b8fe0", 2),
    "sigma": ("mixture.sigma", "Width of the beads, σ", "#3b8fe0", 2),
}
# Each model's curves, with their hints. Rings leave F out: each σ has an F of its own, so a curve
# would mean nothing.
_HINTS: dict[Variant, dict[str, str]] = {
    "textbook": {
        "objective": "What EM climbs: the log-likelihood, less the cost of departing from the "
        "free memberships.",
        "log_likelihood": "How well the mixture explains the {stops}. Under limits it may fall.",
    },
    "compact": {
        "objective": "What EM climbs, with the temperature and the prior. It may fall at a stage.",
        "log_likelihood": "How well the mixture explains the stops. EM climbs F, so this may fall.",
    },
    "kmeans": {
        "inertia": "The summed squared distance from each {stop} to its mean: K-means lowers it.",
        "log_likelihood": "Of the mixture of equal circles that K-means stands for. It may fall.",
    },
    "tours": {
        "length": "On the flat map. It grows as the rings reach out to their stops.",
        "sigma": "It is lowered at each stage.",
    },
    "driven": {
        "extra_cost": "Over planning each day freely.",
        "agreement": "The membership that the other days give a stop in the vehicle that takes it.",
    },
}


def curves(history: History, shown: list[int], nouns: Nouns) -> dict[str, Any]:
    """The ``cards``, and the ``curves`` on them: a value or None for each step of the history.

    A likelihood costs a pass over the stops, so only the steps ``shown`` have one.
    """
    keys, values = [], dict[str, list[float | None]]()
    for name, hint in _HINTS[variant(history)].items():
        attribute, label, colour, digits = _CURVES[name]
        values[name] = [None] * len(history)
        for index in shown if name == "log_likelihood" else range(len(history)):
            if history[index].kind != "start":
                value = float(np.sum(attrgetter(attribute)(history[index])))
                values[name][index] = value if np.isfinite(value) else None
        looks = {"hint": nouns.fill(hint), "colour": colour, "digits": digits}
        keys.append({"name": name, "label": label, **looks})
    # Two curves share a card, and so an axis, only where one is a bound on the other.
    cards = [keys] if variant(history) == "textbook" else [[key] for key in keys]
    return {"cards": cards, "curves": values}


@dataclass(frozen=True)
class Narrator:
    """Puts the steps of one history into words."""

    history: History
    frames: dict[int, Frame]  # none if they would not cover all stops, and so cannot be counted
    unit: str  # of the map
    on_map: bool  # then a mean's move is measured there, and otherwise over all features
    nouns: Nouns

    def describe(self, index: int, before: int) -> dict[str, object]:
        """``before`` is the step shown last, or −1. It need not be the history's previous one."""
        step = self.history[index]
        name = step.kind.title()
        if step.kind in ("E", "M"):
            name += f"-step {step.iteration + (step.kind == 'E')}"
        sentence, formula = self._sentence(index, before), self._formula(step)
        return {"kind": step.kind, "name": name, "sentence": sentence, "formula": formula}

    def _sentence(self, index: int, before: int) -> str:
        step = self.history[index]
        if variant(self.history) == "driven":
            return step.note
        if step.kind == "start":
            size = step.model.options.n_components
            guess = count(size, "starting mean")
            if self.history.model == "tours":
                guess = f"{count(size, 'ring')} of beads through the depot"
            empty = self.nouns.fill("no {stop} in any {territory} yet")
            return f"EM begins from a guess: {guess}, and {empty}."
        if step.kind == "E":
            return self._e_step_sentence(index, before)
        if step.kind == "M":
            return self._m_step_sentence(index)
        plain = self.nouns.fill(_WITHOUT_A_NOTE.get(step.kind, ""))
        # EM's own notes speak of stops and territories.
        return (step.note or plain) if self.nouns is OF_A_JOB else (plain or step.note)

    def _e_step_sentence(self, index: int, before: int) -> str:
        step, frame = self.history[index], self.frames.get(index)
        what = self.nouns.fill(_E_STEPS.get(self.history.model, _SHARED))
        if step.status is not None:
            what = _ENDINGS[step.status]
        elif step.constraints.bans or step.constraints.together or step.constraints.penalties:
            what += ", as far as the rules allow"
        facts = []
        if before in self.frames:
            changed = len(differing(self.frames[before], frame, np.arange(len(step.counts))))
            since = "" if before == index - 1 else " since the last step shown"
            which = count(changed, self.nouns.stop) if changed else f"no {self.nouns.stop}"
            facts.append(f"{which} changed sides{since}")
        elif frame is not None and not step.model.hard:
            torn = int((frame.shares[:, 0] < 0.9 * 255).sum())  # under 90% in their likeliest
            facts.append(f"{torn:,} {'is' if torn == 1 else 'are'} torn between two or more")
        facts += _prices(step, self.nouns)
        return f"{what}: {', and '.join(facts)}." if facts else f"{what}."

    def _m_step_sentence(self, index: int) -> str:
        step, previous = self.history[index], self.history[index - 1]
        rise = step.objective - previous.objective
        amount = number(float(f"{abs(rise):.3g}"))
        # Only a user's update lowers it by more than rounding does.
        up = rise >= -1e-9 * abs(step.objective)
        result = f"the objective {'rises' if up else 'falls'} by {amount}"
        if (tours := tours_at(self.history, index)) is not None:
            length, width = self._length(tours.lengths.sum(), 3), self._length(tours.sigma)
            what = "Each bead is drawn to its stops and its neighbours"
            return f"{what}: at σ = {width} the rings measure {length}, and {result}."
        shifts = step.mixture.means - previous.mixture.means
        moves = np.linalg.norm(shifts[:, :2] if self.on_map else shifts, axis=1)
        farthest = int(moves.argmax())
        moved = f"mean {farthest + 1} moves farthest, by {self._length(float(moves[farthest]))}"
        moved = moved if moves.any() else "no mean moves"
        what = "Each {ellipse} is refitted to its {stops}"
        if isinstance(step.mixture, CompactMixture):
            shape = "circle" if step.mixture.round else "ellipse"
            what = f"Each {shape} is refitted to its stops and the prior"
        elif isinstance(step.mixture, CustomMixture):
            what = "Each distribution is refitted, and its ellipse shows the spread of its {stops}"
        elif self.history.model == "kmeans":
            free = "unlocked mean" if step.model.options.held_means else "mean"
            what = f"Each {free} goes to the centre of its {{stops}}"
            result = f"the inertia {'falls' if up else 'rises'} by {amount}"
        return f"{self.nouns.fill(what)}: {moved}, and {result}."

    def _length(self, length: float, digits: int = 2) -> str:
        in_metres = self.unit == "km" and length < 1
        length, unit = (length * 1000, "m") if in_metres else (length, self.unit)
        return f"{number(float(f'{length:.{digits}g}'))} {unit}".strip()

    def _formula(self, step: Step) -> str:
        if variant(self.history) == "driven":
            return _DRIVEN.get(step.kind, "")
        score, refit = _SCORES[variant(self.history)], _MEANS
        if isinstance(step.mixture, CustomMixture):
            score, refit = _ANY_SCORE, _ANY_FIT
        if step.kind == "M":
            return _BEADS if self.history.model == "tours" else refit
        if step.kind != "E":
            return ""
        price = " + λ_{k} w_{i}" if step.model.hard else " exp(−λ_{k} w_{i})"
        formula = score + (price if step.constraints.limits else "")
        if isinstance(step.mixture, CompactMixture):
            formula += f", T = {step.mixture.temperature:g}"
        return formula


def escape_verdict(history: History) -> str:
    """A sentence on the last of a run's attempts to leave its local maximum."""
    marks = [index for index, step in enumerate(history) if step.kind in ("split", "undo")]
    made = sum(history[index].kind == "split" for index in marks)
    if not made or made < history[0].model.options.escapes:
        return "No further merge and split was tried: there was no move or no time left."
    kind = "minimum" if history.model == "kmeans" else "maximum"
    if history[marks[-1]].kind == "undo":
        return f"That merge and split led to no better local {kind}, so it is undone."
    before = history[marks[-1] - 1]
    *_, after = takewhile(lambda step: step.labels is None, history[marks[-1] :])
    measure, factor = ("inertia", -1) if history.model == "kmeans" else ("objective", 1)
    figures = (number(factor * step.objective).replace("-", "−") for step in (after, before))
    return f"A merge and split led to a better local {kind}: {measure} {' against '.join(figures)}."


def compare_ends(own: History, other: History, name: str) -> str:
    """A sentence on how ``own`` ends beside ``other``, a run of the same job that has this name."""
    sizes = [len(history[-1].counts) for history in (own, other)]
    if sizes[0] != sizes[1]:
        territories = count(sizes[0], "territory", "territories")
        return f"This run has {territories} and {name} has {sizes[1]:,}, so they do not compare."
    if variant(own) in ("compact", "tours"):
        return _compare_territories(own, other, name)
    ours, theirs = own[-1].objective, other[-1].objective
    kind, margin, measure, factor = "maximum", 1e-4 * len(own.points), "objective", 1
    if own.model == "kmeans":
        kind, margin, measure, factor = "minimum", 1e-4 * abs(theirs), "inertia", -1
    if abs(ours - theirs) <= margin:
        return f"EM reaches as good a local {kind} as {name}."
    figures = f"{measure} {number(factor * ours)} against {number(factor * theirs)}".replace(
        "-", "−"
    )
    verdict = "better" if ours > theirs else "worse"
    return f"EM reaches a {verdict} local {kind} than {name}: {figures}."


def _compare_territories(own: History, other: History, name: str) -> str:
    """For models that change their objective as they go, so that two runs' do not compare."""
    labels = (history.memberships(-1, top=1)[0][:, 0] for history in (own, other))
    if not (n_stops := int(disagreement(*labels).sum())):
        return f"EM reaches the same territories as {name}."
    words = f"EM reaches another local maximum than {name}"
    words += f": the territories differ in {count(n_stops, 'stop')}"
    ours, theirs = tours_at(own, -1), tours_at(other, -1)
    if ours is None or theirs is None:
        return f"{words}. Plan the routes to see what they are worth."
    change = ours.lengths.sum() / theirs.lengths.sum() - 1
    return f"{words}, and the rings are {abs(change):.1%} {'longer' if change > 0 else 'shorter'}."


def _prices(step: Step, nouns: Nouns) -> list[str]:
    """A clause each for the territories that an upper and a lower bound hold.

    Among several limits, it names those that charge.
    """
    limits = step.constraints.limits
    signs = np.array([sign(limit) for limit in limits])
    clauses, prices = [], signs[:, None] * step.prices
    for held, kind, effect in (
        (prices > 0, "full", f"turns {nouns.stops} away from"),
        (prices < 0, "short", f"draws {nouns.stops} to"),
    ):
        which = np.flatnonzero(held.any(axis=0)) + 1
        names = dict.fromkeys(limits[row].name for row in np.flatnonzero(held.any(axis=1)))
        price = "a price" if len(limits) == 1 else f"a price ({listing(names, most=3)})"
        if len(which) == 1:
            clauses.append(f"{price} {effect} {kind} {nouns.territory} {which[0]}")
        elif len(which):
            clauses.append(f"{price} {effect} {len(which):,} {kind} {nouns.territories}")
    return clauses
