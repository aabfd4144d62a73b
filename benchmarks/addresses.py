"""Looking up addresses: how many are placed, how many wrongly, and how fast.

typed      The list of garbled addresses north of Bayreuth, against its true positions.
garbled    Every address of three extracts, garbled here in each of the ways of its country.
absent     The same addresses, after their street or their house has been taken off the map.
elsewhere  Bayreuth's addresses, each with the postcode or the town of another municipality.
scale      10,000 addresses against a million made-up ones, beside RapidFuzz on whole lines.
"""

import os
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
from anyascii import anyascii
from rapidfuzz import fuzz, process

from benchmarks.report import chosen_parts, isolated, machine, table
from roundsman._support.arrays import FloatArray
from roundsman._support.locations import APP_FOLDER
from roundsman._support.progress import Progress
from roundsman.addresses import extracts
from roundsman.addresses.index import Index
from roundsman.addresses.matching import find
from roundsman.addresses.words import name_of, tokens
from roundsman.model.geometry import distances
from roundsman.model.stops import Location
from roundsman.reading import locate

SHORT = {"straße$": "str.", "katu$": "k.", "tie$": "t.", "^Pohjoinen": "Pohj.", "^Rua": "R."}
SHORT |= {"^Avenida": "Av.", "^Travessa": "Tv.", "^Praça": "Pç.", "Doutor ": "Dr. ", "Padre": "Pe."}
SHORT |= {"Professor ": "Prof. ", "Coronel": "Cel.", "General": "Gen.", "São ": "S. "}
FLATS = {"de": ", 2. OG links", "fi": " as. 14", "pt": ", apto 302"}
FOLDS = 10
HEADERS = ["Asked", "Within 50 m", "Not placed", "House over 150 m off", "Others over 150 m off"]


def places(data: Path) -> dict[str, tuple[Path, str]]:
    return {
        "Bayreuth": (data / "roads" / "north-bayreuth.osm.gz", "de"),
        "Helsinki": (APP_FOLDER / "sample_data" / "helsinki.osm.pbf", "fi"),
        "Porto Alegre": (data / "roads" / "porto_alegre.osm.pbf", "pt"),
    }


def truth(extract: Path) -> pd.DataFrame:
    """Addresses and their positions, by a plain loop. With hardly any, each street's nodes."""
    houses, streets = [], []
    for each in osmium.FileProcessor(extract, osmium.osm.NODE | osmium.osm.WAY).with_locations():
        if not (tags := dict(each.tags)):
            continue
        nodes = [each] if each.is_node() else each.nodes
        points = [(node.lat, node.lon) for node in nodes if node.location.valid()]
        street, number = tags.get("addr:street", ","), tags.get("addr:housenumber", "")
        if points and "," not in street and re.fullmatch(r"\d+(?: ?[A-Za-z]|-\d+)?", number):
            town = tags.get("addr:postcode", ""), tags.get("addr:city", "").strip("0123456789")
            houses.append((street, number, *town, *np.mean(points, axis=0)))
        elif each.is_way() and "highway" in tags and "name" in tags:
            streets += [(tags["name"], "150", "", "Porto Alegre", *point) for point in points]
    columns = ["street", "number", "postcode", "town", "lat", "lon"]
    return pd.DataFrame(houses if len(houses) > 100 else streets, columns=columns)


def slipped(street: str, chance: random.Random) -> str:
    """With one letter left out, doubled, replaced, or exchanged with the next."""
    at = chance.choice([i for i, letter in enumerate(street) if letter.isalpha()] or [0])
    head, letter, tail = street[:at], street[at], street[at + 1 :]
    ways = ["", letter * 2, chance.choice("aeinrst")]
    return head + chance.choice([*(way + tail for way in ways), tail[:1] + letter + tail[1:]])


