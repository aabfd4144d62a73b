"""A binary heap of moves for kernels, in arrays of a fixed size."""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel_inline, kernel_part

Entry = tuple[float, int, int]  # the cost of a chain, its last move, and the move before that


class Heap(NamedTuple):
    costs: FloatArray  # (room,)
    moves: IntArray  # (room, 2)
    size: IntArray  # (1,)


def make_heap(room: int) -> Heap:
    return Heap(np.empty(room), np.empty((room, 2), dtype=np.int64), np.zeros(1, dtype=np.int64))


@kernel_part
def push(heap: Heap, cost: float, move: int, last: int) -> None:
    """A full heap takes no more."""
    place = heap.size[0]
    if place == len(heap.costs):
        return
    heap.size[0] += 1
    while place and _precedes((cost, move, last), _read(heap, (place - 1) >> 1)):
        _write(heap, place, _read(heap, (place - 1) >> 1))
        place = (place - 1) >> 1
    _write(heap, place, (cost, move, last))


@kernel_part
def pop(heap: Heap) -> Entry:
    """The cheapest entry; of equals, that with the lowest move."""
    heap.size[0] -= 1
    size = heap.size[0]
    cheapest, sinking, place = _read(heap, 0), _read(heap, size), 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _precedes(_read(heap, child + 1), _read(heap, child)):
            child += 1
        if not _precedes(_read(heap, child), sinking):
            break
        _write(heap, place, _read(heap, child))
        place = child
    _write(heap, place, sinking)
    return cheapest


@kernel_inline
def _precedes(one: Entry, other: Entry) -> bool:
    return one[0] < other[0] or (one[0] == other[0] and one[1] < other[1])


@kernel_inline
def _read(heap: Heap, place: int) -> Entry:
    return heap.costs[place], heap.moves[place, 0], heap.moves[place, 1]


@kernel_inline
def _write(heap: Heap, place: int, entry: Entry) -> None:
    heap.costs[place], heap.moves[place, 0], heap.moves[place, 1] = entry
