"""Learn: seven experiments on the real EM core."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.learn import driving, em, practice

LESSONS = {
    "1 Memberships": em.memberships,
    "2 The bound": em.bound,
    "3 K-means as a limit": em.limit,
    "4 Where K-means fails": practice.failures,
    "5 Local maxima": practice.maxima,
    "6 Capacity as a price": practice.price,
    "7 Likely is not short": driving.driving,
}

widgets.heading("Learn", "Why EM works, in seven experiments. They use stops of their own.")
fragments = {title: st.fragment(lesson) for title, lesson in LESSONS.items()}
widgets.tabs(fragments, key="lesson", bind="query-params")
