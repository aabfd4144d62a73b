"""What the Compare page works on: the session's stops, or a table with no coordinates."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, TypeVar

import pandas as pd
import streamlit as st

from roundsman import comparison
from roundsman._support.arrays import FloatArray
from roundsman._support.progress import Progress
from roundsman.comparison import choosing, tables
from roundsman.comparison.choosing import Family
from roundsman.comparison.models import USUAL_PAIR, Contender, Pair
from roundsman.dashboard import widgets
from roundsman.dashboard.document.table import Source
from roundsman.dashboard.runtime import state, work
from roundsman.dashboard.widgets import kept
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.preparation.preparing import describe, prepare
from roundsman.reading import read_table
from roundsman.settings import Settings
from roundsman.territories import feature_points

T = TypeVar("T")

_STOPS, _IRIS, _UPLOAD = "The stops", "Iris flowers", "Another table"
_TABLE_K = "compare-table-k"


@dataclass(frozen=True, eq=False)
class StopsSubject:
    """The session's job. Methods that take ``progress`` may run on a worker thread."""

    models: ClassVar[tuple[Contender, ...]] = ("textbook", "compact", "kmeans", "tours")
    families: ClassVar[tuple[Family, ...]] = choosing.FAMILIES

    key: str
    data_key: str  # like ``key``, but the same after a K or a family has been adopted
    stops: Stops
    settings: Settings
    executor: Executor | None

    def usual_pair(self) -> Pair:
        """The model in the sidebar, and another."""
        mixture: Contender = "compact" if self.settings.shape == "compact" else "textbook"
        return (mixture, "tours") if self.settings.model == "tours" else (mixture, "kmeans")

    def compare(self, progress: Progress) -> comparison.Comparison:
        run = partial(comparison.compare, self.stops, self.settings, models=self.models)
        return self._explained(run, progress)

    def compare_seeds(self, pair: Pair, seeds: int, progress: Progress) -> comparison.SeedStudy:
        study = partial(comparison.compare_seeds, self.stops, self.settings, seeds, models=pair)
        return self._explained(study, progress)

    def _explained(self, run: Callable[[Progress, Executor | None], T], progress: Progress) -> T:
        job = partial(describe, self.stops, self.settings)
        return state.explained(job, lambda progress: run(progress, self.executor))(progress)

    def sweep(self, ks: range, families: list[Family], progress: Progress) -> comparison.Sweep:
        job = self.stops, self.settings, ks, families
        return comparison.sweep_stops(*job, progress, self.executor)

    def problem(self) -> Job:
        """The job with K left open, so that too small a fleet can be mended from this page."""
        job = self.stops, choosing.with_any_k(self.settings, self.stops)
        return work.run("compare-problem", self.data_key, lambda _: prepare(*job), "Checking")

    def points(self) -> tuple[FloatArray, tuple[str, ...]]:
        points, names = feature_points(self.problem(), self.settings.features)
        return points, (*names[:2], *(f"{name} (scaled)" for name in names[2:]))

    def fewest(self) -> int:
        return choosing.fewest_k(self.problem())

    def k(self) -> int | None:
        fitted = state.ready_territories()
        return len(fitted) if fitted else self.settings.territories or self.settings.vehicles

    def adopt(self, k: int, family: Family) -> None:
        state.update_settings(**choosing.choice_fields(self.settings, k, family, self.stops))


@dataclass(frozen=True, eq=False)
class TableSubject:
    """A table, with the same methods. Without a depot it has no tours."""

    models: ClassVar[tuple[Contender, ...]] = USUAL_PAIR
    families: ClassVar[tuple[Family, ...]] = (*choosing.COVARIANCE_TYPES, "kmeans")

    data_key: str
    features: tables.Features
    components: int
    noise: bool
    settings: Settings
    executor: Executor | None

    @property
    def key(self) -> str:
        return f"{self.data_key} {self.components} {self.noise} {self.settings.covariance_type}"

    def usual_pair(self) -> Pair:
        return USUAL_PAIR

    def compare(self, progress: Progress) -> comparison.Comparison:
        job = self.features, self.components, self.settings
        return comparison.compare_table(*job, progress, self.executor, noise=self.noise)

    def compare_seeds(self, pair: Pair, seeds: int, progress: Progress) -> comparison.SeedStudy:
        job = self.features, self.components, self.settings, seeds
        return comparison.compare_table_seeds(*job, progress, self.executor, noise=self.noise)

    def sweep(self, ks: range, families: list[Family], progress: Progress) -> comparison.Sweep:
        job = self.features.points, ks, families, self.settings
        return comparison.sweep_table(*job, progress, self.executor)

    def points(self) -> tuple[FloatArray, tuple[str, ...]]:
        return self.features.points, self.features.names

    def fewest(self) -> int:
        return 1

    def k(self) -> int | None:
        return self.components

    def adopt(self, k: int, family: Family) -> None:
        st.session_state[_TABLE_K] = k
        if family != "kmeans":
            st.session_state["compare-table-covariance"] = family


