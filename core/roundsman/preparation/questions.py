"""What looks like a limit in the user's files is in force, or waived by name, or asked about.

A column is judged by its cells as well as by its name, since no list of names is complete.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from roundsman._support.phrases import clock, listing
from roundsman.errors import Answer, InputError, Question
from roundsman.model.problem import Job
from roundsman.model.stops import CAPACITY_UNIT, VEHICLES
from roundsman.preparation.fleets import fleet_table
from roundsman.preparation.measures import Measures, own_fleet_columns
from roundsman.preparation.waivers import (
    BREAK_COLUMNS,
    HOURS,
    Waivers,
    columns_of_hours,
    marks_pickups,
)
from roundsman.reading import parse_numbers, read_fleet
from roundsman.reading import vocabulary as words
from roundsman.reading.columns import counts_up, holds_pairs
from roundsman.reading.hours import NO, YES, day_role, kind_of_times, window_columns
from roundsman.reading.orders import tied_rows
from roundsman.reading.plan_layout import own_columns
from roundsman.reading.sheet import PAIRED, holds_amounts
from roundsman.reading.text import matching, quoted, sample_of
from roundsman.reading.times import DATE, parse_time
from roundsman.reading.vocabulary import axis_of, id_rank, measure_of, says
from roundsman.rules import Rulebook
from roundsman.rules.parser import OF_VEHICLE, quote, quote_text
from roundsman.rules.table import fold

_MOST_ANSWERS = 4
_MOST_KINDS = 50  # of cells in a column, for which rules are offered
_LABELS = {
    "opens": "It is when they open",
    "closes": "It is when they close",
    "window": "It is when to come",
    "service": "It is the time at the stop",
    "pickup": "It is what is collected",
    "earliest": "It is the earliest start",
    "latest": "It is the latest end",
    "shift": "It is the shift",
    "max_minutes": "It is the longest day",
    "max_distance": "It is the longest distance",
    "start": "It is where they start",
    "end": "It is where they end",
    "capacity": "It is the capacity",
}


def ask(
    job: Job, rulebook: Rulebook, measures: Measures, waived: Waivers
) -> tuple[tuple[Question, ...], tuple[str, ...]]:
    """The open questions, and a sentence on what the user has waived, if anything."""
    inquiry = _Inquiry(job, rulebook, measures, waived)
    inquiry.run()
    names = dict.fromkeys([*job.settings.waive, *inquiry.declined])
    caveat = f"Waived, and so not checked: {listing(map(quoted, names), most=20)}."
    return tuple(inquiry.questions), (caveat,) if names else ()


class _Inquiry:
    """Goes through the columns that nothing reads. Each is taken up by one question at most."""

    def __init__(self, job: Job, rulebook: Rulebook, measures: Measures, waived: Waivers) -> None:
        self.job, self.rulebook, self.measures, self.waived = job, rulebook, measures, waived
        self.stops = stops = job.stops
        self.fleet = pd.DataFrame() if job.fleet.table is None else job.fleet.table
        read = {*stops.columns.read_whole, *window_columns(stops.table, stops.columns)}
        self.of_stops = _unread(stops.table, own_columns(stops.table), read | waived.of_stops)
        self.of_stops = [name for name in self.of_stops if name not in stops.address]
        settled = measures.matched | waived.of_fleet
        self.of_fleet = _unread(self.fleet, own_fleet_columns(self.fleet), settled)
        self.of_fleet = [name for name in self.of_fleet if not rulebook.reads_fleet_column(name)]
        # The table as the user gave it, with the rows and the cells that are not in force.
        whole = fleet_table(stops, job.settings.fleet)
        self.whole_fleet = pd.DataFrame() if whole is None else whole
        self.questions: list[Question] = []
        self.declined: list[str] = []  # the columns that the user chose not to have read

    def run(self) -> None:
        self.questions += [*self._outside_the_table(), *self._clock()]
        if not self.fleet.empty:
            self.questions += [*self._half_a_break(), *self._count_or_capacity()]
        self.questions += self._capacities()
        self._stop_columns()
        self.questions += self._fleet_columns()

    def _ask_of_stops(self, question: Question, *roles: str) -> None:
        """Unless a rule reads the column, or the user chose no column for one of ``roles``."""
        if any(map(self.rulebook.reads_stop_column, question.about)):
            return
        if set(roles).isdisjoint(self.stops.declined):
            self.questions.append(question)
        else:
            self.declined += question.about

    def _outside_the_table(self) -> Iterator[Question]:
        for name in self.stops.limit_columns:
            if name in self.stops.table or name in self.waived.of_stops:
                continue
            if name != VEHICLES:
                text = f"The file holds {quoted(name)}, which cannot be kept. Plan without it?"
                yield Question((name,), text)
            elif self.job.settings.fleet is None:
                fault = self.stops.fleet_fault or "The file's vehicles cannot be read."
                yield Question((name,), f"{fault} Or plan without these vehicles?")

    def _clock(self) -> Iterator[Question]:
        if self.job.travel.has_clock or self.waived.hours:
            return
        columns = window_columns(self.stops.table, self.stops.columns)
        hours = [depot.hours for depot in self.stops.depots]
        windows = self.stops.windows
        bounded = np.isfinite(hours).any() or (windows is not None and np.isfinite(windows).any())
        named = [quoted(name) for name in columns if bounded and name not in self.waived.of_stops]
        filled = columns_of_hours(self.fleet)
        named += [f"the fleet's {listing(filled)}"] * bool(filled)
        if named:
            text = f"There are hours to keep, in {listing(named)}. How fast do the vehicles drive?"
            yield Question((HOURS,), text, (Answer("Set a speed", "--speed 30", needs="speed"),))

    def _half_a_break(self) -> Iterator[Question]:
        minutes, since, until = (self.fleet[name] for name in BREAK_COLUMNS)
        if (untimed := (minutes > 0) & until.isna()).any():
            # Two hours after it may begin, or else six hours into the day, or else at 13:00.
            day = [kind.earliest or np.nan for kind in self.job.fleet.kinds]
            usual = np.nan_to_num(np.where(since.isna(), np.add(day, 360), since + 120), nan=780)
            time = clock(usual[untimed][0])
            yield Question(
                ("break_minutes",),
                f"Line {until.index[untimed][0]} of the fleet has a break, but no break_until. "
                "By when must the break start?",
                self._filling("break_until", f"By {time}", float(usual[untimed][0]), untimed),
            )
        if (endless := minutes.isna() & (since.notna() | until.notna())).any():
            yield Question(
                ("break_minutes",),
                f"Line {minutes.index[endless][0]} of the fleet has a time for a break, but no "
                "break_minutes. How long is the break?",
                self._filling("break_minutes", "30 minutes", 30.0, endless),
            )

    def _capacities(self) -> Iterator[Question]:
        """The fleet's capacities that limit nothing yet, and those with an unreadable cell."""
        for name, cell in self.measures.spoilt:
            text = f"{quoted(name)} is a limit, but {cell} is no amount. Mend it, or do without?"
            yield Question((name,), text)
        demand, unlimited = self.stops.columns.demand, not self.measures.matched
        open_demand = demand and np.isnan(self.measures.capacities).all() and not measure_of(demand)
        for hold in self.measures.unmatched:
            name = hold.name
            if name in self.of_fleet:
                self.of_fleet.remove(name)
            elif name != "capacity":
                continue
            loads = [load for load in self._amounts if measure_of(load) is None]
            if not (unlimited or loads or open_demand):
                continue  # the stops have nothing that it could limit
            if name == "capacity":
                waive = (*self.job.settings.waive, CAPACITY_UNIT)
                label = f"It limits {quoted(demand)}" if demand else "It counts stops"
                answers = [Answer(label, f"--waive {CAPACITY_UNIT}", {"waive": waive})]
            else:
                answers = self._as_capacity(name)
            if not (unlimited or open_demand):
                answers = []  # the demand has a measure and a capacity of its own
            if demand is None:
                answers[:0] = [_choosing(f"It limits {quoted(n)}", demand=n) for n in loads]
            elif name != "capacity":
                answers += [self._bounding(load, name) for load in loads]
            yield Question(
                (name,),
                f"The fleet's {quoted(name)} measures {hold.measure}, and no column of the stops "
                "is named for that. What does it limit?",
                tuple(answers[:_MOST_ANSWERS]),
            )

    def _count_or_capacity(self) -> Iterator[Question]:
        """A fleet's ``Quantity`` is its count, unless that is what the stops call their demand."""
        table, demand = self.whole_fleet, self.stops.columns.demand
        headers = dict(table.attrs.get("headers", {}))
        alike = demand is not None and fold(headers.pop("count", "")) == fold(demand)
        if not alike or self.measures.matched or "count" in self.waived.of_fleet:
            return
        counted, sized = table.copy(), table.assign(capacity=table["count"], count=np.nan)
        counted.attrs = sized.attrs = {"headers": headers}
        answers = (
            Answer(_LABELS["capacity"], "rename it to capacity", {"fleet": sized}),
            Answer("It is how many there are", "rename it to count", {"fleet": counted}),
        )
        text = f"The fleet has a column {quoted(demand)} too. Is that each vehicle's capacity?"
        yield Question(("count",), text, answers)

    def _stop_columns(self) -> None:
        table, free = self.stops.table, self.of_stops
        if sources := tuple(name for name in free if words.names_pair(name) and axis_of(name)):
            text = f"{listing(map(quoted, sources))} give a place to pick up from. {PAIRED}"
            self._ask_of_stops(Question(sources, f"{text} Plan the deliveries alone?"))
        kinds = {name: kind_of_times(table[name], name) for name in free if name not in sources}
        for pair in pairwise(table.columns) if self.stops.windows is None else ():
            if all(kinds.get(name, "") is None for name in pair) and self._like_hours(*pair):
                kinds |= dict.fromkeys(pair, "time")
        hours = {name: kind for name, kind in kinds.items() if kind and kind != "service"}
        if not self.waived.hours:
            self._hours(hours)
        for name in (name for name in kinds if name not in hours):
            self._stop_column(name, kinds[name])
        columns = self.stops.columns
        if self.job.capacity is not None and not (columns.demand or columns.pickup):
            features = set(map(fold, self.job.settings.features))
            loads = [n for n in self._amounts if not kinds.get(n) and fold(n) not in features]
            loads = [name for name in loads if not self.rulebook.is_for_effort(name)]
            if loads:
                text = "Each stop counts 1 against the capacity, as no demand was found. "
                text += f"Is it in {listing(map(quoted, loads), last='or')}?"
                answers = [_choosing(f"It is {quoted(n)}", demand=n) for n in loads[:_MOST_ANSWERS]]
                self._ask_of_stops(Question(tuple(loads), text, tuple(answers)), "demand")

    def _hours(self, kinds: dict[str, str]) -> None:
        """``kinds`` are the columns that hold times of day, each with its `kind_of_times`."""
        if pair := self._window_pair(kinds):
            text = f"{listing(map(quoted, pair))} hold times. Are they each stop's window?"
            answer = _choosing("They are the window", opens=pair[0], closes=pair[1])
            self._ask_of_stops(Question(pair, text, (answer,)), "opens", "closes")
        for name in (name for name in kinds if name not in pair):
            roles = {"time": ("closes", "opens"), "window": ("window",)}.get(kinds[name], ())
            example, named = _example(self.stops.table[name]), words.clock_role(name)
            way = "Are they when to come?" if roles else "Write them as 8:00-12:00, or do without?"
            text = f"{quoted(name)} holds times, such as {example}. {way}"
            settling = (named,) if named in roles else roles or ("window",)
            self._ask_of_stops(Question((name,), text, self._roles(name, roles)), *settling)

    def _like_hours(self, first: str, second: str) -> bool:
        """Whether two columns of numbers run as 8 and 12 do, or 480 and 720, or 800 and 1200."""
        names, rows = (first, second), self.stops.rows[:100]
        if any(measure_of(n) or words.names_label(n) or says(n, words.SIZE) for n in names):
            return False
        ends = np.array([parse_numbers(self.stops.table[name].iloc[rows]) for name in names])
        opens, closes = ends = ends[:, ~np.isnan(ends).any(axis=0)]
        if not len(opens) or (opens >= closes).any():
            return False
        readings = (60 * ends, ends, ends // 100 * 60 + ends % 100)
        return any((m % 15 == 0).all() and m.min() >= 240 and m.max() <= 1440 for m in readings)

    def _window_pair(self, kinds: dict[str, str]) -> tuple[str, ...]:
        """The first two columns of single times that stand side by side, the earlier first."""
        table, columns = self.stops.table, self.stops.columns
        for pair in () if columns.opens or columns.closes else pairwise(table.columns):
            if all(kinds.get(name) == "time" for name in pair):
                rows = table[list(pair)].iloc[self.stops.rows[:100]].map(parse_time).to_numpy()
                rising = [a.value <= b.value for a, b in rows if a and b]
                return pair if any(rising) or not rising else pair[::-1]
        return ()

    def _stop_column(self, name: str, kind: str | None) -> None:
        column = self.stops.table[name]
        if role := kind or (day_role(column, name) == "pickup" and "pickup"):
            meaning = "the time at the stop" if role == "service" else "what is collected there"
            text = f"{quoted(name)} is not read. Is it {meaning}?"
            self._ask_of_stops(Question((name,), text, self._roles(name, [role])), role)
        elif self._ties_pickups(name):
            text = f"{quoted(name)} seems to tie pick-ups to deliveries. {PAIRED} Plan them apart?"
            self._ask_of_stops(Question((name,), text))
        elif question := self._names_vehicles(name) or self._shared(name):
            self._ask_of_stops(question)
        elif words.names_limit(name) and not matching(sample_of(column), NO).all():
            text = f"{quoted(name)} looks like a limit, as in {_example(column)}."
            self._ask_of_stops(Question((name,), f"{text} Write a rule on it, or do without?"))

    def _ties_pickups(self, name: str) -> bool:
        stops = self.stops
        if stops.pickup is None or not marks_pickups(stops):
            return False
        keys = stops.table[name].iloc[stops.rows]
        if measure_of(name) or not matching(sample_of(keys), r".*\d.*|\pL").all():
            return False
        places = pd.DataFrame(stops.coordinates, keys.index)
        return bool(tied_rows(keys, stops.pickup > 0, places).any())

    def _names_vehicles(self, name: str) -> Question | None:
        """A column whose cells are the names of the fleet's vehicles."""
        fleet, column = self.job.fleet, self.stops.table[name]
        if not fleet.has_names:
            return None
        named = {fold(kind.name) for kind in fleet.kinds}

        def vehicles(cell: str) -> list[str]:
            parts = [cell.strip()] if fold(cell) in named else _parts(cell)
            return [p for p in parts if fold(p) in named or fleet.number_of(p) is not None]

        sample = sample_of(column, 100).to_pylist()
        if 2 * sum(bool(vehicles(cell)) for cell in sample) <= len(sample):
            return None
        if holds_amounts(column) and not words.names_vehicles(name):
            return None  # numbers that only happen to be those of vehicles
        lines = [
            _only(", ".join(map(quote_text, vehicles(cell))), name, cell)
            for cell in self._distinct_cells(name)
            if vehicles(cell)
        ]
        barred = says(name, r"not|no|excl\w+|forbid\w+|banned|avoid")
        answers = () if barred else self._adding_rules("Yes, only with those", lines)
        text = f"{quoted(name)} names vehicles. Must each stop go with the one that it names?"
        return Question((name,), text, answers)

    def _shared(self, name: str) -> Question | None:
        """A column that the fleet has too: an amount to carry, or something that a stop needs."""
        twin = next((other for other in self.of_fleet if words.same_subject(name, other)), None)
        if not twin or id_rank(name) is not None or says(name, rf"{words.KINDS}|route|date|day"):
            return None
        column, cells = self.stops.table[name], self._distinct_cells(name)
        if len(cells) == 1 and set(map(fold, self.fleet[twin])) == {fold(cells[0])}:
            return None  # one label on every row of both files, such as the day's number
        if _is_flag(column) or not holds_amounts(column):
            if not (lines := self._matching_lines(name, twin)):
                return None
            answers = self._adding_rules("Match them", lines)
        elif words.names_limit(name):  # the most that a stop admits, such as a height
            sizes = zip(cells, parse_numbers(pd.Series(cells, dtype="str")), strict=True)
            lines = [_only(f"{_of_vehicle(twin)} <= {v:g}", name, c) for c, v in sizes if v >= 0]
            answers = self._adding_rules("It is the most admitted", lines)
        elif measure_of(name):
            return None
        else:
            answers = (self._bounding(name, twin),)
        self.of_fleet.remove(twin)
        text = f"The stops have {quoted(name)}, and the fleet has {quoted(twin)}."
        about = tuple(dict.fromkeys((name, twin)))
        return Question(about, f"{text} Does it limit what a vehicle may take?", answers)

    def _matching_lines(self, name: str, twin: str) -> list[str]:
        """Rules that give each stop only the vehicles which have all that its cell asks for."""
        flags, offers = _is_flag(self.stops.table[name]), self.fleet[twin].unique()

        def meets(offer: str, cell: str) -> bool:
            if flags:
                return bool(re.fullmatch(f"{YES}|1", offer.strip()))
            return set(map(fold, _parts(cell))) <= set(map(fold, _parts(offer)))

        needs = [cell for cell in self._distinct_cells(name) if not re.fullmatch(NO, cell)]
        able = {cell: [offer for offer in offers if meets(offer, cell)] for cell in needs}
        if not (flags or any(able.values())):
            return []  # the two columns share nothing but their name
        tests = {cell: ", ".join(map(quote_text, able[cell] or [cell])) for cell in needs}
        narrowed = (cell for cell in needs if len(able[cell]) < len(offers))
        return [_only(f"{_of_vehicle(twin)} in ({tests[cell]})", name, cell) for cell in narrowed]

    def _fleet_columns(self) -> Iterator[Question]:
        fleet, names = self.fleet, self.of_fleet
        if places := tuple(n for n in names if axis_of(n) or holds_pairs(fleet[n])):
            yield Question(
                places,
                f"The fleet has positions in {listing(map(quoted, places))}. To start or end "
                "there, write them as latitude,longitude under 'start' or 'end'. Or do without?",
            )
        for name in own_fleet_columns(fleet) if self.stops.address else ():
            settled = name in self.waived.of_fleet or self.rulebook.reads_fleet_column(name)
            if words.names_address([name]) and len(sample_of(fleet[name])) and not settled:
                text = f"The fleet has addresses in {quoted(name)}. Do days start or end there?"
                if sides := self._renaming(name, ["start", "end"]):
                    yield Question((name,), text, tuple(sides))
        for name in (name for name in names if name not in places):
            if (answers := self._fleet_answers(name)) is not None:
                text = f"The fleet has a column {quoted(name)}, as in {_example(fleet[name])}."
                yield Question((name,), f"{text} Is that a limit on each vehicle?", tuple(answers))

    def _fleet_answers(self, name: str) -> list[Answer] | None:
        """What a further column of the fleet may be; None if it is no limit."""
        column, depots = self.fleet[name], {fold(depot.name) for depot in self.job.depots}
        kind, counted = kind_of_times(column, name), holds_amounts(column) and not _is_flag(column)
        if kind in ("time", "window"):
            roles = ["earliest", "latest"] if kind == "time" else ["shift"]
            return None if self.waived.hours else self._renaming(name, roles)
        if kind == "service" or (counted and says(name, f"{words.DURATION}|shift")):
            return None if self.waived.hours else self._renaming(name, ["max_minutes"])
        if len(depots) > 1 and set(map(fold, column)) <= {"", *depots}:
            return self._renaming(name, ["start"]) or None
        if counted:
            return self._amount_answers(name)
        plain = _is_flag(column) or matching(sample_of(column), f"(?:{DATE}).*").all()
        return [] if words.names_fleet_limit(name) and not plain else None

    def _amount_answers(self, name: str) -> list[Answer] | None:
        """In a fleet that has no capacity, any column of amounts may be it."""
        cells, named = sample_of(self.fleet[name]), words.names_fleet_limit(name)
        if says(name, words.STOPS):
            line = f"count() <= {_of_vehicle(name)}"
            return list(self._adding_rules("It is the most stops", [line]))
        if says(name, "speed"):
            return []
        if named and says(name, f"{words.DISTANCE}|range"):
            return self._renaming(name, ["max_distance"])
        if says(name, words.DIMENSION):
            return None
        numbering = words.names_label(name) or (counts_up(cells) and len(cells) > 2)
        if not named and (self.measures.matched or numbering):
            return None
        loads = [self._bounding(load, name) for load in self._amounts]
        return [*self._as_capacity(name), *loads][:_MOST_ANSWERS]

    @cached_property
    def _amounts(self) -> list[str]:
        """The stops' unread columns of numbers that may be something to carry."""
        table = self.stops.table
        return [
            name
            for name in self.of_stops
            if not (words.names_label(name) or axis_of(name) or name == self.stops.columns.date)
            and not (words.clock_role(name) or words.names_limit(name) or says(name, words.SIZE))
            and _like_loads(table[name])
        ]

    def _distinct_cells(self, name: str) -> list[str]:
        """The different cells of a stops' column, unless they are too many to write rules for."""
        cells = self.stops.table[name].iloc[self.stops.rows].str.strip().unique()
        return [cell for cell in cells if cell] if len(cells) <= _MOST_KINDS else []

    def _roles(self, name: str, roles: Iterable[str]) -> tuple[Answer, ...]:
        free = (role for role in roles if not getattr(self.stops.columns, role))
        return tuple(_choosing(_LABELS[role], **{role: name}) for role in free)

    def _adding_rules(self, label: str, lines: list[str]) -> tuple[Answer, ...]:
        if not lines:
            return ()
        rules = (*self.job.settings.rules, "\n".join(lines) + "\n")
        option = "--rules FILE, with\n    " + "\n    ".join(lines)
        return (Answer(label, option, {"rules": rules}),)

    def _bounding(self, load: str, capacity: str) -> Answer:
        line = f"sum({quote(load)}) <= {_of_vehicle(capacity)}"
        return self._adding_rules(f"It limits {quoted(load)}", [line])[0]

    def _as_capacity(self, name: str) -> list[Answer]:
        if self.fleet["capacity"].isna().all():
            return self._renaming(name, ["capacity"])
        return [self._bounding(self.stops.columns.demand or "demand", name)]

    def _filling(
        self, column: str, label: str, value: float, rows: "pd.Series[bool]"
    ) -> tuple[Answer, ...]:
        table = self.whole_fleet
        cells = table[column].mask(table.index.isin(rows.index[rows]), value)
        option = f"give the fleet a column {column}, or fill its cell"
        return (Answer(label, option, {"fleet": table.assign(**{column: cells})}),)

    def _renaming(self, name: str, roles: list[str]) -> list[Answer]:
        """An answer for each role that is still free, and as which the column can be read."""
        table, answers = self.whole_fleet, []
        for role in roles:
            targets = ["earliest", "latest"] if role == "shift" else [role]
            if table[targets].replace("", np.nan).notna().any(axis=None):
                continue
            header = role
            if role == "max_minutes" and (words.unit_in(f"max {name}") == "hours"):
                header = "max_hours"
            try:
                read = read_fleet(table[[name]].set_axis([header], axis=1))
            except InputError:
                continue  # its cells are not what that role needs
            changed = table.drop(columns=name).assign(**{t: read[t].to_numpy() for t in targets})
            answers.append(Answer(_LABELS[role], f"rename it to {header}", {"fleet": changed}))
        return answers


def _unread(table: pd.DataFrame, names: list[str], settled: Collection[str | None]) -> list[str]:
    """The columns that are left to ask about: not settled, not blank, and not plainly harmless."""
    names = [name for name in names if name not in settled and not words.names_record(name)]
    return [name for name in names if len(sample_of(table[name]))]


def _like_loads(column: "pd.Series[str]") -> bool:
    """Amounts, and not row numbers, flags, or codes of one length such as postcodes."""
    cells = sample_of(column)
    if not holds_amounts(column) or (counts_up(cells) and len(cells) > 3):
        return False
    coded = any(matching(cells, rf"\d{{{length}}}").all() for length in (4, 5))
    return not (coded or matching(cells, r"[01]|.*[€$£%].*|-.*|\+.*|0\d+|\d{6,}").all())


def _choosing(label: str, **columns: str) -> Answer:
    option = " ".join(f"--{role} {shlex.quote(name)}" for role, name in columns.items())
    return Answer(label, option, columns=columns)


def _example(column: "pd.Series[str]") -> str:
    return quoted(sample_of(column)[0])


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;|+]", cell.strip("[]")) if part.strip()]


def _is_flag(column: "pd.Series[str]") -> bool:
    return bool(matching(sample_of(column), f"{YES}|{NO}|1").all())


def _of_vehicle(column: str) -> str:
    return quote(OF_VEHICLE + column)


def _only(vehicles: str, column: str, cell: str) -> str:
    """The rule line that gives the stops with this cell to these vehicles."""
    return f"only {vehicles} may take {quote(column)} == {quote_text(cell)}"
