"""Zones: polygons that say which vehicle serves which part of the map."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import shapely
from shapely.geometry import mapping

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.geometry import Projection

Area = Any  # a shapely Polygon or MultiPolygon
# Of the stops' extent: a stop this near to a border is in the zones on both sides.
ON_A_BORDER = 1e-7
_PIECES = 200  # an edge is bent to the flat map in pieces of this share of the zones' extent


class Zone(NamedTuple):
    name: str  # for messages: ``zone 3`` or ``zone “North”``
    area: Area  # in longitude and latitude, or x and y
    vehicle: int | str | None = None  # a number from 1, or a name
    label: str = ""  # the name that the file gives it
    vehicle_name: str = ""  # in a fleet with names, it outranks ``vehicle``


@dataclass(frozen=True, eq=False)
class Zones:
    """Valid polygons that do not overlap, as `read_zones` gives them."""

    zones: tuple[Zone, ...]
    system: str | None = None  # the coordinate system, if the file names one

    def __len__(self) -> int:
        return len(self.zones)

    def __repr__(self) -> str:
        return f"<Zones: {len(self):,}>"

    def to_geojson(self) -> dict[str, Any]:
        features = [
            {
                "type": "Feature",
                "properties": {"vehicle": zone.vehicle, "name": zone.label}
                | ({"vehicle_name": zone.vehicle_name} if zone.vehicle_name else {}),
                "geometry": mapping(zone.area),
            }
            for zone in self.zones
        ]
        named = {"crs": {"type": "name", "properties": {"name": self.system}}}
        return {"type": "FeatureCollection", **(named if self.system else {}), "features": features}

    @property
    def areas(self) -> list[Area]:
        return [zone.area for zone in self.zones]

    def on_plane(self, projection: Projection) -> list[Area]:
        """The areas on the flat map, for drawing and for distances."""
        areas = self.areas
        if not projection.geographic:
            return areas
        bounds = shapely.bounds(areas)
        height = bounds[:, 3].max() - bounds[:, 1].min()
        dense = shapely.segmentize(areas, max(height / _PIECES, 0.002))
        return list(shapely.transform(dense, lambda xy: projection.to_plane(xy[:, ::-1])))


class Usual(NamedTuple):
    """The vehicles that each stop usually rides on, the likeliest first.

    On another than the first, it pays the difference in ``holds``, in units of the stops' spacing.
    """

    vehicles: IntArray  # (N, T) from 0
    shares: FloatArray  # (N, T) its memberships in their territories
    weights: FloatArray  # (N,) the customer's weight, times the strength

    @property
    def holds(self) -> FloatArray:
        return self.shares * self.weights[:, None]


@dataclass(frozen=True, eq=False)
class Zoning:
    """Zones laid over one day's stops and fleet."""

    zones: Zones
    vehicles: IntArray  # (Z,) each zone's vehicle, from 0; −1 if that does not drive
    homes: IntArray  # (N,) `own` or, if that has no vehicle, the nearest zone that has
    on_borders: IntArray  # (n, 2) a stop and a further zone that it is in just as much
    own: IntArray  # (N,) the zone that each stop is in, or else nearest to
    usual: Usual | None = None  # if the zones are learnt territories

    def at_home(self, vehicles: IntArray) -> BoolArray:
        """(N,) whether these vehicles, one for each stop, are those of the stops' own zones."""
        home: BoolArray = self.vehicles[self.own] == vehicles
        stops, zones = self.on_borders.T
        home[stops[self.vehicles[zones] == vehicles[stops]]] = True
        return home
