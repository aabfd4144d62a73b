"""Which columns hold the coordinates: by their names, but above all by their values."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import AXES, Columns
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.cells.coordinates import decimal_places, read_angles, split_pairs
from roundsman.reading.cells.numbers import read_numbers
from roundsman.reading.cells.text import Cells, cells_of, matching, quoted, sample_of
from roundsman.reading.sheet import Sheet

_CHOOSE = "choose the columns on the Stops page, or with --lat and --lon, or --x and --y"
_ALSO_SIZES = "breite|lae?nge|breedte|lengte"  # of a parcel as well as of the globe


class Profile(NamedTuple):
    """What a sample of one column's filled cells looks like."""

    numeric: bool  # mostly numbers or angles
    in_range: bool  # mostly within ±360
    precise: bool  # with the decimals, or the minutes, that a position needs
    varies: bool
    town_sized: bool  # fractions that lie within a few units of each other


class Merit(NamedTuple):
    """Compared in order, so that values outweigh names and a constant origin never wins."""

    plausible: bool  # the values could be positions
    numeric: bool
    varies: bool
    mostly_filled: bool
    precise: bool
    in_range: bool  # precise, or named as degrees and within their range
    in_degrees: bool
    relevance: int  # a delivery's position before a pick-up's
    two_columns: bool


class Candidate(NamedTuple):
    merit: Merit
    columns: Columns


def guess_position(sheet: Sheet, given: Columns) -> tuple[Columns, list[str]]:
    """The coordinates' columns, and notices of what is open to doubt."""
    if (given.lat or given.lon) and (given.x or given.y):
        raise InputError("Name either a latitude and a longitude, or an x and a y, but not both.")
    if given.lat or given.lon or given.x or given.y:
        return _completed(sheet.table, given), []
    if sheet.columns.lat or sheet.columns.x:
        return Columns(**{axis: getattr(sheet.columns, axis) for axis in AXES}), []
    table = sheet.table.drop(columns=[name for name in {given.id, given.demand} if name])
    candidates = sorted(_candidates(table), key=lambda one: one.merit, reverse=True)
    if not candidates or not candidates[0].merit.plausible:
        unnamed = _by_values(table, sheet.has_header)
        if unnamed is not None and (unnamed.lat or not candidates):
            roles = "latitude and longitude" if unnamed.lat else "x and y"
            return unnamed, [
                f"No names say where the coordinates are, so {_pair(unnamed)} were taken as "
                f"{roles}. Check the map; to change them, {_CHOOSE}."
            ]
    if not candidates:
        raise InputError(
            f"No coordinates were found among the columns {column_list(sheet.table)}. Each "
            "stop needs a latitude and a longitude, or an x and a y; addresses are not looked up. "
            f"Add coordinates or, if they are there, {_CHOOSE}."
        )
    return candidates[0].columns, _rivals(table, candidates)


def holds_pairs(column: "pd.Series[str]") -> bool:
    cells = sample_of(column, 100)
    if not len(cells) or matching(cells, r".*\d.*[,; /|%!].*\d.*").mean() < 0.3:
        return False
    return bool(split_pairs(cells).found.mean() >= 0.3)


def counts_up(cells: Cells) -> bool:
    """Whether a sample, taken at even steps, is of row numbers."""
    if len(cells) < 2 or not matching(cells, r"\d+").all():
        return False
    values = read_angles(cells).values
    steps = np.unique(np.diff(values))
    return bool(values[0] <= 1 and len(steps) == 1 and steps[0] > 0)


def column_list(table: pd.DataFrame) -> str:
    return listing(map(quoted, table.columns), most=15)


def _profile(cells: Cells) -> Profile:
    values = read_angles(cells).values
    finite = values[np.abs(values) <= limits.MAX_NUMBER]
    if 3 * len(finite) <= len(values):
        grouped = 3 * np.isfinite(read_numbers(cells).values).sum() > len(values)
        return Profile(bool(grouped), False, False, True, False)
    in_range = (np.abs(finite) <= 360).mean() >= 0.5
    minutes = matching(cells, r".*\d\D+\d+\D+\d.*|.*[°º].*").mean() > 0.5
    precise = in_range and (minutes or decimal_places(cells.filter(np.isfinite(values))) >= 3)
    low, high = np.quantile(finite, [0.1, 0.9], method="nearest")
    town_sized = in_range and high - low < 3 and decimal_places(cells) >= 2
    return Profile(True, bool(in_range), bool(precise), len(set(finite)) > 1, bool(town_sized))


