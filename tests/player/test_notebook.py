"""The player and the figures of an estimator."""

import base64
import gzip
import html
import json
import pickle
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.pipeline import make_pipeline

from roundsman import GaussianMixture, InputError, KMeans, plots
from roundsman.drawing import geography, style
from roundsman.player.assets import run_page_bytes
from tests.player.reading import unpack

# Three groups, which differ only in the columns 37 and 39.
WIDE = np.random.default_rng(0).normal(size=(240, 40))
WIDE[:, [37, 39]] += np.repeat([[0, 0], [12, 0], [0, 12]], [120, 80, 40], axis=0)
X = WIDE[:, [37, 39]]
DRAWINGS = [plots.player, plots.territory_figure, plots.history_figure, plots.density_figure]


def mixture(points=X, **arguments):
    return GaussianMixture(3, random_state=0, **arguments).fit(points)


def content(player):
    packed = re.search(r'type="text/plain">(.*?)<', player.page)[1]
    return unpack(gzip.decompress(base64.b64decode(packed)))


def test_a_plan_shows_and_saves_the_page_that_the_dashboard_offers(town_plan, tmp_path):
    player = plots.player(town_plan)
    player.save(tmp_path / "run.html")
    page = run_page_bytes(town_plan.problem, town_plan.territories, town_plan)
    assert (tmp_path / "run.html").read_bytes() == page
    assert html.unescape(re.search('srcdoc="(.*?)"', player._repr_html_(), re.S)[1]) == player.page
    assert len(repr(player)) < 80
    given = plots.territory_figure(town_plan.problem, town_plan.territories, 3)
    assert plots.territory_figure(town_plan, step=3).to_json() == given.to_json()


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
@pytest.mark.parametrize(
    "arguments", [{}, {"capacity": 90}, {"noise": True}, {"keep_history": False}]
)
@pytest.mark.parametrize("columns", [[37], [37, 39], [37, 39, 0]])
def test_an_estimator_ends_on_its_labels_and_speaks_of_rows(kind, arguments, columns):
    model = kind(3, random_state=0, **arguments).fit(WIDE[:, columns])
    player = plots.player(model)
    (run,) = content(player)["runs"]
    assert (run["steps"][-1]["territories"][:: run["top"]] == model.labels_ % 4).all()
    said = [step["sentence"] for step in run["steps"]] + [each["name"] for each in run["gauges"]]
    said += [json.dumps(run["cards"]), player.page.partition("<body>")[2].partition("<script")[0]]
    assert not re.findall(r"\bstops?\b|territor|depot|\btrip|vehicle", " ".join(said), re.I)
    assert ("keep_history=False" in player.page) == ("keep_history" in arguments)
    (rows,) = plots.territory_figure(model).select_traces({"name": "Rows"})
    assert list(rows.x) == list(X[:, 0])
    for label, text in zip(model.labels_, rows.text, strict=True):
        assert text.split("<br>")[1].startswith("Noise" if label < 0 else f"Component {label + 1}")


