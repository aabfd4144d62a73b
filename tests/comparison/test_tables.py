import numpy as np
import pytest

from roundsman import InputError
from roundsman.comparison import choose_features, compare_table, compare_table_seeds, iris
from roundsman.reading import read_table

TABLE = b"""n;height;weight;planet;name;blank
1;1,5;60;3;Ada;
2;1,7;;3;Bo;
3;1,9;90;3;Cy;
4;1,6;n/a;3;Di;
5;1,8;75;3;Ed;
"""


def test_only_measurements_are_taken_and_gaps_are_reported():
    features = choose_features(read_table(TABLE), scale=False)
    assert features.names == ("height", "weight")
    assert features.points.tolist() == [[1.5, 60], [1.9, 90], [1.8, 75]]
    assert features.notices == ("Left out 2 rows with a missing number: 2 and 4.",)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["height", "name"], "'name' holds text, such as 'Ada'"),
        (["height", "planet"], "'planet' is 3 in every row"),
        (["height", "blank"], "'blank' is empty"),
        (["height", "girth"], "no column 'girth'"),
        (["height"], "two numeric columns or more, not 1"),
    ],
)
def test_a_column_that_cannot_be_clustered_is_named(columns, message):
    with pytest.raises(InputError, match=message):
        choose_features(read_table(TABLE), columns)


def test_scaling_makes_units_irrelevant():
    other_units = iris().assign(**{"petal width": lambda table: table["petal width"] * 1e6 + 7})
    np.testing.assert_allclose(
        choose_features(other_units).points, choose_features(iris()).points, atol=1e-9
    )


def test_iris_is_compared_without_routes():
    result = compare_table(choose_features(iris(), groups="species"), 3)
    gmm, kmeans = result.outcomes.values()
    np.testing.assert_array_equal(gmm.history[0].mixture.means, kmeans.history[0].mixture.means)
    assert gmm.plan is None
    assert list(result.scorecard().index[:2]) == ["Held-out log-likelihood", "Adjusted Rand index"]
    assert gmm.scores["held_out_log_likelihood"] > kmeans.scores["held_out_log_likelihood"]


def test_the_mixture_predicts_irises_better_by_more_than_luck():
    study = compare_table_seeds(choose_features(iris()), 3, seeds=6)
    assert study.wins("held_out_log_likelihood", "gmm") == 6
    assert "That is more than luck" in study.verdict


def test_more_components_than_rows():
    with pytest.raises(InputError, match="149 different rows"):
        compare_table(choose_features(iris()), 150)


def test_a_k_that_leaves_nothing_to_hold_out_says_so():
    assert "too few" in compare_table(choose_features(read_table(TABLE)), 2).verdict
