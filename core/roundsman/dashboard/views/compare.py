"""The Compare page: the data that it works on, and its four views."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pandas as pd
import streamlit as st

from roundsman import comparison
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.comparison import Comparison, Sweep, choosing, compare_densities, tables
from roundsman.comparison.choosing import COVARIANCE_TYPES, CRITERIA, FAMILY_NAMES, Family
from roundsman.comparison.pairs import DEFAULT_SEEDS, SMALL_JOB
from roundsman.comparison.scorecard import HELD_OUT, MEASURES, TITLES, USUAL_PAIR, Contender, Pair
from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.widgets import NO_TOOLBAR, kept
from roundsman.errors import InputError
from roundsman.player import Run
from roundsman.plots import comparison as figures
from roundsman.preparation.one_day import one_day
from roundsman.preparation.preparing import describe, prepare
from roundsman.reading import read_table
from roundsman.settings import OPTIONS, Settings
from roundsman.territories import feature_points

T = TypeVar("T")

_STOPS, _IRIS, _UPLOAD = "The stops", "Iris flowers", "Another table"
_TABLE_K, _TABLE_COVARIANCE = "compare-table-k", "compare-table-covariance"
_ALL_MODELS_UP_TO = 1000  # rows of a table
MODELS: tuple[Contender, ...] = ("textbook", "compact", "kmeans", "tours")


class Points(NamedTuple):
    values: FloatArray  # (N, D)
    names: tuple[str, ...]  # (D,)
    fewest: int = 1  # no smaller K has a plan


@dataclass(frozen=True, eq=False)
class Subject:
    """What is compared: the session's job, or a table with no coordinates.

    The three studies are the functions of `roundsman.comparison`, with the data filled in.
    """

    key: str
    data_key: str  # like ``key``, but the same after a K or a family has been adopted
    settings: Settings
    k: int | None
    points: Callable[[], Points]
    compare: Callable[..., Comparison]
    compare_seeds: Callable[..., comparison.SeedStudy]
    sweep: Callable[..., Sweep]
    adopt: Callable[[int, Family], None]
    features: tables.Features | None = None  # of a table, which has no depot and so no tours


def choose() -> Subject | None:
    """Draw the widgets that pick the data. None while a table is awaited."""
    with widgets.row(gap="medium"):
        looks = {"bind": "query-params", **widgets.NO_LABEL, **kept("data")}
        source = widgets.segments("Data", [_STOPS, _IRIS, _UPLOAD], **looks)
        if source == _STOPS:
            return _stops()
        if source == _IRIS:
            st.caption("150 flowers, measured by Edgar Anderson and published by Fisher in 1936.")
        else:
            st.caption("Any table with two numeric columns or more. It needs no coordinates.")
    return _table("iris", tables.iris(), groups="species") if source == _IRIS else _upload()


def _stops() -> Subject:
    own = st.toggle(
        "Let stops move between routes",
        help="Off, every stop stays in its territory, so the distance is the model's own. On, the "
        "route search uses the sidebar's tidiness, which makes up for much of the difference.",
        **kept("compare-own-tidiness"),
    )
    # A plan to keep, even an uploaded one, would decide the territories for every model.
    document = state.document().let_go()
    settings = replace(document.settings(), keep=None, escapes=0)
    stops, settings = one_day(document.table.stops(), settings)
    settings = settings if own else replace(settings, tidiness=1.0)
    choice = partial(choosing.choice_fields, settings, stops=stops)
    any_k = document.with_settings(choice(1, "full")).key()

    def points() -> Points:
        """Of the job with K left open, so that too small a fleet can be mended from this page."""
        job = stops, choosing.with_any_k(settings, stops)
        problem = work.run("compare-problem", any_k, partial(prepare, *job), "Checking")
        values, names = feature_points(problem, settings.features)
        names = (*names[:2], *(f"{name} (scaled)" for name in names[2:]))
        return Points(values, names, choosing.fewest_k(problem))

    fitted = state.ready_territories()
    return Subject(
        key=f"{document.key()} {own}",
        data_key=any_k,
        settings=settings,
        k=len(fitted) if fitted else settings.territories or settings.vehicles,
        points=points,
        compare=partial(comparison.compare, stops, settings, models=MODELS),
        compare_seeds=partial(comparison.compare_seeds, stops, settings),
        sweep=partial(comparison.sweep_stops, stops, settings),
        adopt=lambda k, family: state.update_settings(**choice(k, family)),
    )


def _upload() -> Subject | None:
    """An uploaded table. It is saved with the user's work, and is no step to undo."""

    def take(name: str, data: bytes) -> None:
        read_table(data, name=name)  # so that a file that cannot be read is refused
        state.session().other_table = Source(name, data)
        state.tab().save()

    widgets.uploader("Table", "compare-upload", take, **widgets.NO_LABEL)
    if (source := state.session().other_table) is None:
        return None
    st.caption(f"Using {widgets.plain(source.name)}.")
    read = partial(read_table, source.data, name=source.name)
    table = work.run("compare-table", source.token, lambda _: read(), "Reading", kept=1)
    return _table(source.token, table)


