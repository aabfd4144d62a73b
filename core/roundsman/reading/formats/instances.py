"""Benchmark instances: VRPLIB, TSPLIB and Solomon.

vrplib reads the specifications. The rows of nodes are split here, because it drops their numbers
and lines, and rounds Solomon's coordinates.
"""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from vrplib.parse import parse_solomon, parse_vrplib

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Columns, FileLimits
from roundsman.reading import limits
from roundsman.reading.cells.text import quoted
from roundsman.reading.sheet import Sheet

Rows = list[tuple[int, list[str]]]  # each with its line
_SECTION = re.compile(rb"(?im)(?:^|\r)\s{0,20}(?:NODE_COORD|EDGE_WEIGHT|DEMAND)_SECTION[\s:]*$")
_KEYWORD = re.compile(rb"(?m)^ *(?:DIMENSION|EDGE_WEIGHT_TYPE)\s*:")
_SOLOMON = re.compile(rb"VEHICLE\s+NUMBER\s+CAPACITY")
_HONOURED = {"NODE_COORD", "DISPLAY_DATA", "DEMAND", "DEPOT", "SERVICE_TIME"}
_AGAIN = "The file is damaged or cut short: copy it again."


def is_instance(text: bytes) -> bool:
    head = text[:8192].replace(b"\r", b"\n")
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
    coordinates = sections.get("NODE_COORD") or sections.get("DISPLAY_DATA")
    if not coordinates:
        raise InputError(
            "The instance has no NODE_COORD_SECTION, and territories need coordinates. "
            "If it should have one, the file is cut short: copy it again."
        )
    nodes = _by_node(coordinates, 2)
    if about.get("dimension", len(nodes)) != len(nodes):
        raise InputError(
            f"DIMENSION is {about['dimension']}, but {len(nodes)} nodes follow. {_AGAIN}"
        )
    depots = [_node(word) for _, words in sections.get("DEPOT", []) for word in words]
    depots = [node for node in depots if node != "-1"] or [next(iter(nodes))]
    if unknown := set(depots) - set(nodes):
        raise InputError(f"DEPOT_SECTION names {listing(sorted(unknown))}, which is no node.")
    if "DEMAND" in sections or "capacity" in about:
        demands = _by_node(sections.get("DEMAND", []), 1)
    else:
        demands = {node: ["0" if node in depots else "1"] for node in nodes}
    if odd := set(nodes) ^ set(demands):
        raise InputError(f"DEMAND_SECTION and the nodes differ in {listing(sorted(odd))}. {_AGAIN}")

    ignored = [f"{name}_SECTION" for name in sections if name not in _HONOURED]
    services = _by_node(sections.get("SERVICE_TIME", []), 1)
    times = [cells[0] for node, cells in services.items() if node not in depots]
    service = _one_service_time(times or [about.get("service_time", 0)], ignored)
    if (kind := about.get("edge_weight_type", "EUC_2D")) not in ("EUC_2D", "EXACT_2D", "FLOAT_2D"):
        ignored.append(f"{kind} distances (straight lines between x and y are used)")
    if "vehicles" in about:
        ignored.append(f"its {about['vehicles']} vehicles (set them yourself)")
    route_limit = about.get("distance", about.get("vehicles_max_distance"))
    ignored += [key.upper() for key in about if key.endswith("duration")]
    order = list(nodes)
    return _sheet(
        [[node, *place, *demands[node]] for node, place in nodes.items()],
        [line for line, _ in coordinates],
        [order.index(node) for node in dict.fromkeys(depots)],
        FileLimits(
            _limit("CAPACITY", about.get("capacity")), _limit("DISTANCE", route_limit), service
        ),
        ignored,
    )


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
    nodes = _by_node(customers, 6)
    try:
        text = "\n".join([*(" ".join(words) for _, words in heading), *["0 " * 7] * 2])
        about = parse_solomon(text, compute_edge_weights=False)
        depot = next(iter(nodes.values()))
    except (ValueError, RuntimeError, StopIteration) as error:
        raise InputError(f"The file does not keep to Solomon's layout. {_AGAIN}") from error
    ignored = ["time windows", f"its {about['vehicles']} vehicles (set them yourself)"]
    service = _one_service_time([cells[5] for cells in nodes.values()][1:], ignored)
    return _sheet(
        [[node, *cells[:3]] for node, cells in nodes.items()],
        [line for line, _ in customers],
        [0],
        FileLimits(_limit("CAPACITY", about["capacity"]), _limit("DUE DATE", depot[4]), service),
        ignored,
    )


def _node(word: str) -> str:
    return word.lstrip("0") or "0"


def _by_node(rows: Rows, width: int) -> dict[str, list[str]]:
    nodes = {}
    for line, (node, *cells) in rows:
        if len(cells) != width:
            raise InputError(
                f"Line {line} has {len(cells)} values after its node number, where {width} are "
                f"expected. {_AGAIN}"
            )
        if _node(node) in nodes:
            raise InputError(f"Line {line} repeats node {quoted(node)}. Give each node once.")
        nodes[_node(node)] = cells
    return nodes


def _limit(name: str, value: Any) -> float | None:
    """Zero stands for no limit."""
    try:
        amount = float(value or 0)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(f"{name} must be a number, zero or more, not {quoted(value)}.")
    return amount or None


def _one_service_time(times: list[Any], ignored: list[str]) -> float:
    amounts = {_limit("SERVICE_TIME", time) or 0.0 for time in set(times)}
    if len(amounts) > 1:
        ignored.append("service times that differ by stop (the longest is used for all)")
    return max(amounts, default=0.0)


def _sheet(
    rows: list[list[str]],
    lines: list[int],
    depots: list[int],
    given: FileLimits,
    ignored: list[str],
) -> Sheet:
    names = ["id", "x", "y", "demand"]
    notice = f"The instance holds what is not honoured: {listing(ignored, most=12)}."
    return Sheet(
        pd.DataFrame(rows, columns=names, dtype="str"),
        np.array(lines, dtype=np.int64),
        notices=(notice,) if ignored else (),
        faults=dict.fromkeys(depots[1:], "it is a further depot, and only one is used"),
        stored_numbers=frozenset(names),
        columns=Columns(id="id", x="x", y="y", demand="demand"),
        geographic=False,
        depot_row=depots[0],
        limits=given,
    )
