"""Benchmark instances: VRPLIB, TSPLIB and Solomon."""

import math
import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import LAST_STOP, Columns, FileLimits, Notation, vehicle_rows
from roundsman.reading import limits
from roundsman.reading.cells.numbers import parse_numbers
from roundsman.reading.cells.text import quoted
from roundsman.reading.sheet import PAIRED, Sheet

Rows = list[tuple[int, list[str]]]  # each with its line
_SECTION = re.compile(rb"(?im)(?:^|\r)\s{0,20}(?:NODE_COORD|EDGE_WEIGHT|DEMAND)_SECTION[\s:]*$")
_KEYWORD = re.compile(rb"(?m)^ *(?:DIMENSION|EDGE_WEIGHT_TYPE)\s*:")
_SOLOMON = re.compile(rb"VEHICLE\s+NUMBER\s+CAPACITY")
_VALUES = rb" *(?:[-\d.]+[ \t]+){%b}[-\d.]+[ \t]*\n+"
# Layouts that have no keywords, and why each is not read.
_REFUSED = {
    rb" *[0-7](?: +\d+){3} *\n+(?:%b)+%b" % (_VALUES % b"1", _VALUES % b"4,"): (
        "The file is in Cordeau's layout, which is not read. Convert it to VRPLIB or to a table."
    ),
    _VALUES % b"2" + (_VALUES % b"8") * 2: f"The file is in Li and Lim's layout. {PAIRED}",
}
# The columns that each section gives to the nodes, and to the vehicles.
_NODE_SECTIONS = {
    "PICKUP_AND_DELIVERY": ("", "opens", "closes", "service", "pickup", "demand"),
    "DEMAND": ("demand",),
    "LINEHAUL": ("demand",),
    "BACKHAUL": ("pickup",),
    "TIME_WINDOW": ("opens", "closes"),
    "SERVICE_TIME": ("service",),
    "PRIZE": ("prize",),
}
_VEHICLE_SECTIONS = {
    "CAPACITY": "capacity",
    "VEHICLES_DEPOT": "start",
    "VEHICLES_MAX_DURATION": "max_minutes",
    "VEHICLES_MAX_DISTANCE": "max_distance",
    "VEHICLES_FIXED_COST": "fixed_cost",
    "VEHICLES_UNIT_DISTANCE_COST": "distance_cost",
}
_READ_SECTIONS = {"NODE_COORD", "DISPLAY_DATA", "DEPOT", "EDGE_WEIGHT"}
_READ_SECTIONS |= {*_NODE_SECTIONS, *_VEHICLE_SECTIONS}
# The specifications that are read, or that only describe the file. Any other may be a limit.
_READ_KEYS = re.compile(
    r"name|comment.*|type|dimension|capacity|distance|service_time|vehicles|"
    r"vehicles_max_distance|(?:edge_weight|edge_data|node_coord|display_data)_(?:type|format)"
    r"|best.*|opt.*"
)
# The types whose limits all stand in their sections.
_PLAIN_TYPES = re.compile(r"[AM]?TSP(?:TW)?|(?:A|D|C|HF|MD|PC)*VRP(?:TW|SPD|MPD)*|MVRPB")
_STRAIGHT = ("EUC_2D", "EXACT_2D", "FLOAT_2D", "GEO")
_WORDS = 20  # of a line are split; the rest of a long line of distances stays in one piece
_SPEED = 60.0  # a unit of distance takes a minute
_AGAIN = "The file is damaged or cut short: copy it again."


def is_instance(text: bytes) -> bool:
    head = text[:8192].replace(b"\r", b"\n")
    for layout, reason in _REFUSED.items():
        if re.match(layout, head):
            raise InputError(reason)
    return any(pattern.search(head) for pattern in (_SECTION, _KEYWORD, _SOLOMON))


