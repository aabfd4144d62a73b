"""Benchmark instances: VRPLIB, TSPLIB and Solomon."""

import math
import re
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
from roundsman.reading.numbers import parse_numbers
from roundsman.reading.sheet import PAIRED, Sheet
from roundsman.reading.text import quoted

Rows = list[tuple[int, list[str]]]  # each with its line
Sections = dict[str, Rows]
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
    "Solomon": ("", "", "demand", "opens", "closes", "service"),  # his one table, after x and y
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
    r"NAME|COMMENT.*|TYPE|DIMENSION|CAPACITY|DISTANCE|SERVICE_TIME|VEHICLES|VEHICLES_MAX_DISTANCE"
    r"|(?:EDGE_WEIGHT|EDGE_DATA|NODE_COORD|DISPLAY_DATA)_(?:TYPE|FORMAT)|BEST.*|OPT.*"
)
# The types whose limits all stand in their sections.
_PLAIN_TYPES = re.compile(r"[AM]?TSP(?:TW)?|(?:A|D|C|HF|MD|PC)*VRP(?:TW|SPD|MPD)*|MVRPB")
_STRAIGHT = ("EUC_2D", "EXACT_2D", "FLOAT_2D", "GEO")
_TIMED = ("opens", "closes", "service")
_WORDS = 20  # of a line are split; the rest of a long line of distances stays in one piece
_SPEED = 60.0  # a unit of distance takes a minute
_AGAIN = "The file is damaged or cut short: copy it again."


class _Specifications(dict[str, str]):
    """The lines ``KEY : VALUE``, with the keys in capitals."""

    def limit(self, key: str) -> float | None:
        return _limit(key, self.get(key))

    @property
    def type(self) -> str:
        """A remark may follow it."""
        return (self.get("TYPE", "").upper().split() or ["VRP"])[0]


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
    return _sheet(*(_solomon(rows) if _SOLOMON.search(text[:8192]) else _vrplib(rows)))


def _vrplib(rows: Rows) -> tuple[_Specifications, Sections]:
    """The specifications, and the rows of each section."""
    about, section = _Specifications(), None
    sections: Sections = {}
    for line, words in rows:
        first = words[0].upper().rstrip(":")
        if first == "EOF":
            break
        if first.endswith("_SECTION"):
            section = sections.setdefault(first.removesuffix("_SECTION"), [])
        elif first[:1].isalpha() and ":" in "".join(words[:2]):
            key, _, value = " ".join(words).partition(":")
            about[key.strip().upper()] = value.strip()
        elif section is not None:
            section.append((line, words))
        else:
            raise InputError(f"Line {line} should read KEY : VALUE, not {quoted(' '.join(words))}.")
    return about, sections


def _solomon(rows: Rows) -> tuple[_Specifications, Sections]:
    """The same instance as VRPLIB would give it."""
    heading, customers = [words for _, words in rows[:6]], rows[6:]
    if not customers or len(heading[3]) != 2 or heading[4] != ["CUSTOMER"]:
        raise InputError(f"The file does not keep to Solomon's layout. {_AGAIN}")
    sections = {"NODE_COORD": [(line, row[:3]) for line, row in customers], "Solomon": customers}
    return _Specifications(VEHICLES=heading[3][0], CAPACITY=heading[3][1]), sections


