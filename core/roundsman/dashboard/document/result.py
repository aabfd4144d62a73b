"""A plan that belongs to a document: searched for, opened with a project, or changed by hand."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from roundsman.errors import InputError
from roundsman.model.problem import Job
from roundsman.planning.plan import Plan
from roundsman.project.saved_results import results_from_dict, results_to_dict
from roundsman.territories.result import Territories


class Found(NamedTuple):
    territories: Territories | None = None
    plan: Plan | None = None


class Result:
    """Held as objects or as saved bytes. Each is made from the other when it is first needed."""

    def __init__(self, key: str, contents: tuple[Job, Found] | bytes, moves: int = 0) -> None:
        self.key = key  # of the job that it belongs to
        self.moves = moves  # made by hand since the search
        self._saved = contents if isinstance(contents, bytes) else None
        self._open = None if isinstance(contents, bytes) else contents

    @classmethod
    def of(
        cls, key: str, plan: Plan, territories: Territories | None = None, moves: int = 0
    ) -> "Result":
        return cls(key, (plan.problem, Found(territories or plan.territories, plan)), moves)

    def found(self, job: Callable[[], Job]) -> Found:
        """A saved plan is judged afresh. One that no longer fits its job is planned again."""
        if self._open is None and self._saved is not None:
            with suppress(InputError):
                problem = job()
                self._open = problem, Found(*results_from_dict(json.loads(self._saved), problem))
        return self._open[1] if self._open else Found()

    def to_bytes(self) -> bytes:
        if self._saved is None and self._open is not None:
            problem, found = self._open
            self._saved = json.dumps(results_to_dict(problem, *found)).encode()
        return self._saved or b""
