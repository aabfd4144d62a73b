"""Small pieces that every page uses."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman.errors import RoundsmanError
from roundsman.plots import style

NO_TOOLBAR = {"displayModeBar": False}
_TOOLBAR = {"bgcolor": "rgba(0,0,0,0)", "color": style.MUTED, "activecolor": style.ACCENT}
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


def swatch(colour: str) -> str:
    """A dot of this colour, for a table's image column."""
    dot = f"<circle cx='8' cy='8' r='5' fill='{colour}'/>"
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' width='16' height='16'>{dot}</svg>"
    return f"data:image/svg+xml,{quote(svg)}"
