"""What a driver needs to know of each trip, stop by stop."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import clock
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.stops import ANY_TIME, AXES, Stops
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.address_columns import is_located
from roundsman.reading.hours import numbered_like
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.vocabulary import says

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Where a column of the user's goes, by a word of its name. The first fit counts.
FIELDS = {
    "phone": r"\w*phone\w*|tel|tele?f\w+|mobile?|movil|celular|cell\w*|handy|gsm|portable"
    r"|fone|whatsapp|(?:ruf|handy|mobil)nummer|mobiel|puhelin\w*",
    "notes": r"notes?|notas?|comments?|coment\w+|comment\w+|instruc\w+|remar[kq]\w+|observa\w+"
    r"|bemerkung\w*|hinweis\w*|noti[zt]\w*|opmerking\w*|description",
    "other": r"e?mail|ip|id|type|tipo|product|item|driver|vehicle",
    "address": r"add?r\w*|street|direccion|calle|endereco|rua|logradouro|rue|stra(?:ss|ß)e|haus\w+"
    r"|indirizzo|via|straat|huis\w+|city|town|ciudad|cidade|bairro|ville|ort|stadt|citta|\w*plaats"
    r"|post\w*|zip\w*|plz|cep|cp|cap",
    "name": r"\w*name|nombre|nome|nom|\w*naam|customer|cliente?|kunde|klant|company"
    r"|firma|store|shop",
}
Details = list[dict[str, str]]


@lru_cache(maxsize=1024)
def field_of(name: str) -> str:
    return next((field for field, words in FIELDS.items() if says(name, words)), "other")


def stop_names(stops: Stops, which: IntArray) -> list[str]:
    """Each stop's name or else its address, beyond its id; "" where the file has neither."""
    own = [name for name in own_columns(stops.table) if name != stops.columns.id]
    rows = stops.table.iloc[stops.rows[which]]
    names, addresses = (
        rows[[name for name in own if field_of(name) == field]].to_numpy(object).tolist()
        for field in ("name", "address")
    )
    pairs = zip(names, addresses, strict=True)
    return [" ".join(name).strip() or ", ".join(filter(None, address)) for name, address in pairs]


def left_out(plan: Plan) -> list[tuple[str, str]]:
    """Each stop that is left out, as ``A17 (Bakery)`` or by its id alone, with the reason."""
    stops, which = plan.problem.stops, plan.left_out
    about = zip(stops.ids[which], stop_names(stops, which), plan.reasons.values(), strict=True)
    return [(f"{known_as} ({name})" if name else known_as, why) for known_as, name, why in about]


def trip_title(plan: Plan, trip: Trip) -> str:
    """The vehicle's name, followed by ``, trip 3`` if it drives several."""
    several = len(plan.days[trip.vehicle]) > 1
    return plan.problem.fleet.name(trip.vehicle - 1) + f", trip {trip.number}" * several


def details(problem: Problem) -> Details:
    """Each stop's filled cells, by column, besides those that the plan shows in its own way."""
    stops, roles = problem.stops, vars(problem.stops.columns)
    shown = {roles[role] for role in ("id", *AXES, "demand", "pickup", "prize")}
    if problem.travel.has_clock:
        timed = ("opens", "closes", "window", "service")
        shown.update(name for role in timed for name in numbered_like(stops.table, roles[role]))
    # An earlier plan's vehicles would mislead the driver.
    names = [name for name in own_columns(stops.table) if name not in shown]
    table = stops.table[names].iloc[stops.rows]
    if is_located(table):  # how an address was matched matters only if it was no plain find
        table.loc[(table["match"] == "house") | (table["matched"] == ""), ["matched", "match"]] = ""
    rows = table.to_numpy(object).tolist()
    return [{n: cell for n, cell in zip(names, row, strict=True) if cell.strip()} for row in rows]


def windows_of(problem: Problem, stop: int) -> Iterator[str]:
    """``08:00–12:00``, ``by 10:00``; none for a stop that is always open."""
    spans = [] if problem.windows is None else problem.windows[stop].tolist()
    for opens, closes in dict.fromkeys(map(tuple, spans)):
        if math.isfinite(opens) and math.isfinite(closes):
            yield f"{clock(opens)}–{clock(closes)}"
        elif (opens, closes) != ANY_TIME:
            yield f"from {clock(opens)}" if math.isfinite(opens) else f"by {clock(closes)}"


class Break(NamedTuple):
    rank: int  # the position, in `Trip.places`, of the first whose service follows the break
    begins: str
    ends: str
    by_the_road: bool

    def note(self, side: str = "before") -> str:
        """``break 12:00–12:30 before this stop``, for the place at `rank`."""
        where = f"{'by the road, ' * self.by_the_road}{side} this stop"
        return f"break {self.begins}–{self.ends} {where}"


def break_on(plan: Plan, trip: Trip) -> Break | None:
    """The day's break, if it falls on this trip."""
    starts, begins = trip.schedule.starts, trip.schedule.break_start
    if starts is None or begins is None:
        return None
    rank = min(max(int((starts <= begins + 1e-9).sum()), 1), len(trip.places))
    ends = begins + plan.problem.fleet.vehicle(trip.vehicle - 1).break_minutes
    return Break(rank, clock(begins), clock(ends), trip.schedule.break_leg is not None)


def require_legal(plan: Plan, consequence: str) -> None:
    if not plan.legal:
        fault = f"The plan is not legal, so {consequence}. {plan.faults[0].message}"
        raise InputError(f"{fault} Mend it, or plan again.")


def printable(text: str) -> str:
    """Text without the control characters that XML and HTML forbid."""
    return _NOT_IN_XML.sub(" ", text)
