"""Days: territories learnt from a file of several days, and a plan for each of those days."""

import streamlit as st

from roundsman.dashboard import frame, state, widgets
from roundsman.dashboard.views import days
from roundsman.errors import InputError, NoPlanError, QuestionError

with widgets.row():
    widgets.heading("Days", "Territories learnt from past days, that hold on days to come.")
    corner = st.container(horizontal=True, width="content", vertical_alignment="center")
if len(state.document().table.stops().days) < 2:
    st.info("These stops are one day. This page is for a file with a date of delivery.")
    st.stop()

try:
    with st.container(key="above-days"):
        shown = days.learn()
        widgets.notices(shown.learnt.notices, fold=True)
except QuestionError:
    raise
except (InputError, NoPlanError) as error:  # the days can be planned all the same
    frame.refuse(error)
    days.risk_box()
    days.every_day()
else:
    with corner:
        days.actions(shown)
    days.headline(shown)
    views = {
        "Cores and borders": days.cores,
        "The learning": days.learning_steps,
        "Loads": days.loads,
        "Distance or driver": days.curve,
        "Plan every day": lambda _: days.every_day(),
    }
    widgets.tabs(views, shown, key="days-tab")
