"""The parts of the Routes page."""

from collections.abc import Callable
from functools import partial
from itertools import count as counter
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, urlsplit

import streamlit as st

from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.views import tables
from roundsman.dashboard.widgets import kept
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.player.assets import run_page_bytes
from roundsman.plots.maps import tile_address
from roundsman.plots.plans import route_figure, search_figure, trip_colours
from roundsman.plots.timeline import timeline_figure, windows_figure
from roundsman.reading.zones import read_zones
from roundsman.writing import FORMATS, plan_bytes
from roundsman.writing.maps import zones_bytes

_MAP_HEIGHT = 520
_ROWS_IN_VIEW = 10
_DAYS_IN_VIEW = 30
_POLLS_PER_CHART = 3
_ZOOMABLE = {"scrollZoom": True, "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"]}


def live_search(job: work.Task[Plan]) -> Callable[[], None]:
    """While the search runs: its best plan so far, falling, and a button that ends it."""
    problem, polls = state.problem(), counter()
    with widgets.row():
        figure = st.empty()
        hint = "End the search and keep the best plan so far."
        looks = {"key": f"stop-{id(job)}", "type": "primary", "disabled": job.progress.stopping}
        widgets.button("Stop", "stop_circle", hint, job.progress.stop, **looks)
    chart = st.empty()

    def redraw() -> None:
        if not (bests := list(job.bests)):
            return
        (began, first), best, name = bests[0], bests[-1][1], tables.measure(problem)
        gain = f"{best / first - 1:.1%}" if first > best else None
        figure.metric(f"{name} so far", tables.objective_text(problem, best), gain, "inverse")
        if (poll := next(polls)) % _POLLS_PER_CHART == 0:
            curve = search_figure([(time - began, value) for time, value in bests], name)
            with chart:
                widgets.chart(curve, f"live-{id(job)}-{poll}", config={"staticPlot": True})

    return redraw


def downloads(plan: Plan) -> None:
    """The plan as CSV and the drivers' pages in one click, and the other formats in two."""
    stops = plan.problem.stops

    def button(label: str, data: Callable[[], bytes], ending: str, mime: str, **looks: Any) -> None:
        looks = {"mime": mime, "disabled": not plan.legal, "width": "stretch"} | looks
        widgets.download(label, data, f"{PurePath(stops.name).stem}_{ending}", **looks)

    looks = {"type": "primary", "icon": ":material/download:", "width": "content"}
    button("Download CSV", partial(plan_bytes, plan, ".csv"), "plan.csv", "text/csv", **looks)
    hint = "A page for each driver's phone, with only that driver's stops. Send each their own."
    looks = {"icon": ":material/smartphone:", "width": "content", "help": hint}
    pages = FORMATS[".zip"]
    button(pages.label, partial(plan_bytes, plan, ".zip"), "drivers.zip", pages.mime, **looks)
    with st.popover("Other formats", disabled=not plan.legal):
        for suffix, kind in FORMATS.items():
            if suffix not in (".csv", ".zip"):
                impossible = not plan.legal or (kind.geographic_only and not stops.geographic)
                data = partial(plan_bytes, plan, suffix)
                button(kind.label, data, f"plan{suffix}", kind.mime, disabled=impossible)
        zones = partial(zones_bytes, plan)
        button("Zones (GeoJSON)", zones, "zones.geojson", "application/geo+json")
        if plan.territories is not None:
            page = partial(run_page_bytes, plan.problem, plan.territories, plan)
            button("EM run that plays offline (HTML)", page, "run.html", "text/html")


def headline(plan: Plan) -> None:
    with st.container(horizontal=True, border=True, key="headline"):
        for name, value in tables.headline(plan).items():
            st.metric(name, value)
        verdict = ":green[Legal]" if plan.legal else ":red[Not legal]"
        st.metric("Checked", verdict, help=widgets.plain(" ".join(plan.caveats)) or None)


def trip_map(plan: Plan) -> None:
    table = tables.trips(plan)
    table.insert(0, " ", [_swatch(colour) for colour in trip_colours(plan)])
    left, right = st.columns([1, 1] if len(table.columns) > 5 else [4, 3])
    with right:
        picked = st.dataframe(
            table,
            column_config=_columns(plan) | {" ": st.column_config.ImageColumn(width=28)},
            hide_index=True,
            height=35 * min(len(table), _ROWS_IN_VIEW) + 37,
            row_height=35,
            key=f"trips-{id(plan)}",
            on_select="rerun",
        )
        facts = work.run("shapes", plan, lambda _: tables.map_caption(plan), "Measuring", kept=1)
        st.caption(
            f"{facts} Tick trips to pick them out on the map.",
            help="Overlap is the share of stops inside the convex hull of another territory.",
        )
        streets, zones = _layers(plan)
        if plan.problem.settings.iterations is None:
            hint = f"This took {plan.seconds:,.1f} s. Go on from it, for four times as long."
            label, moved = "Search for longer", state.document().moves > 0
            widgets.button(label, "more_time", hint, state.search_longer, disabled=moved)
    with left, st.container(key="route-map", height=_MAP_HEIGHT, border=False):
        rows = picked["selection"]["rows"]
        figure = route_figure(
            plan, highlight=rows, street_tiles=streets, zones=zones, height=_MAP_HEIGHT
        )
        widgets.chart(figure, f"routes-{streets}", config=_ZOOMABLE, height="stretch")


