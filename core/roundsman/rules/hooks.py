"""Rules written in Python: the decorators, the files that use them, and guards around the calls."""

import hashlib
import math
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, update_wrapper
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.constraints import Constraints, Limit, Penalty, TripRule, UserUpdate
from roundsman.rules.legs import EXAMPLE, MOST_STOPS, Effort
from roundsman.rules.parser import Nouns
from roundsman.rules.table import StopTable

Function = TypeVar("Function", bound=Callable[..., Any])

MARKS = "@rule, @penalty, @update, @effort or @limit(…)"
_MARK = "__roundsman_rule__"
_REMEMBERED_STOPS = 4_000_000  # summed over the trips whose verdict is kept: 16 MB a rule


class Mark(NamedTuple):
    kind: Literal["rule", "penalty", "limit", "update", "effort"]
    at_most: tuple[float, ...] = (math.inf,)
    at_least: float = -math.inf


def rule(function: Function) -> Function:
    """Mark a function as a rule that every trip, or every cluster of an estimator, must obey.

    Args:
        function: ``function(trip)`` is given a DataFrame of one trip's stops, in the file's order.
            It returns a number: zero or less is legal, and more is worse. The same stops must
            always give the same number.
    """
    return _marked(function, Mark("rule"))


def penalty(function: Function) -> Function:
    """Mark a function as a preference that steers EM.

    Args:
        function: ``function(stops, n_territories)`` is given a DataFrame of all N stops, and K.
            It returns an (N, K) array, which is taken off the log-probabilities: 1 makes a
            territory e times less likely for a stop.
    """
    return _marked(function, Mark("penalty"))


def update(function: Function) -> Function:
    """Mark a function as the last part of each M-step.

    Args:
        function: ``function(mixture)`` is given a copy of the mixture, with ``weights`` (K,),
            ``means`` (K, D) and ``covariances`` (K, D, D). It may change them in place, and
            returns the mixture to use.
    """
    return _marked(function, Mark("update"))


def effort(function: Function) -> Function:
    """Mark a function as what a leg costs. EM and the route search then lower that.

    It is asked about every leg, so a job may have up to 4,000 stops.

    Args:
        function: ``function(start, end, distance)`` is given two DataFrames of places, depots
            included, and a Series of distances. All have a row for each of many legs. It returns
            each leg's effort, zero or more. The way back may cost another amount.
    """
    return _marked(function, Mark("effort"))


def limit(
    *, at_most: float | Sequence[float] | None = None, at_least: float | None = None
) -> Callable[[Function], Function]:
    """Mark ``function(stops)``, which gives each stop an amount, as a limit on each trip's total.

    EM meets it exactly, with a price, as it does the capacity. The function is given a DataFrame
    of all N stops, and returns N numbers.

    Args:
        at_most: The greatest total: one number, or one per vehicle, where the last stands for any
            further vehicles.
        at_least: The least total on a trip that is driven.
    """
    if at_most is None and at_least is None:
        raise InputError("A limit needs a bound, as in @limit(at_most=12) or @limit(at_least=3).")
    try:
        upper = np.array(math.inf if at_most is None else at_most, dtype=np.float64, ndmin=1)
        lower = -math.inf if at_least is None else float(at_least)
    except (TypeError, ValueError):
        raise InputError("A limit's at_most and at_least must be numbers.") from None
    if upper.ndim != 1 or not len(upper) or np.isnan(upper).any() or not lower <= upper.max():
        raise InputError(f"No total can be at least {at_least} and at most {at_most}.")
    return lambda function: _marked(function, Mark("limit", tuple(upper.tolist()), lower))


def _marked(function: Function, mark: Mark) -> Function:
    try:
        setattr(function, _MARK, mark)
    except AttributeError:
        raise InputError(f"Put @{mark.kind} on a function, not on {function!r}.") from None
    return function


def _mark_of(candidate: object) -> Mark | None:
    mark = getattr(candidate, _MARK, None) if callable(candidate) else None
    return mark if isinstance(mark, Mark) else None


def compile_hook(function: Callable[..., Any], name: str, table: StopTable) -> Constraints:
    """What a marked function asks for, under this name."""
    if (mark := _mark_of(function)) is None:
        raise InputError(f"Say what {name} is: mark it {MARKS}.")
    hook = _Hook(function, name, table.frame, table.nouns, table.without_columns)
    if mark.kind == "rule":
        return Constraints(trip_rules=(TripRule(name, hook.excess),))
    if mark.kind == "penalty":
        return Constraints(penalties=(Penalty(name, hook.penalties),))
    if mark.kind == "update":
        return Constraints(updates=(UserUpdate(name, hook.call),))
    return Constraints(limits=(Limit(name, hook.amounts(), np.array(mark.at_most), mark.at_least),))


def effort_hook(function: Callable[..., Any], name: str, table: StopTable) -> Effort | None:
    """The function with a guard around its calls, if it is marked as an effort."""
    if _mark_of(function) != Mark("effort"):
        return None
    if len(table) > MOST_STOPS:
        raise InputError(
            f"An effort in Python takes up to {MOST_STOPS:,} stops, and {name} is given "
            f"{len(table):,}. Split the job, or use a rule line, which has no limit: {EXAMPLE}"
        )
    return _Hook(function, name, table.frame, table.nouns).call


def depends_on(function: Callable[..., Any], table: StopTable, column: str) -> bool:
    """Whether a ``@rule`` or a ``@limit`` fails or answers otherwise without that column."""
    mark, stops = _mark_of(function), table.frame
    if mark is None or mark.kind not in ("rule", "limit") or column not in stops:
        return False
    whole, without = (
        _Hook(function, "", frame, table.nouns) for frame in (stops, stops.drop(columns=column))
    )
    try:
        if mark.kind == "limit":
            return not np.array_equal(without.amounts(), whole.amounts())
        trips = [np.arange(min(size, len(stops))) for size in (1, 10, 100)]
        return any(without.excess(trip) != whole.excess(trip) for trip in trips)
    except InputError:
        return True


