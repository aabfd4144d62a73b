"""What a user knows of a table's rows, put into both models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from roundsman import InputError
from roundsman.comparison import choose_features, compare_table, iris


def test_labelled_rows_stay_in_their_groups_and_are_not_marked():
    flowers = choose_features(iris(), groups="species", labels="species", labels_each=5)
    told = flowers.labels >= 0
    assert np.bincount(flowers.labels[told]).tolist() == [5, 5, 5]
    result = compare_table(flowers, 3)
    for outcome in result.outcomes.values():
        assert (outcome.labels[told] == flowers.labels[told]).all()
        unseen = adjusted_rand_score(flowers.groups[~told], outcome.labels[~told])
        assert outcome.scores["rand_index"] == unseen
    assert (result.outcomes["gmm"].labels == flowers.groups).mean() > 0.95
    with pytest.raises(InputError, match="name 3 groups"):
        compare_table(flowers, 2)


def test_a_blank_cell_is_no_label_and_a_row_left_out_takes_its_label_along():
    table = pd.DataFrame(
        {
            "a": [1, 5, None, 2, 9, 4],
            "b": [3, 1, 4, 1, 5, 9],
            "kind": ["x", " ", "z", None, "y", "x "],
        }
    )
    assert choose_features(table, labels="kind").labels.tolist() == [0, -1, -1, 1, 0]
    with pytest.raises(InputError, match="labels no row"):
        choose_features(table.assign(kind=""), labels="kind")


def test_the_noise_takes_the_outliers():
    random = np.random.default_rng(0)
    groups = np.repeat([[0, 0], [12, 0], [0, 12]], 60, axis=0) + random.normal(size=(180, 2))
    table = pd.DataFrame([*groups, (90, 80), (-70, 60), (50, -95)], columns=["a", "b"])
    result = compare_table(choose_features(table), 3, noise=True)
    for outcome in result.outcomes.values():
        assert (outcome.labels[180:] == 3).all()
        assert adjusted_rand_score(np.repeat([0, 1, 2], 60), outcome.labels[:180]) > 0.95
    assert any("The noise takes" in notice for notice in result.notices)
