"""Write rules, see what they do, and change the plan by hand."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.rules import editor, orders, picked_panel, picking_map, status_table
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import frame, project_widget

widgets.heading("Rules", "Write a rule and EM obeys it. Lasso stops to pin, group or move them.")
stops = state.stops()

# Above the tabs, so that it shows whichever of them caused it.
messages = st.container(key="above-rules")
left, right = st.columns([5, 6], gap="medium")
rules_tab, why_tab, orders_tab, repeat_tab = left.tabs(
    ["Rules", "Why here?", "Late orders", "Repeat this run"], key="rules-tab"
)
with rules_tab:
    rulebook = editor.show(stops)
with right:
    plan, trouble = status_table.plan_or_trouble() if rulebook is not None else (None, None)
    picking_map.show(stops, plan)
    picked_panel.show(stops, plan)
if trouble is not None:
    with messages:
        frame.refuse(trouble)
with why_tab:
    picked_panel.show_reasons(plan)
with orders_tab:
    orders.show(stops, plan, rules_hold=rulebook is not None)
with repeat_tab:
    project_widget.show_recipe(stops)
if plan is not None and rulebook is not None:
    with rules_tab:
        status_table.show(plan, rulebook)
