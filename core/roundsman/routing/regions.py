"""Cutting a large plan into regions of whole vehicles, which can be searched independently."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.routing.distances import LARGEST_LOOKUP
from roundsman.routing.instance import Instance
from roundsman.routing.search.building import schedule
from roundsman.routing.solution import Solution

_STOPS_PER_REGION = 2500
FEWEST_STOPS = 700
_FEWEST_VEHICLES = 5


class Region(NamedTuple):
    stops: IntArray  # their numbers in the whole instance
    vehicles: IntArray
    solution: Solution  # over the region's own numbers


def count_regions(instance: Instance, solution: Solution, workers: int) -> int:
    """Enough to keep each in a core's cache and the workers evenly busy; 1 for a small plan."""
    if instance.rules.trip_rules:  # Python runs on one thread, and its rules need not pickle
        return 1
    if instance.day and instance.day.even:  # the mean is that of the whole fleet
        return 1
    vehicles = len(np.unique(solution.vehicles))
    if instance.distances.lookup is not None:  # each region must fit into one table
        return max(min(math.ceil(len(instance) / LARGEST_LOOKUP), vehicles), 1)
    most = min(len(instance) // FEWEST_STOPS, vehicles // _FEWEST_VEHICLES)
    count = max(1, min(most, workers * -(-len(instance) // (_STOPS_PER_REGION * workers))))
    return count - count % workers if count > workers else count


def split(
    instance: Instance, solution: Solution, count: int, rng: np.random.Generator
) -> list[Region]:
    """Regions of about equal size, with new borders at each call.

    Idle vehicles are dealt out, and a stop that is left out goes where its nearest served one does.
    """
    vehicles, owner = np.unique(solution.vehicles, return_inverse=True)
    owner_of_entry = np.repeat(owner, solution.sizes)
    sizes = np.bincount(owner_of_entry)
    points = instance.distances.points[solution.stops]
    sums = [np.bincount(owner_of_entry, axis) for axis in points.T]
    centres = np.column_stack(sums) / sizes[:, None]
    if rng.random() < schedule(instance).sector_share:
        around = instance.distances.bearings(centres).argsort(kind="stable")
        turned = np.roll(around, rng.integers(len(around)))
        groups = _in_shares(turned, sizes, np.arange(1, count) / count)
    else:
        groups = _bisected(np.arange(len(vehicles)), centres, sizes, count, rng)
    groups = [groups[index] for index in rng.permutation(count) if len(groups[index])]
    idle = np.setdiff1d(instance.pool.numbers, vehicles, assume_unique=True)
    trips, regions, missing = solution.trips, [], solution.missing(len(instance))
    hosts = (
        owner_of_entry[KDTree(points).query(instance.distances.points[missing])[1]]
        if len(missing)
        else missing
    )
    for index, group in enumerate(groups):
        own = np.flatnonzero(np.isin(owner, group))
        stops = np.concatenate([trips[trip] for trip in own])
        fields = (solution.sizes[own], solution.vehicles[own], solution.territories[own])
        part = Solution(np.arange(len(stops)), *fields)
        stops = np.append(stops, missing[np.isin(hosts, group)])
        spare = idle[index :: len(groups)][: None if instance.day else len(stops)]
        regions.append(Region(stops, np.concatenate([vehicles[group], spare]), part))
    return regions


def _in_shares(order: IntArray, sizes: IntArray, shares: FloatArray) -> list[IntArray]:
    middles = sizes[order].cumsum() - sizes[order] / 2
    return np.split(order, middles.searchsorted(shares * sizes[order].sum()))


def _bisected(
    group: IntArray, centres: FloatArray, sizes: IntArray, count: int, rng: np.random.Generator
) -> list[IntArray]:
    """Halve again and again, across a random direction that leans to the group's long axis."""
    if count == 1 or not len(group):
        return [group] * count
    offsets = centres[group] - centres[group].mean(axis=0)
    direction = (offsets * rng.normal(size=(len(group), 1))).sum(axis=0)
    order = group[(offsets * direction).sum(axis=1).argsort(kind="stable")]
    first, second = _in_shares(order, sizes, np.array([count // 2 / count]))
    halves = ((first, count // 2), (second, count - count // 2))
    return [part for half, n in halves for part in _bisected(half, centres, sizes, n, rng)]
