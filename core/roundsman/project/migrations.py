"""Files of earlier versions of the format, brought up to the present one."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from roundsman.model.stops import ANY_TIME, BLANKS, FLEET_NUMBERS, Notation, vehicle_rows
from roundsman.project.container import VERSION, damage_reported, decode, encode
from roundsman.settings import Settings

_FLEET_COLUMNS = {"capacity": "capacity", "trips": "trips", "max_shift_minutes": "max_minutes"}


def migrated(data: dict[str, Any]) -> dict[str, Any]:
    """What `container.unpack` gave, as the present version would have saved it."""
    if data["version"] == VERSION:
        return data
    with damage_reported():
        if "session" in data:
            return {"session": _session(data["session"], data["members"])}
        data["stops"] = _stops(data["stops"])
        data["settings"] = {name: _setting(name, each) for name, each in data["settings"].items()}
        fleet = data["settings"].get("fleet") or data["stops"]["fleet"]
        data["settings"] |= _outranked(data["settings"], fleet)
        if data["settings"].get("trips") == 1:  # it was the default, and is now a limit
            del data["settings"]["trips"]
        if data["version"] == 1:
            data["settings"]["shape"] = "free"  # its mixtures were textbook EM's
        if data["plan"] and data["territories"]:
            data["plan"]["moves"] = _moves(data["plan"]["trips"], data["territories"]["steps"][-1])
    return data


def _stops(old: dict[str, Any]) -> Any:
    """Tables had no types, and a null stood for whatever a blank cell means."""
    new = {name: each for name, each in old.items() if name not in ("depot", "depot_row")}
    new["table"] = _table(old["table"])
    if "depots" not in old and (row := old["depot_row"]) is not None:  # version 1 has one at most
        name = new["table"][column].iloc[row].strip() if (column := old["columns"]["id"]) else ""
        new["depots"] = [{"id": name or "depot", "position": old["depot"], "row": row}]
    for depot in old.get("depots", ()):
        depot["hours"] = _filled(depot["hours"], ANY_TIME)
    blanks = BLANKS | {"windows": ANY_TIME}
    new |= {name: _filled(old[name], blanks[name]) for name in blanks.keys() & old}
    new["fleet"] = _fleet(old["fleet"]) if "fleet" in old else None
    if "types" in old:
        new["types"] = pd.DataFrame(old["types"], new["table"].index, dtype=np.int8)
    new["notations"] = {name: Notation(*each) for name, each in old.get("notations", {}).items()}
    return encode(new)


def _filled(values: Any, blank: Any) -> Any:
    numbers = np.array(values, dtype=np.float64)
    return np.where(np.isnan(numbers), blank, numbers)


def _table(columns: Any) -> pd.DataFrame:
    return pd.DataFrame({each["name"]: each["cells"] for each in columns}, dtype="str")


def _fleet(old: Any) -> pd.DataFrame:
    """Its numbers were saved as text."""
    cells = _table(old["table"])
    numbers = [name for name in cells if name in FLEET_NUMBERS]
    cells[numbers] = cells[numbers].replace("", "nan")
    return vehicle_rows(len(cells), **cells).set_axis(old["lines"])


def _setting(name: str, old: Any) -> Any:
    if name in ("matrix", "times") and old is not None:
        return encode(pd.DataFrame(_filled(old["distances"], np.inf), old["from"], old["to"]), True)
    if name == "fleet" and old is not None:
        return encode(_fleet(old))
    return {"trips": old} if name == "keep" and isinstance(old, list) else old


def _outranked(settings: Mapping[str, Any], fleet: Any) -> dict[str, Any]:
    """The changes that keep the meaning of settings which a fleet's cells outranked.

    Now the stricter of the two holds. So such a setting moves into the fleet's blank cells.
    """
    if fleet is None:
        return {}
    table, changes = decode(pd.DataFrame, fleet), dict[str, Any]()
    for name, column in _FLEET_COLUMNS.items():
        value = settings.get(name)
        is_set = isinstance(value, int | float) and (name, value) != ("trips", 1)
        if is_set and (table[column] > value).any():
            table[column] = table[column].fillna(value)
            changes |= {name: getattr(Settings, name), "fleet": encode(table)}
    return changes


def _moves(trips: Any, last_step: Any) -> int:
    """Moves by hand were not counted. They show as stops not where the search left them."""
    grown = [trip for trip in trips if trip["territory"] >= 0 and last_step["kind"] == "route"]
    labels = last_step["labels"]
    return sum(labels[stop] != trip["territory"] for trip in grown for stop in trip["stops"])


def _session(old: dict[str, Any], members: Mapping[str, bytes]) -> dict[str, Any]:
    """Each document listed its settings in full, and whatever was large was a member of the zip."""
    for table in old["tables"]:
        source = table["source"]
        source["data"] = members[source["data"]]
        if source["project"]:
            source["data"] = json.dumps(_stops(json.loads(source["data"]))).encode()
        table["mends"] = [[kind, _stops(d) if kind == "add" else d] for kind, d in table["mends"]]
        table["mends"].insert(0, ["options", {"date": ""}])  # all its rows were planned as one day
    settings: dict[str, Any] = {}
    for document in (*(document for _, document in old["steps"]), *old["shelf"]):
        chosen = {}
        for name, each in document["chosen"].items():
            if each["token"] not in settings and isinstance(each["value"], dict):
                each["value"] = _member(name, members[each["value"]["member"]])
            chosen[name] = settings.setdefault(each["token"], each | {"name": name})
        values = {name: each["value"] for name, each in chosen.items()}
        if changes := _outranked(values, values.get("fleet")):
            token = chosen["fleet"]["token"] + str([values.get(name) for name in _FLEET_COLUMNS])
            settings[token] = chosen["fleet"] | {"token": token, "value": changes["fleet"]}
            chosen = {name: each for name, each in chosen.items() if name not in changes}
            chosen["fleet"] = settings[token]
        document["chosen"] = [each["token"] for each in chosen.values()]
        if result := document["result"]:
            result[1] = members[result[1]]
    return old | {"settings": list(settings.values())}


def _member(name: str, data: bytes) -> Any:
    if data.startswith(b"{"):
        return _setting(name, json.loads(data)[name])
    return encode(pd.DataFrame(**np.load(io.BytesIO(data))), attach=True)
