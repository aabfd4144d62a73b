"""Which columns play which role: by their names, then by their values."""

import difflib
from dataclasses import asdict, replace

import pandas as pd
import pyarrow.compute as pc

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import DAY_ROLES, Columns
from roundsman.reading import vocabulary as words
from roundsman.reading.cells.numbers import unit_named
from roundsman.reading.cells.text import matching, quoted, sample_of
from roundsman.reading.columns.amounts import holds_amounts
from roundsman.reading.columns.day_roles import guess_day
from roundsman.reading.columns.position_roles import column_list, counts_up, guess_position
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import NO_VALUE, Sheet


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
