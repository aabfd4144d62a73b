"""Watch: EM on the user's stops, one half-step at a time."""

import streamlit as st

from roundsman.dashboard import frame, state, widgets
from roundsman.dashboard.views import tables, watch
from roundsman.player.narration import escape_verdict

baseline, escapes = watch.baseline(), state.values()["escapes"]
top = widgets.row(key="watch-top")
with top:
    hint = "EM splits the stops into territories. Play it, or drag a mean."
    heading = widgets.heading("Watch", "" if baseline or escapes else hint)
    counts = st.container(horizontal=True, width="content", key="above-counts")
# Whatever comes and goes is drawn in here. The player then keeps its place, and so its zoom.
above = st.container(key="above-player", gap="xsmall")
with above:
    problem = state.problem()
    frame.ask(problem.questions, most=1)
with top:
    unlimited = watch.without_limits(problem)
with above:
    territories = state.territories()
with top:
    map_alone = watch.on_the_map_alone(territories)
with above:
    shown = watch.shown(territories, unlimited, map_alone)
    run = watch.current_run(territories, shown)
    frame.notices(problem, territories.notices, fold=True)
with counts:
    widgets.counted_lists(tables.unserved(problem, run.left_out(problem)))
    watch.escape(problem, run)
watch.play(problem, run, shown.feature_names)
st.page_link("pages/routes.py", label="Plan the routes", icon=":material/arrow_forward:")
if baseline or escapes:
    sentence = (
        watch.comparison(*baseline, unlimited, map_alone)
        if baseline
        else escape_verdict(run.history)
    )
    with heading:  # there it is seen, and does not move the map
        watch.show_comparison(sentence)
