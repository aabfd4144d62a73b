"""The parts of the Days page."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.views import routes
from roundsman.drawing import style
from roundsman.learning import Learning, learning, sample_days, steps
from roundsman.mixture.history import History
from roundsman.model.learnt import Learnt
from roundsman.model.problem import Problem
from roundsman.player import Run
from roundsman.plots import learning as figures
from roundsman.solving import plan_days
from roundsman.writing.maps import learnt_zones_bytes

# These say how one day is planned on territories, so they change nothing of the learning.
_OF_A_DAY = ("learnt", "on", "absent", "tidiness", "zones", "keep", "seconds", "iterations")
_CURVE, _RISK, _PICKED = "days-curve", "days-risk", "days-picked"


class Shown(NamedTuple):
    """What was learnt, with all that the tabs draw it by."""

    found: Learning
    problem: Problem
    history: History
    learnt: Learnt  # at the point of the curve that the user has picked

    @property
    def colours(self) -> list[str]:
        return style.territory_colours(self.history)


def _stop_button(hint: str) -> work.Watcher[Any]:
    def watch(task: work.Task[object]) -> Callable[[], None]:
        looks = {"key": f"stop-{id(task)}", "type": "primary", "disabled": task.progress.stopping}
        widgets.button("Stop", "stop_circle", hint, task.progress.stop, **looks)
        return lambda: None

    return watch


def risk_box() -> None:
    hint = (
        "The share of days on which a territory may be over a limit before any stop is moved. "
        "Without a number of vehicles, there are as few territories as that allows: 10% if empty."
    )
    looks = {"placeholder": "Not set", "help": hint, "width": 130, **widgets.kept(_RISK)}
    st.number_input("Risk (%)", 1, 99, None, **looks)


def learn() -> Shown:
    """The territories of the file's days, learnt now if need be."""
    document = state.document().with_settings(dict.fromkeys(_OF_A_DAY))
    percent, job = st.session_state.get(_RISK), (document.table.stops(), document.settings())
    risk, executor = percent and percent / 100, work.executor()

    def fit(progress: Progress) -> Shown:
        found = learning(*job, risk, progress, executor)
        problem = steps.map_of(found)
        return Shown(found, problem, steps.history_of(found, problem), found.learnt)

    watch = _stop_button("Keep the territories as they are now, and measure those.")
    shown: Shown = work.run("learning", (document.key(), risk), fit, "Learning", watch, kept=2)
    if _is_in_use(shown.learnt):
        return shown._replace(learnt=Learnt(state.values()["learnt"], shown.learnt.notices))
    of, picked = st.session_state.get(_PICKED, (None, None))
    return shown._replace(learnt=picked) if of is shown.found else shown


def _is_in_use(learnt: Learnt) -> bool:
    given = state.values()["learnt"]
    return given is not None and given["memberships"] == learnt["memberships"]


def actions(shown: Shown) -> None:
    learnt, stem = shown.learnt, PurePath(shown.found.past.stops.name).stem
    hint = "Routes then plans on them, also for the next file that you upload."
    looks = {"type": "primary", "disabled": _is_in_use(learnt)}
    label = "In use" if _is_in_use(learnt) else "Plan on these"
    widgets.button(label, "check", hint, partial(_use, learnt), **looks)
    with st.popover("Download"):
        hint = "For Roads and zones in the sidebar, or for --learnt. It holds no names."
        widgets.download("Learnt territories", learnt.to_bytes, f"{stem}.learnt.json", help=hint)
        zones = partial(learnt_zones_bytes, learnt, list(shown.found.past.vehicles.values()))
        widgets.download("Zones (GeoJSON)", zones, f"{stem}_zones.geojson")


def _use(learnt: Learnt) -> None:
    changes = {"learnt": learnt, "zones": None, "tidiness": None}
    state.change("plan on the learnt territories", state.document().with_settings(changes))


def headline(shown: Shown) -> None:
    learnt = shown.learnt
    held_out = f"Measured on {count(learnt['held_out'], 'day')} that were held out of the fit."
    same = "Not known" if learnt.same_driver is None else f"{learnt.same_driver:.0%}"
    with st.container(horizontal=True, border=True, key="headline"):
        st.metric("Days", learnt["days"])
        st.metric("Territories", len(learnt.zones), help="Any other vehicles are spares.")
        hint = f"Over planning each day freely. {held_out}"
        st.metric("Extra distance", f"{learnt.extra_distance:.1%}", help=hint)
        st.metric("Same driver", same, help=f"Of all pairs of visits to one customer. {held_out}")
        if learnt.drivers_needed is not None:
            label = f"Drivers for {learnt['risk']:.0%} risk"
            st.metric(label, learnt.drivers_needed, help=learnt.forecast()[-1])


def cores(shown: Shown) -> None:
    found, learnt = shown.found, shown.learnt
    plan = partial(sample_days, found.past, learnt)
    days = work.run("sample-days", (id(found), learnt["strength"]), plan, "Planning the days")
    figure = figures.cores_figure(learnt, shown.problem, shown.colours, days)
    widgets.chart(figure, f"cores-{id(days)}", config={"scrollZoom": True})
    st.caption(
        "A core stays with its driver. A border gives way to the day's loads. Play shows past "
        "days on these territories, each after a short search."
    )


def learning_steps(shown: Shown) -> None:
    run = Run(shown.history, vehicles=np.arange(len(shown.learnt.territories)))
    axes = ("km east", "km north") if shown.problem.stops.geographic else ("x", "y")
    widgets.player("learning", [run], shown.problem, axes, height=470)


def loads(shown: Shown) -> None:
    widgets.chart(figures.loads_figure(shown.found, shown.problem, shown.colours), "days-loads")
    st.caption(
        "Each dot is a day, before any stop is moved. When a territory is over a limit, the plan "
        "moves some of its stops, so every limit still holds. Set a risk to make that rarer."
    )
    risk_box()


def curve(shown: Shown) -> None:
    def pick(strength: float) -> None:
        learnt = shown.learnt.at(strength)
        st.session_state[_PICKED] = shown.found, learnt
        if _is_in_use(learnt):
            _use(learnt)

    def take_click() -> None:
        for strength in widgets.clicked(key)[:1]:
            pick(float(strength))

    learnt, key = shown.learnt, f"{_CURVE}-{shown.learnt['strength']}"
    if learnt.same_driver is None:
        st.info("No customer came on two of the held-out days, so there is no curve to pick from.")
        return
    widgets.chart(figures.curve_figure(learnt), key, on_select=take_click, selection_mode="points")
    st.caption("Click a point to plan at it. The ring is the one that is picked.")
    if learnt["strength"] != (default := shown.found.learnt["strength"]):
        widgets.button("Back to the default", "undo", None, partial(pick, default))


def every_day() -> None:
    """Each day planned with the sidebar's settings, on learnt territories if they are in use."""
    document = state.document().with_settings({"on": None})
    stops, settings = document.table.stops(), replace(document.settings(), on=None)
    plan = partial(plan_days, stops, settings, executor=work.executor())
    watch = _stop_button("Give each day the best plan so far.")
    days = work.run("days", document.key(), plan, "Planning the days", watch, kept=1)
    for day, error in days.failures.items():
        widgets.error(f"{day} has no plan. {error}")
    with widgets.row():
        how = "on the learnt territories" if settings.learnt else "by itself"
        same = "" if days.same_driver is None else f" Same driver: {days.same_driver:.0%}."
        st.markdown(f"Each day is planned {how}.{same}", width="stretch")
        routes.downloads(days)
    st.dataframe(days.table(), hide_index=True)
