"""Addresses to positions, from an OpenStreetMap extract or the user's own server.

`extracts` and `servers` each give a table of houses, streets and places, and `index` arranges it.
`words` folds text, `parsing` says which words of an address are which, and `matching` decides
where that is, or that it is in doubt. ``docs/addresses.md`` is the manual.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from roundsman._support.progress import Progress
from roundsman.addresses.extracts import index_of, report
from roundsman.addresses.matching import find
from roundsman.addresses.servers import Server
from roundsman.model.stops import Location, address_key
from roundsman.roads.travel import is_address


def look_up(addresses: Iterable[str], source: str, progress: Progress) -> dict[str, Location]:
    """Each different address's location, under its `address_key`.

    Args:
        addresses: As they were typed.
        source: The path of an extract, or the address of a Nominatim or Photon server.
        progress: Receives reports, and can stop the work.
    """
    texts, found = {address_key(text): text for text in addresses}, {}
    ask = Server(source).find if is_address(source) else None
    ask = ask or partial(find, index_of(Path(source), progress))
    for done, (key, text) in enumerate(texts.items()):
        report(progress, "Looking up addresses", done / len(texts))
        found[key] = ask(text)
    return found
