"""Where an address is. A wrong house is worse than none, so whatever is in doubt is not placed.

The town and the postcode choose among the streets of that name. Only then is the number looked
for, so that a house is never taken from another town because its own street lacks the number.
"""

import numpy as np
from scipy.spatial.distance import cdist

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.addresses.index import Index
from roundsman.addresses.parsing import Address, Number, parse
from roundsman.addresses.words import tokens, town_key
from roundsman.model.stops import Candidate, Location

# How well a section fits a town or a postcode, from 0 if it bears that very one.
_NEAR, _UNKNOWN, _ELSEWHERE = 1.0, 2.5, 100.0
_TIE = 0.25
_SMALL_PLACE_KM = 2.5  # the reach of a part of a town
_TOWN_KM, _POSTCODE_KM, _FAR_KM = 3.0, 1.0, 5.0  # from the nearest house that names it
_HOUSE_KM = 0.1  # the doors and the shops of one address lie this near to its middle
_NEIGHBOURS_KM = 0.15  # the most between two houses for a number to be put between them
_FEW_HOUSES = 2  # a street with no more than these counts as one whose numbers are not mapped
_MOST_CANDIDATES = 5


def find(index: Index, text: str) -> Location:
    """The location of an address as it was typed."""
    if (address := parse(index, text)) is None:
        return Location()
    sections = index.sections_of(sorted(address.streets))
    misfit = _misfit(index, sections, address)
    sure = address.named and len(address.numbers) < 2 and misfit.min() < _ELSEWHERE
    if sure and (location := _placed(index, sections, misfit, address)):
        return location
    pieces = index.piece[sections]
    candidates: dict[Candidate, None] = {}
    for piece in pieces[np.argsort(misfit, kind="stable")][:100].tolist():
        if len(candidates) < _MOST_CANDIDATES and (own := pieces == piece).any():
            candidates |= dict.fromkeys(
                _candidates(index, index.rows_of(sections[own])[0], address)
            )
            pieces = np.where(own, -1, pieces)
    return Location("ambiguous" if address.named else "none", tuple(candidates)[:_MOST_CANDIDATES])


def _misfit(index: Index, sections: IntArray, address: Address) -> FloatArray:
    """For each section, how badly it fits the towns and the postcode that were typed."""
    misfit, best = np.zeros(len(sections)), np.full(len(sections), _UNKNOWN)
    if address.towns:
        each = np.array([_town_misfit(index, sections, town) for town in address.towns])
        best = each.min(axis=0)
        misfit = np.where(best < _ELSEWHERE, np.minimum(each, _UNKNOWN).sum(axis=0), _ELSEWHERE)
    if address.postcode:
        left = np.flatnonzero(misfit < _ELSEWHERE)
        own = _postcode_misfit(index, sections[left], address.postcode, best[left] < _UNKNOWN)
        misfit[left], best[left] = misfit[left] + own, np.minimum(best[left], own)
    if address.unknown:  # those words may be the town, unless something else vouches for this one
        unvouched = np.flatnonzero(best == _UNKNOWN)
        misfit[unvouched] += _ELSEWHERE * _in_a_town(index, sections[unvouched])
    return misfit


def _in_a_town(index: Index, sections: IntArray) -> BoolArray:
    """Whether the index knows of some town at each section."""
    known = index.town[sections] > 0
    known[~known] = _reach(index.middles[sections[~known]], index.places) <= 1
    return np.asarray(known)


def _reach(spots: FloatArray, places: FloatArray) -> FloatArray:
    """Each spot's distance from the nearest of the places, as a share of that place's reach."""
    return np.asarray((cdist(spots, places[:, :3]) / places[:, 3]).min(axis=1, initial=np.inf))