def _swatch(colour: str) -> str:
    """A dot of this colour, for a table's image column."""
    dot = f"<circle cx='8' cy='8' r='5' fill='{colour}'/>"
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' width='16' height='16'>{dot}</svg>"
    return f"data:image/svg+xml,{quote(svg)}"


def _layers(plan: Plan) -> tuple[bool, bool]:
    """Whether to draw street tiles, and zones."""
    problem, host = plan.problem, widgets.plain(urlsplit(tile_address()).hostname)
    geographic, zoned = problem.stops.geographic, problem.zoning is not None or problem.contiguous

    def keep_zones() -> None:
        drawn = read_zones(zones_bytes(plan), geographic=geographic)
        state.update_settings(zones=drawn.to_geojson())

    with widgets.row():
        hint = f"Fetches a map from {host}, which then learns where your stops are."
        streets = geographic and st.toggle("Street tiles", help=hint, **kept("street-tiles"))
        zones = st.toggle("Zones", zoned, **kept(f"show-zones-{zoned}"))
    if zones and problem.zoning is None and plan.legal:
        hint = "They stay in force for tomorrow's file, until you remove them."
        widgets.button("Plan on these zones from now on", "pentagon", hint, keep_zones)
    return streets, zones


def vehicles(plan: Plan) -> None:
    totals = tables.vehicles(plan)
    left, right = st.columns([2, 3])
    left.dataframe(totals, column_config=_columns(plan), hide_index=True)
    with right:
        visits = tables.visits(plan, _vehicle(plan, "Stops in driving order"))
        st.dataframe(visits, column_config=_columns(plan), hide_index=True, placeholder="")


def timeline(plan: Plan) -> None:
    numbers = list(plan.days)
    if len(numbers) > _DAYS_IN_VIEW:
        pages = [numbers[i : i + _DAYS_IN_VIEW] for i in range(0, len(numbers), _DAYS_IN_VIEW)]
        numbers = st.selectbox("Vehicles", pages, 0, lambda n: f"{n[0]} to {n[-1]}", width=260)
    widgets.chart(timeline_figure(plan, numbers), "timeline")
    widgets.chart(windows_figure(plan, _vehicle(plan, "Stop by stop")), "windows")


def exceptions(plan: Plan) -> None:
    """What a change by hand has broken, and the rows that are not served as the user meant."""
    if not plan.legal:
        faults = "".join(f"\n- {widgets.plain(fault.message)}" for fault in plan.faults[:8])
        words = f"This plan is not legal, so it cannot be downloaded.{faults}"
        st.error(words, icon=":material/error:")
    lists = tables.unserved(plan.problem, plan.reasons) | tables.left_zone(plan)
    for label, table in lists.items():
        with st.expander(f":orange[**{label}**]", len(table) <= 3, icon=":material/warning:"):
            st.dataframe(table, hide_index=True)


def _vehicle(plan: Plan, label: str) -> int:
    names = {number: plan.problem.fleet.name(number - 1) for number in plan.days}
    return st.selectbox(label, list(names), format_func=names.__getitem__, width=260)


def tidiness(plan: Plan) -> None:
    """The plan that keeps to the territories beside the one that ignores them."""
    sentence = st.empty()
    left, right = st.columns(2)
    with left:
        tidy = _plan_at(1.0, "Territory plan")
    with right:
        shortest = _plan_at(0.0, "Shortest plan")
    yours = f"Yours, at tidiness {plan.problem.settings.tidiness:g}: {tables.caption(plan)}."
    sentence.markdown(f"**{tables.cost_of_tidiness(tidy, shortest)}** {yours}")


def _plan_at(level: float, title: str) -> Plan:
    """Show the plan from the current territories at this tidiness, and return it."""
    problem, key = state.problem(), state.job_key()
    if level == problem.settings.tidiness and not state.document().moves:
        plan = state.plan(live_search)
    else:
        varied = problem.with_options(tidiness=level)
        search = partial(make_plan, varied, state.territories(), executor=work.executor())
        plan = work.run(f"plan-at-{level:g}", key, search, "Planning routes", live_search)
    with widgets.row():
        st.markdown(f"**{title}:** {tables.caption(plan)}", width="stretch")
        adopt, in_use = partial(_adopt, plan, key), plan is state.ready_plan()
        st.button("Use this plan", key=f"adopt-{level:g}", on_click=adopt, disabled=in_use)
    widgets.chart(route_figure(plan, height=440), f"tidiness-{level:g}", config=_ZOOMABLE)
    return plan


def _adopt(plan: Plan, key: str) -> None:
    """Make a plan the current one, with the tidiness that it was made at."""
    if key != state.job_key():  # a setting changed as the button was pressed
        return
    level = plan.problem.settings.tidiness
    document = state.document().with_settings({"tidiness": level})
    adopted = document.with_plan(plan, state.ready_territories())
    state.change(f"use the plan at tidiness {level:g}", adopted)


def _columns(plan: Plan) -> dict[str, Any]:
    unit = plan.problem.travel.unit
    short = "%,.1f" if plan.distance < 1000 * len(plan.trips) else "%,.0f"
    figures = st.column_config.NumberColumn  # with widths at which a laptop shows all of them
    return {
        "Vehicle": st.column_config.Column(width=92),
        "Trip": figures(width=40),
        "Stops": figures(width=50),
        "Distance": figures(unit or "Distance", format=short, width=52 if unit else 68),
        "Leg": figures(f"Leg ({unit})" if unit else "Leg", format="%,.2f"),
        "Load": figures(format="localized", width=60),
        "Minutes": figures(format="%,.0f", width=64),
    }
