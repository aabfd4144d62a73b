"""Which column plays which part: by its name, and above all by its cells."""

import difflib
from dataclasses import asdict, replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import AXES, DAY_ROLES, Columns
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.address_columns import GET_AN_EXTRACT, address_columns, is_located
from roundsman.reading.dates import guess_date
from roundsman.reading.hours import day_role
from roundsman.reading.numbers import decimal_places, read_angles, read_numbers, split_pairs
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import NO_VALUE, Sheet, holds_amounts
from roundsman.reading.text import Cells, cells_of, find_name, matching, quoted, sample_of

_CHOOSE = "choose the columns on the Stops page. (--lat and --lon, or --x and --y)"
_ADD_POSITIONS = (
    "Each stop needs a latitude and a longitude, an x and a y, or an address. Add them or, if they "
    "are there, choose the columns on the Stops page. (--lat and --lon, --x and --y, or --address)"
)
_ALSO_SIZES = "breite|lae?nge|breedte|lengte"  # of a parcel as well as of the globe


class NoCoordinatesError(InputError):
    """No column holds positions."""


def guess_columns(sheet: Sheet, chosen: Columns) -> tuple[Columns, list[str]]:
    """``chosen`` with its gaps filled, and notices of the guesses that are open to doubt.

    A name of ``""`` means that there is none.
    """
    table = sheet.table
    given = {role: column_named(table, name) for role, name in asdict(chosen).items() if name}
    position, notices = _guess_position(sheet, Columns(**given))
    taken = {*position.axes, *(given[role] for role in given.keys() - {"date", "customer"})}
    taken |= {*address_columns(sheet), "matched", "match"} if is_located(table) else set()
    free = [name for name in own_columns(table) if name not in taken]
    roles = _guess_day(sheet, chosen, free) | {r: given[r] for r in given if r not in AXES}
    free = [name for name in free if name not in roles.values() or name == given.get("customer")]
    columns = replace(position, **roles)
    if chosen.date is None:
        columns = replace(columns, date=guess_date(table, free))
        free = [name for name in free if name != columns.date]
    if chosen.demand is None:
        demand = sheet.columns.demand or _guess_demand(sheet, position, free, notices)
        columns, free = replace(columns, demand=demand), [name for name in free if name != demand]
    if chosen.id is None:
        columns = replace(columns, id=sheet.columns.id or guess_id(table, free))
    for name in filter(None, vars(columns).values()):
        if pc.index(cells_of(table[name]), NO_VALUE).as_py() >= 0:
            raise InputError(
                f"The formulas in {quoted(name)} have no stored values, as in a workbook that a "
                "program wrote. Open it in a spreadsheet and save it, so that they are worked out."
            )
    return columns, notices


def column_named(table: pd.DataFrame, name: str) -> str:
    """The column that a user means, whatever its case and spacing."""
    if found := find_name(table.columns, str(name)):
        return found
    names = {column.casefold(): column for column in table.columns}
    close = difflib.get_close_matches(str(name).casefold(), names, n=1)
    hint = f" Did you mean {quoted(names[close[0]])}?" if close else ""
    raise InputError(
        f"There is no column {quoted(name)}. The columns are {column_list(table)}.{hint}"
    )


def column_list(table: pd.DataFrame) -> str:
    return listing(map(quoted, table.columns), most=15)


def _guess_day(sheet: Sheet, chosen: Columns, free: list[str]) -> dict[str, str]:
    """The first column that each role's name and cells fit. A prize is never guessed."""
    found: dict[str, str] = {}
    for name in sorted(free, key=lambda name: not words.surely_clock(name)):
        if role := day_role(sheet.table[name], name):
            found.setdefault(role, name)
    ends = [role for role in ("opens", "closes") if role in found]
    if len(ends) == 1 and not words.surely_clock(found[ends[0]]):
        del found[ends[0]]  # a lone "start" may be of anything
    for name in (name for name in free if words.says(name, words.KINDS)):
        if matching(cells_of(sheet.table[name]), words.PICKUP_MARK).any():
            found.setdefault("pickup", name)
    found |= {role: name for role, name in vars(sheet.columns).items() if name}
    # Where all that is carried is a "pickup weight", that is the demand.
    carried = [name for name in free if words.demand_rank(name) is not None]
    if chosen.demand is None and carried == [found.get("pickup")]:
        del found["pickup"]
    return {r: found[r] for r in DAY_ROLES if r in found and getattr(chosen, r) is None}