def _town_misfit(index: Index, sections: IntArray, key: str) -> FloatArray:
    """A section that names another town may still lie in a village or a suburb of this name."""
    towns = [each for each in index.towns[key] if isinstance(each, int)]
    places = np.reshape([each for each in index.towns[key] if not isinstance(each, int)], (-1, 4))
    own, reach = index.town[sections], np.full(len(sections), np.inf)
    blank, small = own == 0, places[places[:, 3] <= _SMALL_PLACE_KM]
    if len(small):
        within = index.sizes[own] > 10 * index.sizes[towns].sum()
        reach[within] = _reach(index.middles[sections[within]], small)
    misfit = np.full(len(sections), _ELSEWHERE)
    if blank.any():
        spots = index.middles[sections[blank]]
        houses = [index.tree("town", town).query(spots)[0] / _TOWN_KM for town in towns]
        reach[blank] = np.min([_reach(spots, places), *houses], axis=0)
        if not len(places):
            misfit[blank] = np.where(_in_a_town(index, sections[blank]), _ELSEWHERE, _UNKNOWN)
    misfit = np.where(reach <= 1, _NEAR + reach, misfit)
    for town in towns:
        misfit[own == town] = 0.0
    return misfit


def _postcode_misfit(index: Index, sections: IntArray, code: str, in_town: BoolArray) -> FloatArray:
    """In the right town, a neighbouring postcode or one that is not mapped does no harm."""
    own = index.postcode[sections]
    if (number := index.postcodes.get(code)) is None:
        plausible = code[:2] in index.regions or not index.regions
        return np.where(np.where(own == 0, plausible, in_town) | in_town, _UNKNOWN, _ELSEWHERE)
    misfit = np.where(own == number, 0.0, _ELSEWHERE)
    if len(unsure := np.flatnonzero((own != number) & ((own == 0) | in_town))):
        km = index.tree("postcode", number).query(index.middles[sections[unsure]])[0]
        unmapped = (index.near_postcode[sections] == 0) | ((own == 0) & in_town)
        further = np.where(unmapped[unsure] & (km <= _FAR_KM), _UNKNOWN, _ELSEWHERE)
        misfit[unsure] = np.where(km <= _POSTCODE_KM, _NEAR + km / _POSTCODE_KM, further)
    return misfit


def _placed(
    index: Index, sections: IntArray, misfit: FloatArray, address: Address
) -> Location | None:
    """The house, or failing that a place between its neighbours or on its street."""
    pieces = index.piece[sections]
    tied = np.isin(pieces, pieces[misfit <= misfit.min() + _TIE])
    kept = tied & (misfit < _ELSEWHERE)
    disputed = misfit.min() > 0 and (tied != kept).any()  # its own houses say that it is elsewhere
    sections, pieces, misfit = sections[kept], pieces[kept], misfit[kept]
    rows, owners = index.rows_of(sections)
    number = next(iter(address.numbers), None)
    exact, same = _numbered(index, rows, number) if number else (False, rows[:0])
    on_street = index.first[rows] == -1
    if len(same):
        middle = _together(index, rows[same])
        if middle is None:
            same = same[misfit[owners[same]] <= misfit[owners[same]].min() + _TIE]
            middle = _together(index, rows[same])
        # A few houses that stand apart are no second street, unless they are in another town.
        own = sections[owners[same[0]]]
        rivals = (index.town[sections] != index.town[own]) | (
            index.street[sections] != index.street[own]
        )
        rivals[owners[on_street]] = True
        if middle is None or (rivals & (pieces != index.piece[own])).any():
            return None
        house = _candidate(index, middle, number, as_typed=not exact)
        return Location("house" if exact else "interpolated", (house,))
    if disputed or len(set(pieces.tolist())) > 1 or not on_street.any():
        return None
    if number and (between := _between(index, rows, number)):
        return Location("interpolated", (between,))
    middle = _middle(index, rows[on_street])
    short = _km(index, rows, middle).max() <= _NEIGHBOURS_KM
    if short or len(set(index.first[rows[~on_street]].tolist())) <= _FEW_HOUSES:
        return Location("street", (_candidate(index, middle),))
    return None


