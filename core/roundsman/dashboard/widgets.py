"""Small pieces that every page uses, and the step player as a Streamlit component."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, TypeVar

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman._support.phrases import count
from roundsman.dashboard import work
from roundsman.errors import RoundsmanError
from roundsman.model.problem import Problem
from roundsman.player import Options, Run, assets, build_payload

T = TypeVar("T")

NO_LABEL: dict[str, Any] = {"label_visibility": "collapsed"}
NO_TOOLBAR = {"displayModeBar": False}
_PLAYER: Mapping[str, Any] = assets.component()
_MOST_LISTED = 50
_MOST_UNFOLDED = 2
_MOST_MB = 200  # of an upload. The server allows more, for projects.
_MARKUP = re.compile(r"([\\`*_{}\[\]()<>#+\-.!|~$:&@=])")


def row(align: Literal["top", "center", "bottom"] = "center", **options: Any) -> DeltaGenerator:
    """A container that lays its elements side by side."""
    return st.container(horizontal=True, vertical_alignment=align, **options)


def heading(title: str, sentence: str = "") -> DeltaGenerator:
    """The page's name, and beside it what the page is for."""
    place = row(key="page-heading")
    place.title(title, anchor=False, width="content")
    if sentence:
        place.caption(sentence)
    return place


def plain(text: object) -> str:
    """Text that Markdown shows as it is: no emphasis, link, image or formula."""
    return _MARKUP.sub(r"\\\1", str(text)).replace("\n", "  \n")


def chart(figure: go.Figure, key: str, **options: Any) -> Any:
    """Draw a Plotly figure. Returns the selection, given ``on_select``."""
    config = {"displaylogo": False} | options.pop("config", {})
    height = options.pop("height", figure.layout.height or "content")
    return st.plotly_chart(figure, key=key, config=config, height=height, **options)


def button(label: str, icon: str, hint: str | None, act: Callable[[], None], **looks: Any) -> None:
    """A quiet button with one of the Material icons. ``hint`` shows when it is pointed at."""
    looks = {"type": "tertiary"} | looks
    st.button(label, help=hint, on_click=act, icon=f":material/{icon}:", **looks)


def download(label: str, data: str | bytes | Callable[[], bytes], name: str, **looks: Any) -> None:
    """A button that saves a file, and does not run the page again."""
    st.download_button(label, data, name, on_click="ignore", **looks)


def download_csv(label: str, data: bytes | Callable[[], bytes], name: str) -> None:
    download(label, data, name, mime="text/csv", icon=":material/download:")


def kept(key: str) -> dict[str, Any]:
    """Options under which a widget keeps its value while it is not on show."""
    return {"key": key, "persist_state": "session"}


def bound(key: str, value: object, take: Callable[[Any], None]) -> dict[str, Any]:
    """Options under which a widget shows ``value``, and passes what the user enters to ``take``."""
    # Setting a value that the widget has already would wipe what the user is typing.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: take(st.session_state[key])}


def named(names: Mapping[Any, str]) -> dict[str, Any]:
    """Options under which a widget offers the keys of ``names``, each shown by its name."""
    return {"options": list(names), "format_func": names.__getitem__}


def segments(label: str, options: Sequence[T], **looks: Any) -> T:
    """A row of buttons of which one is always chosen: at first, the first."""
    chosen: T = st.segmented_control(label, options, default=options[0], required=True, **looks)
    return chosen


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


@contextmanager
def refusable(name: str) -> Iterator[None]:
    """For a callback, which cannot draw. An error ends the block, and waits for `show_refusal`."""
    try:
        yield
    except RoundsmanError as refusal:
        st.session_state[f"{name}-refusal"] = refusal


def show_refusal(name: str) -> None:
    if refusal := st.session_state.pop(f"{name}-refusal", None):
        error(refusal)


def uploader(label: str, name: str, take: Callable[[str, bytes], None], **options: Any) -> None:
    """Hands each file's name and bytes to ``take``, then empties itself for the next one."""
    key = f"{name}-{st.session_state.setdefault(f'{name}-count', 0)}"

    def receive() -> None:
        if (file := st.session_state[key]) is not None:
            st.session_state[f"{name}-count"] += 1
            with refusable(name):
                take(file.name, file.getvalue())

    options.setdefault("max_upload_size", _MOST_MB)
    st.file_uploader(label, key=key, on_change=receive, **options)
    show_refusal(name)


def message(text: object) -> str:
    """A message as Markdown. It may end on the command line's options, in brackets: those go."""
    words, bracket, _ = str(text).rpartition(" (--")
    return plain(words if bracket and str(text).endswith(")") else text)


def notices(texts: Iterable[str], fold: bool = False) -> None:
    """Guesses and defaults, once each, in one box.

    With ``fold``, only the first of many shows until it is clicked, so that a map stays in view.
    """
    lines = [message(text) for text in dict.fromkeys(texts)]
    if fold and len(lines) > _MOST_UNFOLDED:
        label = f"{lines[0]} **And {count(len(lines) - 1, 'more notice')}.**"
        st.expander(label, icon=":material/info:").info("  \n".join(lines[1:]))
    elif lines:
        st.info("  \n".join(lines), icon=":material/info:")


def warning(markdown: str) -> None:
    st.warning(markdown, icon=":material/warning:")


def error(problem: Exception | str) -> None:
    st.error(message(problem), icon=":material/error:")


def counted_lists(lists: Mapping[str, pd.DataFrame]) -> None:
    """A small warning for each table, which opens it. The keys say what the tables count."""
    for label, table in lists.items():
        with st.popover(f":orange[**{label}**]", icon=":material/warning:", type="tertiary"):
            st.table(table.head(_MOST_LISTED).map(plain), border="horizontal", hide_index=True)
            if len(table) > _MOST_LISTED:
                st.caption(f"And {len(table) - _MOST_LISTED:,} more.")


def player(
    key: str,
    runs: Sequence[Run],
    problem: Problem | None = None,
    feature_names: Sequence[str] = (),
    ids: Sequence[str] | None = None,
    on_event: Mapping[str, Callable[[Any], None]] | None = None,
    **looks: Any,
) -> None:
    """Play one run, or two over the same points on one timeline. ``looks`` are its `Options`.

    With ``on_event`` the means can be dragged and locked. Its ``"means"`` is called with all (K, 2)
    of them after a drag. Its ``"lock"`` gets a ``territory``, and its ``place`` or None.
    """
    handlers = on_event or {}
    options = Options(draggable=bool(handlers), **looks)
    identity = (*[(run.history, run.title) for run in runs], tuple(feature_names), options)
    build = partial(build_payload, runs, problem, feature_names, ids, options)
    payload = work.run(f"player-{key}", identity, build, "Preparing the player")

    def handle(event: str) -> None:
        if value := st.session_state[key].get(event):
            handlers[event](value)

    callbacks = {f"on_{event}_change": partial(handle, event) for event in handlers}
    component: Any = st.components.v2.component("roundsman_player", **_PLAYER)
    component(key=key, data=payload, **callbacks)
