"""Learn: six experiments on the real EM core."""

import streamlit as st

from roundsman.dashboard import learn_em, learn_practice, widgets

LESSONS = {
    "1 Memberships": learn_em.memberships,
    "2 The bound": learn_em.bound,
    "3 K-means as a limit": learn_em.limit,
    "4 Where K-means fails": learn_practice.failures,
    "5 Local maxima": learn_practice.maxima,
    "6 Capacity as a price": learn_practice.price,
}

widgets.heading("Learn", "Why EM works, in six experiments. They use stops of their own.")
tabs = st.tabs(list(LESSONS), key="lesson", on_change="rerun", bind="query-params")
for tab, lesson in zip(tabs, LESSONS.values(), strict=True):
    if tab.open:
        with tab:
            st.fragment(lesson)()