def _sheet(about: _Specifications, sections: Sections) -> Sheet:
    _refuse_other_problems(about, sections)
    legs = _legs(about, sections["EDGE_WEIGHT"]) if "EDGE_WEIGHT" in sections else None
    notices = []
    coordinates = sections.get("NODE_COORD") or sections.get("DISPLAY_DATA") or []
    if legs is not None and not coordinates:
        line, first = sections["EDGE_WEIGHT"][0][0], sections.get("DEMAND") or [(0, ["1"])]
        places = enumerate(_laid_out(legs).tolist(), start=int(first[0][1][0] != "0"))
        coordinates = [(line, [str(node), str(x), str(y)]) for node, (x, y) in places]
        notices.append("The instance has no coordinates, so its map is drawn from its distances.")
    table, depots = _nodes(about, sections, coordinates)
    fleet = _fleet(about, sections)
    timed = "opens" in table or (fleet is not None and fleet["max_minutes"].notna().any())
    if timed and "service" not in table and "SERVICE_TIME" in about:
        table["service"] = about["SERVICE_TIME"]
    allowance = 0.0 if timed else _allowance(table.drop(index=depots), about, notices)
    table = table if timed else table.drop(columns="service", errors="ignore")
    lengths = map(about.limit, ("DISTANCE", "VEHICLES_MAX_DISTANCE"))
    longest = min(filter(None, lengths), default=None)
    unhonoured = _unhonoured(about, sections, has_fleet=fleet is not None)
    if (kind := about.get("EDGE_WEIGHT_TYPE", "EUC_2D")) not in _STRAIGHT and legs is None:
        notices.append(f"Straight lines between x and y stand in for {kind} distances.")
        if timed or longest or "VEHICLES_MAX_DISTANCE" in sections:
            unhonoured.append(f"EDGE_WEIGHT_TYPE: {kind}")
    nodes, names = sorted(table.index, key=lambda node: (len(node), node)), ["id", *table.columns]
    return Sheet(
        table.rename_axis("id").reset_index().astype("str"),
        np.array([line for line, _ in coordinates], dtype=np.int64),
        notices=tuple(notices),
        columns=Columns(**{name: name for name in names}),
        geographic="lat" in table,
        depot_rows=tuple(table.index.get_indexer(pd.Index(depots)).tolist()),
        limits=FileLimits(about.limit("CAPACITY"), longest, allowance, _SPEED if timed else None),
        fleet=fleet,
        matrix=None if legs is None else pd.DataFrame(legs, nodes, nodes),
        unhonoured=tuple(unhonoured),
        notations={name: Notation(unit="minutes" if name in _TIMED else None) for name in names},
    )


def _nodes(
    about: _Specifications, sections: Sections, rows: Rows
) -> tuple[pd.DataFrame, list[str]]:
    """A table of the nodes whose coordinates are in ``rows``, and those that are depots."""
    table = _by_node(rows, ("x", "y"))
    if about.limit("DIMENSION") not in (None, len(table)):
        stated = about["DIMENSION"]
        raise InputError(f"DIMENSION is {stated}, but {len(table)} nodes follow. {_AGAIN}")
    depots = list(dict.fromkeys(map(_node, _text(sections.get("DEPOT", [])).split())))
    depots = [node for node in depots if node != "-1"] or [table.index[0]]
    if unknown := set(depots) - set(table.index):
        raise InputError(f"DEPOT_SECTION names {listing(sorted(unknown))}, which is no node.")
    for name in (name for name in _NODE_SECTIONS if name in sections):
        section = _by_node(sections[name], _NODE_SECTIONS[name]).drop(columns="", errors="ignore")
        if odd := listing(sorted(set(table.index) ^ set(section.index))):
            raise InputError(f"{name}_SECTION and the nodes differ in {odd}. {_AGAIN}")
        table[section.columns] = section
    if "demand" not in table and "CAPACITY" in about:
        raise InputError(f"The instance has a CAPACITY, but no DEMAND_SECTION. {_AGAIN}")
    if "demand" not in table:
        table["demand"] = np.where(table.index.isin(depots), "0", "1")
    if "prize" in table:  # a node without a prize must be served
        table["prize"] = table["prize"].mask(parse_numbers(table["prize"]) == 0, "")
    if about.get("EDGE_WEIGHT_TYPE") == "GEO":  # the latitude is first, and 38°24' is 38.24
        for axis in "xy":
            minutes, degrees = np.modf(parse_numbers(table[axis]))
            table[axis] = (degrees + minutes * 100 / 60).round(8).astype(str)
        table = table.rename(columns={"x": "lat", "y": "lon"})
    return table, depots


def _unhonoured(about: _Specifications, sections: Sections, has_fleet: bool) -> list[str]:
    """All that the instance holds and that is not read. Each may be a limit."""
    keys = about.keys() - (_VEHICLE_SECTIONS.keys() - {"VEHICLES_DEPOT"} if has_fleet else ())
    found = [f"{name}_SECTION" for name in sections if name not in _READ_SECTIONS]
    found += sorted(key for key in keys if not _READ_KEYS.fullmatch(key))
    if not _PLAIN_TYPES.fullmatch(about.type.removeprefix("O") if has_fleet else about.type):
        found.append(f"TYPE: {about.type}")
    return found


