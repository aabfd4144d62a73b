"""Write rules, see what they do, and change the plan by hand."""

import streamlit as st

from roundsman.dashboard import frame, state, widgets
from roundsman.dashboard.views import editing, rules
from roundsman.errors import InputError, NoPlanError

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
try:
    with right.container(key="above-verdict"):
        plan = state.plan() if rulebook is not None else None
except (InputError, NoPlanError) as error:
    plan = None
    with messages:
        frame.refuse(error)
with right:
    editing.picking_map(stops, plan)
    editing.panel(stops, plan)
with why_tab:
    editing.show_reasons(plan)
with orders_tab:
    editing.show_orders(stops, plan, rules_hold=rulebook is not None)
with repeat_tab:
    rules.show_recipe()
if plan is not None and rulebook is not None:
    with rules_tab:
        rules.rule_statuses(plan, rulebook)
