"""The houses, streets and places of an OpenStreetMap extract: read once, and cached.

osmium writes the objects that matter in its text format, OPL, which Arrow takes apart in bulk. A
loop over the objects in Python would take several times as long.
"""

import re
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from roundsman._support.progress import Progress
from roundsman.addresses.index import REACH_KM, TEXTS, Index
from roundsman.errors import CancelledError, InputError
from roundsman.roads import graphs

_STAGE = "Indexing the addresses (once for each extract)"
_LAYOUT = 1  # of the cached table; raise it when that changes
_OTHER_NAMES = r"(?:alt|official|short)_name|name:[a-z]{2}"
_STEP_DEGREES = 0.0005  # the most between two points of a street
_STEPS = {"odd": 2, "even": 2, "all": 1}
_MOST_ON_A_LINE = 1000
_BATCH_BYTES = 2**23


def report(progress: Progress, stage: str, done: float) -> None:
    """Report the share that is done, and give up if the user has asked to stop."""
    progress.report(stage, done)
    if progress.stopping:
        raise CancelledError("Stopped while looking up the addresses.")


def index_of(extract: Path, progress: Progress) -> Index:
    """The index of an extract. The last one stays in memory."""
    return _loaded(cached_table(extract, progress))


@lru_cache(maxsize=1)
def _loaded(path: Path) -> Index:
    return Index(pd.read_parquet(path))


def cached_table(extract: Path, progress: Progress) -> Path:
    """The file with the table that `Index` takes. It is kept beside the road graphs."""
    path = graphs.cache_folder() / "addresses" / f"{graphs.digest_of(extract)}-{_LAYOUT}.parquet"
    try:
        if not (path.is_file() and path.read_bytes().endswith(b"PAR1")):  # or it is cut short
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                whole = Path(scratch, path.name)
                _read(extract, Path(scratch, "objects.opl"), progress).to_parquet(whole)
                whole.replace(path)
    except OSError as error:
        raise graphs.unwritable(error) from error
    return path


def _read(extract: Path, listed: Path, progress: Progress) -> pd.DataFrame:
    try:
        streets_of_houses = _write_objects(extract, listed, progress)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise graphs.damaged(extract.name, error) from None
    parts: list[pd.DataFrame] = []
    with listed.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES):
            report(progress, _STAGE, 0.4 + 0.6 * file.tell() / listed.stat().st_size)
            parts += _rows(pa.array(lines, pa.string()), streets_of_houses)
    table = pd.concat(parts or [pd.DataFrame(columns=["kind", "street"])], ignore_index=True)
    if not table["street"].notna().any():
        raise InputError(f"{extract.name} holds no addresses or named streets. Give another.")
    table = pd.concat([table, *_interpolated(table)], ignore_index=True)
    table = table[table["street"].notna() & (table["kind"] != "line")]
    texts = {name: table[name].fillna("").astype("category").map(_unescaped) for name in TEXTS}
    return table[["lat", "lon", "way"]].assign(**texts).astype(dict.fromkeys(TEXTS, "category"))


def _unescaped(text: str) -> str:
    return re.sub(r"%([0-9a-f]+)%", lambda code: chr(int(code[1], 16)), text)


def _write_objects(extract: Path, target: Path, progress: Progress) -> dict[str, str]:
    """Write nodes and ways with their positions, and a relation as the first way of its outline.

    Returns the street of each house that has it only through a relation.
    """
    source = osmium.io.File(extract, graphs.suffix_of(extract).lstrip("."))
    located = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    located.ignore_errors()
    wanted = osmium.filter.KeyFilter("addr:housenumber", "addr:interpolation", "name")
    outlines, streets = dict[int, dict[str, str]](), dict[str, str]()
    report(progress, _STAGE, 0.0)
    for relation in osmium.FileProcessor(source, osmium.osm.RELATION).with_filter(wanted):
        tags, members = relation.tags, relation.members
        if tags.get("type") == "associatedStreet" and "name" in tags:
            streets |= {f"{m.type}{m.ref}": tags["name"] for m in members if m.role == "house"}
        elif "addr:housenumber" in tags or "highway" in tags or tags.get("place") == "square":
            outer = [m.ref for m in members if m.type == "w" and m.role == "outer"]
            outlines |= {way: dict(tags) for way in outer[:1]}
    layout = "opl,add_metadata=false,locations_on_ways=true"
    with osmium.SimpleWriter(osmium.io.File(target, layout)) as writer:
        for done, kind in ((0.1, osmium.osm.NODE), (0.25, osmium.osm.WAY)):
            report(progress, _STAGE, done)
            with osmium.io.Reader(source, kind) as reader:
                osmium.apply(reader, located, wanted, writer)
        ways = osmium.FileProcessor(source, osmium.osm.WAY)
        ways = ways.with_filter(osmium.filter.IdFilter(outlines)).with_filter(located)
        for way in ways if outlines else ():
            writer.add_way(way.replace(tags=outlines[way.id]))
    return streets


