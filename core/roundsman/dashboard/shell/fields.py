"""Widgets that are bound to a setting.

The document holds the value. Each run copies it into the widget, and a change copies it back, so a
setting survives a page switch and can be changed, or undone, from anywhere.
"""

import datetime
from collections.abc import Callable
from typing import Any

import streamlit as st

from roundsman._support.phrases import clock
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import GIVEN_ROADS, given_roads
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell.typed import as_text
from roundsman.errors import InputError
from roundsman.preparation.roads import name_of

LABELS = {
    "vehicles": "Vehicles (K)",
    "capacity": "Capacity",
    "depot": "Depot",
    "model": "Model",
    "shape": "Shape",
    "max_distance": "Longest trip",
    "trips": "Trips per vehicle",
    "balance": "Balance the work",
    "contiguous": "Territories in one piece",
    "leave_out": "Leave out what does not fit",
    "waive": "Waived",
    "speed": "Speed",
    "start": "Earliest start",
    "service_minutes": "Minutes per stop",
    "max_shift_minutes": "Longest shift (minutes)",
    "fleet": "Fleet table",
    "roads": "Streets",
    "profile": "Travel by",
    "pace": "Pace",
    "matrix": "Road distances",
    "times": "Driving times",
    "zones": "Zones",
    "keep": "Plan to keep",
    "objective": "Objective",
    "vehicle_weight": "Empty vehicle's weight",
    "tidiness": "Tidiness",
    "seconds": "Seconds",
    "iterations": "Iterations",
    "territories": "Territories",
    "covariance_type": "Covariance",
    "features": "Also cluster on",
    "init": "Seeding",
    "means": "Starting means",
    "restarts": "Restarts",
    "seed": "Seed",
    "threads": "Threads",
    "round": "Round each leg",
    "dimacs": "Cut each leg to one decimal",
}
CHOICES: dict[str, dict[Any, str]] = {
    "model": {"gmm": "Gaussian", "kmeans": "K-means", "tours": "Tours"},
    "profile": {"car": "Car", "bicycle": "Bicycle", "foot": "Foot"},
    "shape": {"compact": "Compact", "free": "Textbook"},
    "balance": {None: "No", "load": "By load", "stops": "By stops", "minutes": "By minutes"},
    "covariance_type": {
        "full": "Full: any ellipse",
        "tied": "Tied: one ellipse for all",
        "diag": "Diagonal: upright ellipses",
        "spherical": "Spherical: circles",
    },
    "init": {"k-means++": "k-means++", "kmeans": "A K-means fit", "random": "Random stops"},
    "objective": {
        "distance": "Total distance",
        "longest": "Busiest vehicle's distance",
        "load-distance": "Weight aboard × distance",
        "cost": "Cost",
    },
}


def shown(name: str, value: Any) -> str:
    """A plain setting's value as its widget shows it."""
    if name in CHOICES:
        return CHOICES[name][value]
    if name == "roads":
        return name_of(given_roads() or value if value == GIVEN_ROADS else value)
    return clock(value) if name == "start" else as_text(value)


def offer(key: str, value: object) -> None:
    """Put a value into a widget, unless it has it: that would wipe what the user is typing."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def bound(
    name: str,
    to_widget: Callable[[Any], Any] = lambda value: value,
    to_setting: Callable[[Any], Any] = lambda entered: entered,
) -> dict[str, Any]:
    """The ``key`` and ``on_change`` that tie a widget to the setting. Emptied, it resets."""
    key, value = f"setting-{name}", state.document().values[name]
    offer(key, None if value is None else to_widget(value))

    def take() -> None:
        entered = st.session_state[key]
        state.update_settings(**{name: None if entered is None else to_setting(entered)})

    return {"key": key, "on_change": take}


def whole(name: str, hint: str, empty: str = "", least: int = 1) -> None:
    looks: dict[str, Any] = {"placeholder": empty, "help": hint}
    st.number_input(LABELS[name], least, value=None, step=1, **looks, **bound(name))


def amount(name: str, hint: str, empty: str = "", unit: str = "", step: float = 1.0) -> None:
    label = f"{LABELS[name]} ({unit})" if unit else LABELS[name]
    looks: dict[str, Any] = {"format": "%g", "placeholder": empty, "help": hint}
    st.number_input(label, 0.0, value=None, step=step, **looks, **bound(name, float))


def switch(name: str, hint: str) -> None:
    st.toggle(LABELS[name], help=hint, **bound(name))


def time_of_day(name: str, hint: str) -> None:
    def as_time(minutes: float) -> datetime.time:
        return datetime.time(*divmod(round(minutes) % (24 * 60), 60))

    binding = bound(name, as_time, lambda time: 60.0 * time.hour + time.minute)
    st.time_input(LABELS[name], value=None, help=hint, **binding)


def segments(name: str, **looks: Any) -> None:
    """A row of buttons, one for each of the setting's `CHOICES`."""
    names = CHOICES[name]
    looks |= {"format_func": names.__getitem__, "required": True, "width": "stretch"}
    st.segmented_control(LABELS[name], list(names), **looks, **bound(name))


def choice(name: str, hint: str) -> None:
    """A list of the setting's `CHOICES`."""
    key, names = f"setting-{name}", CHOICES[name]
    offer(key, names[state.document().values_in_force()[name]])

    def take() -> None:
        values = {words: value for value, words in names.items()}
        state.update_settings(**{name: values[st.session_state[key]]})

    st.selectbox(LABELS[name], list(names.values()), key=key, on_change=take, help=hint)


def text(name: str, hint: str, empty: str, parse: Callable[[str], Any]) -> None:
    """A setting typed as text. What cannot be read stays in the box, and stops the job."""
    key, document = f"setting-{name}", state.document()
    typed, reason = document.mistakes.get(name, (as_text(document.values[name]), ""))
    offer(key, typed)

    def take() -> None:
        entered = st.session_state[key].strip()
        try:
            state.update_settings(**{name: parse(entered) if entered else None})
        except InputError as error:
            state.change(f"set {name}", state.document().with_mistake(name, entered, str(error)))

    st.text_input(LABELS[name], key=key, on_change=take, placeholder=empty, help=hint)
    if reason:
        st.caption(f":red[{widgets.plain(reason)}]")


def file(name: str, hint: str, read: Callable[[str, bytes], Any]) -> None:
    """A setting that is read from an upload. The bar above the page names it, and removes it."""

    def take(file_name: str, data: bytes) -> None:
        document = state.document().with_settings({name: read(file_name, data)}, file=file_name)
        state.change(f"use {file_name}", document)

    widgets.uploader(LABELS[name], f"upload-{name}", take, help=hint)
    if setting := state.document().chosen.get(name):
        st.caption(f"In use: {widgets.plain(setting.file)}" if setting.file else "In use.")
