"""Widgets that are bound to a setting. Its `Option` says what the widget is like.

The document holds the value. Each run copies it into the widget, and a change copies it back, so a
setting survives a page switch and can be changed, or undone, from anywhere.
"""

import datetime
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from roundsman._support.phrases import clock
from roundsman.dashboard import state, widgets
from roundsman.dashboard.document import DEFAULTS, GIVEN_ROADS, given_roads
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.roads.travel import name_of
from roundsman.settings import OPTIONS, kinds

_THOUSANDS = re.compile(r"(?P<head>[1-9]\d{0,2})(?P<groups>(?:[,\s'’]\d{3})+)(?P<cents>\.\d+)?")


def show(name: str, **looks: Any) -> None:
    """The widget for a setting. ``looks`` replace its label, help or placeholder."""
    option = OPTIONS[name]
    looks = {"label": option.label, "help": option.help} | looks
    unset = option.unset or as_text(DEFAULTS[name]) or "Not set"
    box: dict[str, Any] = {"placeholder": unset, **looks}
    match option:
        case kinds.Switch():
            st.toggle(**looks, **bound(name))
        case kinds.Choice():
            names = _choices(name)
            values = {words: value for value, words in names.items()}
            st.selectbox(options=list(values), **looks, **bound(name, names.get, values.get))
        case kinds.TimeOfDay():
            binding = bound(name, _as_time, lambda time: 60.0 * time.hour + time.minute)
            st.time_input(value=None, **looks, **binding)
        case kinds.Whole(word=None):
            st.number_input(min_value=option.least, value=None, step=1, **box, **bound(name))
        case kinds.Amounts():
            _text(name, box, parse_capacity)
        case kinds.Amount():
            box = {"step": 1.0, "format": "%g", **box}
            st.number_input(min_value=0.0, value=None, **box, **bound(name, float))
        case _:
            _text(name, box, partial(_checked, name))


def shown(name: str, value: Any) -> str:
    """A plain setting's value as its widget shows it."""
    if name == "roads":
        return name_of(given_roads() or value if value == GIVEN_ROADS else value)
    if isinstance(OPTIONS[name], kinds.Choice):
        return _choices(name)[value]
    return clock(value) if isinstance(OPTIONS[name], kinds.TimeOfDay) else as_text(value)


def distance_unit(stops: Stops | None) -> str:
    """What a typed distance is measured in."""
    return "km" if stops and stops.geographic and state.values()["matrix"] is None else "units"


def bound(
    name: str,
    to_widget: Callable[[Any], Any] = lambda value: value,
    to_setting: Callable[[Any], Any] = lambda entered: entered,
) -> dict[str, Any]:
    """The ``key`` and ``on_change`` that tie a widget to the setting. Emptied, it resets."""

    def take(entered: Any) -> None:
        state.update_settings(**{name: None if entered is None else to_setting(entered)})

    value = state.document().values_in_force[name]
    empty = value is None and not isinstance(OPTIONS[name], kinds.Choice)  # a choice shows "No"
    return widgets.bound(f"setting-{name}", None if empty else to_widget(value), take)


def segments(name: str, **looks: Any) -> None:
    """A row of buttons, one for each of the setting's choices."""
    looks |= {"help": OPTIONS[name].help, **widgets.named(_choices(name)), **bound(name)}
    st.segmented_control(OPTIONS[name].label, required=True, width="stretch", **looks)


def _choices(name: str) -> dict[Any, str]:
    option = OPTIONS[name]
    assert isinstance(option, kinds.Choice)
    return ({None: "No"} if DEFAULTS[name] is None else {}) | dict[Any, str](option.choices)


def _as_time(minutes: float) -> datetime.time:
    return datetime.time(*divmod(round(minutes) % (24 * 60), 60))


def _text(name: str, looks: dict[str, Any], parse: Callable[[str], Any]) -> None:
    """A setting typed as text. What cannot be read stays in the box, and stops the job."""

    def take(entered: str) -> None:
        entered = entered.strip()
        try:
            state.update_settings(**{name: parse(entered) if entered else None})
        except InputError as error:
            state.change(f"set {name}", state.document().with_mistake(name, entered, str(error)))

    typed, reason = state.document().mistakes.get(name, (as_text(state.values()[name]), ""))
    st.text_input(**widgets.bound(f"setting-{name}", typed, take), **looks)
    if reason:
        st.caption(f":red[{widgets.plain(reason)}]")


def _checked(name: str, typed: str) -> Any:
    """What was typed, read as the command line reads it."""
    option = OPTIONS[name]
    option.check(name.replace("_", " "), value := option.convert(option.parse(typed)))
    return value


def file(name: str, read: Callable[[str, bytes], Any], hint: str = "") -> None:
    """A setting that is read from an upload. The bar above the page names it, and removes it."""

    def take(file_name: str, data: bytes) -> None:
        document = state.document().with_settings({name: read(file_name, data)}, file=file_name)
        state.change(f"use {file_name}", document)

    option = OPTIONS[name]
    widgets.uploader(option.label, f"upload-{name}", take, help=hint or option.help)
    if setting := state.document().chosen.get(name):
        st.caption(f"In use: {widgets.plain(setting.file)}" if setting.file else "In use.")


def as_text(value: object) -> str:
    """A setting as its parser reads it."""
    if isinstance(value, tuple):
        return ("; " if value and isinstance(value[0], tuple) else ", ").join(map(as_text, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def parse_capacity(typed: str) -> float | tuple[float, ...]:
    """A semicolon, or a comma with a space after it, always parts two vehicles."""
    advice = "Type the capacity as one number, such as 1500, or one per vehicle: 500, 500, 800."
    parts = re.split(r"\s*;\s*|\s*,\s+", typed.strip(",; "))
    capacities = [size for part in parts for size in _capacities(part, len(parts) == 1, advice)]
    return capacities[0] if len(capacities) == 1 else tuple(capacities)


def _capacities(typed: str, alone: bool, advice: str) -> tuple[float, ...]:
    grouped = _THOUSANDS.fullmatch(typed)
    if grouped and _is_one_number(grouped):
        return (float(re.sub(r"[^\d.]", "", typed)),)
    numbers = kinds.numbers(typed, advice)
    if (alone and len(numbers) == 2 and "," in typed) or (grouped and len(grouped["head"]) < 3):
        raise InputError(f"“{typed}” could be one number or several. {advice}")
    return numbers


def _is_one_number(grouped: re.Match[str]) -> bool:
    """Whether grouped digits are surely one number. ``1,500`` may also be one and a half."""
    groups, short = grouped["groups"], len(grouped["head"]) < 3
    padded = re.search(r"\D0", groups) is not None  # no list has a number such as 000
    if "," not in groups:
        return short or padded
    return bool(grouped["cents"] and (short or padded)) or (padded and len(groups) > 4)