Subject = StopsSubject | TableSubject


def choose() -> Subject | None:
    """Draw the widgets that pick the data. None while a table is awaited."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        source = st.segmented_control(
            "Data",
            [_STOPS, _IRIS, _UPLOAD],
            default=_STOPS,
            required=True,
            label_visibility="collapsed",
            bind="query-params",
            **kept("data"),
        )
        if source == _STOPS:
            return _stops()
        if source == _IRIS:
            st.caption("150 flowers, measured by Edgar Anderson and published by Fisher in 1936.")
        else:
            st.caption("Any table with two numeric columns or more. It needs no coordinates.")
    if source == _IRIS:
        return _table("iris", tables.iris(), groups="species")
    upload = _upload()
    return None if upload is None else _table(*upload)


def _stops() -> StopsSubject:
    own = st.toggle(
        "Let stops move between routes",
        help="Off, every stop stays in its territory, so the distance is the model's own. On, the "
        "route search uses the sidebar's tidiness, which makes up for much of the difference.",
        **kept("compare-own-tidiness"),
    )
    # A plan to keep, even an uploaded one, would decide the territories for every model.
    settings = replace(state.settings(held=False), keep=None)
    settings = settings if own else replace(settings, tidiness=1.0)
    key = f"{state.job_key(held=False)} {own}"
    any_k = state.job_key(held=False, **choosing.choice_fields(settings, 1, "full", state.stops()))
    return StopsSubject(key, any_k, state.stops(), settings, work.executor())


def _upload() -> tuple[str, pd.DataFrame] | None:
    """A token for the uploaded table, and the table. It is saved with the user's work."""

    def take(name: str, data: bytes) -> None:
        read_table(data, name=name)  # so that a file that cannot be read is refused
        state.set_other_table(Source(name, data))

    widgets.uploader("Table", "compare-upload", take, label_visibility="collapsed")
    if (source := state.session().other_table) is None:
        return None
    st.caption(f"Using {widgets.plain(source.name)}.")
    return source.token, work.run(
        "compare-table",
        source.token,
        lambda _: read_table(source.data, name=source.name),
        "Reading",
        kept=1,
    )


def _table(name: str, table: pd.DataFrame, groups: str | None = None) -> TableSubject:
    numeric, useful = work.run(
        "compare-columns",
        name,
        lambda _: (tables.numeric_columns(table), tables.measurement_columns(table)),
        "Reading",
    )
    headers = list(table.columns)
    columns = st.multiselect("Cluster on", numeric, useful[:8], **kept(f"compare-columns-{name}"))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        st.session_state.setdefault(_TABLE_K, 3)
        k = st.number_input("K", 1, step=1, **kept("compare-table-k"))
        covariance = st.selectbox(
            "Covariance", choosing.COVARIANCE_TYPES, **kept("compare-table-covariance")
        )
        known = st.selectbox(
            "Known groups",
            headers,
            None if groups is None else headers.index(groups),
            placeholder="None",
            help="A column to mark both models against. They see only what Labels gives them.",
            **kept(f"compare-groups-{name}"),
        )
        scale = st.toggle(
            "Scale columns",
            True,
            help="To a standard deviation of 1 each.",
            **kept("compare-scale"),
        )
    labels, each, noise = _knowledge(name, headers)
    chosen = f"{name} {columns} {scale} {known} {labels} {each}"
    features = work.run(
        "compare-features",
        chosen,
        lambda _: tables.choose_features(
            table, columns, scale=scale, groups=known, labels=labels, labels_each=each
        ),
        "Reading the columns",
    )
    values = state.session().values
    fitting = {option: values[option] for option in ("init", "seed", "threads")}
    settings = Settings(covariance_type=covariance, **fitting)
    return TableSubject(f"{chosen} {fitting}", features, k, noise, settings, work.executor())


def _knowledge(name: str, headers: list[str]) -> tuple[str | None, int | None, bool]:
    """The column of labels, how many of each group to use, and whether to allow for noise."""
    with (
        st.expander("Labels and noise"),
        st.container(horizontal=True, vertical_alignment="bottom", gap="medium"),
    ):
        labels = st.selectbox(
            "Labels",
            headers,
            None,
            placeholder="None",
            help="Rows with a value in this column start their group, and stay in it.",
            **kept(f"compare-labels-{name}"),
        )
        each = st.number_input(
            "Labels used per group",
            1,
            value=5 if name == "iris" else None,
            placeholder="All",
            disabled=labels is None,
            **kept(f"compare-labels-each-{name}"),
        )
        noise = st.toggle(
            "Noise", help="One more, uniform component takes the outliers.", **kept("compare-noise")
        )
        st.caption("Side by side and Several seeds use these. Choose K and Density do not.")
    return labels, each, noise
