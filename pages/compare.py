"""Compare: one model against another, against other values of K, and against kernels."""

import streamlit as st

from roundsman.dashboard import frame, widgets
from roundsman.dashboard.views import compare

VIEWS = {
    "Side by side": compare.side_by_side,
    "Several seeds": compare.several_seeds,
    "Choose K": compare.choose_k,
    "Density": compare.density,
}

widgets.heading("Compare", "Every model from the same start, under the same limits.")
subject = compare.choose()
with st.container(key="above-views"):
    questions = frame.open_questions() if subject and subject.features is None else ()
    frame.ask(questions)
if subject is not None and not questions:
    widgets.tabs(VIEWS, subject, key="view", bind="query-params")
