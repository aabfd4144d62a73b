"""Which column plays which part: by its name, and above all by its cells."""

import difflib
from collections.abc import Callable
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
from roundsman.reading.amounts import holds_amounts
from roundsman.reading.cells.coordinates import decimal_places, read_angles, split_pairs
from roundsman.reading.cells.numbers import read_numbers, unit_named
from roundsman.reading.cells.text import Cells, cells_of, matching, quoted, sample_of
from roundsman.reading.cells.times import (
    DATE,
    is_any_time,
    parse_duration,
    parse_time,
    parse_windows,
)
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import NO_VALUE, Sheet
from roundsman.reading.vocabulary import says, words_of

_CHOOSE = "choose the columns on the Stops page, or with --lat and --lon, or --x and --y"
_ALSO_SIZES = "breite|lae?nge|breedte|lengte"  # of a parcel as well as of the globe

YES = r"(?i)true|yes|y|x|s[ií]|sim|oui|ja"
NO = r"(?i)false|no|n|non|nein|nee|n[aã]o|none|n/a|any|0|-+"
# A time to the second, or a date with a time that is no multiple of five minutes.
_LOGGED = rf".*:\d\d:(?:[1-5]\d|0[1-9]).*|(?:{DATE})[T, ]+\d\d?:\d[1-46-9].*"
_BARE_WINDOWS = r"(?:(?:0?[5-9]|1[0-8]) ?- ?(?:1?\d|2[0-3])(?:$|[,;/] ?))+"  # 8-12, 14-18
_BARE_TIMES = r"(?:0?[5-9]|1\d|2[0-3])\.(?:00|15|30|45)|1\d{7}00(?:000)?"  # 10.30, or Unix time
_DAY_PARTS = (
    r"(?i)[ap]\.?m\.?|(?:morning|afternoon|evening|night)s?|ma[nñ]ana|tarde|manh[aã]|matin"
    r"|apr[eè]s-midi|(?:vor|nach)mittags?|mattina|pomeriggio|ochtend|middag"
)


def guess_columns(sheet: Sheet, chosen: Columns) -> tuple[Columns, list[str]]:
    """``chosen`` with its gaps filled, and notices of the guesses that are open to doubt.

    A name of ``""`` means that there is none.
    """
    table = sheet.table
    given = {role: column_named(table, name) for role, name in asdict(chosen).items() if name}
    position, notices = guess_position(sheet, Columns(**given))
    taken = {position.lat, position.lon, position.x, position.y, *given.values()}
    free = [name for name in own_columns(table) if name not in taken]
    day = _day(sheet, chosen, given, free)
    free = [name for name in free if name not in day.values()]
    demand, id_column = given.get("demand"), given.get("id")
    if chosen.demand is None:
        demand = sheet.columns.demand or _demand(sheet, position, free, notices)
    if chosen.id is None:
        id_column = sheet.columns.id or guess_id(table, [name for name in free if name != demand])
    columns = replace(position, id=id_column, demand=demand, **day)
    _require_values(table, columns)
    return columns, notices


def _day(sheet: Sheet, chosen: Columns, given: dict[str, str], free: list[str]) -> dict[str, str]:
    found = guess_day(sheet.table, free) | {r: n for r, n in vars(sheet.columns).items() if n}
    guessed = {r: found[r] for r in DAY_ROLES if r in found and getattr(chosen, r) is None}
    # Where all that is carried is a "pickup weight", that is the demand.
    carried = [name for name in free if words.demand_rank(name) is not None]
    if chosen.demand is None and carried == [guessed.get("pickup")]:
        del guessed["pickup"]
    return guessed | {role: given[role] for role in DAY_ROLES if role in given}


def _require_values(table: pd.DataFrame, columns: Columns) -> None:
    for name in filter(None, vars(columns).values()):
        if table[name].eq(NO_VALUE).any():
            raise InputError(
                f"The formulas in {quoted(name)} have no stored values, as in a workbook that a "
                "program wrote. Open it in a spreadsheet and save it, so that they are worked out."
            )


def column_named(table: pd.DataFrame, name: str) -> str:
    """The column that a user means, whatever its case and spacing."""
    names = {column.casefold(): column for column in table.columns}
    wanted = " ".join(str(name).split()).casefold()
    if name in table.columns or wanted in names:
        return name if name in table.columns else names[wanted]
    close = difflib.get_close_matches(wanted, names, n=1)
    hint = f" Did you mean {quoted(names[close[0]])}?" if close else ""
    raise InputError(
        f"There is no column {quoted(name)}. The columns are {column_list(table)}.{hint}"
    )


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


def _demand(sheet: Sheet, position: Columns, free: list[str], notices: list[str]) -> str | None:
    table = sheet.table
    ranks = {name: rank for name in free if (rank := words.demand_rank(name)) is not None}
    named = sorted(ranks, key=lambda name: (ranks[name], words.is_partial(name)))
    usable = [name for name in named if holds_amounts(table[name])]
    if usable:
        notices += _mixed_units(table, free)
        if len(usable) > 1:
            others = listing(map(quoted, usable[1:]), last="or")
            notices.append(
                f"The demand comes from {quoted(usable[0])}, not from {others}. "
                "To change that, choose the column (--demand)."
            )
        return usable[0]
    numeric = [name for name in free if words.id_rank(name) is None and holds_amounts(table[name])]
    numeric = [n for n in numeric if not (words.axis_of(n) or counts_up(sample_of(table[n])))]
    if not sheet.has_header:
        last = max(map(list(table.columns).index, filter(None, asdict(position).values())))
        after = [name for name in numeric if name in table.columns[last + 1 :]]
        if len(after) == 1 and not matching(sample_of(table[after[0]]), r"\d{4,}").all():
            notices.append(
                f"The numbers in {quoted(after[0])} were taken as the demand (--demand)."
            )
            return after[0]
    if named or numeric:
        why = f"{quoted(named[0])} holds no numbers" if named else "no name says which it is"
        notices.append(
            f"Each stop counts 1: no demand column was found, as {why}. "
            "If there is one, choose it (--demand)."
        )
    return None


