"""A name, a sentence and a formula for each step."""

from dataclasses import dataclass

import numpy as np

from roundsman._support.phrases import count, number
from roundsman.mixture.history import History
from roundsman.mixture.step import Step
from roundsman.player.frames import Frames

_WITHOUT_A_NOTE = {
    "round": "Each stop is given wholly to one territory, within every limit.",
    "refresh": "Each stop's share of its trip's length is measured again on real tours.",
    "ban": "Stops that broke a rule are banned from their territories, and EM goes on.",
    "route": "The route search orders each trip, and moves a stop where that pays.",
}


@dataclass(frozen=True)
class Narrator:
    history: History
    frames: Frames
    unit: str  # of the map
    sampled: bool  # then the frames do not cover all stops, and nothing is counted from them

    def describe(self, index: int, before: int | None) -> dict[str, object]:
        """``before`` is the step shown last, which need not be the history's previous one."""
        step = self.history[index]
        name = step.kind.title()
        if step.kind in ("E", "M"):
            name += f"-step {step.iteration + (step.kind == 'E')}"
        return {
            "kind": step.kind,
            "name": name,
            "sentence": self._sentence(index, before),
            "formula": self._formula(step),
        }

    @property
    def _hard(self) -> bool:
        return self.history.model == "kmeans"

    def _sentence(self, index: int, before: int | None) -> str:
        step = self.history[index]
        if step.kind == "start":
            means = count(len(step.counts), "starting mean")
            return f"EM begins from a guess: {means}, and no stop in any territory yet."
        if step.kind == "E":
            return self._e_step_sentence(index, before)
        if step.kind == "M":
            return self._m_step_sentence(index)
        return step.note or _WITHOUT_A_NOTE.get(step.kind, "")

    def _e_step_sentence(self, index: int, before: int | None) -> str:
        step, changed = self.history[index], self._changed(index, before)
        if self._hard:
            what = "Each stop joins its nearest mean"
        else:
            what = "Each stop is shared among the territories by how well they explain it"
        facts = []
        if changed is not None:
            facts.append(f"{count(changed, 'stop') if changed else 'no stop'} changed sides")
        elif not (self._hard or self.sampled):
            facts.append(f"{self.frames.torn(index):,} are torn between two or more")
        facts += _prices(step)
        if index == self._end_of_em:
            what = "EM has converged" if self.history.converged else "EM stops before converging"
        return f"{what}: {', and '.join(facts)}." if facts else f"{what}."

    def _m_step_sentence(self, index: int) -> str:
        step, previous = self.history[index], self.history[index - 1]
        moves = np.linalg.norm((step.mixture.means - previous.mixture.means)[:, :2], axis=1)
        farthest = int(moves.argmax())
        gain = number(float(f"{abs(step.objective - previous.objective):.3g}"))
        moved = f"mean {farthest + 1} moves farthest, by {self._length(float(moves[farthest]))}"
        if self._hard:
            what, result = "Each mean goes to the centre of its stops", f"inertia falls by {gain}"
        else:
            what, result = "Each ellipse is refitted to its stops", f"objective rises by {gain}"
        return f"{what}: {moved}, and the {result}."

    def _length(self, length: float) -> str:
        in_metres = self.unit == "km" and length < 1
        length, unit = (length * 1000, "m") if in_metres else (length, self.unit)
        return f"{number(float(f'{length:.2g}'))} {unit}".strip()

    def _changed(self, index: int, before: int | None) -> int | None:
        earlier = None if before is None or self.sampled else self.frames.likeliest(before)
        return None if earlier is None else int((earlier != self.frames.likeliest(index)).sum())

    @property
    def _end_of_em(self) -> int:
        """The last of EM's own steps. In a finished run that is an E-step."""
        backwards = reversed(range(len(self.history)))
        return next(index for index in backwards if self.history[index].kind in ("E", "M"))

    def _formula(self, step: Step) -> str:
        """Text in which ``_{…}`` is a subscript."""
        priced = bool(step.constraints.limits)
        if step.kind == "E" and self._hard:
            return "k(i) = argmin_{k} ‖x_{i} − μ_{k}‖²" + (" + λ_{k} w_{i}" if priced else "")
        if step.kind == "E":
            price = " exp(−λ_{k} w_{i})" if priced else ""
            return "q_{ik} ∝ φ_{k} N(x_{i} | μ_{k}, Σ_{k})" + price
        if step.kind == "M":
            return "μ_{k} = ∑_{i} q_{ik} x_{i} / ∑_{i} q_{ik}"
        return ""


def compare_ends(own: History, seeded: History) -> str:
    """Whether the user's starting means lead to another local maximum than the seeded ones."""
    ours, theirs = own[-1].objective, seeded[-1].objective
    if own.model == "kmeans":
        kind, margin, measure = "minimum", 1e-4 * abs(theirs), "inertia"
    else:
        kind, margin, measure = "maximum", 1e-4 * len(own.points), "objective"
    if abs(ours - theirs) <= margin:
        return f"From your means EM reaches as good a local {kind} as from the seeded start."
    sign = -1 if own.model == "kmeans" else 1
    figures = f"{measure} {number(sign * ours)} against {number(sign * theirs)}".replace("-", "−")
    verdict = "better" if ours > theirs else "worse"
    return f"Your means lead to a {verdict} local {kind} than the seeded start: {figures}."


def _prices(step: Step) -> list[str]:
    """A clause each for the territories that an upper and a lower bound hold."""
    clauses = []
    for held, kind, effect in (
        (step.prices > 0, "full", "turns stops away from"),
        (step.prices < 0, "short", "draws stops to"),
    ):
        which = np.flatnonzero(held.any(axis=0)) + 1
        if len(which) == 1:
            clauses.append(f"a price {effect} {kind} territory {which[0]}")
        elif len(which):
            clauses.append(f"a price {effect} {len(which):,} {kind} territories")
    return clauses