def guess_id(table: pd.DataFrame, free: list[str]) -> str | None:
    ranked = []
    for position, name in enumerate(free):
        if name.casefold() == "id":
            return name
        rank = words.id_rank(name)
        if rank is None and name != table.columns[0]:
            continue
        cells = sample_of(table[name])
        share = pc.count_distinct(cells).as_py() / max(min(len(table), 500) // 2, len(cells), 1)
        labels = len(cells) and matching(cells, r"-?\d+[.,]\d+").mean() < 0.5
        if labels and share > (0.9 if rank is None else 0):
            ranked.append((share < 0.5, 3 if rank is None else rank, share < 1, position, name))
    return min(ranked)[-1] if ranked else None


def counts_up(cells: Cells) -> bool:
    """Whether a sample, taken at even steps, is of row numbers."""
    if len(cells) < 2 or not matching(cells, r"\d+").all():
        return False
    values = read_angles(cells).values
    steps = np.unique(np.diff(values))
    return bool(values[0] <= 1 and len(steps) == 1 and steps[0] > 0)


def _guess_demand(
    sheet: Sheet, position: Columns, free: list[str], notices: list[str]
) -> str | None:
    """The best-named column of amounts or, without a header, the only one after the position."""
    table = sheet.table
    ranks = {name: rank for name in free if (rank := words.demand_rank(name)) is not None}
    named = sorted(ranks, key=lambda name: (ranks[name], words.is_partial(name)))
    if usable := [name for name in named if holds_amounts(table[name])]:
        notices += _mixed_units(table, free)
        if others := listing(map(quoted, usable[1:]), last="or"):
            notices.append(
                f"The demand comes from {quoted(usable[0])}, not from {others}. "
                "To change that, choose the column. (--demand)"
            )
        return usable[0]
    numeric = [name for name in free if words.id_rank(name) is None and holds_amounts(table[name])]
    numeric = [n for n in numeric if not (words.axis_of(n) or counts_up(sample_of(table[n])))]
    if not sheet.has_header:
        last = max(map(list(table.columns).index, position.axes))
        after = [name for name in numeric if name in table.columns[last + 1 :]]
        if len(after) == 1 and not matching(sample_of(table[after[0]]), r"\d{4,}").all():
            notices.append(
                f"The numbers in {quoted(after[0])} were taken as the demand. (--demand)"
            )
            return after[0]
    if named or numeric:
        why = f"{quoted(named[0])} holds no numbers" if named else "no name says which it is"
        notices.append(
            f"Each stop counts 1: no demand column was found, as {why}. "
            "If there is one, choose it. (--demand)"
        )
    return None


def _mixed_units(table: pd.DataFrame, free: list[str]) -> list[str]:
    """A notice if a column such as ``unit`` gives the demands different units."""
    for name in (name for name in free if words.says(name, r"unit|uom|\w*einheit|unidad|unite")):
        units = {words.unit_of(cell.lower()) for cell in sample_of(table[name]).to_pylist()}
        if len(units - {None}) > 1:
            return [
                f"{quoted(name)} gives different units, but the demands are added up as they "
                "stand. Convert them, or write each unit in the demand's own cell (500 g)."
            ]
    return []


class Profile(NamedTuple):
    """What a sample of one column's filled cells looks like."""

    numeric: bool  # mostly numbers or angles
    varies: bool = True
    in_range: bool = False  # mostly within ±360
    precise: bool = False  # with the decimals, or the minutes, that a position needs
    town_sized: bool = False  # fractions that lie within a few units of each other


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


def _guess_position(sheet: Sheet, given: Columns) -> tuple[Columns, list[str]]:
    """The coordinates' columns, and notices of what is open to doubt."""
    if (given.lat or given.lon) and (given.x or given.y):
        raise InputError("Name either a latitude and a longitude, or an x and a y, but not both.")
    if given.axes:
        return _completed(sheet.table, given), []
    if sheet.columns.axes:
        return Columns(**{axis: getattr(sheet.columns, axis) for axis in AXES}), []
    table = sheet.table.drop(columns=[name for name in {given.id, given.demand} if name])
    merits = _candidates(table)
    best = max(merits, key=lambda columns: merits[columns], default=None)
    if best is None or not merits[best].plausible:
        unnamed = _by_values(table, sheet.has_header)
        if unnamed is not None and (unnamed.lat or best is None):
            roles = "latitude and longitude" if unnamed.lat else "x and y"
            return unnamed, [
                f"No names say where the coordinates are, so {_pair(unnamed)} were taken as "
                f"{roles}. Check the map; to change them, {_CHOOSE}"
            ]
    if best is None:
        remedy = GET_AN_EXTRACT if address_columns(sheet) else _ADD_POSITIONS
        raise NoCoordinatesError(
            f"No coordinates were found among the columns {column_list(sheet.table)}. {remedy}"
        )
    if best.lat and not merits[best].precise:
        _refuse_split_angles(table)
    return best, _rivals(table, best, merits)


def holds_pairs(column: "pd.Series[str]") -> bool:
    cells = sample_of(column, 100)
    # The many ways to write a pair are slow to try, so first rule out what cannot be one.
    possible = cells.filter(~matching(cells, r"\D*|-?[\d.]+(?:,\d+)?"))
    possible = possible.filter(matching(possible, r".*\d.*[,; /|%!].*\d.*"))
    enough = max(0.3 * len(cells), 1)
    return bool(len(possible) >= enough and split_pairs(cells).found.sum() >= enough)


def _profile(cells: Cells) -> Profile:
    values = read_angles(cells).values
    finite = values[np.abs(values) <= limits.MAX_NUMBER]
    if 3 * len(finite) <= len(values):
        return Profile(bool(3 * np.isfinite(read_numbers(cells).values).sum() > len(values)))
    in_range = bool((np.abs(finite) <= 360).mean() >= 0.5)
    minutes = matching(cells, r".*\d\D+\d+\D+\d.*|.*[°º].*").mean() > 0.5
    precise = in_range and (minutes or decimal_places(cells.filter(np.isfinite(values))) >= 3)
    low, high = np.quantile(finite, [0.1, 0.9], method="nearest")
    town_sized = in_range and high - low < 3 and decimal_places(cells) >= 2
    return Profile(True, len(set(finite)) > 1, in_range, bool(precise), bool(town_sized))


def _pair(columns: Columns) -> str:
    return listing(map(quoted, dict.fromkeys(columns.axes)))


def _completed(table: pd.DataFrame, given: Columns) -> Columns:
    """The other coordinate, when the user has named only one."""
    axes = ("lat", "lon") if given.lat or given.lon else ("x", "y")
    names: dict[str, str | None] = {axis: getattr(given, axis) for axis in axes}
    known = given.axes[0]
    for axis in (axis for axis, name in names.items() if name is None):
        others = [name for name in table.columns if words.axis_of(name) == axis and name != known]
        alike = [name for name in others if words.qualifier(name) == words.qualifier(known)]
        options = [known] if holds_pairs(table[known]) else alike or others
        if len(options) != 1:
            raise InputError(
                f"Name the {axis} column too (--{axis}). There are {column_list(table)}."
            )
        names[axis] = options[0]
    if len(set(names.values())) == 1 and not holds_pairs(table[known]):
        raise InputError(
            f"The column {quoted(known)} does not hold both coordinates. Choose two columns."
        )
    return Columns(**names)


def _candidates(table: pd.DataFrame) -> dict[Columns, Merit]:
    """Every pair of columns named as coordinates, and every column of whole positions."""
    found = {}
    for axes in (("lat", "lon"), ("x", "y")):
        firsts, seconds = ([n for n in table.columns if words.axis_of(n) == a][:20] for a in axes)
        pairs = list(product(firsts, seconds))
        alike = [(a, b) for a, b in pairs if words.qualifier(a) == words.qualifier(b)]
        paired = {name for pair in alike for name in pair}
        for a, b in alike + [pair for pair in pairs if paired.isdisjoint(pair)]:
            if merit := _merit((a, b), sample_of(table[a]), sample_of(table[b]), len(table)):
                found[Columns(**{axes[0]: a, axes[1]: b})] = merit
    for name in (name for name in table.columns if holds_pairs(table[name])):
        halves = split_pairs(sample_of(table[name]))
        merit = _merit((name, name), halves.first, halves.second, len(table))
        if merit and (words.names_position(name) or halves.x_first or merit.precise):
            found[Columns(lat=name, lon=name)] = merit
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


def _rivals(table: pd.DataFrame, best: Columns, merits: dict[Columns, Merit]) -> list[str]:
    """Note other columns that hold other positions; refuse when they are just as likely."""
    rivals = [one for one in merits if one != best and merits[one].plausible]
    rivals = [
        one for one in rivals if (abs(_places(table, one) - _places(table, best)) > 1e-3).any()
    ]
    rivals.sort(key=lambda one: merits[one], reverse=True)
    if rivals and merits[rivals[0]] == merits[best]:
        raise InputError(
            f"The file has two sets of coordinates: {_pair(best)}, and {_pair(rivals[0])}. "
            f"To say which are the stops, {_CHOOSE}"
        )
    return [f"The positions come from {_pair(best)}, not from {_pair(one)}." for one in rivals[:2]]


def _places(table: pd.DataFrame, columns: Columns) -> np.ndarray:
    """The first rows' positions, each with its smaller coordinate first."""
    names = columns.axes
    halves = [cells_of(table[name].iloc[:500]) for name in names]
    if names[0] == names[1]:
        halves = list(split_pairs(halves[0])[:2])
    return np.sort([read_angles(half).values for half in halves], axis=0)


def _refuse_split_angles(table: pd.DataFrame) -> None:
    for name in table.columns:
        if words.axis_of(name) == "lat" and words.says(name, "m|min|minut[eo][sn]?"):
            raise InputError(
                f"Degrees and minutes stand in columns of their own, such as {quoted(name)}. "
                "Join them into one cell (40°25'17\"N), or into decimal degrees."
            )


def _by_values(table: pd.DataFrame, has_header: bool) -> Columns | None:
    """Coordinates in columns whose names say nothing."""
    names = [n for n in table.columns if words.demand_rank(n) is None and words.id_rank(n) != 0]
    samples = {name: sample_of(table[name]) for name in names}
    profiles = {name: _profile(cells) for name, cells in samples.items()}
    pairs = _likely_degrees(profiles, has_header)
    pairs = [(a, b) for a, b in pairs if not _like_amounts([samples[a], samples[b]], has_header)]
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


def _like_amounts(pair: list[Cells], has_header: bool) -> bool:
    """Whether both columns range upwards from zero, as weights do. No stops lie around 0°, 0°."""
    precise = (decimal_places(c) >= 4 or matching(c, ".*[°º].*").mean() > 0.5 for c in pair)
    if has_header and not all(precise):
        return True  # under names of their own, three decimals are as likely weights or prices
    values = [read_angles(cells).values for cells in pair]
    low, high = np.transpose([np.nanquantile(v, [0.1, 0.9], method="nearest") for v in values])
    small = (high < 3).all() or ((3 * low < high).all() and high.max() < 15)
    return bool((low >= 0).all() and small)


def _likely_degrees(profiles: dict[str, Profile], has_header: bool) -> list[tuple[str, str]]:
    precise = [name for name, profile in profiles.items() if profile.precise]
    if len(precise) == 2:
        return [(precise[0], precise[1])]
    close = [pair for pair in pairwise(profiles) if all(profiles[n].town_sized for n in pair)]
    return [pair for pair in close if set(pair) <= set(precise) or not (precise or has_header)]