def load_functions(source: str, path: Path) -> list[Callable[..., Any]]:
    """Run the text of a Python file, and return its marked functions in their order."""
    filename = str(path.expanduser().resolve())
    names = {id(f): name for name, f in vars(_run(source, filename)).items() if _mark_of(f)}
    if not names:
        raise InputError(f"{path.name} has no rules. Mark a function {MARKS}.")
    return [_FileFunction(source, filename, name) for name in names.values()]


class _FileFunction:
    """A function that pickles as its file's text, for workers that do not have the file."""

    def __init__(self, source: str, filename: str, name: str) -> None:
        self._origin = (source, filename, name)
        self._function = getattr(_run(source, filename), name)
        update_wrapper(self, self._function)
        self.__name__ = name
        self.__code__ = getattr(self._function, "__code__", None)

    def __call__(self, *arguments: object) -> object:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[object, ...]:
        return _FileFunction, self._origin


@lru_cache(maxsize=32)
def _run(source: str, filename: str) -> ModuleType:
    """A file runs once, and again when its text changes."""
    module = ModuleType(f"roundsman_rules_{hashlib.sha256(filename.encode()).hexdigest()[:12]}")
    module.__file__ = filename
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        reason = _describe_exception(error, filename)
        raise InputError(f"{Path(filename).name} could not be loaded. {reason}") from error
    return module


def _describe_exception(error: BaseException, filename: str | None) -> str:
    """``KeyError: 'bank' (rules.py, line 7)``, with the last line reached in ``filename``."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


@dataclass(eq=False)
class _Hook:
    """Calls a user's function, and reports under its name whatever goes wrong."""

    function: Callable[..., Any]
    name: str
    stops: pd.DataFrame
    nouns: Nouns
    without_columns: str = ""  # see `StopTable`
    verdicts: dict[bytes, float] = field(default_factory=dict)
    remembered: int = 0
    arrays: WeakValueDictionary[int, FloatArray] = field(default_factory=WeakValueDictionary)

    def __reduce__(self) -> tuple[object, ...]:
        return _Hook, (self.function, self.name, self.stops, self.nouns, self.without_columns)

    def excess(self, trip: IntArray) -> float:
        """A search asks about the same trips again and again, so verdicts are remembered."""
        if not len(trip):
            return 0.0
        rows = np.sort(trip).astype(np.int32)
        verdict = self.verdicts.get(rows.tobytes())
        if verdict is None:
            verdict = self._number(self.call(self.stops.take(rows)))
            if self.remembered > _REMEMBERED_STOPS:
                self.verdicts, self.remembered = {}, 0
            self.verdicts[rows.tobytes()] = verdict
            self.remembered += len(rows) + 32  # an entry's own overhead
        return verdict

    def penalties(self, n_territories: int) -> FloatArray:
        """The array may be large, so all the fits that are alive share one."""
        if (values := self.arrays.get(n_territories)) is None:
            answer = self.call(self.stops.copy(deep=False), n_territories)
            each = f"{self.nouns.stop} and {self.nouns.territory}"
            values = self._array(answer, (len(self.stops), n_territories), each)
            self.arrays[n_territories] = values
        return values

    def amounts(self) -> FloatArray:
        answer = self.call(self.stops.copy(deep=False))
        return self._array(answer, (len(self.stops),), self.nouns.stop)

    def call(self, *arguments: object) -> object:
        try:
            return self.function(*arguments)
        except (Exception, SystemExit) as error:
            code = getattr(self.function, "__code__", None)
            message = _describe_exception(error, code.co_filename if code else None)
            if self.without_columns and isinstance(error, KeyError | AttributeError):
                message += f". {self.without_columns.removesuffix('.')}"
            elif isinstance(error, KeyError):
                message += f". The columns are {', '.join(self.stops.columns[:30])}"
            raise InputError(f"The rule {self.name} failed with {message}.") from error

    def _number(self, answer: object) -> float:
        # True would count as 1, "broken", which is the opposite of what most writers mean by it.
        if isinstance(answer, Real) and not isinstance(answer, bool) and not math.isnan(answer):
            return min(max(float(answer), -1e12), 1e12)
        plain = answer is None or isinstance(answer, Real | np.bool_)
        shown = str(answer) if plain else f"a {type(answer).__name__}"
        raise InputError(
            f"The rule {self.name} returned {shown}. Return a number: zero or less for a legal "
            f"{self.nouns.trip}, and more for a worse one."
        )

    def _array(self, answer: object, shape: tuple[int, ...], each: str) -> FloatArray:
        """A copy of the answer, since the function may use its array again."""
        if isinstance(answer, pd.Series | pd.DataFrame) and is_integer_dtype(answer.index):
            ordered = answer.sort_index()  # the stops' own rows may have been sorted another way
            answer = ordered if ordered.index.equals(self.stops.index) else answer
        wanted = f"The rule {self.name} must return a number per {each}"
        try:
            values = np.array(answer, dtype=np.float64, order="C")
        except (TypeError, ValueError):
            raise InputError(f"{wanted}.") from None
        if values.shape != shape:
            raise InputError(f"{wanted}: the shape {shape}, not {values.shape}.")
        if not np.isfinite([values.min(), values.max()]).all():
            stop = self.stops["id"].iloc[int(np.argwhere(~np.isfinite(values))[0, 0])]
            raise InputError(
                f"The rule {self.name} gave NaN or infinity for {self.nouns.stop} {stop}. Return "
                "finite numbers; fillna(0) mends blank cells."
            )
        return values