def _table(name: str, table: pd.DataFrame, groups: str | None = None) -> Subject:
    """Draw the widgets that say how to cluster a table. ``groups`` is its column of known ones."""
    numeric = work.run("numeric columns", name, lambda _: tables.numeric_columns(table), "Reading")
    useful = work.run("measurements", name, lambda _: tables.measurement_columns(table), "Reading")
    headers = list(table.columns)
    columns = st.multiselect("Cluster on", numeric, useful[:8], **kept(f"compare-columns-{name}"))
    with widgets.row("bottom", gap="medium"):
        st.session_state.setdefault(_TABLE_K, 3)
        k = st.number_input("K", 1, step=1, **kept(_TABLE_K))
        covariance = st.selectbox("Covariance", COVARIANCE_TYPES, **kept(_TABLE_COVARIANCE))
        hint = "A column to mark both models against. They see only what Labels gives them."
        known = _column("Known groups", headers, groups, hint, f"compare-groups-{name}")
        hint = "To a standard deviation of 1 each."
        scale = st.toggle("Scale columns", True, help=hint, **kept("compare-scale"))
    labels, each, noise = _labels_and_noise(name, headers)
    options: dict[str, Any] = {"groups": known, "labels": labels, "labels_each": each}
    read = partial(tables.choose_features, table, columns, scale=scale, **options)
    chosen = f"{name} {columns} {scale} {options}"
    features = work.run("compare-features", chosen, lambda _: read(), "Reading the columns")
    fitting = {option: state.values()[option] for option in ("init", "seed", "threads")}
    settings = Settings(covariance_type=covariance, **fitting)

    def adopt(k: int, family: Family) -> None:
        st.session_state[_TABLE_K] = k
        if family != "kmeans":
            st.session_state[_TABLE_COVARIANCE] = family

    return Subject(
        key=f"{chosen} {fitting} {k} {noise} {covariance}",
        data_key=f"{chosen} {fitting}",
        settings=settings,
        k=k,
        points=lambda: Points(features.points, features.names),
        compare=partial(comparison.compare_table, features, k, settings, noise=noise),
        compare_seeds=partial(comparison.compare_table_seeds, features, k, settings, noise=noise),
        sweep=partial(comparison.sweep_table, features.points, settings=settings),
        adopt=adopt,
        features=features,
    )


def _column(label: str, headers: list[str], usual: str | None, hint: str, key: str) -> str | None:
    index = None if usual is None else headers.index(usual)
    return st.selectbox(label, headers, index, placeholder="None", help=hint, **kept(key))