def _numbered(index: Index, rows: IntArray, number: Number) -> tuple[bool, IntArray]:
    """Whether the very house is mapped, and the places among ``rows`` of those that fit best."""
    first, last, value = index.first[rows], index.last[rows], number.value
    covers = np.flatnonzero((first <= value) & (value <= last))
    first, last, rows = first[covers], last[covers], rows[covers]
    lettered, mapped = index.letter[rows] == number.letter, index.is_house[rows]
    side = ((value - first) % 2 == 0) | (value == last)
    # In "12 B 34" the letter is a staircase of the house 12. In "12 b" it may be the next house.
    stairs = bool(number.letter) and number.other >= 0 and not number.leads
    for exact, fits in (
        (True, mapped & lettered & (first + last == value + number.other) & side),
        (True, mapped & lettered & (first == last)),
        (True, mapped & lettered & side),
        (stairs, mapped & (index.letter[rows] == "") & side),
        (False, side),
    ):
        if fits.any():
            return exact, covers[fits]
    return False, covers[:0]


def _km(index: Index, rows: IntArray, row: int) -> FloatArray:
    return np.asarray(np.linalg.norm(index.spots[rows] - index.spots[row], axis=1))


def _middle(index: Index, rows: IntArray) -> int:
    spots = index.spots[rows]
    return int(rows[np.linalg.norm(spots - np.median(spots, axis=0), axis=1).argmin()])


def _together(index: Index, rows: IntArray) -> int | None:
    """The middle one of the rows that bear one address, unless they are in several places."""
    if len(rows) == 1:
        return int(rows[0])
    middle = _middle(index, rows)
    return middle if (_km(index, rows, middle) <= _HOUSE_KM).mean() >= 0.75 else None


def _neighbours(index: Index, rows: IntArray, number: Number) -> list[int]:
    """The houses with the next lower and the next higher number, on the same side."""
    first = index.first[rows]
    side = (first >= 0) & ((first - number.value) % 2 == 0)
    lower, higher = first[side & (first < number.value)], first[side & (first > number.value)]
    nearest = [*np.sort(lower)[-1:], *np.sort(higher)[:1]]
    return [_middle(index, rows[first == each]) for each in nearest]


def _between(index: Index, rows: IntArray, number: Number) -> Candidate | None:
    """None in a hamlet, whose houses are numbered in any order."""
    if town_key(tokens(index.text("street", rows[0]))) in index.towns:
        return None
    ends = np.array(_neighbours(index, rows, number))
    if len(ends) < 2 or _km(index, ends, ends[0])[1] > _NEIGHBOURS_KM:
        return None
    lat, lon = (np.interp(number.value, index.first[ends], each) for each in index.degrees[ends].T)
    label = _candidate(index, ends[0], number, as_typed=True).address
    return Candidate(label, (round(float(lat), 7), round(float(lon), 7)))


def _candidates(index: Index, rows: IntArray, address: Address) -> list[Candidate]:
    """What one piece offers: the houses of that number, or else their neighbours and itself."""
    found = []
    for number in address.numbers:
        same = rows[_numbered(index, rows, number)[1]]
        while len(same):
            found.append(_candidate(index, middle := _middle(index, same), number))
            same = same[_km(index, same, middle) > _HOUSE_KM]
    if found:
        return found
    near = [row for number in address.numbers[:1] for row in _neighbours(index, rows, number)]
    on_street = rows[index.first[rows] == -1]
    near += [_middle(index, on_street if len(on_street) else rows)] * (
        len(on_street) > 0 or not near
    )
    return [_candidate(index, row, next(iter(address.numbers), None)) for row in near]


def _candidate(
    index: Index, row: int, typed: Number | None = None, as_typed: bool = False
) -> Candidate:
    """A row with its address, in the order in which street and number were typed."""
    street, number, *place = (index.text(n, row) for n in ("street", "number", "postcode", "town"))
    number = f"{typed.value}{typed.letter}" if typed and as_typed else number.partition(",")[0]
    line = f"{number} {street}" if typed and typed.leads else f"{street} {number}"
    lat, lon = index.degrees[row].round(7).tolist()
    return Candidate(", ".join(filter(None, [line.strip(), " ".join(place).strip()])), (lat, lon))
