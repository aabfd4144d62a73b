"""Write rules, see what they do, and change the plan by hand."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import frame, project_widget
from roundsman.dashboard.views import orders, picking, rules

widgets.heading("Rules", "Write a rule and EM obeys it. Lasso stops to pin, group or move them.")
stops = state.stops()

# Above the tabs, so that it shows whichever of them caused it.
messages = st.container(key="above-rules")
left, right = st.columns([5, 6], gap="medium")
rules_tab, why_tab, orders_tab, repeat_tab = left.tabs(
    ["Rules", "Why here?", "Late orders", "Repeat this run"], key="rules-tab"
)
with rules_tab:
    rulebook = rules.editor(stops)
# A search draws its progress, and a plan at hand does not. In a container of its own, that does not
# shift what follows, which would then show twice until the run is over.
with right.container(key="above-verdict"):
    plan, trouble = rules.plan_or_trouble() if rulebook is not None else (None, None)
with right:
    picking.picking_map(stops, plan)
    picking.panel(stops, plan)
if trouble is not None:
    with messages:
        frame.refuse(trouble)
with why_tab:
    picking.show_reasons(plan)
with orders_tab:
    orders.show(stops, plan, rules_hold=rulebook is not None)
with repeat_tab:
    project_widget.show_recipe(stops)
if plan is not None and rulebook is not None:
    with rules_tab:
        rules.rule_statuses(plan, rulebook)
