"""Small pieces that every page uses, and the step player as a Streamlit component."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman._support.arrays import FloatArray
from roundsman.dashboard.runtime import work
from roundsman.errors import RoundsmanError
from roundsman.model.problem import Problem
from roundsman.player import Options, Run, assets, build_payload
from roundsman.plots import style

NO_TOOLBAR = {"displayModeBar": False}
_TOOLBAR = {"bgcolor": "rgba(0,0,0,0)", "color": style.MUTED, "activecolor": style.ACCENT}
_MOST_LISTED = 50
_MOST_MB = 200  # of an upload. The server allows more, for projects.
_MARKUP = re.compile(r"([\\`*_{}\[\]()<>#+\-.!|~$:&@=])")
_FLAG = r"--[a-z][a-z-]*"
_FOR_THE_COMMAND_LINE = re.compile(
    rf",? or with {_FLAG}(?:(?:,? or|,? and|,) {_FLAG})*| \({_FLAG}[^()]*\)"
)


def heading(title: str, sentence: str = "") -> DeltaGenerator:
    """The page's name, and beside it what the page is for."""
    row = st.container(horizontal=True, vertical_alignment="center", key="page-heading")
    with row:
        st.title(title, anchor=False, width="content")
        if sentence:
            st.caption(sentence)
    return row


def plain(text: object) -> str:
    """Text that Markdown shows as it is: no emphasis, link, image or formula."""
    return _MARKUP.sub(r"\\\1", str(text)).replace("\n", "  \n")


def dark() -> bool:
    return st.context.theme.type == "dark"


def chart(figure: go.Figure, key: str, **options: Any) -> Any:
    """Draw a Plotly figure. Returns the selection, given ``on_select``."""
    config = {"displaylogo": False} | options.pop("config", {})
    height = options.pop("height", figure.layout.height or "content")
    figure.update_layout(modebar=_TOOLBAR)
    return st.plotly_chart(figure, key=key, config=config, height=height, **options)


def download(label: str, data: bytes | Callable[[], bytes], name: str) -> None:
    """A button that saves a CSV file."""
    st.download_button(label, data, name, "text/csv", icon=":material/download:", on_click="ignore")


def kept(key: str) -> dict[str, Any]:
    """Options under which a widget keeps its value while it is not on show."""
    return {"key": key, "persist_state": "session"}


def clicked(key: str) -> list[Any]:
    """The custom data of each point that is selected in the chart with this key."""
    points = st.session_state[key]["selection"]["points"]
    return [point["customdata"] for point in points if "customdata" in point]


def tabs(views: Mapping[str, Callable[..., None]], *arguments: object, **options: Any) -> None:
    """A tab for each view. Only the open one is called, with ``arguments``."""
    places = st.tabs(list(views), on_change="rerun", **options)
    for tab, view in zip(places, views.values(), strict=True):
        if tab.open:
            with tab:
                view(*arguments)


def uploader(label: str, name: str, take: Callable[[str, bytes], None], **options: Any) -> None:
    """Hands each file's name and bytes to ``take``, then empties itself for the next one."""
    key = f"{name}-{st.session_state.setdefault(f'{name}-count', 0)}"

    def receive() -> None:
        if (file := st.session_state[key]) is None:
            return
        st.session_state[f"{name}-count"] += 1
        try:
            take(file.name, file.getvalue())
        except RoundsmanError as refusal:
            st.session_state[f"{name}-refusal"] = refusal

    options.setdefault("max_upload_size", _MOST_MB)
    st.file_uploader(label, key=key, on_change=receive, **options)
    if refusal := st.session_state.pop(f"{name}-refusal", None):
        error(refusal)


def message(text: object) -> str:
    """A message as Markdown, without what it says of the command line's options."""
    return plain(_FOR_THE_COMMAND_LINE.sub("", str(text)))


def notices(texts: Iterable[str]) -> None:
    """Guesses and defaults, once each, in one box."""
    if lines := [message(text) for text in dict.fromkeys(texts)]:
        st.info("  \n".join(lines), icon=":material/info:")


def warnings(texts: Iterable[str]) -> None:
    if lines := [message(text) for text in dict.fromkeys(texts)]:
        st.warning("  \n".join(lines), icon=":material/warning:")


def error(problem: Exception | str) -> None:
    st.error(message(problem), icon=":material/error:")


def counted_lists(lists: Mapping[str, pd.DataFrame]) -> None:
    """A small warning for each table, which opens it. The keys say what the tables count."""
    for label, table in lists.items():
        with st.popover(f":orange[**{label}**]", icon=":material/warning:", type="tertiary"):
            st.table(table.head(_MOST_LISTED).map(plain), border="horizontal", hide_index=True)
            if len(table) > _MOST_LISTED:
                st.caption(f"And {len(table) - _MOST_LISTED:,} more.")


def swatch(colour: str) -> str:
    """A dot of this colour, for a table's image column."""
    dot = f"<circle cx='8' cy='8' r='5' fill='{colour}'/>"
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' width='16' height='16'>{dot}</svg>"
    return f"data:image/svg+xml,{quote(svg)}"


@cache
def _component() -> Any:
    return st.components.v2.component(
        "roundsman_player", html=assets.markup(), css=assets.styles(), js=assets.script("streamlit")
    )


def player(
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
