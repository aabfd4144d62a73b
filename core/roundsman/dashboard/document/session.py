"""A browser tab's history of documents, for Undo, and the files that it has put aside."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from roundsman._support.phrases import count, listing
from roundsman.dashboard.document import Document
from roundsman.dashboard.document.table import Source, Table
from roundsman.planning.plan import Plan
from roundsman.samples import FIRST_SAMPLE

MOST_STEPS = 50
MOST_SHELVED = 10
_STEPS_WITH_A_PLAN = 8  # further back, only a plan that was changed by hand is kept


class Step(NamedTuple):
    label: str  # to follow "Undo:"
    document: Document
    note: str = ""  # what the change did besides the obvious


def _opening() -> list[Step]:
    table = Table(Source.of_sample(FIRST_SAMPLE))
    return [Step("", Document(table).carried_to(table)[0])]


@dataclass
class Session:
    """One browser tab's work: the document, its undo history, and the files that were put aside."""

    steps: list[Step] = field(default_factory=_opening)
    position: int = 0  # those after it were undone
    shelf: list[Document] = field(default_factory=list)  # each file as it was left; newest last
    other_table: Source | None = None  # what Compare works on in place of the stops
    last_plan: Plan | None = None  # shown last, even if the job has changed since

    @property
    def document(self) -> Document:
        return self.steps[self.position].document

    def change(self, label: str, document: Document, note: str = "") -> None:
        """Take a step. It says so if that costs a lock, a waiver or the moves by hand."""
        before = self.document
        document, stale = document.without_stale(before)
        note = f"{note} {stale}".strip()
        if lost := _moves_lost(before, document):
            note += f" That plans afresh, without your {count(lost, 'move')} by hand."
        step = Step(label, document, note.strip())
        self.steps = [*self.steps[: self.position + 1], step][-MOST_STEPS:]
        for place, old in enumerate(self.steps[:-_STEPS_WITH_A_PLAN]):  # to save memory
            if old.document.result and not old.document.result.moves:
                self.steps[place] = old._replace(document=replace(old.document, result=None))
        self._arrive(len(self.steps) - 1, before)

    def undo(self) -> None:
        self._arrive(max(self.position - 1, 0), self.document)

    def redo(self) -> None:
        self._arrive(min(self.position + 1, len(self.steps) - 1), self.document)

    def record(self, document: Document) -> None:
        """Keep the document with what the search found. The user changed nothing, so no step."""
        self.steps[self.position] = self.steps[self.position]._replace(document=document)

    def update(self, changes: Mapping[str, Any]) -> None:
        """Change settings, as one step."""
        verb = "clear" if all(value is None for value in changes.values()) else "set"
        names = listing(name.replace("_", " ") for name in changes)
        self.change(f"{verb} {names}", self.document.with_settings(changes))

    def let_go(self) -> None:
        """Plan afresh, holding to no earlier plan."""
        self.change("plan afresh", self.document.let_go().with_settings({"keep": None}))

    def drop_moves(self) -> None:
        """Go back to the plan that the search found: from the history, or by searching again."""
        earlier, key = (step.document.result for step in reversed(self.steps)), self.document.key()
        found = next((r for r in earlier if r and r.key == key and not r.moves), None)
        self.change("drop the moves by hand", replace(self.document, result=found))

    def open(self, source: Source, sheet: str | None = None) -> None:
        """Turn to a file or one of its sheets: as it was left, or else with the user's settings."""
        label = f"open {sheet or source.name}"
        for document in reversed(self.documents()):
            table = document.table
            if table.source.token == source.token and sheet in (None, table.tab):
                self.change(label, document)
                return
        self.change(label, *self.document.carried_to(Table(source, sheet)))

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
        shelved = [each for each in (*self.shelf, left) if not _same_file(each, self.document)]
        self.shelf = shelved[-MOST_SHELVED:]


def _same_file(first: Document, second: Document) -> bool:
    a, b = first.table, second.table
    return (a.source.token, a.sheet) == (b.source.token, b.sheet)


def _moves_lost(before: Document, after: Document) -> int:
    """How many moves by hand a change drops. It drops none if the moved plan is now held."""
    if not (_same_file(before, after) and before.moves) or after.moves:
        return 0
    same_job = after.table is before.table and after.choices() == before.choices()
    held = "keep" in after.set_by("plan") and after.chosen["keep"] is not before.chosen.get("keep")
    return 0 if same_job or held else before.moves
