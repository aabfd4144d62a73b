"""Changes to a job that has no plan. One is offered only once it has been planned, as offered."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from roundsman._support.phrases import listing, rounded_up
from roundsman.advice.adjustable_limits import (
    ANY,
    AdjustableLimit,
    fleet_sizes,
    rule_limits,
    vehicle_limits,
)
from roundsman.advice.trials import CONTIGUOUS, Outcome, Trials, is_refused
from roundsman.errors import InputError, Remedy
from roundsman.model.constraints import BALANCE, CAPACITY
from roundsman.model.problem import Job
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe
from roundsman.rules.conflicts import ConflictError, title
from roundsman.rules.rulebook import split_sources
from roundsman.rules.tokens import Line
from roundsman.settings import Settings

_MOST_RULES = 3  # of those to blame, that are loosened or dropped
_MOST_REMEDIES = 5
_STEPS_PAST_COUNTING = (0, 1, 3, 9)
_MOST_HALVINGS = 11
_CLOSE_ENOUGH = 0.01

log = logging.getLogger(__name__)


def remedied(settings: Settings, remedy: Remedy, encoding: str | None = None) -> Settings:
    """The settings with the remedy applied.

    Args:
        settings: Those of the job that had no plan.
        remedy: One of the error's ``remedies``.
        encoding: That of the rule files, which are read and are left as they are.
    """
    rules = settings.rules
    if remedy.lines:
        sources = split_sources(rules, encoding)
        rules = tuple(remedy.rewritten(s.text) if isinstance(s, Line) else s for s in sources)
    return replace(settings, rules=rules, **remedy.settings)


def find_remedies(
    job: Job, blamed: Sequence[str], lines: Mapping[str, Line], trials: Trials
) -> list[Remedy]:
    """Remedies for a job that fails under the ``blamed`` rules; ``lines`` are its rules by name."""
    search = _Search(job, trials)
    names = sorted(blamed, key=lambda name: name == CAPACITY)[:_MOST_RULES]
    # What takes the fewest attempts is tried first, in case the allowance runs out.
    slow = bool(job.rules.trip_rules)  # a search that asks Python would outlast the allowance
    contradictory = len(blamed) > 1 and lines.keys() >= set(blamed)  # the lines want mending
    last_resort = [] if job.leave_out or slow or contradictory else [search.tried(_LEAVE_OUT)]
    fleets = [search.counted_up(limit) for limit in fleet_sizes(job)]
    switches = [search.tried(remedy) for remedy in _switches(job, blamed)]
    limits = {name: [*rule_limits(job, name, lines), *vehicle_limits(job, name)] for name in names}
    looser = {name: [search.bisected(limit) for limit in limits[name]] for name in names}
    # One of several contradictions cannot be loosened away, and its line is then dropped too.
    droppable = [name for name in blamed if name in lines and not any(looser.get(name, ()))]
    dropped = {r.label: r for name in droppable[:_MOST_RULES] if (r := search.dropped(name, lines))}
    found = [*fleets, *(each for own in looser.values() for each in own), *switches]
    found += dropped.values()
    return [*list(filter(None, found))[:_MOST_REMEDIES], *filter(None, last_resort)]


_LEAVE_OUT = Remedy("the stops that do not fit left out", {"leave_out": True})


def _switches(job: Job, blamed: Sequence[str]) -> Iterator[Remedy]:
    if job.settings.territories is not None:
        yield Remedy("the number of territories left open", {"territories": None})
    if job.kept is not None:
        yield Remedy("the earlier plan let go", {"keep": None})
    if BALANCE in blamed:
        yield Remedy("no balance", {"balance": None})
    if CONTIGUOUS in blamed:
        yield Remedy("territories that need not be one piece", {"contiguous": False})


class _Search:
    def __init__(self, job: Job, trials: Trials) -> None:
        self.job, self.trials = job, trials
        # Read once, so that a Python file is not run again for each trial.
        sources = split_sources(job.settings.rules, job.stops.dialect.encoding)
        rules = tuple(source.text if isinstance(source, Line) else source for source in sources)
        self.settings = replace(job.settings, rules=rules)

    def tried(self, remedy: Remedy) -> Remedy | None:
        return remedy if _works(self._attempt(self._described(remedy))) else None

    def dropped(self, name: str, lines: Mapping[str, Line]) -> Remedy | None:
        """This rule's line dropped, and one more for each contradiction that then remains."""
        gone = {name}
        while True:
            own = {rule: line.text for rule, line in lines.items() if rule in gone}
            label = f"{listing(map(title, own), most=20)} dropped"
            remedy = Remedy(label, lines={text: f"# {text}" for text in own.values()})
            outcome = self._attempt(self._described(remedy))
            if not isinstance(outcome, ConflictError):
                return remedy if _works(outcome) else None
            others = [[n for n in each if n in lines.keys() - gone] for each in outcome.conflicts]
            if not all(others):
                return None
            gone |= {each[-1] for each in others}

    def counted_up(self, limit: AdjustableLimit) -> Remedy | None:
        """A small whole number that works, from the least that counting does not rule out."""
        least = self._least_not_refused(limit)
        if least is None:
            return None
        fails = least - 1
        for value in (least + step for step in _STEPS_PAST_COUNTING):
            outcome = self._at(limit, value)
            if _works(outcome):
                return self._narrowed(limit, fails, value, outcome)
            if outcome is None:
                break
            fails = value
        return None

    def bisected(self, limit: AdjustableLimit) -> Remedy | None:
        """A value near the tightest that works, if the loosest does."""
        loosest = _typable(limit, limit.loosest)
        if loosest <= limit.value or not _works(outcome := self._at(limit, loosest)):
            return None
        least = self._least_not_refused(limit) if limit.whole else None
        return self._narrowed(limit, limit.value if least is None else least - 1, loosest, outcome)

    def _narrowed(
        self, limit: AdjustableLimit, fails: float, works: float, outcome: Outcome
    ) -> Remedy | None:
        """Bisection, in which a plan that was found shows how little it really needs."""
        ceiling = works  # a plan is known at this value, though it may not have been tried
        for _ in range(_MOST_HALVINGS):
            if isinstance(outcome, Plan) and outcome.trips and limit.needed is not None:
                ceiling = min(ceiling, _typable(limit, limit.needed(outcome)))
            middle = (fails + ceiling) / 2
            middle = float(math.floor(middle)) if limit.whole else rounded_up(middle)
            close = not limit.whole and ceiling - fails < _CLOSE_ENOUGH * abs(ceiling)
            if close or not fails < middle < ceiling:
                break
            if works >= limit.loosest > ceiling:  # first make sure of something worth offering
                middle = ceiling
            if (outcome := self._at(limit, middle)) is None:
                break
            fails, works = (fails, middle) if _works(outcome) else (middle, works)
            ceiling = min(ceiling, works) if ceiling > fails else works
        if limit.value < ceiling < works and _works(self._at(limit, ceiling)):
            works = ceiling
        return limit.remedy(works) if works < limit.loosest or works < ANY else None

    def _least_not_refused(self, limit: AdjustableLimit) -> float | None:
        def refused(value: float) -> bool:
            job = self._job_at(limit, value)
            return job is None or is_refused(job)

        fails, step = math.floor(limit.value), 1
        while refused(fails + step):
            if fails + step >= limit.loosest:
                return None
            fails, step = fails + step, 2 * step
        passes = fails + step
        while passes - fails > 1:
            middle = (fails + passes) // 2
            fails, passes = (middle, passes) if refused(middle) else (fails, middle)
        return float(passes)

    def _at(self, limit: AdjustableLimit, value: float) -> Outcome:
        return self._attempt(self._job_at(limit, value))

    def _job_at(self, limit: AdjustableLimit, value: float) -> Job | None:
        return limit.job(value) if limit.job else self._described(limit.remedy(value))

    def _attempt(self, job: Job | None) -> Outcome:
        return None if job is None else self.trials.attempt(job)

    def _described(self, remedy: Remedy) -> Job | None:
        if self.trials.are_over(self.job):
            return None
        try:
            return describe(self.job.stops, remedied(self.settings, remedy))
        except InputError as error:
            log.info("No plan was tried with %s. %s", remedy.label, error)
            return None


def _works(outcome: Outcome) -> bool:
    return isinstance(outcome, Plan) and bool(outcome.trips)


def _typable(limit: AdjustableLimit, value: float) -> float:
    return float(math.ceil(value - 1e-9)) if limit.whole else rounded_up(value)
