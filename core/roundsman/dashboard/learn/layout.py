"""What every lesson's page is made of: a claim, a picture, and the formula beside it."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman.dashboard import widgets

_WIDEST = 1240  # pixels: any wider, and the formula is no longer beside its picture
# It waits for the slider, which loads later. Someone who is walking the tabs by key is left to it.
_FOCUS = """<script>{
  let tries = 40;
  const timer = setInterval(() => {
    const slider = document.querySelector(".st-key-%s :is([role=slider], input)");
    if (slider || !--tries) clearInterval(timer);
    const tab = document.activeElement.closest("[role=tab]");
    if (!tab?.matches(":focus-visible")) slider?.focus({ preventScroll: true });
  }, 100);
}</script>"""


def page() -> DeltaGenerator:
    return st.container(width=_WIDEST)


def lay_out(claim: str, setting: str) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Write the heading. Returns the place for the experiment, and the card beside it."""
    with page():
        st.subheader(claim, anchor=False)
        st.markdown(setting)
        experiment, theory = st.columns([3, 2], gap="medium")
    return experiment, theory.container(border=True)


def kept(name: str) -> dict[str, Any]:
    """Options under which a widget keeps its value while its lesson is not on show."""
    return {"key": f"learn-{name}", "persist_state": "session"}


def give_keys_to(name: str) -> None:
    """When the lesson opens, the arrow keys move this slider. On its tab they change the lesson."""
    st.html(_FOCUS % kept(name)["key"], unsafe_allow_javascript=True)


def picture(figure: go.Figure, name: str, **options: Any) -> Any:
    return widgets.chart(figure, f"learn-{name}", config=widgets.NO_TOOLBAR, **options)


def readings(values: dict[str, str]) -> None:
    """The numbers that the sliders move."""
    st.table(
        {"Name": list(values), "Value": [f"**{value}**" for value in values.values()]},
        border="horizontal",
        hide_header=True,
    )


def signed(value: float, digits: int = 1) -> str:
    """With a real minus sign, and none on a zero."""
    return f"{value:z,.{digits}f}".replace("-", "−")


def suggest(words: str) -> None:
    st.info(f"**Try it.** {words}")
