"""Why a job has no plan, and the nearest jobs that have one.

A remedy is offered only once it has been planned, as offered.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeGuard

from roundsman._support import clock
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.advice import remedies
from roundsman.advice.effects import obeying_only, rule_names
from roundsman.advice.remedies import AdjustableLimit
from roundsman.errors import InputError, NoPlanError, Remedy
from roundsman.model.constraints import CAPACITY
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import budget_seconds, make_plan, make_territories
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import describe, rulebook_of
from roundsman.preparation.refusals import refuse_impossible
from roundsman.routing.touring import members
from roundsman.rules.conflicts import ConflictError, name_conflict, smallest_conflict, title
from roundsman.rules.parser import Line
from roundsman.rules.rulebook import as_lines, split_sources

Outcome = Plan | NoPlanError | None  # None if it could not be tried

_STAGE = "No plan yet: looking for what would work"
_LEAST_SECONDS, _MOST_SECONDS = 2.0, 10.0  # for the blame
_TOO_MANY_TO_BLAME = 4  # without a proof: the trials then ran out before they narrowed it down
_FOR_REMEDIES = 2  # times as long
_COUNTED_ITERATIONS = 2_000
_SUCCESS_SHARE = 0.15  # of a trial's time: what one that finds a plan is charged, when counting
_MOST_RULES = 3  # of those to blame, that are loosened or dropped
_MOST_REMEDIES = 5
_MOST_DOUBLINGS, _MOST_HALVINGS = 16, 11
_MOST_MISSES = 4  # values of one limit that give neither a plan nor a proof, before any that works
_CLOSE_ENOUGH = 0.01  # of a limit that need not be a whole number

_log = logging.getLogger(__name__)


def explain_failure(
    problem: Job, error: NoPlanError, progress: Progress | None = None
) -> NoPlanError:
    """``error`` with the rules that are to blame, and changes that were tried and gave a plan.

    It plans variations of the job for a few seconds, and says only what those showed.

    Args:
        problem: The job that has no plan.
        error: What planning it raised.
        progress: Can stop the trials.
    """
    seconds, everything = _seconds(problem, error), rule_names(problem)
    trials = _Trials(problem, seconds, progress or Progress())
    names, proved = trials.blame(error)
    sentences = [error.reason]
    if not isinstance(error, ConflictError) and len(everything) > 1 and names:
        already_named = [rule for rule in everything if rule in error.reason]
        if proved and (len(names) > 1 or already_named != names):
            sentences.insert(0, name_conflict(names))
        elif not proved and len(names) < min(len(everything), _TOO_MANY_TO_BLAME):
            sentences.append(f"The trouble seems to lie with {listing(map(title, names), 20)}.")
    entries = rulebook_of(problem.stops, problem.settings).entries
    lines = {entry.name: entry.source for entry in entries if isinstance(entry.source, Line)}
    trials.seconds_left = _FOR_REMEDIES * seconds
    found = trials.find_remedies(names, lines)
    if places := [_place(line) for name, line in lines.items() if name in names]:
        sentences.append(f"See {listing(places, most=20)}.")
    reason = " ".join(sentences)
    if proved:
        return ConflictError(reason, names, found, getattr(error, "conflicts", ()))
    return NoPlanError(reason, error.proved, found)


def _seconds(problem: Job, error: NoPlanError) -> float:
    if error.proved:
        return _LEAST_SECONDS
    if problem.settings.seconds is not None and problem.settings.iterations is None:
        return max(0.4, 0.02 * problem.settings.seconds)  # the user's own budget is spent
    return min(max(_LEAST_SECONDS, budget_seconds(problem) or 0), _MOST_SECONDS)


def _place(line: Line) -> str:
    return f"line {line.number}" + f" of {line.source}" * (line.source != Line("").source)


class _Trials:
    """Quick attempts at variations of a job, for as long as an allowance of seconds lasts.

    A job that counts iterations is charged by its size, so that its advice is repeatable.
    """

    def __init__(self, job: Job, seconds: float, progress: Progress) -> None:
        self.job, self.seconds_left, self.progress = job, seconds, progress
        self.seconds_each = 0.25 + len(job.stops) / 5000
        # Read once, so that a Python file is not run again for each trial.
        sources = split_sources(job.settings.rules, job.stops.dialect.encoding)
        self.rules = [as_lines(each.text) if isinstance(each, Line) else each for each in sources]

    def blame(self, error: NoPlanError) -> tuple[list[str], bool]:
        """The fewest rules with which there is still no plan, and whether that is proved."""
        if isinstance(error, ConflictError):
            return list(error.names), True
        everything = rule_names(self.job)
        outcomes: dict[frozenset[str], Outcome] = {frozenset(everything): error}

        def fails(names: list[str], provably: bool = error.proved) -> bool:
            if frozenset(names) not in outcomes:
                outcomes[frozenset(names)] = self._attempt(obeying_only(self.job, names))
            found = outcomes[frozenset(names)]
            return isinstance(found, NoPlanError) and (found.proved or not provably)

        names = smallest_conflict(everything, fails, tries=30)
        return names, fails(names, provably=True)

    def find_remedies(self, blamed: Sequence[str], lines: Mapping[str, Line]) -> list[Remedy]:
        """For a job that fails under the ``blamed`` rules. ``lines`` are its rules by name."""
        job, looser = self.job, dict[str, list[Remedy | None]]()
        # What takes the fewest attempts is tried first, in case the allowance runs out.
        slow = bool(job.rules.trip_rules)  # a search that asks Python would outlast the allowance
        contradictory = len(blamed) > 1 and lines.keys() >= set(blamed)  # the lines want mending
        useless = job.leave_out or slow or contradictory
        last_resort = [] if useless else [self._tried(remedies.LEAVE_OUT)]
        fleets = [self._loosened(limit) for limit in remedies.fleet_sizes(job)]
        switches = [self._tried(remedy) for remedy in remedies.switches(job, blamed)]
        for name in sorted(blamed, key=lambda name: name == CAPACITY)[:_MOST_RULES]:
            own = remedies.rule_limits(job, name, lines.get(name))
            looser[name] = [*map(self._loosened, (*own, *remedies.vehicle_limits(job, name)))]
        # One of several contradictions cannot be loosened away, and its line is then dropped too.
        droppable = [name for name in blamed if name in lines and not any(looser.get(name, ()))]
        dropped = filter(None, (self._dropped(name, lines) for name in droppable[:_MOST_RULES]))
        found = [*fleets, *(each for own in looser.values() for each in own), *switches]
        found += {remedy.label: remedy for remedy in dropped}.values()
        return [*list(filter(None, found))[:_MOST_REMEDIES], *filter(None, last_resort)]

    def _tried(self, remedy: Remedy) -> Remedy | None:
        return remedy if _works(self._attempt_with(remedy)) else None

    def _dropped(self, name: str, lines: Mapping[str, Line]) -> Remedy | None:
        """This rule's line dropped, and one more for each contradiction that then remains."""
        gone = {name}
        while True:
            own = {rule: line.text for rule, line in lines.items() if rule in gone}
            label = f"{listing(map(title, own), most=20)} dropped"
            remedy = Remedy(label, lines={text: f"# {text}" for text in own.values()})
            outcome = self._attempt_with(remedy)
            if not isinstance(outcome, ConflictError):
                return remedy if _works(outcome) else None
            others = [[n for n in each if n in lines.keys() - gone] for each in outcome.conflicts]
            if not all(others):
                return None
            gone |= {each[-1] for each in others}

    def _loosened(self, limit: AdjustableLimit) -> Remedy | None:
        """A value near the tightest that works. Steps double until one does, and then halve."""
        fails, step, misses = limit.value, limit.step or abs(limit.value) / 2 or 1.0, 0
        for doublings in range(_MOST_DOUBLINGS):
            value = limit.typable(min(fails + step * 2**doublings, limit.loosest))
            outcome = self._attempt_at(limit, value) if value > fails else None
            if _works(outcome):
                return limit.remedy(self._bisected(limit, fails, value, outcome))
            misses += isinstance(outcome, NoPlanError) and not outcome.proved
            if outcome is None or misses == _MOST_MISSES:
                break
            fails = value
        return None

    def _bisected(self, limit: AdjustableLimit, fails: float, works: float, plan: Plan) -> float:
        """Bisection, and then a trial of just what the last plan that was found needs."""
        for _ in range(_MOST_HALVINGS):
            middle = limit.typable((fails + works) / 2)
            close = not limit.whole and works - fails < _CLOSE_ENOUGH * abs(works)
            if close or middle >= works or (outcome := self._attempt_at(limit, middle)) is None:
                break
            if _works(outcome):
                works, plan = middle, outcome
            else:
                fails = middle
        needed = limit.typable(limit.needed(plan)) if limit.needed else works
        return needed if needed < works and _works(self._attempt_at(limit, needed)) else works

    def _attempt_at(self, limit: AdjustableLimit, value: float) -> Outcome:
        if limit.job:
            return self._attempt(limit.job(value))
        return self._attempt_with(limit.remedy(value))

    def _attempt_with(self, remedy: Remedy) -> Outcome:
        if self._are_over():
            return None
        rules = tuple(remedy.rewritten(r) if isinstance(r, str) else r for r in self.rules)
        try:
            settings = replace(self.job.settings, rules=rules, **remedy.settings)
            job = describe(self.job.stops, settings, travel=self.job.travel)
        except InputError as error:
            _log.info("No plan was tried with %s. %s", remedy.label, error)
            return None
        return self._attempt(job)

    def _are_over(self) -> bool:
        return self.seconds_left < self.seconds_each or self.progress.stopping

    def _attempt(self, job: Job) -> Outcome:
        """Any legal plan, or why there was none."""
        if self._are_over():
            return None
        counted = job.settings.iterations is not None
        seconds, iterations = (None, _COUNTED_ITERATIONS) if counted else (self.seconds_each, None)
        quick = job.with_options(seconds=seconds, iterations=iterations, restarts=1)
        started, share = clock.now(), 0.02
        try:
            refuse_impossible(quick)
            share = 1.0
            plan = _any_plan(quick, self.progress.aside(_STAGE))
            share = _SUCCESS_SHARE
        except NoPlanError as error:
            return error
        except InputError as error:  # say, a Python rule that was written for one K only
            _log.info("A variation of the job could not be tried. %s", error)
            return None
        finally:
            self.seconds_left -= share * self.seconds_each if counted else clock.now() - started
        return plan


def _any_plan(problem: Job, hurry: Progress) -> Plan:
    """Where no order of the stops is illegal, legal territories are a legal plan.

    Advice then need not wait for the route search to be compiled, or for it to ask Python rules.
    """
    ordered = problem.fleet.limits_driving or problem.may_wait or problem.travel.has_closed_legs
    if ordered or problem.pickup is not None or problem.even_minutes or problem.optional.any():
        return make_plan(problem, progress=hurry)
    try:
        territories = make_territories(problem, hurry)
    except NoPlanError as error:
        if error.proved or problem.rules.trip_rules:
            raise
        return make_plan(problem, progress=hurry)
    trips = zip(territories.vehicles, members(territories.labels, len(territories)), strict=True)
    plan = judge(problem, [Route(vehicle, stops) for vehicle, stops in trips])
    if not plan.legal:
        raise NoPlanError(plan.faults[0].message, proved=False)
    return plan


def _works(outcome: Outcome) -> TypeGuard[Plan]:
    return isinstance(outcome, Plan) and bool(outcome.trips)
