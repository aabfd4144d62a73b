"""Constraints taken apart by name, and the search for a few that cannot all hold."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain, combinations, islice

from roundsman.model.constraints import Constraints


def hard_names(constraints: Constraints) -> list[str]:
    """The names of all but the preferences."""
    kinds = vars(constraints.hard).values()
    return list(dict.fromkeys(item.name for kind in kinds for item in kind))


def only(constraints: Constraints, names: Collection[str]) -> Constraints:
    wanted, kinds = set(names), vars(constraints).items()
    return Constraints(
        **{kind: tuple(r for r in rules if r.name in wanted) for kind, rules in kinds}
    )


def smallest_conflict(
    names: Sequence[str], conflicts: Callable[[list[str]], bool], tries: int
) -> list[str]:
    """A few of ``names`` that conflict, given that all of them do.

    Halving (Junker's QuickXplain) finds a set with no rule to spare. Then up to ``tries`` smaller
    sets are tried, smallest first; if that is all of them, no smaller conflict exists.
    """

    def needed(given: list[str], doubtful: list[str], grew: bool) -> list[str]:
        if grew and conflicts(given):
            return []
        if len(doubtful) <= 1:
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        from_second = needed(given + first, second, True)
        return needed(given + from_second, first, bool(from_second)) + from_second

    found = needed([], list(names), False)
    smaller = chain.from_iterable(combinations(names, size) for size in range(1, len(found)))
    return next((list(few) for few in islice(smaller, tries) if conflicts(list(few))), found)