def _pair(columns: Columns) -> str:
    names = [columns.lat, columns.lon] if columns.lat else [columns.x, columns.y]
    return listing(map(quoted, dict.fromkeys(names)))


def _completed(table: pd.DataFrame, given: Columns) -> Columns:
    """The other coordinate, when the user has named only one."""
    axes = ("lat", "lon") if given.lat or given.lon else ("x", "y")
    names: dict[str, str | None] = {axis: getattr(given, axis) for axis in axes}
    known = next(filter(None, names.values()))
    for axis in (axis for axis, name in names.items() if name is None):
        others = [name for name in table if words.axis_of(str(name)) == axis and name != known]
        alike = [name for name in others if words.qualifier(str(name)) == words.qualifier(known)]
        options = [known] if holds_pairs(table[known]) else alike or others
        if len(options) != 1:
            raise InputError(
                f"Name the {axis} column too (--{axis}). There are {column_list(table)}."
            )
        names[axis] = str(options[0])
    if len(set(names.values())) == 1 and not holds_pairs(table[known]):
        raise InputError(
            f"The column {quoted(known)} does not hold both coordinates. Choose two columns."
        )
    return Columns(**names)


def _candidates(table: pd.DataFrame) -> list[Candidate]:
    """Every pair of columns named as coordinates, and every column of whole positions."""
    found = []
    for axes in (("lat", "lon"), ("x", "y")):
        firsts, seconds = ([n for n in table.columns if words.axis_of(n) == a][:20] for a in axes)
        pairs = list(product(firsts, seconds))
        alike = [(a, b) for a, b in pairs if words.qualifier(a) == words.qualifier(b)]
        paired = {name for pair in alike for name in pair}
        for a, b in alike + [pair for pair in pairs if paired.isdisjoint(pair)]:
            merit = _merit((a, b), sample_of(table[a]), sample_of(table[b]), len(table))
            if merit:
                found.append(Candidate(merit, Columns(**{axes[0]: a, axes[1]: b})))
    for name in (name for name in table.columns if holds_pairs(table[name])):
        halves = split_pairs(sample_of(table[name]))
        merit = _merit((name, name), halves.first, halves.second, len(table))
        if merit and (words.names_position(name) or halves.x_first or merit.precise):
            found.append(Candidate(merit, Columns(lat=name, lon=name)))
    return found


def _merit(names: tuple[str, str], first: Cells, second: Cells, n_rows: int) -> Merit | None:
    """None for a parcel's length and width, which some languages name like coordinates."""
    a, b = _profile(first), _profile(second)
    numeric, precise = a.numeric and b.numeric, a.precise and b.precise
    two_columns, in_degrees = names[0] != names[1], words.axis_of(names[0]) != "x"
    bounded = two_columns and in_degrees
    in_range = precise or (bounded and a.in_range and b.in_range)
    sizes = all(words.says(name, _ALSO_SIZES) for name in names)
    if sizes and in_range and not (precise or (a.town_sized and b.town_sized)):
        return None
    return Merit(
        plausible=numeric and (in_range or not bounded),
        numeric=numeric,
        varies=a.varies or b.varies,
        mostly_filled=2 * len(first) >= min(n_rows, 500),
        precise=precise,
        in_range=in_range,
        in_degrees=in_degrees,
        relevance=words.relevance(names[0]),
        two_columns=two_columns,
    )


