"""The step player as a Streamlit component."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import streamlit as st

from roundsman._support.arrays import FloatArray
from roundsman.dashboard.runtime import work
from roundsman.model.problem import Problem
from roundsman.player import Options, Run, assets, build_payload


@cache
def _component() -> Any:
    return st.components.v2.component(
        "roundsman_player", html=assets.markup(), css=assets.styles(), js=assets.script("streamlit")
    )


def show(
    key: str,
    runs: Sequence[Run],
    problem: Problem | None = None,
    feature_names: Sequence[str] = (),
    ids: Sequence[str] | None = None,
    options: Options | None = None,
    on_drag: Callable[[FloatArray], None] | None = None,
    on_hold: Callable[[int, FloatArray | None], None] | None = None,
) -> None:
    """Play one run, or two over the same points on one timeline.

    ``on_drag`` makes the means draggable. It is called with all (K, 2) of them after a drag.
    With ``on_hold`` too, a mean can be locked. It gets the territory, and its place or None.
    After an ``options.unfinished`` run, the whole one takes over at the step that is showing.
    """
    options = replace(options or Options(), draggable=bool(on_drag), lockable=bool(on_hold))
    identity = (*[(run.history, run.title) for run in runs], tuple(feature_names), options)
    build = partial(build_payload, runs, problem, feature_names, ids, options)
    payload = work.run(f"player-{key}", identity, build, "Preparing the player")

    def dragged() -> None:
        if on_drag is not None and (means := st.session_state[key].get("means")):
            on_drag(np.array(means, dtype=np.float64))

    def locked() -> None:
        if on_hold is not None and (lock := st.session_state[key].get("lock")):
            place = None if lock["place"] is None else np.array(lock["place"], dtype=np.float64)
            on_hold(int(lock["territory"]), place)

    _component()(key=key, data=payload, on_means_change=dragged, on_lock_change=locked)
