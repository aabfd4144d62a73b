"""Houses, streets and places, arranged so that a name leads to its houses at once."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from string import digits
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.addresses import words
from roundsman.addresses.words import Name, name_of, tokens, town_key
from roundsman.model.geometry import EARTH_RADIUS_KM, unit_vectors

T = TypeVar("T")
Aliases = list[list[str]]  # each a further name, and the usual one
TEXTS = ("kind", "street", "number", "postcode", "town", "alias")
# The kinds of place, each with how far from its middle an address may bear its name.
REACH_KM = {"city": 12.0, "town": 4.0, "borough": 2.5, "suburb": 2.5, "village": 1.5}
REACH_KM |= dict.fromkeys(("quarter", "neighbourhood", "hamlet"), 1.0)
_SECTION_KM = 0.25
_GAP_KM = 0.8  # two sections of one name that lie further apart are two streets
_TOWN_KM = 1.0  # what names no town takes that of a house as near as this
_NUMBER = re.compile(r"(\d{1,9}) ?(bis|ter|quater|[a-z])?(?![a-z])(?: ?[-;/,] ?(\d{1,9})$)?")
_WIDEST_RANGE = 20
_MOST_POINTS, _MOST_HOUSES = 60_000, 1500  # that are drawn


class Index:
    """The rows are houses and points along streets.

    A *section* is the rows of one name, town and postcode in one small square. Sections of one name
    that hang together are a *piece*: what people call a street. Positions are in km from the
    earth's centre. Towns and postcodes are numbered from 1.

    Args:
        table: `TEXTS`, ``lat`` and ``lon``. A row's ``kind`` is ``house``, ``interpolated``,
            ``street``, one of `REACH_KM`, or ``alias`` for a further name. ``street`` holds the
            name of a place too, and ``way`` tells the lines of streets apart.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.rows = rows = table[table["kind"].isin(["house", "interpolated", "street"])]
        self.degrees = rows[["lat", "lon"]].to_numpy(np.float64)
        self.spots = _spots(rows)
        coded = {name: rows[name].cat for name in TEXTS}
        self._texts = {n: (c.codes.to_numpy(), c.categories.tolist()) for n, c in coded.items()}
        self.is_house = (rows["kind"] == "house").to_numpy()
        codes, labels = self._texts["number"]
        numbers = zip(*map(_number, labels), strict=True)
        self.first, self.last, self.letter = (np.array(each)[codes] for each in numbers)

        street, streets = self._numbered("street", lambda text: _name(text).key)
        town, towns = self._numbered("town", lambda text: town_key(tokens(text)).strip(digits))
        postcode, self.postcodes = self._numbered("postcode", _district)
        self._cut(street, town, postcode)
        self._starts = np.searchsorted(self.street, np.arange(len(streets) + 2))
        self.sizes = np.bincount(town, minlength=len(towns) + 1)
        aliases = table.loc[table["kind"] == "alias", ["alias", "street"]].drop_duplicates()
        self._name_streets(streets, aliases.to_numpy().tolist())
        self._name_towns(towns, table[table["kind"].isin(REACH_KM)], aliases.to_numpy().tolist())
        self.regions = {code[:2] for code in self.postcodes}
        self.tree = cache(self._tree)

    def text(self, column: str, row: int) -> str:
        codes, texts = self._texts[column]
        return str(texts[codes[row]])

    def within(self, box: FloatArray) -> pd.DataFrame:
        """The rows in a (2, 2) box of degrees, to draw: ``lat``, ``lon``, ``way``, ``label``."""
        inside = ((box[0] <= self.degrees) & (self.degrees <= box[1])).all(axis=1)
        houses = np.flatnonzero(inside & self.is_house)
        streets = np.flatnonzero(inside & (self.first == -1))[:_MOST_POINTS]
        rows = self.rows.iloc[np.append(streets, houses[:: 1 + len(houses) // _MOST_HOUSES])]
        label = (rows["street"].astype("str") + " " + rows["number"].astype("str")).str.strip()
        return rows[["lat", "lon", "way"]].assign(label=label)

    def sections_of(self, streets: Iterable[int]) -> IntArray:
        return np.concatenate([np.arange(*self._starts[each : each + 2]) for each in streets])

    def rows_of(self, sections: IntArray) -> tuple[IntArray, IntArray]:
        """The rows of these sections, and for each the place of its section among them."""
        starts, sizes = self._bounds[sections], self._bounds[sections + 1] - self._bounds[sections]
        owners = np.repeat(np.arange(len(sections)), sizes)
        places = (starts - sizes.cumsum() + sizes)[owners] + np.arange(len(owners))
        return self._order[places], owners

    def _tree(self, column: str, number: int) -> KDTree:
        """Over the sections of one ``town`` or ``postcode``."""
        return KDTree(self.middles[getattr(self, column) == number])

    def _numbered(self, column: str, key: Callable[[str], str]) -> tuple[IntArray, dict[str, int]]:
        """Each row's number, which is 0 for a blank, and the number of each key."""
        codes, texts = self._texts[column]
        numbers, own = {"": 0}, np.zeros(len(texts), dtype=np.int64)
        for code in np.flatnonzero(np.bincount(codes, minlength=len(texts))).tolist():
            own[code] = numbers.setdefault(key(texts[code]), len(numbers))
        del numbers[""]
        return own[codes], numbers

    def _cut(self, street: IntArray, town: IntArray, postcode: IntArray) -> None:
        """Sort the rows into sections, and join those into pieces."""
        square = (self.spots // _SECTION_KM).astype(np.int64) @ (1, 2**17, 2**34)
        keys = np.array([square, town << 32 | postcode, street])
        self._order = np.lexsort(keys)
        opens = np.flatnonzero(np.diff(keys[:, self._order], prepend=-1).any(axis=0))
        self._bounds, firsts = np.append(opens, len(street)), self._order[opens]
        self.street, self.town, self.postcode = street[firsts], town[firsts], postcode[firsts]
        self.middles = self.spots[firsts]
        apart = np.column_stack([self.middles, 2 * _GAP_KM * self.street])
        pairs = KDTree(apart, balanced_tree=False).query_pairs(_GAP_KM, output_type="ndarray")
        links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(apart),) * 2)
        self.piece = connected_components(links, directed=False)[1]
        self.town, self.near_postcode = self._filled(self.town), self._filled(self.postcode)

    def _filled(self, numbers: IntArray) -> IntArray:
        """With each blank section given the number of the nearest that has one, if that is near."""
        numbers, named = numbers.copy(), numbers > 0
        if named.any() and not named.all():
            tree = KDTree(self.middles[named], balanced_tree=False)
            nearest = tree.query(self.middles[~named], distance_upper_bound=_TOWN_KM)[1]
            numbers[~named] = np.append(numbers[named], 0)[nearest]
        return numbers

    def _name_streets(self, streets: dict[str, int], aliases: Aliases) -> None:
        """A further name counts unless it is another street's own."""
        named: list[tuple[Name, int]] = []
        for text, own in [*((text, text) for text in self._texts["street"][1]), *aliases]:
            street = streets.get(_name(own).key, 0)
            names = map(_name, words.ways_to_write(text) if street else ())
            free = (name for name in names if streets.get(name.key, street) == street)
            named += [(name, street) for name in free if not name.is_blank]
        self.names = _grouped((key, pair) for pair in named for key in (pair[0].key, pair[0].spelt))
        self.anchored = _grouped((pair[0].anchor, pair) for pair in named)

    def _name_towns(self, towns: dict[str, int], places: pd.DataFrame, aliases: Aliases) -> None:
        """A name stands for the numbers of towns, and for the positions and reaches of places."""
        meanings: list[tuple[str, Any]] = []
        for text in self._texts["town"][1]:
            if number := towns.get(town_key(tokens(text))):
                head = re.split(r"[-/(,]| (?:am|an|im|bei|upon|sur) ", text)[0]
                meanings += [(each, number) for each in {text, head if len(head) > 6 else text}]
        reaches = [REACH_KM[kind] for kind in places["kind"]]
        self.places: FloatArray = np.column_stack([_spots(places), reaches])
        meanings += zip(places["street"], self.places, strict=True)
        own = _grouped(meanings)
        meanings += [(alias, each) for alias, name in aliases for each in own.get(name, ())]
        ways = ((way, each) for text, each in meanings for way in words.ways_to_write(text))
        self.towns = _grouped((town_key(tokens(way)), each) for way, each in ways if len(way) > 1)


def _grouped(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _spots(table: pd.DataFrame) -> FloatArray:
    return EARTH_RADIUS_KM * unit_vectors(table[["lat", "lon"]].to_numpy(np.float64))


@lru_cache(maxsize=2**17)
def _name(text: str) -> Name:
    """Some mappers put a building's name and a comma before the street's."""
    return name_of(tuple(word for word in tokens(text.rpartition(",")[2]) if word != ","))


def _district(postcode: str) -> str:
    return next((words.bare(word) for word in tokens(postcode) if len(word) > 2), "")


def _number(label: str) -> tuple[int, int, str]:
    """The first and last number of ``12``, ``12 b`` or ``12-14``, and its letter; −1 for none."""
    if not (found := _NUMBER.match(label.strip().lower())):
        return (-2 if label else -1), -1, ""
    first, last = int(found[1]), int(found[3] or found[1])
    return first, last if 0 < last - first <= _WIDEST_RANGE else first, found[2] or ""