def _rivals(table: pd.DataFrame, candidates: list[Candidate]) -> list[str]:
    """Note other columns that hold other positions; refuse when they are just as likely."""
    best = candidates[0]
    if best.columns.lat and not best.merit.precise:
        _refuse_split_angles(table)
    rivals = [one for one in candidates[1:] if one.merit.plausible]
    rivals = [one for one in rivals if not _agree(table, best.columns, one.columns)]
    if rivals and rivals[0].merit == best.merit:
        raise InputError(
            f"The file has two sets of coordinates: {_pair(best.columns)}, and "
            f"{_pair(rivals[0].columns)}. To say which are the stops, {_CHOOSE}."
        )
    return [
        f"The positions come from {_pair(best.columns)}, not from {_pair(one.columns)}."
        for one in rivals[:2]
    ]


def _refuse_split_angles(table: pd.DataFrame) -> None:
    for name in table.columns:
        if words.axis_of(name) == "lat" and words.says(name, "m|min|minut[eo][sn]?"):
            raise InputError(
                f"Degrees and minutes stand in columns of their own, such as {quoted(name)}. "
                "Join them into one cell (40°25'17\"N), or into decimal degrees."
            )


def _agree(table: pd.DataFrame, one: Columns, other: Columns) -> bool:
    def places(columns: Columns) -> np.ndarray:
        names = [name for name in (columns.lat, columns.lon, columns.x, columns.y) if name]
        halves = [cells_of(table[name].iloc[:500]) for name in names]
        if names[0] == names[1]:
            halves = list(split_pairs(halves[0])[:2])
        return np.sort([read_angles(half).values for half in halves], axis=0)

    return not (np.abs(places(one) - places(other)) > 1e-3).any()


def _by_values(table: pd.DataFrame, has_header: bool) -> Columns | None:
    """Coordinates in columns whose names say nothing."""
    names = [n for n in table.columns if words.demand_rank(n) is None and words.id_rank(n) != 0]
    samples = {name: sample_of(table[name]) for name in names}
    profiles = {name: _profile(cells) for name, cells in samples.items()}
    pairs = _likely_degrees(profiles, has_header)
    pairs = [pair for pair in pairs if not _like_amounts([samples[name] for name in pair])]
    if has_header:  # under names of their own, three decimals are as likely weights or prices
        pairs = [pair for pair in pairs if all(_very_precise(samples[name]) for name in pair)]
    if len(pairs) == 1:
        a, b = pairs[0]
        first = read_angles(samples[a])
        reverse = first.longitude.any() or (np.abs(first.values) > 90).mean() >= 0.5
        reverse |= words.axis_of(a) in ("lon", "x") or words.axis_of(b) in ("lat", "y")
        return Columns(lat=b, lon=a) if reverse else Columns(lat=a, lon=b)
    numeric = [name for name in names if profiles[name].numeric]
    numbered = bool(numeric) and counts_up(samples[numeric[0]])
    numeric = numeric[numbered:]
    # As benchmark listings have it: x and y alone, or a number, x, y and a demand.
    plain = len(numeric) == 2 or (numbered and len(numeric) == 3 and not pairs)
    if plain and (len(table.columns) == 2 or not has_header):
        return Columns(x=numeric[0], y=numeric[1])
    return None


def _like_amounts(pair: list[Cells]) -> bool:
    """Weights range upwards from zero. Stops lie together, and never at sea around 0°, 0°."""
    values = [read_angles(cells).values for cells in pair]
    low, high = np.transpose(
        [np.nanquantile(each, [0.1, 0.9], method="nearest") for each in values]
    )
    return bool(
        (low >= 0).all() and ((high < 3).all() or ((3 * low < high).all() and high.max() < 15))
    )


def _very_precise(cells: Cells) -> bool:
    return bool(decimal_places(cells) >= 4 or matching(cells, ".*[°º].*").mean() > 0.5)


def _likely_degrees(profiles: dict[str, Profile], has_header: bool) -> list[tuple[str, str]]:
    precise = [name for name, profile in profiles.items() if profile.precise]
    if len(precise) == 2:
        return [(precise[0], precise[1])]
    close = [pair for pair in pairwise(profiles) if all(profiles[n].town_sized for n in pair)]
    return [pair for pair in close if set(pair) <= set(precise) or not (precise or has_header)]
