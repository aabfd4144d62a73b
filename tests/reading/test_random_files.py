"""Random stops in random dialects come back the same, and damaged ones never crash or mislead."""

import csv
import io
import random
from pathlib import Path

import pytest

from roundsman.errors import InputError
from roundsman.reading import read_stops
from roundsman.reading.formats.tables import read_grid

NAMES = ["Café", "Müller, Nord", 'The "Mill"', "a;b", "two\nlines", "NA", "5 Quay Rd", "x|y", ""]
HEADERS = [
    ("id", "name", "lat", "lon", "demand"),
    ("Nr", "Kunde", "Breitengrad", "Längengrad", "Gewicht (kg)"),
    ("Código", "Cliente", "LATITUD", "LONGITUD", "Peso"),
    ("order_id", "address", "delivery_lat", "delivery_lng", "qty"),
]


def random_file(chance):
    """A file's bytes, and its stops as (id, latitude, longitude, demand)."""
    lat, lon = chance.uniform(-55, 65), chance.uniform(-175, 175)
    stops = [
        (
            f"{number:03}",
            round(lat + chance.gauss(0, 0.1), 5),
            round(lon + chance.gauss(0, 0.1), 5),
            chance.choice([0, 7, 12.5, 1250, 30000.25]),
        )
        for number in range(chance.randint(1, 25))
    ]
    separator, comma, grouped = chance.choice(",;\t|"), chance.random() < 0.5, chance.random() < 0.5

    def typed(value, form):
        text = format(value, form)
        return text.translate(str.maketrans(",.", ".,")) if comma else text

    demand = ",.2f" if grouped else ".10g"
    rows = [chance.choice(HEADERS)] + [
        (name, chance.choice(NAMES), typed(a, ".5f"), typed(b, ".5f"), typed(load, demand))
        for name, a, b, load in stops
    ]
    order, trailing = chance.sample(range(5), 5), [""] * chance.choice([0, 0, 2])
    rows = [[row[column] for column in order] + trailing for row in rows]
    for _ in range(chance.choice([0, 0, 2])):
        rows.insert(chance.randint(0, len(rows)), chance.choice([[], [""] * 5]))
    if chance.random() < 0.3:
        rows[:0] = [["Deliveries, week 12"], ["Printed", "04/12/2026"]]
    text, end = io.StringIO(), chance.choice(["\n", "\r\n", "\r"])
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, lineterminator="\r\n", quoting=quoting).writerows(rows)
    encoding = chance.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
    return text.getvalue().replace("\r\n", end).encode(encoding), stops


def as_tuples(stops):
    return list(zip(stops.ids, *stops.coordinates.T.tolist(), stops.demand.tolist(), strict=True))


def damaged(data, chance):
    place, size = chance.randrange(len(data)), chance.choice([1, 1, 2, 40])
    extra = chance.choice([b'"', b",", b";", b"\n", b"\0", b"\xff", chance.randbytes(size)])
    cut, spliced = data[:place], data[:place] + data[place + size :]
    return chance.choice([cut, spliced, data[:place] + extra + data[place:]])


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_gives_the_same_stops(seed):
    data, expected = random_file(random.Random(seed))
    stops = read_stops(data)
    assert as_tuples(stops) == expected
    assert not stops.skipped


@pytest.mark.parametrize("seed", range(30))
def test_ragged_rows_are_split_as_the_csv_module_splits_them(seed):
    chance = random.Random(seed)
    cells = ["a", "", '5" nail', '"b;c"', '"two\r\nlines"', '"say ""no"""', "é"]
    rows = [chance.choices(cells, k=chance.choice([0, 2, 3, 3, 3, 7])) for _ in range(20)]
    text = chance.choice(["\n", "\r\n", "\r"]).join(["sep=;", *map(";".join, rows)])
    reader, expected, line = csv.reader(io.StringIO(text, newline=""), delimiter=";"), [], 1
    for row in reader:
        expected += [(line, row)] * (line > 1 and any(row))
        line = reader.line_num + 1
    grid = read_grid(text.encode())
    found = [
        grid.cells.slice(*at).to_pylist() for at in zip(grid.starts, grid.lengths, strict=True)
    ]
    assert list(zip(grid.lines, found, strict=True)) == expected


@pytest.mark.parametrize("seed", range(100))
def test_damage_gives_a_clear_error_or_stays_in_its_place(seed):
    """A changed digit cannot be noticed. But no other row may change or vanish without a word."""
    chance = random.Random(seed)
    data, expected = random_file(chance)
    broken = damaged(data, chance)
    try:
        stops = read_stops(broken)
    except InputError as error:
        assert str(error).count(". ") >= 1 or "?" in str(error)  # noqa: PT017
        return
    places = {stop[1:3] for stop in expected}
    found = {stop[1:3] for stop in as_tuples(stops)}
    assert len(found - places) <= 1
    if not data.startswith(broken):
        assert len(places - found) - len(stops.skipped) <= 3  # forty bytes reach three rows


@pytest.mark.parametrize("name", ["points.geojson", "second_sheet_with_title.xlsx"])
def test_damage_to_other_formats_never_crashes(name):
    data, chance, refusals = (
        (Path(__file__).parent / "inputs" / name).read_bytes(),
        random.Random(0),
        0,
    )
    for _ in range(60):
        try:
            assert len(read_stops(damaged(data, chance))) <= 5
        except InputError:
            refusals += 1
    assert refusals > 20
