"""Why a job has no plan, and the nearest jobs that have one."""

from collections.abc import Sequence

from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.advice.remedies import find_remedies
from roundsman.advice.trials import Outcome, Trials, obeying_only, rule_names
from roundsman.errors import NoPlanError
from roundsman.model.problem import Job
from roundsman.planning.options import budget_seconds
from roundsman.preparation.preparing import rulebook_of
from roundsman.rules.conflicts import ConflictError, name_conflict, smallest_conflict, title
from roundsman.rules.tokens import Line

_LEAST_SECONDS, _MOST_SECONDS = 2.0, 10.0  # for the blame
_TOO_MANY_TO_BLAME = 4  # without a proof: the trials then ran out before they narrowed it down
_FOR_REMEDIES = 2  # times as long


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
    seconds = _seconds(problem, error)
    names, proved = _blame(problem, error, Trials(seconds, progress))
    sentences = [error.reason]
    if not isinstance(error, ConflictError) and len(rule_names(problem)) > 1 and names:
        if proved and (len(names) > 1 or not _is_named(names[0], error, problem)):
            sentences.insert(0, name_conflict(names))
        elif not proved and len(names) < min(len(rule_names(problem)), _TOO_MANY_TO_BLAME):
            sentences.append(f"The trouble seems to lie with {listing(map(title, names), 20)}.")
    entries = rulebook_of(problem.stops, problem.settings).entries
    lines = {entry.name: entry.source for entry in entries if isinstance(entry.source, Line)}
    remedies = find_remedies(problem, names, lines, Trials(_FOR_REMEDIES * seconds, progress))
    if places := [_place(line) for name, line in lines.items() if name in names]:
        sentences.append(f"See {listing(places, most=20)}.")
    reason = " ".join(sentences)
    if proved:
        return ConflictError(reason, names, remedies, getattr(error, "conflicts", ()))
    return NoPlanError(reason, error.proved, remedies)


def _seconds(problem: Job, error: NoPlanError) -> float:
    if error.proved:
        return _LEAST_SECONDS
    if problem.settings.seconds is not None and problem.settings.iterations is None:
        return max(0.4, 0.02 * problem.settings.seconds)  # the user's own budget is spent
    return min(max(_LEAST_SECONDS, budget_seconds(problem) or 0), _MOST_SECONDS)


def _place(line: Line) -> str:
    return f"line {line.number}" + f" of {line.source}" * (line.source != Line("").source)


def _is_named(name: str, error: NoPlanError, problem: Job) -> bool:
    """Whether the error already speaks of this rule, and of no other."""
    return [rule for rule in rule_names(problem) if rule in error.reason] == [name]


def _blame(problem: Job, error: NoPlanError, trials: Trials) -> tuple[Sequence[str], bool]:
    """The fewest rules with which there is still no plan, and whether that is proved of them."""
    if isinstance(error, ConflictError):
        return error.names, True
    everything = rule_names(problem)
    outcomes: dict[frozenset[str], Outcome] = {frozenset(everything): error}

    def outcome(names: list[str]) -> Outcome:
        if frozenset(names) not in outcomes:
            outcomes[frozenset(names)] = trials.attempt(obeying_only(problem, names))
        return outcomes[frozenset(names)]

    def fails(names: list[str]) -> bool:
        found = outcome(names)
        return isinstance(found, NoPlanError) and (found.proved or not error.proved)

    names = smallest_conflict(everything, fails, tries=30)
    verdict = outcome(names)
    return names, isinstance(verdict, NoPlanError) and verdict.proved
