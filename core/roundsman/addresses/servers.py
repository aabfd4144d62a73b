"""Questions to the user's own Nominatim or Photon server.

Both answer with whatever comes nearest, be it another house or another town. So an answer is only
taken for a small map, in which the address is then found as it would be in an extract.
"""

import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import requests
from requests.adapters import HTTPAdapter

from roundsman.addresses import words
from roundsman.addresses.index import TEXTS, Index
from roundsman.addresses.matching import find
from roundsman.errors import InputError
from roundsman.model.stops import Location
from roundsman.roads.client import RETRY, host_of

# Nominatim's path and Photon's, each with its parameters. Photon refuses any that it does not know.
_SERVICES = {
    "search": {"format": "jsonv2", "addressdetails": "1", "limit": "10"},
    "api": {"limit": "10"},
}
_SECONDS = 3, 20  # to connect, and to answer
_PUBLIC_HOSTS = ("nominatim.openstreetmap.org", "photon.komoot.io")  # are asked once a second
_TOWNS = ("city", "town", "village", "municipality")
_PARTS = (*_TOWNS, "hamlet", "suburb", "city_district", "district", "locality")
_FLAT = re.compile(
    rf"(?i),[^,]*\b(?:{'|'.join(words.FLOORS)})\b[^,]*|\b(?:{'|'.join(words.UNITS)})\b\.? ?\d+\w?\b"
)


class Server:
    """Unless its address ends in ``/search`` or ``/api``, the first of those to answer counts."""

    def __init__(self, address: str) -> None:
        self._host, self._pause = host_of(address), urlsplit(address).hostname in _PUBLIC_HOSTS
        base, _, last = (address := address.rstrip("/")).rpartition("/")
        self._base, self._paths = (base, [last]) if last in _SERVICES else (address, [*_SERVICES])

    def find(self, text: str) -> Location:
        """The location of an address. If the server knows none, it is asked without the flat."""
        text = text[: words.MOST_LETTERS]
        for query in filter(None, dict.fromkeys([text, _FLAT.sub("", text).strip(" ,")])):
            try:
                rows = [row for result in self._ask(query) for row in _rows(result)]
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                if isinstance(error, InputError):
                    raise
                raise self._refusal("does not answer as Nominatim or Photon does") from error
            if rows:
                table = pd.DataFrame(rows, columns=[*TEXTS, "lat", "lon"])
                return find(Index(table.astype(dict.fromkeys(TEXTS, "category"))), text)
        return Location()

    def _ask(self, query: str) -> Any:
        time.sleep(self._pause)
        path, headers = self._paths[0], {"User-Agent": "Roundsman"}
        try:
            with requests.Session() as session:
                session.mount(self._base, HTTPAdapter(max_retries=RETRY))
                url, asked = f"{self._base}/{path}", {"q": query, **_SERVICES[path]}
                reply = session.get(url, params=asked, headers=headers, timeout=_SECONDS)
        except requests.RequestException as error:
            raise self._refusal("does not answer") from error
        if reply.status_code == 404 and len(self._paths) > 1:
            del self._paths[0]
            return self._ask(query)
        if reply.status_code in (403, 429):
            remedy = "Mind its usage policy and try again later, or give an extract"
            raise self._refusal(f"refuses to answer (status {reply.status_code})", remedy)
        if not reply.ok:
            raise self._refusal(f"answers with status {reply.status_code}")
        return reply.json() if path == "search" else reply.json()["features"]

    def _refusal(
        self, what: str, remedy: str = "Check that it runs, and its address"
    ) -> InputError:
        return InputError(f"The address server at {self._host} {what}. {remedy}.")


def _rows(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One result as rows for an `Index`: the house or the street, and the places around it."""
    if "geometry" in result:
        parts, (lon, lat) = result["properties"], result["geometry"]["coordinates"]
        number, is_street = parts.get("housenumber"), parts.get("osm_key") == "highway"
        street = parts.get("name") if is_street else parts.get("street")
    else:
        parts, lon, lat = result["address"], result["lon"], result["lat"]
        number = parts.get("house_number")
        is_street = result.get("category", result.get("class")) == "highway"
        street = next(filter(None, map(parts.get, ("road", "pedestrian", "hamlet"))), None)
    spot = dict.fromkeys(TEXTS, "") | {"lat": float(lat), "lon": float(lon)}
    if not (abs(float(lat)) <= 90 and abs(float(lon)) <= 180):
        raise ValueError("The position is off the globe.")
    if street and (number or is_street):
        # Nominatim gives a number on an interpolation line as the line's way, of the type "house".
        on_line = [result.get(key) for key in ("osm_type", "category", "type")] == [
            "way",
            "place",
            "house",
        ]
        kind = "street" if not number else "interpolated" if on_line else "house"
        town = next(filter(None, map(parts.get, _TOWNS)), "")
        texts = {
            "street": street,
            "number": number,
            "postcode": parts.get("postcode"),
            "town": town,
        }
        yield spot | {"kind": kind} | {name: str(text or "") for name, text in texts.items()}
        yield from (
            spot | {"kind": "suburb", "street": str(parts[p])} for p in _PARTS if p in parts
        )
