"""Compare: the Gaussian mixture against K-means, against other values of K, and against kernels."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.compare import subjects, views

VIEWS = {
    "Side by side": views.side_by_side,
    "Several seeds": views.several_seeds,
    "Choose K": views.choose_k,
    "Density": views.density,
}

widgets.heading("Compare", "Both models from the same start, under the same limits.")
subject = subjects.choose()
if subject is not None:
    tabs = st.tabs(list(VIEWS), key="view", on_change="rerun", bind="query-params")
    for tab, view in zip(tabs, VIEWS.values(), strict=True):
        if tab.open:
            with tab:
                view(subject)
