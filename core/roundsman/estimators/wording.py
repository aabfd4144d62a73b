"""The solvers' messages in the words of someone who clusters a table."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from roundsman.errors import InputError, NoPlanError
from roundsman.rules.tokens import RuleError

_GLOSSARY = {
    "Add a vehicle, allow more trips,": "Add a cluster",
    "vehicles or trips": "clusters",
    "in a fleet of": "among",
    **dict.fromkeys(("vehicle", "trip", "territory"), "cluster"),
    **dict.fromkeys(("vehicles", "trips", "territories"), "clusters"),
    "stop": "row",
    "stops": "rows",
}


@contextmanager
def in_estimator_words(parameters: Mapping[str, str]) -> Iterator[None]:
    """``parameters`` gives the estimator's own names for options. Quoted text is left alone."""
    words = _GLOSSARY | {old.capitalize(): new.capitalize() for old, new in _GLOSSARY.items()}
    words |= parameters
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = re.compile(rf"“[^”]*”|\"[^\"]*\"|(?<!\w)'[^']*'|(?<!\w)({choices})(?!\w)")

    def reworded(text: str) -> str:
        return pattern.sub(lambda found: words[found[1]] if found[1] else found[0], text)

    try:
        yield
    except RuleError as error:
        raise RuleError(reworded(error.problem), error.line, error.column) from None
    except NoPlanError as error:
        raise NoPlanError(reworded(error.reason), error.proved) from None
    except InputError as error:
        raise InputError(reworded(str(error))) from error.__cause__
