"""Why a job has no plan, and the nearest job that has one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from roundsman._support.phrases import listing, number
from roundsman.advice.adjustable_limits import adjustable_limits, nearest_value
from roundsman.advice.relaxing import obeying_only, rule_names
from roundsman.advice.trials import Trials
from roundsman.errors import NoPlanError
from roundsman.model.constraints import CAPACITY
from roundsman.model.problem import Job
from roundsman.planning.options import budget_seconds
from roundsman.planning.plan import Plan
from roundsman.rules.conflicts import ConflictError, name_conflict, title
from roundsman.rules.subsets import smallest_conflict

_LEAST_SECONDS, _MOST_SECONDS = 2.0, 10.0  # for the blame, and again for the remedies
_MOST_LIMITS = 2
_MOST_EXTRA_VEHICLES = 3


def explain_failure(problem: Job, error: NoPlanError) -> NoPlanError:
    """``error`` with the rules that are to blame, and values that were tried and gave a plan.

    It plans variations of the job for a few seconds, and says only what those showed.
    """
    seconds = _LEAST_SECONDS
    if not error.proved and problem.settings.seconds is not None:
        seconds = max(0.5, 0.025 * problem.settings.seconds)  # the user's own budget is spent
    elif not error.proved:
        seconds = min(max(seconds, budget_seconds(problem) or 0), _MOST_SECONDS)
    names, proved = _blame(problem, error, Trials(seconds))
    trials = Trials(seconds)
    sentences = [error.reason]
    if not isinstance(error, ConflictError) and len(rule_names(problem)) > 1 and names:
        if proved and (len(names) > 1 or not _is_named(names[0], error, problem)):
            sentences.insert(0, name_conflict(names))
        elif not proved and len(names) < len(rule_names(problem)):
            sentences.append(f"The trouble lies with {listing(map(title, names), most=20)}.")
    fleets = list(_more_vehicles(problem, trials))  # first, since it takes the fewest attempts
    if remedies := [*_looser_limits(problem, names, trials), *fleets]:
        sentences.append(f"A legal plan was found {', or '.join(remedies)}.")
    reason = " ".join(sentences)
    return ConflictError(reason, names) if proved else NoPlanError(reason, error.proved)


def _is_named(name: str, error: NoPlanError, problem: Job) -> bool:
    """Whether the error already speaks of this rule, and of no other."""
    return [rule for rule in rule_names(problem) if rule in error.reason] == [name]


def _blame(problem: Job, error: NoPlanError, trials: Trials) -> tuple[Sequence[str], bool]:
    """The fewest rules with which there is still no plan, and whether that is proved of them."""
    if isinstance(error, ConflictError):
        return error.names, True
    everything = rule_names(problem)
    outcomes: dict[frozenset[str], Plan | NoPlanError | None] = {frozenset(everything): error}

    def outcome(names: list[str]) -> Plan | NoPlanError | None:
        if frozenset(names) not in outcomes:
            outcomes[frozenset(names)] = trials.attempt(obeying_only(problem, names))
        return outcomes[frozenset(names)]

    def fails(names: list[str]) -> bool:
        found = outcome(names)
        return isinstance(found, NoPlanError) and (found.proved or not error.proved)

    names = smallest_conflict(everything, fails, tries=30)
    verdict = outcome(names)
    return names, isinstance(verdict, NoPlanError) and verdict.proved


def _looser_limits(problem: Job, names: Sequence[str], trials: Trials) -> Iterator[str]:
    blamed = [bound for bound in adjustable_limits(problem) if bound.name in names]
    found = 0
    # The capacity is tried last, since it is the hardest limit for a user to change.
    for bound in sorted(blamed, key=lambda bound: bound.name == CAPACITY):
        if found < _MOST_LIMITS and (value := nearest_value(bound, trials)) is not None:
            found += 1
            change = "lowered" if bound.lower else "raised"
            yield f"with {title(bound.name)} {change} to {number(value)}"


def _more_vehicles(problem: Job, trials: Trials) -> Iterator[str]:
    if problem.fleet.size is None or isinstance(problem.settings.capacity, tuple):
        return
    if problem.settings.balance is not None:  # its limits are those of this fleet
        return
    for vehicles in range(problem.fleet.size + 1, problem.fleet.size + _MOST_EXTRA_VEHICLES + 1):
        larger = replace(problem, fleet=replace(problem.fleet, counts=(vehicles,)))
        if isinstance(trials.attempt(larger.with_options(territories=None, means=None)), Plan):
            yield f"with {vehicles} vehicles"
            return
