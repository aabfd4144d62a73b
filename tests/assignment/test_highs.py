import numpy as np
import pytest
from scipy import sparse

from roundsman.assignment.highs import LinearProgramme, SolverError, solve_integer, solve_linear
from roundsman.errors import NoPlanError

LIMITS = {"gap": 0.0, "steps": 100, "seconds": np.inf}


def knapsack(size, weights=(2.0, 4.0, 6.0), least=-np.inf):
    matrix, values = sparse.csc_array([weights]), np.array([3.0, 5.0, 6.0])
    return LinearProgramme(-values, np.ones(3), matrix, np.array([least]), np.array([size]))


def test_both_kinds_are_solved_in_silence(capfd):
    shares, duals = solve_linear(knapsack(9.0))
    np.testing.assert_allclose(shares, [1, 1, 0.5])
    np.testing.assert_allclose(duals, [-1])
    np.testing.assert_allclose(solve_integer(knapsack(9.0), **LIMITS), [1, 0, 1], atol=1e-9)
    assert capfd.readouterr() == ("", "")


def test_even_weights_are_proved_to_have_no_odd_sum():
    with pytest.raises(NoPlanError, match="Proved impossible"):
        solve_integer(knapsack(7.0, least=7.0), **LIMITS)


def test_a_programme_that_highs_refuses_is_not_called_infeasible():
    with pytest.raises(SolverError, match="refused the programme"):
        solve_integer(knapsack(9.0, weights=(2.0, 4.0, 1e16)), **LIMITS)