def read_instance(text: bytes) -> Sheet:
    for before, section in pairwise([b"", *text.split(b"_SECTION")]):
        if not before.endswith(b"EDGE_WEIGHT"):  # whose lines are not nodes
            limits.check_rows(section.count(b"\n"))
    limits.check_rows(text.count(b"\n") // 4)
    numbered = enumerate(re.split(r"\r\n|[\r\n]", text.decode()), start=1)
    split = ((line, row.split(maxsplit=_WORDS)) for line, row in numbered)
    rows = [(line, words) for line, words in split if words and words[0][0] != "#"]
    return _solomon(rows) if _SOLOMON.search(text[:8192]) else _vrplib(rows)


def _vrplib(rows: Rows) -> Sheet:
    about, sections = _grouped(rows)
    _refuse_other_problems(about, sections)
    legs = _legs(about, sections["EDGE_WEIGHT"]) if "EDGE_WEIGHT" in sections else None
    notices = []
    coordinates = sections.get("NODE_COORD") or sections.get("DISPLAY_DATA") or []
    if legs is not None and not coordinates:
        line, first = sections["EDGE_WEIGHT"][0][0], sections.get("DEMAND") or [(0, ["1"])]
        places = enumerate(_laid_out(legs).tolist(), start=int(first[0][1][0] != "0"))
        coordinates = [(line, [str(node), str(x), str(y)]) for node, (x, y) in places]
        notices.append("The instance has no coordinates, so its map is drawn from its distances.")
    table = _by_node(coordinates, ("x", "y"))
    if _limit("DIMENSION", about.get("dimension")) not in (None, len(table)):
        raise InputError(
            f"DIMENSION is {about['dimension']}, but {len(table)} nodes follow. {_AGAIN}"
        )
    depots = list(dict.fromkeys(map(_node, _text(sections.get("DEPOT", [])).split())))
    depots = [node for node in depots if node != "-1"] or [table.index[0]]
    if unknown := set(depots) - set(table.index):
        raise InputError(f"DEPOT_SECTION names {listing(sorted(unknown))}, which is no node.")
    for name in (name for name in _NODE_SECTIONS if name in sections):
        table = _with_section(table, name, sections[name])
    if "demand" not in table and "capacity" in about:
        raise InputError(f"The instance has a CAPACITY, but no DEMAND_SECTION. {_AGAIN}")
    if "demand" not in table:
        table["demand"] = np.where(table.index.isin(depots), "0", "1")
    if "prize" in table:  # a node without a prize must be served
        table["prize"] = table["prize"].mask(parse_numbers(table["prize"]) == 0, "")
    if (kind := about.get("edge_weight_type", "EUC_2D")) == "GEO":
        table = _in_degrees(table)

    fleet = _fleet(about, sections)
    timed = "opens" in table or (fleet is not None and fleet["max_minutes"].notna().any())
    if timed and "service" not in table and "service_time" in about:
        table["service"] = about["service_time"]
    allowance = 0.0 if timed else _allowance(table.drop(index=depots), about, notices)
    lengths = (_limit(key.upper(), about.get(key)) for key in ("distance", "vehicles_max_distance"))
    longest = min(filter(None, lengths), default=None)
    capacity = _limit("CAPACITY", about.get("capacity"))
    given = FileLimits(capacity, longest, allowance, _SPEED if timed else None)
    unhonoured = _unhonoured(about, sections, has_fleet=fleet is not None)
    if kind not in _STRAIGHT and legs is None:
        notices.append(f"Straight lines between x and y stand in for {kind} distances.")
        if timed or longest or "VEHICLES_MAX_DISTANCE" in sections:
            unhonoured.append(f"EDGE_WEIGHT_TYPE: {kind}")
    table = table if timed else table.drop(columns="service", errors="ignore")
    nodes = sorted(table.index, key=lambda node: (len(node), node))
    return replace(
        _sheet(table, coordinates, depots, given, fleet),
        matrix=None if legs is None else pd.DataFrame(legs, nodes, nodes),
        notices=tuple(notices),
        unhonoured=tuple(unhonoured),
    )


def _unhonoured(about: dict[str, str], sections: dict[str, Rows], has_fleet: bool) -> list[str]:
    """All that the instance holds and that is not read. Each may be a limit."""
    of_fleet = {name.lower() for name in _VEHICLE_SECTIONS if name != "VEHICLES_DEPOT"}
    keys = about.keys() - of_fleet if has_fleet else about.keys()
    found = [f"{name}_SECTION" for name in sections if name not in _READ_SECTIONS]
    found += sorted(key.upper() for key in keys if not _READ_KEYS.fullmatch(key))
    kind = _type(about)
    if not _PLAIN_TYPES.fullmatch(kind.removeprefix("O") if has_fleet else kind):
        found.append(f"TYPE: {kind}")
    return found


def _type(about: dict[str, str]) -> str:
    """A remark may follow it."""
    return (about.get("type", "").upper().split() or ["VRP"])[0]


def _legs(about: dict[str, str], rows: Rows) -> FloatArray:
    """The EDGE_WEIGHT_SECTION as a whole table. Its numbers may break into lines anywhere."""
    size = int(_limit("DIMENSION", about.get("dimension")) or 0)
    limits.check_cells(size * size)
    layout = about.get("edge_weight_format", "FULL_MATRIX").upper()
    given = np.ones((size, size), dtype=bool)
    if layout != "FULL_MATRIX":
        lower = np.tri(size, k=0 if "DIAG" in layout else -1, dtype=bool)
        # The columns of one triangle are the rows of the other.
        given = lower if layout.startswith("LOWER") != layout.endswith("COL") else lower.T
    legs = np.zeros((size, size))
    try:
        legs[given] = np.fromstring(_text(rows), sep=" ").reshape(given.sum())
    except ValueError as error:
        raise InputError(
            f"EDGE_WEIGHT_SECTION should hold {given.sum():,} numbers, for a DIMENSION of {size} "
            f"in the format {layout}. {_AGAIN}"
        ) from error
    return np.where(given, legs, legs.T)


def _laid_out(legs: FloatArray) -> FloatArray:
    """(n, 2) points whose distances resemble the table's, by classical scaling."""
    usual = np.isfinite(legs) & (legs > 0)
    longest = 3 * np.quantile(legs[usual], 0.75) if usual.any() else 0.0  # caps "no way"
    squares = np.fmin(np.fmin(legs, legs.T), longest) ** 2
    np.fill_diagonal(squares, 0.0)
    means = squares.mean(axis=0)
    products = (means + means[:, None] - means.mean() - squares) / 2
    values, axes = eigh(products, subset_by_index=(len(legs) - 2, len(legs) - 1))
    return np.asarray(axes * np.sqrt(values.clip(0))).round(6)[:, ::-1]


def _text(rows: Rows) -> str:
    return " ".join(word for _, words in rows for word in words)


def _refuse_other_problems(about: dict[str, str], sections: dict[str, Rows]) -> None:
    if re.search("PDP|PDTSP|TSPPD", _type(about)):
        raise InputError(f"The instance is of the type {quoted(about['type'])}. {PAIRED}")
    listed = sections.get("BACKHAUL") and sections["BACKHAUL"][-1][1][-1] == "-1"
    if listed or re.fullmatch(r"VRPB(?:TW)?", _type(about)):
        raise InputError(
            "The instance's backhauls must follow all deliveries, which is not planned. If they "
            "may be mixed, give TYPE: VRPMPD, and a BACKHAUL_SECTION like the DEMAND_SECTION."
        )
    has_table = (
        sections.get("EDGE_WEIGHT") and (_limit("DIMENSION", about.get("dimension")) or 0) >= 2
    )
    if not has_table and ("EDGE_WEIGHT" in sections or about.get("edge_weight_type") == "EXPLICIT"):
        raise InputError(f"The instance lacks its DIMENSION or its table of distances. {_AGAIN}")
    if not (has_table or sections.get("NODE_COORD") or sections.get("DISPLAY_DATA")):
        raise InputError(f"The instance has no NODE_COORD_SECTION. {_AGAIN}")
    if (
        "3D" in str(about.get("edge_weight_type"))
        or about.get("node_coord_type") == "THREED_COORDS"
    ):
        raise InputError("The instance has three coordinates, and stops lie on a map. Give two.")
    widths = {len(words) - 1 for _, words in sections.get("DEMAND", [])}
    if len(widths) == 1 and (width := widths.pop()) > 1:
        raise InputError(
            f"Each node has {width} demands, and an instance is read with one. Give the nodes as a "
            "table, and limit the other demands by rules such as sum(volume) <= 10."
        )


def _with_section(table: pd.DataFrame, name: str, rows: Rows) -> pd.DataFrame:
    section = _by_node(rows, _NODE_SECTIONS[name]).drop(columns="", errors="ignore")
    if odd := set(table.index) ^ set(section.index):
        raise InputError(f"{name}_SECTION and the nodes differ in {listing(sorted(odd))}. {_AGAIN}")
    return table.assign(**{str(column): cells for column, cells in section.items()})


def _in_degrees(table: pd.DataFrame) -> pd.DataFrame:
    """TSPLIB's GEO has the latitude first, and writes 38°24' as 38.24."""
    for axis in "xy":
        minutes, degrees = np.modf(parse_numbers(table[axis]))
        table[axis] = (degrees + minutes * 100 / 60).round(8).astype(str)
    return table.rename(columns={"x": "lat", "y": "lon"})


def _allowance(stops: pd.DataFrame, about: dict[str, str], notices: list[str]) -> float:
    """Without a clock, one service time counts towards the limit on a route's length."""
    times = set(stops["service"]) if "service" in stops else {about.get("service_time")}
    amounts = {_limit("SERVICE_TIME", time) or 0.0 for time in times}
    if len(amounts) > 1:
        notices.append("Service times differ by stop. The longest is used for all.")
    return max(amounts, default=0.0)


def _fleet(about: dict[str, str], sections: dict[str, Rows]) -> pd.DataFrame | None:
    """A row for each run of equal vehicles. None if the instance does not number them."""
    listed = {
        name: _by_node(sections[name], (role,))[role]
        for name, role in _VEHICLE_SECTIONS.items()
        if name in sections
    }
    cells: dict[str, Any] = {
        role: _limit(name, about[name.lower()])
        for name, role in _VEHICLE_SECTIONS.items()
        if name.lower() in about and role not in ("capacity", "max_distance", "start")
    }
    cells |= {"end": LAST_STOP} if _type(about).startswith("O") else {}
    size = int(
        _limit("VEHICLES", about.get("vehicles")) or max(map(len, listed.values()), default=0)
    )
    if not size:
        return None
    if not listed:
        return vehicle_rows(1, count=size, **cells)
    for name, values in listed.items():
        if len(values) != size:
            raise InputError(f"VEHICLES is {size}, but {name}_SECTION has {len(values)}. {_AGAIN}")
        role, texts = _VEHICLE_SECTIONS[name], values.tolist()
        cells[role] = [_node(t) if role == "start" else _limit(name, t) or 0.0 for t in texts]
    fleet = vehicle_rows(size, **cells)
    shown = fleet.astype("str").fillna("")
    firsts = np.flatnonzero((shown != shown.shift()).any(axis=1))
    return fleet.iloc[firsts].assign(count=np.diff([*firsts, size]) * 1.0).set_axis(firsts + 1)


def _grouped(rows: Rows) -> tuple[dict[str, str], dict[str, Rows]]:
    """The specifications, and the rows of each section."""
    about, section = {}, None
    sections: dict[str, Rows] = {}
    for line, words in rows:
        first = words[0].upper().rstrip(":")
        if first == "EOF":
            break
        if first.endswith("_SECTION"):
            section = sections.setdefault(first.removesuffix("_SECTION"), [])
        elif first[:1].isalpha() and ":" in "".join(words[:2]):
            key, _, value = " ".join(words).partition(":")
            about[key.strip().lower()] = value.strip()
        elif section is not None:
            section.append((line, words))
        else:
            raise InputError(f"Line {line} should read KEY : VALUE, not {quoted(' '.join(words))}.")
    return about, sections


def _solomon(rows: Rows) -> Sheet:
    heading, customers = [words for _, words in rows[:6]], rows[6:]
    if not customers or len(heading[3]) != 2 or heading[4] != ["CUSTOMER"]:
        raise InputError(f"The file does not keep to Solomon's layout. {_AGAIN}")
    table = _by_node(customers, ("x", "y", "demand", "opens", "closes", "service"))
    vehicles, capacity = heading[3]
    given = FileLimits(_limit("CAPACITY", capacity), speed=_SPEED)
    return _sheet(table, customers, [table.index[0]], given, _fleet({"vehicles": vehicles}, {}))


def _node(word: str) -> str:
    return word.lstrip("0") or "0"


def _by_node(rows: Rows, names: tuple[str, ...]) -> pd.DataFrame:
    nodes = {}
    for line, (node, *cells) in rows:
        if len(cells) != len(names):
            raise InputError(
                f"Line {line} has {len(cells)} values after its node number, where {len(names)} "
                f"are expected. {_AGAIN}"
            )
        if _node(node) in nodes:
            raise InputError(f"Line {line} repeats node {quoted(node)}. Give each node once.")
        nodes[_node(node)] = cells
    return pd.DataFrame(list(nodes.values()), list(nodes), list(names), dtype="str")


def _limit(name: str, value: Any) -> float | None:
    """Zero stands for no limit."""
    try:
        amount = float(value or 0)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(f"{name} must be a number, zero or more, not {quoted(value)}.")
    return amount or None


def _sheet(
    nodes: pd.DataFrame,
    rows: Rows,
    depots: list[str],
    given: FileLimits,
    fleet: pd.DataFrame | None,
) -> Sheet:
    table = nodes.rename_axis("id").reset_index().astype("str")
    timed = ("opens", "closes", "service")
    return Sheet(
        table,
        np.array([line for line, _ in rows], dtype=np.int64),
        columns=Columns(**{name: name for name in table.columns}),
        geographic="lat" in table,
        depot_rows=tuple(nodes.index.get_indexer(pd.Index(depots)).tolist()),
        limits=given,
        fleet=fleet,
        notations={
            name: Notation(unit="minutes" if name in timed else None) for name in table.columns
        },
    )
