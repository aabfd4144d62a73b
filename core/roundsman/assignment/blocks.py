"""Stops sorted into small blocks of neighbours, so that far-off territories can be skipped."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import SIMD, kernel, kernel_part

# A pinned stop may score very low, and would then let no territory be ruled out for its block. So
# its own are always scored, and this is added to its scores when the block's lowest is sought.
CONFINED = 1e290
_NO_INTS, _NO_FLOATS = np.empty((0, 0), dtype=np.int64), np.empty((0, 0))


class Blocks(NamedTuple):
    """What the kernels know of the stops: B blocks, each of W lanes that hold one stop."""

    coordinates: FloatArray  # (B, D, W)
    box: FloatArray  # (B, D, 2) the least and the greatest of each coordinate
    weights: FloatArray  # (B, W) sample weights; 0 in the lanes that pad the last block
    rates: FloatArray  # (B, L, W) each limit's value per unit of sample weight
    rate_box: FloatArray  # (B, L, 2)
    rows: IntArray  # (B, W) where each lane goes in a result
    stops: IntArray  # (B, W) the same among all stops; it differs for a subset
    # The rest stay empty if no rule needs `Terms.table`.
    table_rows: IntArray = _NO_INTS  # (B, W) rows of the table
    ruled: IntArray = _NO_INTS  # (B, W + 1) how many lanes have a ban, penalty or bundle; and which
    alone: FloatArray = _NO_FLOATS  # (B, W) 0 where the table holds the stop's whole score, else 1
    confined: FloatArray = _NO_FLOATS  # (B, W) `CONFINED` where bans leave few territories, else 0
    headroom: FloatArray = np.empty(0)  # (B,) the most that penalties can add to a score, in units


@dataclass(frozen=True, eq=False)
class Layout:
    """Which stop sits in which lane."""

    stops: IntArray  # (B, W) the last stop is repeated to fill the last block
    size: int  # the number of lanes that are not padding
    coordinates: FloatArray  # (B, D, W)
    box: FloatArray  # (B, D, 2)

    @classmethod
    def of(cls, points: FloatArray, n_territories: int) -> "Layout":
        """Blocks narrow enough to meet few territories, and wide enough to repay the visit."""
        size = len(points)
        per_territory = size / n_territories
        width = 64 if per_territory < 400 else 128 if per_territory < 4000 else 256
        width = min(width, 128) if points.shape[1] > 4 else width  # to stay in the first cache
        order = np.arange(size)
        _sort_into_blocks(points.copy(), order, width, np.empty((64, 2), dtype=np.int64))
        return cls.in_order(points, order, width)

    @classmethod
    def in_order(cls, points: FloatArray, order: IntArray, width: int) -> "Layout":
        """Blocks of ``width`` lanes, a multiple of 32, that take the stops in this order."""
        size = len(order)
        stops = np.append(order, np.full(-size % width, order[-1])).reshape(-1, width)
        coordinates = aligned(len(stops), points.shape[1], width)
        coordinates[:] = points.take(stops, axis=0).transpose(0, 2, 1)
        return cls(stops, size, coordinates, extent(coordinates))


def aligned(*shape: int) -> FloatArray:
    """An empty array that starts on a cache line, so that no vector in it lies across two."""
    size = math.prod(shape)
    room = np.empty(size + 8)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)


def extent(lanes: FloatArray) -> FloatArray:
    """(B, C, W) to (B, C, 2): the least and the greatest in each block."""
    return np.stack([lanes.min(axis=2), lanes.max(axis=2)], axis=2)


@kernel(fastmath=SIMD)
def _sort_into_blocks(points: FloatArray, order: IntArray, width: int, stack: IntArray) -> None:
    """Halve the points across their widest side, as a k-d tree does, down to ``width`` each."""
    stack[0, 0], stack[0, 1] = 0, len(order)
    depth = 1
    while depth:
        depth -= 1
        start, end = stack[depth, 0], stack[depth, 1]
        if end - start > width:
            middle = start + (end - start + width - 1) // width // 2 * width
            _partition(points, order, _widest_side(points, start, end), start, middle, end)
            stack[depth, 1] = middle
            stack[depth + 1, 0], stack[depth + 1, 1] = middle, end
            depth += 2


@kernel_part
def _widest_side(points: FloatArray, start: int, end: int) -> int:
    """Judged from about a hundred of the points."""
    widest, widest_span = 0, 0.0
    for side in range(points.shape[1]):
        low = high = points[start, side]
        for row in range(start, end, (end - start) // 100 + 1):
            low, high = min(low, points[row, side]), max(high, points[row, side])
        if high - low > widest_span * (1 + 1e-6):  # rounding must not decide a tie
            widest, widest_span = side, high - low
    return widest


@kernel_part
def _partition(
    points: FloatArray, order: IntArray, side: int, start: int, middle: int, end: int
) -> None:
    """Hoare's selection: no row before ``middle`` is greater on this side than a row after it."""
    first, last = start, end - 1
    while first < last:
        pivot = points[(first + last) // 2, side]
        left, right = first, last
        while left <= right:
            while points[left, side] < pivot:
                left += 1
            while points[right, side] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                for axis in range(points.shape[1]):
                    held = points[left, axis]
                    points[left, axis] = points[right, axis]
                    points[right, axis] = held
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right
