"""The errors that reach users. Each message gives the numbers and the way out."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Remedy:
    """A change to a job with which a legal plan was found."""

    label: str  # to follow "with": ``7 vehicles``, ``a capacity of 545``
    settings: Mapping[str, Any] = field(default_factory=dict)  # new values of `Settings` fields
    lines: Mapping[str, str] = field(default_factory=dict)  # rule lines, each with its new text

    def rewritten(self, rules: str) -> str:
        """The text of some rules with this remedy's `lines` changed."""
        return re.sub(r"[^\r\n\ufeff]+", lambda line: self.lines.get(line[0], line[0]), rules)


@dataclass(frozen=True)
class Answer:
    """One way to settle a `Question`.

    Attributes:
        label: What a button says: ``It is when they close``.
        option: The same on the command line: ``--closes Until``.
        settings: New values of `Settings` fields.
        columns: New arguments of `read_stops`.
        needs: A setting whose value the user has to supply, such as ``speed``.
    """

    label: str
    option: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    needs: str | None = None


@dataclass(frozen=True)
class Question:
    """Something in the user's files that looks like a limit, and is neither in force nor waived.

    Attributes:
        about: The names that waive it, when they are added to the setting ``waive``.
        text: One plain question.
        answers: The ways to put it in force. Waiving is always possible besides.
    """

    about: tuple[str, ...]
    text: str
    answers: tuple[Answer, ...] = ()


class RoundsmanError(Exception):
    """Base of every error that is meant to be shown without a traceback."""


class InputError(RoundsmanError, ValueError):
    """A file, rule or option cannot be used as given."""


class QuestionError(InputError):
    """There is no plan until these ``questions`` are answered."""

    def __init__(self, questions: Sequence[Question]) -> None:
        super().__init__(questions)
        self.questions = tuple(questions)

    def __str__(self) -> str:
        return "\n".join(map(_with_options, self.questions))


def _with_options(question: Question) -> str:
    waiver = " ".join(f"--waive {shlex.quote(name)}" for name in question.about)
    ways = [f"{answer.label}: {answer.option}" for answer in question.answers]
    return "\n  ".join([question.text, *ways, f"Plan without it: {waiver}"])


class NoPlanError(RoundsmanError):
    """There is no legal plan.

    Args:
        reason: What is in the way, with the numbers.
        proved: Whether none exists. Otherwise none was found in the time.
        remedies: Changes to the job, each of which was tried by itself and gave a legal plan.
    """

    def __init__(self, reason: str, proved: bool, remedies: Sequence[Remedy] = ()) -> None:
        super().__init__(reason, proved)
        self.reason = reason
        self.proved = proved
        self.remedies = tuple(remedies)

    def __str__(self) -> str:
        verdict = "Proved impossible" if self.proved else "No legal plan was found in the time"
        ways = ", or ".join(f"with {remedy.label}" for remedy in self.remedies)
        return f"{verdict}. {self.reason}" + (f" A legal plan was found {ways}." if ways else "")


class ClusterError(InputError):
    """The Dask cluster cannot be used, or no longer can. A later run needs a new connection."""


class CancelledError(RoundsmanError):
    """The work was called off, and nobody waits for its result."""
