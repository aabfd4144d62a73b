"""Links that a phone hands to its map or to its dialler. They hold nothing but numbers."""

import re
from collections.abc import Iterator
from urllib.parse import urlencode

from roundsman._support.arrays import FloatArray

# In a phone's browser, Google Maps takes three waypoints and a destination.
PLACES_IN_A_LINK = 4
_GOOGLE_MODES = {"bicycle": "bicycling", "foot": "walking"}
_APPLE_MODES = {"bicycle": "", "foot": "&dirflg=w"}  # these links have no flag for cycling
_DIGIT = r"(?:[ \u00a0\u202f.\u2010-\u2013-]{0,3}(?:[0-9]|\([0-9]+\)))"
# A slash ends a number, unless all that comes before it is as short as an area code.
_NUMBER = re.compile(
    rf"(?=[+(0-9])(?:\(\+[0-9]+\)|\+)?(?:{_DIGIT}{{2,6}} ?/)?{_DIGIT}{{1,60}}(?<=[0-9])(?![0-9:])"
)
_FEWEST_DIGITS, _MOST_DIGITS = 6, 15


def to_place(place: FloatArray, profile: str) -> dict[str, str]:
    """By their labels, links that lead to a latitude and longitude from wherever the phone is."""
    mode = _APPLE_MODES.get(profile, "&dirflg=d")
    position = _position(place)
    return {
        "Google Maps": through(place[None], profile),
        "Apple Maps": f"https://maps.apple.com/?daddr={position}{mode}",
        "Other app": f"geo:{position}?q={position}",
    }


def through(places: FloatArray, profile: str) -> str:
    """Google's directions through up to `PLACES_IN_A_LINK` places, from wherever the phone is."""
    *waypoints, destination = map(_position, places)
    query = {"api": "1", "destination": destination, "waypoints": "|".join(waypoints)}
    query["travelmode"] = _GOOGLE_MODES.get(profile, "driving")
    filled = {name: value for name, value in query.items() if value}
    return f"https://www.google.com/maps/dir/?{urlencode(filled)}"


def _position(place: FloatArray) -> str:
    return "{:.6f},{:.6f}".format(*place)


def phone_numbers(cell: str) -> Iterator[tuple[str, str]]:
    """The whole cell in pieces, each with the link that dials it, or "" if it is no number.

    A few digits among other words are an extension or a door code, and are not dialled.
    """
    done = 0
    for found in _NUMBER.finditer(cell):
        typed = found[0].replace("(0)", "") if "+" in found[0] else found[0]
        digits = re.sub("[^0-9]", "", typed)
        fewest = 3 if found[0] == cell.strip() else _FEWEST_DIGITS
        if fewest <= len(digits) <= _MOST_DIGITS:
            yield cell[done : found.start()], ""
            yield found[0], f"tel:{'+' * ('+' in typed)}{digits}"
            done = found.end()
    yield cell[done:], ""
