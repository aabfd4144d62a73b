"""The parts of the Routes page."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count as counter
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

from roundsman import writing
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import Result
from roundsman.dashboard.runtime import state, work
from roundsman.dashboard.views import tables
from roundsman.planning.flow import make_plan
from roundsman.planning.plan import Plan
from roundsman.plots.routes import route_figure, search_figure, trip_colours
from roundsman.plots.streets import tile_address
from roundsman.plots.timeline import timeline_figure, windows_figure
from roundsman.reading.zones import read_zones
from roundsman.writing.geojson import zones_bytes
from roundsman.writing.run_page import run_page_bytes

_MAP_HEIGHT = 520
_ROWS_IN_VIEW = 10
_VEHICLES_IN_VIEW = 30
_POLLS_PER_CHART = 3
_ZOOMABLE = {"scrollZoom": True, "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"]}


def live_search(job: work.Task[Plan]) -> Callable[[], None]:
    """While the search runs: its best plan so far, falling, and a button that ends it."""
    problem, polls = state.problem(), counter()
    with st.container(horizontal=True, vertical_alignment="center"):
        figure = st.empty()
        st.button(
            "Stop",
            key=f"stop-{id(job)}",
            icon=":material/stop_circle:",
            type="primary",
            help="End the search and keep the best plan so far.",
            on_click=job.progress.stop,
            disabled=job.progress.stopping,
        )
    chart = st.empty()

    def redraw() -> None:
        if not (bests := list(job.bests)):
            return
        first, best, name = bests[0][1], bests[-1][1], tables.measure(problem)
        figure.metric(
            f"{name} so far",
            tables.objective_text(problem, best),
            f"{best / first - 1:.1%}" if first > best else None,
            delta_color="inverse",
        )
        if (poll := next(polls)) % _POLLS_PER_CHART == 0:
            curve = search_figure(bests, name)
            with chart:
                widgets.chart(curve, f"live-{id(job)}-{poll}", config={"staticPlot": True})

    return redraw


def downloads(plan: Plan) -> None:
    """The plan as CSV in one click, and the other formats behind a second button."""
    stem = PurePath(plan.problem.stops.name).stem
    button = partial(st.download_button, on_click="ignore", disabled=not plan.legal)

    def plan_button(label: str, suffix: str, **looks: Any) -> None:
        kind, data = writing.FORMATS[suffix], partial(writing.plan_bytes, plan, suffix)
        possible = plan.legal and (plan.problem.stops.geographic or not kind.geographic_only)
        button(label, data, f"{stem}_plan{suffix}", kind.mime, disabled=not possible, **looks)

    plan_button("Download CSV", ".csv", type="primary", icon=":material/download:")
    with st.popover("Other formats", disabled=not plan.legal):
        for suffix, kind in writing.FORMATS.items():
            if suffix != ".csv":
                plan_button(kind.label, suffix, width="stretch")
        zones = partial(zones_bytes, plan)
        name = f"{stem}_zones.geojson"
        button("Zones (GeoJSON)", zones, name, "application/geo+json", width="stretch")
        if plan.territories is not None:
            label = "EM run that plays offline (HTML)"
            page = partial(run_page_bytes, plan.problem, plan.territories, plan)
            button(label, page, f"{stem}_run.html", "text/html", width="stretch")


def headline(plan: Plan) -> None:
    with st.container(horizontal=True, border=True, key="headline"):
        for name, value in tables.headline(plan).items():
            st.metric(name, value)
        verdict = ":green[Legal]" if plan.legal else ":red[Not legal]"
        st.metric("Checked", verdict, help=widgets.plain(" ".join(plan.caveats)) or None)


def trip_map(plan: Plan) -> None:
    table = tables.trips(plan)
    table.insert(0, " ", [widgets.swatch(colour) for colour in trip_colours(plan)])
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
        shapes = work.run("shapes", plan, lambda _: tables.shapes(plan), "Measuring", kept=1)
        st.caption(
            f"{tables.legs(plan.problem)} {shapes} Tick trips to pick them out on the map.",
            help="Overlap is the share of stops inside the convex hull of another territory.",
        )
        streets, zones = _layers(plan)
        if plan.problem.settings.iterations is None:
            st.button(
                "Search for longer",
                icon=":material/more_time:",
                type="tertiary",
                help=f"This took {plan.seconds:,.1f} s. Go on from it, for four times as long.",
                on_click=state.search_longer,
                disabled=bool(state.edit_count()),
            )
    with left, st.container(key="route-map", height=_MAP_HEIGHT, border=False):
        rows = picked["selection"]["rows"]
        figure = route_figure(
            plan, highlight=rows, street_tiles=streets, zones=zones, height=_MAP_HEIGHT
        )
        widgets.chart(figure, f"routes-{streets}", config=_ZOOMABLE, height="stretch")


def _layers(plan: Plan) -> tuple[bool, bool]:
    """Whether to draw street tiles, and zones."""
    problem, host = plan.problem, widgets.plain(urlsplit(tile_address()).hostname)
    zoned = problem.zoning is not None or problem.contiguous
    with st.container(horizontal=True, vertical_alignment="center"):
        streets = problem.stops.geographic and st.toggle(
            "Street tiles",
            key="street-tiles",
            help=f"Fetches a map from {host}, which then learns where your stops are.",
            persist_state="session",
        )
        zones = st.toggle("Zones", zoned, key=f"show-zones-{zoned}", persist_state="session")
    if zones and problem.zoning is None and plan.legal:
        st.button(
            "Plan on these zones from now on",
            icon=":material/pentagon:",
            type="tertiary",
            help="They stay in force for tomorrow's file, until you remove them.",
            on_click=_keep_zones,
            args=(plan,),
        )
    return streets, zones


def _keep_zones(plan: Plan) -> None:
    zones = read_zones(zones_bytes(plan), geographic=plan.problem.stops.geographic)
    state.update_settings(zones=zones.to_geojson())


def vehicles(plan: Plan) -> None:
    totals = tables.vehicles(plan)
    left, right = st.columns([2, 3])
    left.dataframe(totals, column_config=_columns(plan), hide_index=True)
    with right:
        visits = tables.visits(plan, _vehicle(plan, "Stops in driving order"))
        st.dataframe(visits, column_config=_columns(plan), hide_index=True, placeholder="")


def timeline(plan: Plan) -> None:
    numbers = list(plan.days)
    if len(numbers) > _VEHICLES_IN_VIEW:
        pages = [
            numbers[i : i + _VEHICLES_IN_VIEW] for i in range(0, len(numbers), _VEHICLES_IN_VIEW)
        ]
        numbers = st.selectbox(
            "Vehicles", pages, format_func=lambda n: f"{n[0]} to {n[-1]}", width=260
        )
    widgets.chart(timeline_figure(plan, numbers), "timeline")
    widgets.chart(windows_figure(plan, _vehicle(plan, "Stop by stop")), "windows")


def exceptions(plan: Plan) -> None:
    """What a change by hand has broken, and the rows that are not served as the user meant."""
    if not plan.legal:
        faults = "".join(f"\n- {widgets.plain(fault.message)}" for fault in plan.faults[:8])
        words = f"This plan is not legal, so it cannot be downloaded.{faults}"
        st.error(words, icon=":material/error:")
    for label, table in (
        tables.unserved(plan.problem, plan.reasons) | tables.left_zone(plan)
    ).items():
        with st.expander(f":orange[**{label}**]", len(table) <= 3, icon=":material/warning:"):
            st.dataframe(table, hide_index=True)


def views(plan: Plan) -> dict[str, Callable[[Plan], None]]:
    """The tabs that this plan has something to show in."""
    tabs: dict[str, Callable[[Plan], None]] = {"Map": trip_map}
    if plan.trips:
        tabs |= {"Timeline": timeline} if plan.minutes is not None else {}
        tabs |= {"By vehicle": vehicles, "What tidiness costs": tidiness}
    return tabs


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
    problem = state.problem()
    if level == problem.settings.tidiness and not state.edit_count():
        plan = state.plan(live_search)
    else:
        varied = problem.with_options(tidiness=level)
        search = partial(make_plan, varied, state.territories(), executor=work.executor())
        plan = work.run(
            f"plan-at-{level:g}", state.job_key(), search, "Planning routes", live_search
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{title}:** {tables.caption(plan)}", width="stretch")
        st.button(
            "Use this plan",
            key=f"adopt-{level:g}",
            on_click=_adopt,
            args=(plan, state.job_key()),
            disabled=plan is state.ready_plan(),
        )
    widgets.chart(route_figure(plan, height=440), f"tidiness-{level:g}", config=_ZOOMABLE)
    return plan


def _adopt(plan: Plan, key: str) -> None:
    """Make a plan the current one, with the tidiness that it was made at."""
    if key != state.job_key():  # a setting changed as the button was pressed
        return
    level = plan.problem.settings.tidiness
    document = state.document().with_settings({"tidiness": level})
    result = Result.of(document.key(), plan, state.ready_territories())
    state.change(f"use the plan at tidiness {level:g}", replace(document, result=result))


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
