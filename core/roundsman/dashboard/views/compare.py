"""The four views of the Compare page."""

from collections.abc import Hashable
from functools import partial

import pandas as pd
import streamlit as st

from roundsman._support.phrases import count
from roundsman.comparison import Comparison, Sweep, compare_densities
from roundsman.comparison.choosing import CRITERIA, FAMILY_NAMES, Family, spread_out
from roundsman.comparison.measures import SMALL_JOB
from roundsman.comparison.models import TITLES, Pair
from roundsman.comparison.scorecard import HELD_OUT, MEASURES
from roundsman.comparison.seeds import DEFAULT_SEEDS
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import work
from roundsman.dashboard.views.subjects import StopsSubject, Subject
from roundsman.dashboard.widgets import NO_TOOLBAR, kept
from roundsman.errors import InputError
from roundsman.player import Options, Run
from roundsman.plots import comparison as figures


def side_by_side(subject: Subject) -> None:
    pair = _pair(subject)
    result = work.run("compare", subject.key, subject.compare, "Comparing the models")
    result = result.between(*pair)
    _verdict(result.verdict)
    _players(subject, result)
    st.subheader("Scorecard", anchor=False)
    _scorecard(result.scorecard())
    st.caption(
        "The best in each row is bold. This is one start: see Several seeds before you trust a "
        "small difference."
    )
    widgets.notices(result.notices)


def _pair(subject: Subject) -> Pair:
    """The two models that the user sets against each other."""
    usual = subject.usual_pair()
    if len(subject.models) == 2:
        return usual
    with st.container(horizontal=True, vertical_alignment="center"):
        first, second = (
            st.selectbox(
                label,
                subject.models,
                subject.models.index(model),
                format_func=TITLES.__getitem__,
                width=220,
                **kept(f"compare-{label}-{model}"),
            )
            for label, model in zip(("Compare", "With"), usual, strict=True)
        )
    if first == second:
        raise InputError("Choose two different models.")
    return first, second


def _players(subject: Subject, result: Comparison) -> None:
    runs, problem, ids = [], None, None
    names: tuple[str, ...] = ()
    if not isinstance(subject, StopsSubject):
        names, ids = subject.features.names, [f"Row {row + 1}" for row in subject.features.rows]
    for model in filter(result.outcomes.__contains__, result.pair):
        outcome, vehicles = result.outcomes[model], None
        if outcome.plan is not None and outcome.plan.territories is not None:
            territories, problem = outcome.plan.territories, outcome.plan.problem
            vehicles, names = territories.vehicles, territories.feature_names
        runs.append(Run(outcome.history, TITLES[model], vehicles, outcome.plan))
    if runs:
        widgets.player(
            "compare-player", runs, problem, names, ids, Options(height=400, at_end=True)
        )


def _verdict(words: str) -> None:
    with st.container(key="compare-verdict"):
        st.info(widgets.plain(words), icon=":material/balance:")


def _scorecard(card: pd.DataFrame) -> None:
    """The table, with each row's best figure in bold, and what the row means."""
    meanings = {measure.label: measure.meaning for measure in MEASURES.values()}
    best = card.pop("Better")
    for title in card.columns.intersection(list(TITLES.values())):
        card[title] = card[title].mask(best.str.contains(title), "**" + card[title] + "**")
    card["Meaning"] = [f":gray[{meanings[label]}]" for label in card.index]
    with st.container(key="compare-scorecard"):
        st.table(card.reset_index(), border="horizontal", hide_index=True)


def _wanted(subject: Subject, name: str, key: Hashable, label: str) -> bool:
    """Work that may take minutes waits for a click, unless it has been started already."""
    size = len(subject.points()[0]) * max(subject.fewest(), subject.k() or 1)
    if size <= SMALL_JOB or work.tasks().find(name, key):
        return True
    st.caption("At this size it can take minutes. Changing a setting calls it off.")
    return st.button(label, type="primary")


def several_seeds(subject: Subject) -> None:
    pair = _pair(subject)
    left, right = st.columns(2, gap="large")
    seeds = left.slider(
        "Seeds",
        3,
        30,
        DEFAULT_SEEDS,
        help="Each seed gives both models one new start to share.",
        **kept("compare-seeds"),
    )
    if not _wanted(subject, "compare-seeds", (subject.key, pair, seeds), f"Compare {seeds} seeds"):
        return
    repeat = partial(subject.compare_seeds, pair, seeds)
    study = work.run("compare-seeds", (subject.key, pair, seeds), repeat, "Comparing seeds")
    _verdict(study.verdict)
    if not study.measures:
        return
    measure = right.selectbox(
        "Plot",
        study.measures,
        study.measures.index(study.headline) if study.headline in study.measures else 0,
        format_func=lambda key: MEASURES[key].label,
    )
    widgets.chart(figures.seeds_figure(study, measure), "compare-seeds-figure", config=NO_TOOLBAR)
    _scorecard(study.scorecard())
    st.caption(
        "Means over the seeds. Seeds won are in the columns' order. A difference is more than "
        "luck when its 95% paired t interval leaves out zero."
    )


