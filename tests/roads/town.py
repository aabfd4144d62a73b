"""A grid of streets on the equator, 100 m apart, with a one-way street and two islands."""

from functools import cache

import pandas as pd

import roundsman

SIZE = 24
AVENUES = (0, 8, 9, 10, 23)  # north to south. A full grid would take OSRM long to contract.
DEGREES = 0.1 / 111.0  # to a block
ONE_WAY_ROW = 5  # eastwards only


def position(east, north):
    return north * DEGREES, 10 + east * DEGREES


@cache
def osm_text():
    rows = [[(east, north) for east in range(SIZE)] for north in range(SIZE)]
    columns = [[(east, north) for north in range(SIZE)] for east in AVENUES]
    # With fewer than a thousand pieces of road, OSRM would take the town for an island too.
    lane = [(0, -step / 100) for step in range(200)]
    drives = [[place, (-0.1, place[1])] for place in lane[1:]]
    islands = [[(25, 3), (25, 5)], [(40, 3), (40, 5)]]
    ways = rows + columns + islands + [lane] + drives
    numbers = {place: n for n, place in enumerate(sorted({p for way in ways for p in way}), 1)}
    lines = ['<?xml version="1.0"?>', '<osm version="0.6">']
    for place, number in numbers.items():
        lines.append('<node id="{}" lat="{:.7f}" lon="{:.7f}"/>'.format(number, *position(*place)))
    for number, way in enumerate(ways):
        nodes = "".join(f'<nd ref="{numbers[place]}"/>' for place in way)
        tags = {"highway": "residential", "oneway": ["no", "yes"][number == ONE_WAY_ROW]}
        tagged = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        lines.append(f'<way id="{number + 1}">{nodes}{tagged}</way>')
    return "\n".join([*lines, "</osm>"])


def stops_at(**places):
    """In blocks east and north. The depot is on the street at (2.5, 2)."""
    named = {"depot": (2.5, 2), **places}
    rows = [(name, *position(*place)) for name, place in named.items()]
    return roundsman.read_stops(pd.DataFrame(rows, columns=["id", "lat", "lon"]))


@cache
def scattered():
    return stops_at(**{f"S{n}": (7 * n % 20 + 0.5, 11 * n % 23) for n in range(1, 15)})


def streets(path, *ways):
    """Write an extract of a few ways, each its tags and its corners. The nodes come last."""
    numbers = {place: n for n, place in enumerate({p: 0 for _, *way in ways for p in way}, 1)}
    lines = ['<osm version="0.6">']
    for number, (tags, *way) in enumerate(ways, 1):
        tagged = "".join('<tag k="{}" v="{}"/>'.format(*tag.split("=")) for tag in tags.split())
        nodes = "".join(f'<nd ref="{numbers[place]}"/>' for place in way)
        lines.append(f'<way id="{number}">{nodes}{tagged}</way>')
    for place, number in numbers.items():
        lines.append('<node id="{}" lat="{:.7f}" lon="{:.7f}"/>'.format(number, *position(*place)))
    path.write_text("\n".join([*lines, "</osm>"]))
    return path