def _mixed_units(table: pd.DataFrame, free: list[str]) -> list[str]:
    for name in (name for name in free if words.says(name, r"unit|uom|\w*einheit|unidad|unite")):
        units = {unit_named(cell.lower()) for cell in sample_of(table[name]).to_pylist()}
        if len(units - {None}) > 1:
            return [
                f"{quoted(name)} gives different units, but the demands are added up as they "
                "stand. Convert them, or write each unit in the demand's own cell (500 g)."
            ]
    return []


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


def guess_day(table: pd.DataFrame, free: list[str]) -> dict[str, str]:
    """The first column that each role's name and cells fit. A prize is never guessed."""
    found: dict[str, str] = {}
    for name in sorted(free, key=lambda name: not words.surely_clock(name)):
        if role := day_role(table[name], name):
            found.setdefault(role, name)
    ends = [found[role] for role in ("opens", "closes") if role in found]
    if len(ends) == 1 and not words.surely_clock(ends[0]):  # a lone "start" may be of anything
        found = {role: name for role, name in found.items() if name != ends[0]}
    for name in (name for name in free if says(name, words.KINDS)):
        if matching(cells_of(table[name]), words.PICKUP_MARK).any():
            found.setdefault("pickup", name)
    return found


def numbered_like(table: pd.DataFrame, name: str | None) -> list[str | None]:
    """``TimeWindowStart1``, then ``TimeWindowStart2`` and so on."""

    def stem(other: str) -> list[str]:
        return [word for word in words_of(other) if not word.isdecimal()]

    if name is None or words.clock_role(name) is None:  # "column 5" has nothing of "column 6"
        return [name]
    return [name, *(n for n in table.columns if n != name and stem(n) == stem(name))]


def day_role(column: "pd.Series[str]", name: str) -> str | None:
    """The role that both the name and the cells fit."""
    if role := words.clock_role(name):
        sure = words.surely_clock(name)
        if role != "window" and _mostly(column, lambda cell: _is_time(cell, sure)):
            return None if matching(sample_of(column), "[01]").all() else role
        if _mostly(column, parse_windows) and (sure or _share(column, lambda c: ":" in c)):
            return "window"
    if words.names_service(name) and _mostly(column, parse_duration):
        return "service"
    if words.names_pickup(name) and len(cells := sample_of(column)):
        return "pickup" if holds_amounts(column) or matching(cells, YES).any() else None
    return None


def kind_of_times(column: "pd.Series[str]", name: str) -> str | None:
    """What a column holds, under any name: ``time``, ``window``, ``service``, or ``words``.

    The last are times that cannot be read, such as ``mornings``. Times to the second are a log.
    """
    cells, role = sample_of(column, 100), day_role(column, name)
    if role and role != "pickup":
        return "time" if role in ("opens", "closes") else role
    named = words.clock_role(name) is not None and words.surely_clock(name)
    if matching(cells, r"(?i)[\d.,]+ ?(?:mins?|minu\w+)\.?").mean() > 0.5 or (
        words.names_minutes(name) and holds_amounts(column)
    ):
        return "service"
    if matching(cells, rf"(?:{DATE})(?:[T ]00:00.*)?|{YES}|{NO}|1").all() or says(name, "code|id"):
        return None
    if matching(cells, r"(?i).*\d(?:[:.hu]\d\d| ?(?:[ap]\.?m|uhr|uur)|h ?-).*").any():
        if _mostly(column, _is_window):
            return "window"
        if _mostly(column, lambda cell: _is_time(cell, bare_too=False)):
            logged = matching(cells, _LOGGED).mean() > 0.5 and not matching(cells, ".*:59.*").all()
            return None if logged and not named else "time"
    if not words.names_label(name):
        if matching(cells, _BARE_WINDOWS).all():
            return "window"
        if matching(cells, _BARE_TIMES).all() and not matching(cells, r"\d\d?\.00").all():
            return "time"
    hours = named and matching(cells, r".*\d.*").any()
    return "words" if hours or matching(cells, _DAY_PARTS).mean() > 0.5 else None


def _is_window(cell: str) -> bool:
    """Whether a cell is a window whatever its column's name. ``10-12`` may be anything."""
    return any(time and not time.bare for window in parse_windows(cell) or () for time in window)


def _is_time(cell: str, bare_too: bool) -> bool:
    time = parse_time(cell)
    return time is not None and (bare_too or not time.bare)


def _mostly(column: "pd.Series[str]", reads: Callable[[str], object]) -> bool:
    return _share(column, reads) >= 1 / 3


def _share(column: "pd.Series[str]", reads: Callable[[str], object]) -> float:
    cells = [cell for cell in sample_of(column, 100).to_pylist() if not is_any_time(cell)]
    return sum(bool(reads(cell)) for cell in cells) / max(len(cells), 1)