def _legs(about: _Specifications, rows: Rows) -> FloatArray:
    """The EDGE_WEIGHT_SECTION as a whole table. Its numbers may break into lines anywhere."""
    size = int(about.limit("DIMENSION") or 0)
    limits.check_cells(size * size)
    layout = about.get("EDGE_WEIGHT_FORMAT", "FULL_MATRIX").upper()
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


def _refuse_other_problems(about: _Specifications, sections: Sections) -> None:
    if re.search("PDP|PDTSP|TSPPD", about.type):
        raise InputError(f"The instance is of the type {quoted(about['TYPE'])}. {PAIRED}")
    listed = sections.get("BACKHAUL") and sections["BACKHAUL"][-1][1][-1] == "-1"
    if listed or re.fullmatch(r"VRPB(?:TW)?", about.type):
        raise InputError(
            "The instance's backhauls must follow all deliveries, which is not planned. If they "
            "may be mixed, give TYPE: VRPMPD, and a BACKHAUL_SECTION like the DEMAND_SECTION."
        )
    distances = about.get("EDGE_WEIGHT_TYPE", "")
    has_table = sections.get("EDGE_WEIGHT") and (about.limit("DIMENSION") or 0) >= 2
    if not has_table and ("EDGE_WEIGHT" in sections or distances == "EXPLICIT"):
        raise InputError(f"The instance lacks its DIMENSION or its table of distances. {_AGAIN}")
    if not (has_table or sections.get("NODE_COORD") or sections.get("DISPLAY_DATA")):
        raise InputError(f"The instance has no NODE_COORD_SECTION. {_AGAIN}")
    if "3D" in distances or about.get("NODE_COORD_TYPE") == "THREED_COORDS":
        raise InputError("The instance has three coordinates, and stops lie on a map. Give two.")
    widths = {len(words) - 1 for _, words in sections.get("DEMAND", [])}
    if len(widths) == 1 and (width := widths.pop()) > 1:
        raise InputError(
            f"Each node has {width} demands, and an instance is read with one. Give the nodes as a "
            "table, and limit the other demands by rules such as sum(volume) <= 10."
        )


def _allowance(stops: pd.DataFrame, about: _Specifications, notices: list[str]) -> float:
    """Without a clock, one service time counts towards the limit on a route's length."""
    times = set(stops["service"]) if "service" in stops else {about.get("SERVICE_TIME")}
    amounts = {_limit("SERVICE_TIME", time) or 0.0 for time in times}
    if len(amounts) > 1:
        notices.append("Service times differ by stop. The longest is used for all.")
    return max(amounts, default=0.0)


def _fleet(about: _Specifications, sections: Sections) -> pd.DataFrame | None:
    """A row for each run of equal vehicles. None if the instance does not number them."""
    cells: dict[str, Any] = {"end": LAST_STOP} if about.type.startswith("O") else {}
    listed = {}
    for name, role in _VEHICLE_SECTIONS.items():
        if name in sections:
            listed[name] = _by_node(sections[name], (role,))[role].tolist()
        elif name in about and role not in ("capacity", "max_distance", "start"):
            cells[role] = about.limit(name)
    size = int(about.limit("VEHICLES") or max(map(len, listed.values()), default=0))
    if not listed or not size:
        return vehicle_rows(1, count=size, **cells) if size else None
    for name, texts in listed.items():
        if len(texts) != size:
            raise InputError(f"VEHICLES is {size}, but {name}_SECTION has {len(texts)}. {_AGAIN}")
        role = _VEHICLE_SECTIONS[name]
        cells[role] = [_node(t) if role == "start" else _limit(name, t) or 0.0 for t in texts]
    fleet = vehicle_rows(size, **cells)
    shown = fleet.astype("str").fillna("")
    firsts = np.flatnonzero((shown != shown.shift()).any(axis=1))
    return fleet.iloc[firsts].assign(count=np.diff([*firsts, size]) * 1.0).set_axis(firsts + 1)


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
