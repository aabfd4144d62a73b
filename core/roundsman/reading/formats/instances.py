"""Benchmark instances: VRPLIB, TSPLIB and Solomon.

vrplib reads the specifications. The rows of nodes are split here, because it drops their numbers
and lines, and rounds Solomon's coordinates.
"""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from vrplib.parse import parse_solomon, parse_vrplib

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
_HONOURED = {"NODE_COORD", "DISPLAY_DATA", "DEPOT", *_NODE_SECTIONS, *_VEHICLE_SECTIONS}
_SPEED = 60.0  # a unit of distance takes a minute
_AGAIN = "The file is damaged or cut short: copy it again."


def is_instance(text: bytes) -> bool:
    head = text[:8192].replace(b"\r", b"\n")
    for layout, reason in _REFUSED.items():
        if re.match(layout, head):
            raise InputError(reason)
    return any(pattern.search(head) for pattern in (_SECTION, _KEYWORD, _SOLOMON))


def read_instance(text: bytes) -> Sheet:
    limits.check_rows(text.count(b"\n") // 4)
    numbered = enumerate(re.split(r"\r\n|[\r\n]", text.decode()), start=1)
    rows = [
        (line, words) for line, row in numbered if (words := row.split()) and words[0][0] != "#"
    ]
    return _solomon(rows) if _SOLOMON.search(text[:8192]) else _vrplib(rows)


def _vrplib(rows: Rows) -> Sheet:
    about, sections = _grouped(rows)
    _refuse_other_problems(about, sections)
    coordinates = sections.get("NODE_COORD") or sections["DISPLAY_DATA"]
    table = _by_node(coordinates, ("x", "y"))
    if about.get("dimension", len(table)) != len(table):
        raise InputError(
            f"DIMENSION is {about['dimension']}, but {len(table)} nodes follow. {_AGAIN}"
        )
    depots = [_node(word) for _, words in sections.get("DEPOT", []) for word in words]
    depots = list(dict.fromkeys(node for node in depots if node != "-1")) or [table.index[0]]
    if unknown := set(depots) - set(table.index):
        raise InputError(f"DEPOT_SECTION names {listing(sorted(unknown))}, which is no node.")
    for name in (name for name in _NODE_SECTIONS if name in sections):
        table = _with_section(table, name, sections[name])
    if "demand" not in table and "capacity" in about:
        raise InputError(f"The instance has a CAPACITY, but no DEMAND_SECTION. {_AGAIN}")
    if "demand" not in table:
        table["demand"] = np.where(table.index.isin(depots), "0", "1")

    notes = []
    if (kind := about.get("edge_weight_type", "EUC_2D")) == "GEO":
        table = _in_degrees(table)
    if kind not in ("EUC_2D", "EXACT_2D", "FLOAT_2D", "GEO"):
        notes.append(f"{kind} distances (straight lines between x and y are used)")
    plain = len(table.columns.difference(["service"])) == 3 and len(depots) == 1
    fleet = _fleet(about, sections, plain)
    if fleet is None and "vehicles" in about:
        notes.append(f"its {about['vehicles']} vehicles (set them yourself)")
    unhonoured = [f"{name}_SECTION" for name in sections if name not in _HONOURED]
    unhonoured += [key.upper() for key in about if "reload" in key]
    if fleet is None:
        unhonoured += [key.upper() for key in about if key.endswith("duration")]
        unhonoured += ["TYPE: OVRP"] * (about.get("type") == "OVRP")

    timed = "opens" in table or (fleet is not None and fleet["max_minutes"].notna().any())
    if timed and "service" not in table and "service_time" in about:
        table["service"] = str(about["service_time"])
    allowance = 0.0 if timed else _allowance(table.drop(index=depots), about, notes)
    route_limit = about.get("distance", about.get("vehicles_max_distance"))
    given = FileLimits(
        _limit("CAPACITY", about.get("capacity")),
        _limit("DISTANCE", route_limit),
        allowance,
        _SPEED if timed else None,
    )
    table = table if timed else table.drop(columns="service", errors="ignore")
    sheet = _sheet(table, coordinates, depots, given, fleet)
    notice = f"The instance holds what is not honoured: {listing(unhonoured + notes, most=12)}."
    return replace(
        sheet, notices=(notice,) * bool(unhonoured + notes), unhonoured=tuple(unhonoured)
    )


def _refuse_other_problems(about: dict[str, Any], sections: dict[str, Rows]) -> None:
    if re.search("PDP|PDTSP|TSPPD", str(about.get("type"))):
        raise InputError(f"The instance is of the type {quoted(about['type'])}. {PAIRED}")
    if not (sections.get("NODE_COORD") or sections.get("DISPLAY_DATA")):
        raise InputError(
            "The instance has no NODE_COORD_SECTION, and territories need coordinates. "
            "If it should have one, the file is cut short: copy it again."
        )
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
    if name == "BACKHAUL" and rows and rows[-1][1][-1] == "-1":
        raise InputError(
            "The instance's backhauls must follow all deliveries, which is not planned. Give each "
            "node its pick-up instead, in a BACKHAUL_SECTION like the DEMAND_SECTION."
        )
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


def _allowance(stops: pd.DataFrame, about: dict[str, Any], notes: list[str]) -> float:
    """Without a clock, one service time counts towards the limit on a route's length."""
    times = set(stops["service"]) if "service" in stops else {about.get("service_time")}
    amounts = {_limit("SERVICE_TIME", time) or 0.0 for time in times}
    if len(amounts) > 1:
        notes.append("service times that differ by stop (the longest is used for all)")
    return max(amounts, default=0.0)


def _fleet(about: dict[str, Any], sections: dict[str, Rows], plain: bool) -> pd.DataFrame | None:
    """A row for each run of equal vehicles. None for a plain CVRP, whose number is the user's."""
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
    cells |= {"end": LAST_STOP} if about.get("type") == "OVRP" else {}
    size = int(
        _limit("VEHICLES", about.get("vehicles")) or max(map(len, listed.values()), default=0)
    )
    if not size or (plain and not listed and not cells):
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


def _grouped(rows: Rows) -> tuple[dict[str, Any], dict[str, Rows]]:
    """The specifications, and the rows of each section."""
    specifications, section = [], None
    sections: dict[str, Rows] = {}
    for line, words in rows:
        first = words[0].upper().rstrip(":")
        if first == "EOF":
            break
        if first.endswith("_SECTION"):
            section = sections.setdefault(first.removesuffix("_SECTION"), [])
        elif first[:1].isalpha() and ":" in "".join(words[:2]):
            if not first.startswith(("NAME", "COMMENT")):
                specifications.append(" ".join(words))
        elif section is not None:
            section.append((line, words))
        else:
            raise InputError(f"Line {line} should read KEY : VALUE, not {quoted(' '.join(words))}.")
    try:
        return parse_vrplib("\n".join(specifications), compute_edge_weights=False), sections
    except (ValueError, RuntimeError) as error:
        raise InputError(f"The instance's specifications cannot be read. {_AGAIN}") from error


def _solomon(rows: Rows) -> Sheet:
    heading, customers = rows[:6], rows[6:]
    table = _by_node(customers, ("x", "y", "demand", "opens", "closes", "service"))
    try:
        text = "\n".join([*(" ".join(words) for _, words in heading), *["0 " * 7] * 2])
        about = parse_solomon(text, compute_edge_weights=False)
        depot = table.index[0]
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(f"The file does not keep to Solomon's layout. {_AGAIN}") from error
    given = FileLimits(_limit("CAPACITY", about["capacity"]), speed=_SPEED)
    return _sheet(table, customers, [depot], given, _fleet(about, {}, plain=False))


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