def _labels_and_noise(name: str, headers: list[str]) -> tuple[str | None, int | None, bool]:
    """The column of labels, how many of each group to use, and whether to allow for noise."""
    with st.expander("Labels and noise"), widgets.row("bottom", gap="medium"):
        hint = "Rows with a value in this column start their group, and stay in it."
        labels = _column("Labels", headers, None, hint, f"compare-labels-{name}")
        box = {"placeholder": "All", "disabled": not labels, **kept(f"compare-labels-each-{name}")}
        usual = 5 if name == "iris" else None
        each = st.number_input("Labels used per group", 1, value=usual, **box)
        hint = "One more, uniform component takes the outliers."
        noise = st.toggle("Noise", help=hint, **kept("compare-noise"))
        st.caption("Side by side and Several seeds use these. Choose K and Density do not.")
    return labels, each, noise


def _run(subject: Subject, name: str, key: Hashable, study: Callable[..., T], label: str) -> T:
    """A study's result, made in the background. Stops that have no plan get their remedies."""
    executor = work.executor()

    def run(progress: Progress) -> T:
        return study(progress=progress, executor=executor)

    job = partial(describe, state.stops(), subject.settings) if subject.features is None else None
    return work.run(name, key, state.explained(job, run) if job else run, label)


def side_by_side(subject: Subject) -> None:
    pair = _pair(subject)
    result = _run(subject, "compare", subject.key, subject.compare, "Comparing the models")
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
    """The two models that the user sets against each other: at first the sidebar's, and another."""
    if subject.features is not None:
        return USUAL_PAIR
    mixture: Contender = "compact" if subject.settings.shape == "compact" else "textbook"
    other: Contender = "tours" if subject.settings.model == "tours" else "kmeans"

    def choice(label: str, usual: Contender) -> Any:
        looks = {"format_func": TITLES.get, "width": 220, **kept(f"compare-{label}-{usual}")}
        return st.selectbox(label, MODELS, MODELS.index(usual), **looks)

    with widgets.row():
        first, second = choice("Compare", mixture), choice("With", other)
    if first == second:
        raise InputError("Choose two different models.")
    return first, second


def _players(subject: Subject, result: Comparison) -> None:
    runs, problem, ids = [], None, None
    names: tuple[str, ...] = ()
    if subject.features is not None:
        names, ids = subject.features.names, [f"Row {row + 1}" for row in subject.features.rows]
    for model in filter(result.outcomes.__contains__, result.pair):
        outcome, vehicles = result.outcomes[model], None
        if outcome.plan is not None and outcome.plan.territories is not None:
            territories, problem = outcome.plan.territories, outcome.plan.problem
            vehicles, names = territories.vehicles, territories.feature_names
        runs.append(Run(outcome.history, TITLES[model], vehicles, outcome.plan))
    if runs:
        widgets.player("compare-player", runs, problem, names, ids, height=400, at_end=True)


def _verdict(words: str) -> None:
    st.container(key="compare-verdict").info(widgets.plain(words), icon=":material/balance:")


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
    points = subject.points()
    size = len(points.values) * max(points.fewest, subject.k or 1)
    if size <= SMALL_JOB or (name, key) in work.tasks():
        return True
    st.caption("At this size it can take minutes. Changing a setting calls it off.")
    return st.button(label, type="primary")


def several_seeds(subject: Subject) -> None:
    pair = _pair(subject)
    left, right = st.columns(2, gap="large")
    hint = "Each seed gives both models one new start to share."
    seeds = left.slider("Seeds", 3, 30, DEFAULT_SEEDS, help=hint, **kept("compare-seeds"))
    key = subject.key, pair, seeds
    if not _wanted(subject, "compare-seeds", key, f"Compare {seeds} seeds"):
        return
    models = {"models": pair} if subject.features is None else {}  # a table has only one pair
    repeat = partial(subject.compare_seeds, seeds, **models)
    study = _run(subject, "compare-seeds", key, repeat, "Comparing seeds")
    _verdict(study.verdict)
    if not study.measures:
        return
    first = study.measures.index(study.headline) if study.headline in study.measures else 0
    measure = right.selectbox("Plot", study.measures, first, lambda name: MEASURES[name].label)
    widgets.chart(figures.seeds_figure(study, measure), "compare-seeds-figure", config=NO_TOOLBAR)
    _scorecard(study.scorecard())
    st.caption(
        "Means over the seeds. Seeds won are in the columns' order. A difference is more than "
        "luck when its 95% paired t interval leaves out zero."
    )


