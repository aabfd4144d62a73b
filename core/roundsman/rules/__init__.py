"""Rules as people write them, turned into the arrays of `roundsman.model.constraints`.

Rule lines go through `parser` and `lines`; Python functions through `hooks`. Both read
the stops' columns from a `table.StopTable`, and `rulebook` gathers them. An effort is no
constraint: `legs` makes it a measure of the job's legs.
"""

from roundsman.rules.hooks import effort, limit, penalty, rule, update
from roundsman.rules.parser import RuleError
from roundsman.rules.rulebook import Rulebook, as_lines, read_rulebook

__all__ = [
    "RuleError",
    "Rulebook",
    "as_lines",
    "effort",
    "limit",
    "penalty",
    "read_rulebook",
    "rule",
    "update",
]
