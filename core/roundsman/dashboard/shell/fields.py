"""Widgets that are bound to a setting.

The session holds the value. Each run copies it into the widget, and a change copies it back, so a
setting survives a page switch and can be changed from anywhere.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from roundsman._support.arrays import Point
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.runtime.session import DEFAULTS
from roundsman.errors import InputError


def offer(key: str, value: object) -> None:
    """Put a value into a widget, unless it has it: that would wipe what the user is typing."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def bound(name: str, convert: Callable[[Any], Any] | None = None) -> dict[str, Any]:
    """The ``key`` and ``on_change`` that tie a widget to the setting. Emptied, it resets.

    ``convert`` gives the setting the type that the widget wants.
    """
    key = f"setting-{name}"
    value = state.session().values[name]
    offer(key, value if convert is None or value is None else convert(value))

    def take() -> None:
        entered = st.session_state[key]
        entered = tuple(entered) if isinstance(entered, list) else entered
        state.update_settings(**{name: DEFAULTS[name] if entered is None else entered})

    return {"key": key, "on_change": take}


def whole(name: str, label: str, hint: str, empty: str = "", least: int = 1) -> None:
    st.number_input(label, least, value=None, step=1, placeholder=empty, help=hint, **bound(name))


def amount(name: str, label: str, hint: str, empty: str = "") -> None:
    binding = bound(name, float)
    st.number_input(
        label, 0.0, value=None, step=1.0, format="%g", placeholder=empty, help=hint, **binding
    )


def choice(name: str, label: str, hint: str, names: Mapping[Any, str]) -> None:
    """One of ``names``' keys, shown by its name."""
    key = f"setting-{name}"
    offer(key, names[state.session().values[name]])

    def take() -> None:
        values = {shown: value for value, shown in names.items()}
        state.update_settings(**{name: values[st.session_state[key]]})

    st.selectbox(label, list(names.values()), key=key, on_change=take, help=hint)


def text(name: str, label: str, hint: str, empty: str, parse: Callable[[str], Any]) -> None:
    """A setting typed as text. What cannot be read stays in the box, and stops the job."""
    key, session = f"setting-{name}", state.session()
    typed, reason = session.mistakes.get(name, (as_text(session.values[name]), ""))
    offer(key, typed)

    def take() -> None:
        entered = st.session_state[key].strip()
        try:
            state.update_settings(**{name: parse(entered) if entered else DEFAULTS[name]})
        except InputError as error:
            state.update_settings()
            state.session().mistakes[name] = entered, str(error)

    st.text_input(label, key=key, on_change=take, placeholder=empty, help=hint)
    if reason:
        st.caption(f":red[{widgets.plain(reason)}]")


def as_text(value: object) -> str:
    """A setting as its parser reads it."""
    if isinstance(value, tuple):
        return ("; " if value and isinstance(value[0], tuple) else ", ").join(map(as_text, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def parse_capacity(typed: str) -> float | tuple[float, ...]:
    advice = "Type the capacity as one number, such as 1500, or one per vehicle: 500, 500, 800."
    if re.fullmatch(r"\d{1,2},\d{3}", typed):
        raise InputError(f"“{typed}” could be one number or two. {advice}")
    capacities = _numbers(typed, advice)
    return capacities[0] if len(capacities) == 1 else capacities


def parse_point(typed: str) -> Point:
    advice = "Type a place as latitude, longitude or as x, y, with decimal points: 40.35, -3.69."
    numbers = _numbers(typed.strip("()[] "), advice)
    if len(numbers) != 2:
        raise InputError(f"“{typed}” is not two numbers. {advice}")
    return numbers[0], numbers[1]


def parse_points(typed: str) -> tuple[Point, ...]:
    return tuple(parse_point(part) for part in typed.split(";") if part.strip())


def parse_trips(typed: str) -> int | str:
    if typed.lower() == "any":
        return "any"
    if not typed.isdecimal():
        raise InputError(f"Type the trips as a whole number or as “any”, not “{typed}”.")
    return int(typed)


def _numbers(typed: str, advice: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in re.split(r"\s*[,;]\s*|\s+", typed.strip(",; ")))
    except ValueError:
        raise InputError(f"“{typed}” cannot be read. {advice}") from None