def choose_k(subject: Subject) -> None:
    points = subject.points()
    ks, families = _sweep_controls(subject, points.fewest, len(points.values))
    key = subject.data_key, ks, tuple(families)
    if not _wanted(subject, "compare-sweep", key, f"Try {count(len(ks), 'value')} of K"):
        return
    study = partial(subject.sweep, ks, families)
    sweep = _run(subject, "compare-sweep", key, study, "Trying each K")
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
    if subject.features is None and "distance" not in criteria:
        needed = f"This job needs {points.fewest:,} or more."
        widgets.notices([f"No K in this range gave a legal plan. {needed}"])


def _sweep_controls(subject: Subject, fewest: int, n_points: int) -> tuple[range, list[Family]]:
    small = n_points * fewest <= SMALL_JOB
    usual_first = max(1, fewest - 2)
    usual_last = max(usual_first, min(usual_first + (8 if small else 6), n_points // 2))
    offered = choosing.FAMILIES if subject.features is None else (*COVARIANCE_TYPES, "kmeans")
    usual: Sequence[Family] = ["full", "tied", "spherical"] if small else ["full"]
    if subject.features is not None and n_points <= _ALL_MODELS_UP_TO:  # no routes to wait for
        usual = COVARIANCE_TYPES
    with widgets.row("bottom", gap="medium"):
        first = _whole("K from", usual_first, 120, "compare-first")
        last = _whole("to", usual_last, 120, "compare-last")
        families = st.pills(
            "Covariance or model",
            offered,
            selection_mode="multi",
            default=usual,
            help=OPTIONS["covariance_type"].help,
            format_func=figures.legend_name,
            **kept(f"compare-families-{len(usual)}-{len(offered)}"),
        )
    if first > last:
        raise InputError(f"K cannot run from {first} down to {last}. Put the smaller one first.")
    return choosing.spread_out(first, last), list(families)


def _whole(label: str, usual: int, width: int, key: str) -> int:
    """A box for a number from 1 up. It starts afresh when its usual value changes."""
    return int(st.number_input(label, 1, None, usual, width=width, **kept(f"{key}-{usual}")))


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
    if (best := sweep.serving.best(criterion)) is not None:
        label = f"Adopt K = {best.k}, {FAMILY_NAMES[best.family]}"
        hint = f"The best by {CRITERIA[criterion]}, of those that serve the most stops."
        take = partial(adopt, best.k, best.family)
        st.button(label, f"compare-adopt-{criterion}", hint, take, width="stretch")


def density(subject: Subject) -> None:
    points, names, fewest = subject.points()
    across, up = 0, 1
    with widgets.row("bottom", gap="medium"):
        k = _whole("Components", subject.k or max(fewest, 3), 160, "compare-components")
        if len(names) > 2:
            across = names.index(st.selectbox("Across", names, 0))
            up = names.index(st.selectbox("Up", names, 1))
    if across == up:
        raise InputError("Choose two different columns for Across and Up.")
    fit = partial(compare_densities, points[:, [across, up]], k, subject.settings)
    key, axes = (subject.key, k, across, up), (names[across], names[up])
    densities = _run(subject, "compare-densities", key, fit, "Estimating densities")
    _verdict(densities.verdict)
    on_map = subject.features is None and (across, up) == (0, 1)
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