def ways_to_type(language: str, chance: random.Random) -> dict[str, Callable[..., str]]:
    def shortened(street: str) -> str:
        for long, short in SHORT.items():
            street = re.sub(long, short, street)
        return street

    gap = ", " if language == "pt" else " "
    return {
        "As mapped": lambda s, n, p, t: f"{s}{gap}{n}, {p} {t}",
        "Plain letters, no commas": lambda s, n, p, t: anyascii(f"{s} {n} {t or p}").lower(),
        "Number first": lambda s, n, p, t: f"{n} {s}, {t or p}".upper(),
        "Town first": lambda s, n, p, t: f"{p} {t}, {s} {n}",
        "Abbreviated": lambda s, n, p, t: f"{shortened(s)}{gap}{n}, {p or t}",
        "With a flat": lambda s, n, p, t: f"{s}{gap}{n}{FLATS[language]}, {p} {t}",
        "With a slip": lambda s, n, p, t: f"{slipped(s, chance)}{gap}{n}, {p} {t}",
    }


def asked(known: pd.DataFrame) -> Iterator[tuple[tuple[str, ...], FloatArray]]:
    """Each different address, and all the positions that the map has for its street and number."""
    for _, rows in known.groupby(["street", "number"]):
        for parts in rows.iloc[:, :4].drop_duplicates().itertuples(index=False):
            yield tuple(parts), rows[["lat", "lon"]].to_numpy()


def tally(answers: list[tuple[Location, FloatArray]]) -> list[str]:
    def metres(location: Location, true: FloatArray) -> float:
        there = np.array(location.place.position if location.place else (np.nan, np.nan))
        return float(1000 * distances(true, there, True).min())

    off = np.array([metres(*answer) for answer in answers])
    house = np.array([location.match == "house" for location, _ in answers])
    shares = [f"{share.mean():.1%}" for share in (off <= 50, np.isnan(off))]
    wrong = [f"{((off > 150) & kind).sum():,}" for kind in (house, ~house)]
    return [f"{len(off):,}", *shares, *wrong]


def typed(data: Path) -> None:
    found = locate(data / "addresses" / "bayreuth.csv", addresses=places(data)["Bayreuth"][0])
    true = pd.read_csv(data / "addresses" / "bayreuth_truth.csv")[["lat", "lon"]].to_numpy()
    metres = 1000 * distances(found[["lat", "lon"]].to_numpy(), true, True)
    real = np.isfinite(true[:, 0])
    wrong = (metres > 150) | (~real & found["lat"].notna())
    row = [real.sum(), (metres <= 50).sum(), (~real).sum(), wrong.sum()]
    table(["Real", "Within 50 m", "In no street", "Placed wrongly"], [row])


