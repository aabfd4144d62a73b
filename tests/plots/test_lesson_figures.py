"""The public figures, as a notebook would use them."""

import re
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from roundsman import InputError, comparison, lessons, plots

DOCS = Path(__file__).parents[2] / "docs"
failure_lesson = cache(partial(lessons.failure_lesson, "counts"))


@pytest.mark.parametrize(
    ("lesson", "names"),
    [
        (lessons.membership_lesson, ["membership_figure", "membership_walk_figure"]),
        (lessons.bound_lesson, ["bound_figure", "bound_road_figure"]),
        (lessons.limit_lesson, ["limit_figure", "limit_curve_figure"]),
        (failure_lesson, ["failure_figure"]),
        (partial(lessons.maxima_lesson, 10), ["maxima_figure"]),
        (lessons.price_lesson, ["price_figure", "price_curve_figure", "price_gap_figure"]),
    ],
)
def test_each_lesson_draws_without_the_dashboard(lesson, names):
    result = lesson()
    for name in names:
        figure = getattr(plots, name)(result)
        assert len(figure.data) >= 2
        assert figure.to_json()


def test_the_drawn_border_of_k_means_is_equally_far_from_both_means():
    lesson = failure_lesson()
    (border,) = plots.failure_figure(lesson).select_traces({"name": "K-means' border"})
    places = np.column_stack([border.x, border.y])[~np.isnan(border.x), None]
    distances = np.linalg.norm(places - lesson.attempts["kmeans"].mixture.means, axis=-1)
    assert len(places) > 50
    np.testing.assert_allclose(distances[:, 0], distances[:, 1])


def test_the_sweep_figure_marks_the_fewest_and_refuses_an_unknown_criterion():
    points = comparison.choose_features(comparison.iris()).points
    sweep = comparison.Sweep(comparison.sweep_table(points[::3], [2, 3], ["tied"]).table, fewest=3)
    (mark,) = plots.sweep_figure(sweep).layout.annotations
    assert (mark.x, mark.text) == (3, "Fewest possible: 3")
    with pytest.raises(InputError, match="bic, aic or"):
        plots.sweep_figure(sweep, "distance")


def test_the_notebook_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "comparing.md").read_text(), re.S)
    exec(example, {})
    assert capsys.readouterr().out.endswith("\n2\n")
