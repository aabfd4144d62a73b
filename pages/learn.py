"""Learn: nine experiments on the real EM core."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.views import learn

LESSONS = {
    "1 Memberships": learn.memberships,
    "2 The bound": learn.bound,
    "3 K-means as a limit": learn.limit,
    "4 Where K-means fails": learn.failures,
    "5 Local maxima": learn.maxima,
    "6 Capacity as a price": learn.price,
    "7 Likely is not short": learn.driving,
    "8 Near is not cheap": learn.effort,
    "9 One day overfits": learn.overfit,
}

widgets.heading("Learn", "Why EM works, in nine experiments. They use stops of their own.")
fragments = {title: st.fragment(lesson) for title, lesson in LESSONS.items()}
widgets.tabs(fragments, key="lesson", bind="query-params")