def choose_k(subject: Subject) -> None:
    fewest, n_points = subject.fewest(), len(subject.points()[0])
    ks, families = _sweep_controls(subject, fewest, n_points)
    key = subject.data_key, ks, tuple(families)
    if not _wanted(subject, "compare-sweep", key, f"Try {count(len(ks), 'value')} of K"):
        return
    sweep = work.run("compare-sweep", key, partial(subject.sweep, ks, families), "Trying each K")
    widgets.notices(sweep.notices)
    criteria = sweep.criteria
    for first in range(0, len(criteria), 2):
        for column, criterion in zip(st.columns(2), criteria[first : first + 2], strict=False):
            with column.container(border=True):
                _criterion(subject, sweep, criterion)
    st.caption(
        "K is the number of territories. Click a point to adopt it. BIC, AIC and the held-out "
        "log-likelihood ask what shape the points have, so their fits ignore the limits."
        + (" Each distance is that of a legal plan." if "distance" in criteria else "")
    )
    if isinstance(subject, StopsSubject) and "distance" not in criteria:
        widgets.notices(
            [f"No K in this range gave a legal plan. This job needs {fewest:,} or more."]
        )


def _sweep_controls(subject: Subject, fewest: int, n_points: int) -> tuple[range, list[Family]]:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        usual_first = max(1, fewest - 2)
        small = n_points * fewest <= SMALL_JOB
        usual_last = max(usual_first, min(usual_first + (8 if small else 6), n_points // 2))
        first = st.number_input(
            "K from", 1, None, usual_first, width=120, **kept(f"compare-first-{usual_first}")
        )
        last = st.number_input(
            "to", 1, None, usual_last, width=120, **kept(f"compare-last-{usual_last}")
        )
        families = st.pills(
            "Covariance or model",
            subject.families,
            selection_mode="multi",
            default=["full", "tied", "spherical"] if small else ["full"],
            format_func=figures.legend_name,
            **kept(f"compare-families-{small}-{len(subject.families)}"),
        )
    if first > last:
        raise InputError(f"K cannot run from {first} down to {last}. Put the smaller one first.")
    return spread_out(first, last), list(families)


def _criterion(subject: Subject, sweep: Sweep, criterion: str) -> None:
    """One criterion's curves, and a button that adopts its best K of those that have a plan."""
    key = f"compare-sweep-{criterion}"

    def adopt(k: int, family: Family) -> None:
        if not sweep.legal.has(k, family):
            st.toast(f"No legal plan was found with K = {k}.", icon=":material/block:")
            return
        subject.adopt(k, family)
        st.toast(f"Adopted K = {k}, {FAMILY_NAMES[family]}.", icon=":material/check:")

    def adopt_clicked() -> None:
        for k, family in widgets.clicked(key):
            adopt(k, family)

    figure = figures.sweep_figure(sweep, criterion)
    widgets.chart(figure, key, config=NO_TOOLBAR, on_select=adopt_clicked, selection_mode="points")
    best = sweep.serving.best(criterion)
    if best is not None:
        st.button(
            f"Adopt K = {best.k}, {FAMILY_NAMES[best.family]}",
            key=f"compare-adopt-{criterion}",
            help=f"The best by {CRITERIA[criterion]}, of those that serve the most stops.",
            on_click=adopt,
            args=(best.k, best.family),
            width="stretch",
        )


def density(subject: Subject) -> None:
    points, names = subject.points()
    across, up = 0, 1
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        usual = subject.k() or max(subject.fewest(), 3)
        k = st.number_input(
            "Components", 1, None, usual, width=160, **kept(f"compare-components-{usual}")
        )
        if len(names) > 2:
            across = names.index(st.selectbox("Across", names, 0))
            up = names.index(st.selectbox("Up", names, 1))
    if across == up:
        raise InputError("Choose two different columns for Across and Up.")
    pair, settings, executor = points[:, [across, up]], subject.settings, subject.executor
    fit = partial(compare_densities, pair, k, settings, executor=executor)
    key, axes = (subject.key, k, across, up), (names[across], names[up])
    densities = work.run("compare-densities", key, fit, "Estimating densities")
    _verdict(densities.verdict)
    on_map = isinstance(subject, StopsSubject) and (across, up) == (0, 1)
    estimates: list[figures.Estimate] = ["mixture", "kernels"]
    scores = densities.mixture_score, densities.kernel_score
    for column, estimate, score in zip(st.columns(2), estimates, scores, strict=True):
        with column.container(border=True):
            figure = figures.density_figure(densities, estimate, axes, equal=on_map)
            widgets.chart(figure, f"compare-density-{estimate}")
            st.markdown(f"Held-out log-likelihood: **{MEASURES[HELD_OUT].show(score)}** per point")
    st.caption(
        f"The mixture has {count(k, 'Gaussian')}; the kernel estimate has one on every point, of a "
        "width chosen by cross-validation. Each contour marks half the density of the one inside "
        "it. Neither fit, nor the choice of bandwidth, saw the points that it was scored on."
    )
    widgets.notices(densities.notices)
