"""Compare: the Gaussian mixture against K-means, against other values of K, and against kernels."""

import streamlit as st

from roundsman.dashboard import compare_subject, compare_tabs, widgets

VIEWS = {
    "Side by side": compare_tabs.side_by_side,
    "Several seeds": compare_tabs.several_seeds,
    "Choose K": compare_tabs.choose_k,
    "Density": compare_tabs.density,
}

widgets.heading("Compare", "Both models from the same start, under the same limits.")
subject = compare_subject.choose()
if subject is not None:
    tabs = st.tabs(list(VIEWS), key="view", on_change="rerun", bind="query-params")
    for tab, view in zip(tabs, VIEWS.values(), strict=True):
        if tab.open:
            with tab:
                view(subject)