def garbled(data: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for name, (extract, language) in places(data).items():
            index, known = extracts.index_of(extract, Progress()), list(asked(truth(extract)))
            for way, write in ways_to_type(language, random.Random(0)).items():
                yield [name, way, *tally([(find(index, write(*a)), true) for a, true in known])]

    table(["Extract", "Typed", *HEADERS], rows())


def absent(data: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for name, (extract, _) in places(data).items():
            whole = pd.read_parquet(extracts.cached_table(extract, Progress()))
            whole, known = whole[whole["kind"] != "alias"], list(asked(truth(extract)))
            keys = {text: name_of(tuple(tokens(text))).key for text in whole["street"].unique()}
            streets = whole["street"].astype("str").map(keys)
            houses = streets + whole["number"].str.extract(r"(\d+)")[0].fillna("")
            for what, labels in (("Street", streets), ("House", houses))[: 1 + (len(known) < 2000)]:
                folds = {label: at % FOLDS for at, label in enumerate(labels.unique())}
                answers = []
                for fold in range(FOLDS):
                    index = Index(whole[labels.map(folds) != fold])
                    for (street, number, *town), true in known:
                        own = re.split(r"\D", number)[0] if what == "House" else ""
                        if folds.get(keys.get(street, "") + own) == fold:
                            text = f"{street} {number}, {' '.join(town)}"
                            answers.append((find(index, text), true))
                yield [name, what, *tally(answers)]

    table(["Extract", "Taken off", *HEADERS], rows())


def elsewhere(data: Path) -> None:
    extract = places(data)["Bayreuth"][0]
    index, known = extracts.index_of(extract, Progress()), truth(extract)
    towns = known.drop_duplicates("postcode")[["postcode", "town"]].to_numpy()
    streets = known.groupby("street")["postcode"].agg(set)
    rows = []
    for label, form in (("Postcode and town", "{} {}"), ("Postcode", "{0}"), ("Town", "{1}")):
        wanted = [
            f"{street} {number}, {form.format(code, town)}"
            for street, number in known[["street", "number"]].to_numpy()
            for code, town in towns
            if code and town and code not in streets[street]
        ]
        rows.append([label, len(wanted), sum(find(index, t).match == "house" for t in wanted)])
    table(["Wrong", "Asked", "Placed as a house"], rows)


def write_country(path: Path, size: int) -> pd.DataFrame:
    """Towns of 100 streets with 20 houses each. A fifth of the streets' names are in every town."""
    chance = random.Random(0)
    sounds = [a + b + c for a in "bdfghklmnprstw" for b in "aeiou" for c in ("", "l", "n", "r")]

    def word() -> str:
        return "".join(chance.choices(sounds, k=3)).title()

    common, rows = [word() + "straße" for _ in range(20)], []
    for town in range(size // 2000):
        names = common + [word() + chance.choice(["straße", "weg", "gasse"]) for _ in range(80)]
        name, lat, lon = word() + "dorf", 48 + town // 25 * 0.06, 9 + town % 25 * 0.09
        for at, street in enumerate(names):
            spot = lat + at // 4 * 0.001, lon + at % 4 * 0.007
            own = str(10_000 + 7 * town), name
            rows += [(street, str(n), *own, spot[0], spot[1] + n * 0.0003) for n in range(1, 21)]
    with osmium.SimpleWriter(path) as writer:
        for number, (*parts, lat, lon) in enumerate(rows, 1):
            keys = ("addr:street", "addr:housenumber", "addr:postcode", "addr:city")
            tags = dict(zip(keys, parts, strict=True))
            writer.add_node(osmium.osm.mutable.Node(id=number, location=(lon, lat), tags=tags))
    return pd.DataFrame(rows, columns=["street", "number", "postcode", "town", "lat", "lon"])


def located(wanted: list[str], extract: Path) -> FloatArray:
    found = locate(pd.DataFrame({"address": wanted}), addresses=extract)
    return found[["lat", "lon"]].to_numpy()


def scale(_: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ROUNDSMAN_CACHE"], extract = folder, Path(folder, "country.osm.pbf")
        known, chance = write_country(extract, 1_000_000), random.Random(1)
        ways, some = list(ways_to_type("de", chance).values()), known.sample(10_000, random_state=0)
        wanted = [chance.choice(ways)(*parts) for parts in some.iloc[:, :4].to_numpy()]
        true, rows = some[["lat", "lon"]].to_numpy(), []
        for run in ("First, with indexing", "Later"):
            found, seconds, peak = isolated(located, wanted, extract, memory_gb=4)
            metres = 1000 * distances(found, true, True)
            right = f"{(metres <= 50).mean():.1%}", (metres > 150).sum()
            rows.append([run, f"{seconds:.1f}", f"{peak:.0f}", *right])
    lines = known["street"] + " " + known["number"] + ", " + known["postcode"] + " " + known["town"]
    choices, start = lines.tolist(), time.perf_counter()
    for text in wanted[:50]:
        process.extractOne(text, choices, scorer=fuzz.ratio)
    rows.append(
        ["RapidFuzz, from 50 of them", f"{200 * (time.perf_counter() - start):.0f}", *[""] * 3]
    )
    table(["Run", "Seconds", "Peak MB", "Within 50 m", "Over 150 m off"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (typed, garbled, absent, elsewhere, scale)}
    data, chosen = chosen_parts(__doc__, parts)
    print(machine())
    for name in chosen:
        parts[name](data)


if __name__ == "__main__":
    main()
