"""Where traces are drawn: on the problem's flat map, or over street tiles."""

from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray
from roundsman.model.problem import Problem
from roundsman.plots import maps, streets


class Canvas(NamedTuple):
    problem: Problem
    n_drawn: int  # stops
    street_tiles: bool = False

    def trace(self, coordinates: FloatArray, **properties: Any) -> Any:
        """Through (n, 2) coordinates, which may have gaps."""
        if self.street_tiles:
            return go.Scattermap(streets.degrees(self.problem, coordinates) | properties)
        x, y = maps.on_plane(self.problem, coordinates).T
        return maps.scatter_type(self.n_drawn)(x=x, y=y, **properties)

    def flat_trace(self, points: FloatArray, **properties: Any) -> Any:
        """Through (n, 2) points of the flat map. Never WebGL, which fills no path with gaps."""
        if not self.street_tiles:
            return go.Scatter(x=points[:, 0], y=points[:, 1], **properties)
        coordinates, drawn = points.copy(), ~np.isnan(points[:, 0])
        coordinates[drawn] = self.problem.projection.to_coordinates(points[drawn])
        return self.trace(coordinates, **properties)
