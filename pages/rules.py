"""Write rules, see what they do, and change the plan by hand."""

import streamlit as st

from roundsman.dashboard import (
    editing_map,
    editing_orders,
    editing_panel,
    project_widget,
    rules_editor,
    rules_status,
    state,
    widgets,
)

widgets.heading("Rules", "Write a rule and EM obeys it. Lasso stops to pin, group or move them.")
stops = state.stops()

left, right = st.columns([5, 6], gap="medium")
rules_tab, why_tab, orders_tab, repeat_tab = left.tabs(
    ["Rules", "Why here?", "Late orders", "Repeat this run"], key="rules-tab"
)
with rules_tab:
    rulebook = rules_editor.show(stops)
    messages = st.container()
with right:
    plan = rules_status.current_plan(messages) if rulebook is not None else None
    editing_map.show(stops, plan)
    editing_panel.show(stops, plan)
with why_tab:
    editing_panel.show_reasons(plan)
with orders_tab:
    editing_orders.show(stops, plan)
with repeat_tab:
    project_widget.show_recipe(stops)
if plan is not None and rulebook is not None:
    with rules_tab:
        rules_status.show(plan, rulebook)
