"""One browser tab's work: the document, its undo history, and the files that were put aside."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from roundsman._support.phrases import count, listing
from roundsman.dashboard.document.document import Document, Result
from roundsman.dashboard.document.table import Source, Table
from roundsman.planning.plan import Plan
from roundsman.samples import FIRST_SAMPLE

MOST_STEPS = 50
MOST_SHELVED = 10
_STEPS_WITH_A_PLAN = 8  # further back, only a plan that was changed by hand is kept
_BY_ID_NAMES = {"matrix": "road distances", "times": "driving times", "keep": "plan to keep"}


class Step(NamedTuple):
    label: str  # to follow "Undo:"
    document: Document
    note: str = ""  # what the change did besides the obvious


def _opening() -> list[Step]:
    table = Table(Source.of_sample(FIRST_SAMPLE))
    return [Step("", Document(table).carried_to(table)[0])]


@dataclass
class Session:
    steps: list[Step] = field(default_factory=_opening)
    position: int = 0  # those after it were undone
    shelf: list[Document] = field(default_factory=list)  # each file as it was left; newest last
    other_table: Source | None = None  # what Compare works on in place of the stops
    last_plan: Plan | None = None  # shown last, even if the job has changed since

    @property
    def document(self) -> Document:
        return self.steps[self.position].document

    @property
    def values(self) -> Mapping[str, Any]:
        return self.document.values

    def change(self, label: str, document: Document, note: str = "") -> None:
        """Take a step. It says so if that costs a lock, a waiver or the moves by hand."""
        before = self.document
        document, stale = document.without_stale(before)
        note = f"{note} {stale}".strip()
        if lost := _moves_lost(before, document):
            note += f" That plans afresh, without your {count(lost, 'move')} by hand."
        step = Step(label, document, note.strip())
        self.steps = [*self.steps[: self.position + 1], step][-MOST_STEPS:]
        self.steps[:-_STEPS_WITH_A_PLAN] = map(_lightened, self.steps[:-_STEPS_WITH_A_PLAN])
        self._arrive(len(self.steps) - 1, before)

    def undo(self) -> None:
        self._arrive(max(self.position - 1, 0), self.document)

    def redo(self) -> None:
        self._arrive(min(self.position + 1, len(self.steps) - 1), self.document)

    def record(self, result: Result) -> None:
        """Keep what the search found for the document. The user changed nothing, so no step."""
        step = self.steps[self.position]
        self.steps[self.position] = step._replace(document=replace(step.document, result=result))

    def update(self, changes: Mapping[str, Any]) -> None:
        self.change(describe_change(changes), self.document.with_settings(changes))

    def open(self, source: Source, sheet: str | None = None) -> None:
        """Turn to a file or one of its sheets: as it was left, or else with the user's settings."""
        label = f"open {sheet or source.name}"
        for document in reversed(self.documents()):
            table = document.table
            if table.source.token == source.token and sheet in (None, table.tab):
                self.change(label, document)
                return
        before = self.document
        document, left = before.carried_to(Table(source, sheet))
        document, note = document.without_rules_on(before)
        if left:
            names = listing(_BY_ID_NAMES[name] for name in left)
            note += f" The {names} stayed with {before.table.source.name}."
        self.change(label, document, note)

    def take_in(self, earlier: "Session") -> None:
        """Turn to another session's document. The files that it had put aside come along."""
        own = self.documents()
        others = [each for each in earlier.shelf if not any(_same_file(each, o) for o in own)]
        self.shelf = [*others, *self.shelf]
        self.other_table = earlier.other_table or self.other_table
        self.change(f"reopen {earlier.document.table.source.name}", earlier.document)

    def documents(self) -> list[Document]:
        """The shelf, then the one that is showing."""
        return [*self.shelf, self.document]

    def _arrive(self, position: int, left: Document) -> None:
        self.position = position
        others = [each for each in self.shelf if not _same_file(each, left)]
        shelved = [each for each in (*others, left) if not _same_file(each, self.document)]
        self.shelf = shelved[-MOST_SHELVED:]


def describe_change(changes: Mapping[str, Any]) -> str:
    cleared = all(value is None for value in changes.values())
    return f"{'clear' if cleared else 'set'} {listing(name.replace('_', ' ') for name in changes)}"


def _same_file(first: Document, second: Document) -> bool:
    a, b = first.table, second.table
    return (a.source.token, a.sheet) == (b.source.token, b.sheet)


def _moves_lost(before: Document, after: Document) -> int:
    """None are, if the job is as it was or if the plan with the moves is what is now held."""
    if not (_same_file(before, after) and before.moves) or after.moves:
        return 0
    same_job = after.table is before.table and after.choices() == before.choices()
    held = "keep" in after.set_by("plan") and after.chosen["keep"] is not before.chosen.get("keep")
    return 0 if same_job or held else before.moves


def _lightened(step: Step) -> Step:
    result = step.document.result
    if result is None or result.moves:
        return step
    return step._replace(document=replace(step.document, result=None))
