"""HiGHS, for every linear and integer programme. No other module imports it."""

from itertools import count
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from roundsman._support.arrays import FloatArray
from roundsman.errors import NoPlanError, RoundsmanError

_Status = highspy.HighsModelStatus


class SolverError(RoundsmanError):
    """HiGHS failed. That says nothing about whether a plan exists."""

    def __str__(self) -> str:
        return (
            f"The solver HiGHS failed ({self.args[0]}), so it is not known whether a plan exists. "
            "Look for a limit or a column whose numbers span many powers of ten."
        )


class LinearProgramme(NamedTuple):
    """Minimise ``costs @ x`` where ``0 ≤ x ≤ most`` and ``lower ≤ matrix @ x ≤ upper``.

    HiGHS refuses entries of 1e15 and ignores those below 1e-9, so scale each row to about 1.
    """

    costs: FloatArray
    most: FloatArray
    matrix: sparse.csc_array
    lower: FloatArray
    upper: FloatArray


def solve_linear(programme: LinearProgramme) -> tuple[FloatArray, FloatArray]:
    """The optimal x and each row's dual, for a programme that is known to have an optimum."""
    # Presolve and scaling take longer than they save on programmes that come small and scaled.
    highs = _load(
        programme, False, presolve="off", simplex_scale_strategy=0, dual_feasibility_tolerance=1e-9
    )
    highs.run()
    _expect(highs, _Status.kOptimal, _Status.kModelEmpty)
    solution = highs.getSolution()
    return np.array(solution.col_value), np.array(solution.row_dual)


def solve_integer(
    programme: LinearProgramme, *, gap: float, steps: int, seconds: float
) -> FloatArray | None:
    """A whole x within ``gap`` of the optimum or, at a limit, the best so far, if there is one.

    Raises a proved `NoPlanError` if no whole x meets the bounds. A step is a point where HiGHS
    offers to stop: at each node, and each round of cuts. A limit on nodes alone lets the root take
    minutes. So do the heuristics that solve a programme of their own, whose steps go uncounted.
    """
    uncounted = {
        f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")
    }
    highs = _load(programme, True, mip_rel_gap=gap, time_limit=seconds, **uncounted)
    taken = count()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(next(taken) >= steps))
    highs.run()
    if highs.getModelStatus() == _Status.kInfeasible:
        raise NoPlanError("The integer programme has no solution.", proved=True)
    _expect(highs, _Status.kOptimal, _Status.kTimeLimit, _Status.kInterrupt)
    solution = highs.getSolution()
    return np.array(solution.col_value) if solution.value_valid else None


def _load(programme: LinearProgramme, whole: bool, **options: float | str) -> highspy.Highs:
    costs, most, matrix, lower, upper = programme
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, "parallel": "off", **options}.items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise SolverError(f"it refused {name} = {value}")
    sizes = len(costs), len(lower), matrix.nnz
    form = int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0
    vectors = costs, np.zeros(len(costs)), most, lower, upper
    cells = matrix.indptr, matrix.indices, matrix.data
    kinds = np.full(len(costs), whole, dtype=np.int32)
    if highs.passModel(*sizes, *form, *vectors, *cells, kinds) == highspy.HighsStatus.kError:
        raise SolverError("it refused the programme")
    return highs


def _expect(highs: highspy.Highs, *statuses: _Status) -> None:
    if (status := highs.getModelStatus()) not in statuses:
        raise SolverError(f"its status is “{highs.modelStatusToString(status)}”")