def _rows(lines: pa.Array, streets_of_houses: dict[str, str]) -> Iterator[pd.DataFrame]:
    """From lines such as ``n7 Tkey=value,key=value x11.5 y49.9`` and ``w8 T… Nn7x11.5y49.9,…``."""
    ids, tagged, shapes = _columns(lines, 3, " ")
    pairs, owners = _pieces(pc.utf8_slice_codeunits(tagged, 1))
    keys, values = (each.to_pandas().set_axis(owners) for each in _columns(pairs, 2, "="))
    keys, objects = keys.astype("category"), pd.DataFrame({"id": ids.to_pandas()})

    def tag(key: str) -> "pd.Series[str]":
        own = values[keys == key]
        return pd.Series(own[~own.index.duplicated()].reindex(objects.index))

    nodes, owners = _pieces(shapes)
    parts = pc.extract_regex(nodes, r"(?P<id>n\d+)?x(?P<lon>[-\d.]+) ?y(?P<lat>[-\d.]+)")
    cells = {name: pc.struct_field(parts, name) for name in ("id", "lat", "lon")}
    cells |= {name: cells[name].cast(pa.float64()) for name in ("lat", "lon")}
    points = pa.table(cells).to_pandas().set_axis(owners).dropna()  # a clipped way lacks nodes
    middles = points[["lat", "lon"]].groupby(level=0).mean()

    street = tag("addr:street").fillna(tag("addr:place"))
    street = street.fillna(objects["id"][street.isna()].map(streets_of_houses).astype("str"))
    objects = objects.assign(street=street, postcode=tag("addr:postcode"), town=tag("addr:city"))
    houses = objects.assign(kind="house", number=tag("addr:housenumber")).dropna(subset="number")
    yield houses.join(middles, how="inner")
    steps = objects.drop(columns="id").assign(kind="line", number=tag("addr:interpolation"))
    ways = objects["id"].str[1:].astype(np.int64)
    yield points.join(steps.assign(way=ways)[steps["number"].isin(_STEPS)], how="inner")

    names, places = tag("name").dropna(), tag("place")
    is_street = (tag("highway").notna() | (places == "square")) & objects["id"].str.startswith("w")
    is_place = places.isin(REACH_KM)
    settlements = pd.DataFrame({"kind": places[is_place], "street": names}).dropna()
    yield middles.join(settlements, how="inner")
    others = values[keys.str.fullmatch(_OTHER_NAMES)].str.split(";").explode().astype("str")
    aliases = others[others.index.isin(objects.index[is_street | is_place])].to_frame("alias")
    yield aliases.join(names.rename("street")).assign(kind="alias").drop_duplicates()
    streets = _stepped(points[points.index.isin(names.index[is_street[names.index]])])
    yield streets.assign(kind="street", street=names, way=ways)


def _stepped(points: pd.DataFrame) -> pd.DataFrame:
    """Lines, told apart by the index, with further points wherever two lie far apart."""
    points = points.loc[points.index.duplicated(keep=False), ["lat", "lon"]]
    if points.empty:
        return points
    line, owners = pd.factorize(points.index)
    lines = shapely.segmentize(shapely.linestrings(points.to_numpy(), indices=line), _STEP_DEGREES)
    along, line = shapely.get_coordinates(lines, return_index=True)
    return pd.DataFrame(along, owners[line], points.columns)


def _pieces(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """What stands between the commas, and which text each piece is from."""
    lists = pc.split_pattern(texts, ",")
    return lists.flatten(), np.asarray(pc.list_parent_indices(lists))


def _columns(texts: pa.Array, size: int, mark: str) -> list[pa.Array]:
    lists = pc.split_pattern(texts, mark, max_splits=size - 1)
    return [pc.list_element(lists, place) for place in range(size)]


def _interpolated(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The numbers that an interpolation line stands for, between the houses at its nodes."""
    lines = table[table["kind"] == "line"]
    ends = table[(table["kind"] == "house") & table["id"].isin(lines["id"])]
    known = {end["id"]: end for end in ends.to_dict("records") if end["number"].isdecimal()}
    rows = []
    for _, line in lines.groupby("way"):
        points, step = line[["lat", "lon"]].to_numpy(), _STEPS[line["number"].iloc[0]]
        houses = [(at, known[node]) for at, node in enumerate(line["id"]) if node in known]
        for (start, first), (stop, last) in pairwise(houses):
            course = shapely.LineString(points[start : stop + 1])
            a, b = int(first["number"]), int(last["number"])
            own = {"street": line["street"].iloc[0]} if pd.isna(first["street"]) else {}
            for number in range(min(a, b), max(a, b) + 1, step)[:_MOST_ON_A_LINE] if a != b else ():
                spot = course.interpolate((number - a) / (b - a), normalized=True)
                rows.append(first | own | {"number": str(number), "lat": spot.x, "lon": spot.y})
    if rows:
        yield pd.DataFrame(rows).assign(kind="interpolated")
