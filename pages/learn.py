"""Learn: six experiments on the real EM core."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.learn import em, practice

LESSONS = {
    "1 Memberships": em.memberships,
    "2 The bound": em.bound,
    "3 K-means as a limit": em.limit,
    "4 Where K-means fails": practice.failures,
    "5 Local maxima": practice.maxima,
    "6 Capacity as a price": practice.price,
}

widgets.heading("Learn", "Why EM works, in six experiments. They use stops of their own.")
tabs = st.tabs(list(LESSONS), key="lesson", on_change="rerun", bind="query-params")
for tab, lesson in zip(tabs, LESSONS.values(), strict=True):
    if tab.open:
        with tab:
            st.fragment(lesson)()