def test_many_columns_open_on_those_that_separate_and_any_can_be_chosen():
    model = mixture(WIDE, covariance_type="tied")
    assert content(plots.player(model))["scene"]["features"][:2] == ["x37", "x39"]
    assert "32 of 40 columns" in plots.player(model).page
    chosen, shown = [39, 2, 37], content(plots.player(model, features=["x39", 2, 37]))
    last, origin = shown["runs"][0]["steps"][-1], shown["scene"]["origin"]
    marginal = model.covariances_[np.ix_(chosen, chosen)]
    for ours, theirs in (
        (shown["scene"]["points"].reshape(-1, 3) + origin, WIDE[:, chosen]),
        (last["means"].reshape(3, 3) + origin, model.means_[:, chosen]),
        (last["covariances"][:9].reshape(3, 3), marginal),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_means_move_is_measured_over_all_columns():
    start = np.array([[0.0, 0, 0, 0], [0, 0, 12, 0], [0, 0, 0, 8]])
    model = KMeans(3, init=start).fit(np.c_[np.zeros((240, 2)), X])
    assert (
        "mean 3 moves farthest" in content(plots.player(model))["runs"][0]["steps"][2]["sentence"]
    )


def test_one_column_shows_weighted_densities_over_its_histogram():
    model = mixture(X[:, :1])
    dots, *bells = plots.territory_figure(model).data
    assert len(bells) == 3
    for k, bell in enumerate(bells):
        density = norm(model.means_[k, 0], model.covariances_[k, 0, 0] ** 0.5).pdf(bell.x[:-1])
        np.testing.assert_allclose(bell.y[:-1], model.weights_[k] * density)
    heights, edges = np.histogram(dots.x, 15, density=True)
    shares = dots.y / heights[np.digitize(dots.x, edges[1:-1])]
    assert shares.max() <= 1
    assert shares.mean() == pytest.approx(0.5, abs=0.06)


def test_the_contours_are_those_of_the_estimators_density():
    model = mixture()
    contours = plots.density_figure(model).data[0]
    places = np.stack(np.meshgrid(contours.x, contours.y), axis=-1).reshape(-1, 2)
    offsets = contours.z.ravel() - model.score_samples(places) / np.log(2)
    assert np.ptp(offsets[contours.z.ravel() > -10]) < 1e-4


def test_the_users_names_stay_as_they_are():
    rule, kinds = 'count(territory == "stop") <= 100', pd.DataFrame({"territory": ["stop"] * 240})
    table = pd.DataFrame(X, columns=["<b>stops</b>", "$territory$"])
    model = GaussianMixture(3, random_state=0, capacity=200, rules=rule).fit(table, table=kinds)
    shown = content(plots.player(model))
    assert shown["scene"]["features"] == list(table)
    assert rule in [gauge["name"] for gauge in shown["runs"][0]["gauges"]]
    assert f"({rule}) turns rows away" in shown["runs"][0]["steps"][1]["sentence"]
    for layout in plots.territory_figure(model).layout, plots.density_figure(model).layout:
        assert [layout.xaxis.title.text, layout.yaxis.title.text] == list(map(style.text, table))


def test_many_rows_are_sampled_under_their_own_positions(monkeypatch):
    rows = geography.drawn_rows(240, 50)
    monkeypatch.setattr(geography, "drawn_rows", lambda n_rows: rows)
    assert content(plots.player(mixture()))["scene"]["ids"] == [f"Row {row}" for row in rows]
    notes = plots.territory_figure(mixture()).layout.annotations
    assert notes[-1].text == "Showing 50 of 240 rows"


@pytest.mark.parametrize("features", [[0], [0, 1]])
def test_missing_values_are_left_off_the_axes(features):
    points = X.copy()
    points[5, 0] = np.nan
    model = SimpleNamespace(history_=replace(mixture().history_, points=points))
    scene = content(plots.player(model, features=features))["scene"]
    assert scene["gaps"]
    assert np.flatnonzero(np.isnan(scene["points"])).tolist() == [10]
    assert np.isnan(plots.territory_figure(model, features=features).data[0].x).sum() == 1
    assert np.isfinite(plots.density_figure(model).data[0].z).all()


@pytest.mark.parametrize("draw", DRAWINGS)
def test_what_cannot_be_drawn_names_its_remedy(draw, town_plan):
    for given, remedy in (
        (KMeans(), "Call its fit"),
        (pickle.loads(pickle.dumps(mixture())), "Fit it again"),
        (make_pipeline(mixture()), r"pipeline\[-1\]"),
        (replace(town_plan, territories=None), "route_figure"),
    ):
        with pytest.raises(InputError, match=remedy):
            draw(given)


@pytest.mark.parametrize("features", [[], ["kg"], [2], [0, 1, 0]])
def test_features_that_the_fit_lacks_are_refused(features):
    with pytest.raises(InputError, match="The fit has 'x0' and 'x1'"):
        plots.territory_figure(mixture(), features=features)


def test_a_figure_that_is_given_the_wrong_thing_says_what_it_takes(town_plan):
    for arguments in (town_plan.problem,), (town_plan, 3), (mixture(), 3):
        with pytest.raises(InputError, match="and step="):
            plots.territory_figure(*arguments)
    with pytest.raises(InputError, match="Leave out features"):
        plots.player(town_plan, features=[0])
    with pytest.raises(InputError, match="territory_figure"):
        plots.route_figure(mixture())
    with pytest.raises(InputError, match="two columns"):
        plots.density_figure(mixture(X[:, :1]))
