"""From legal labels to legal labels with each territory in one piece."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing, number
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.border_moves import Borders, Map, excesses, reprice, sweep
from roundsman.assignment.rounding.deadline import seconds_left
from roundsman.assignment.rounding.joining import clear_edges, join
from roundsman.assignment.rounding.packing import Packing, ScaledLimits, Scores
from roundsman.model.borders import Mesh, between_parts
from roundsman.model.constraints import Ban, Constraints, Limit

_CHOICES = 8
_TEMPERATURE = 0.4
_MOST_SWEEPS, _MOST_OFFERS = 20_000, 1e8
_SWEEPS_FOR_AIMS = 600
_POLISHING_SWEEPS = 60
_LARGE_ADDRESS = 0.5  # of a limit: a larger one stays as it was shared out


class SplitError(Exception):
    """What stood in the way of one piece each. ``stops`` fill the message's ``{stops}``."""

    def __init__(self, message: str, stops: IntArray) -> None:
        super().__init__(message, stops)
        self.message, self.stops = message, stops


def make_contiguous(
    scores: Scores,
    points: FloatArray,
    labels: IntArray,
    n_territories: int,
    constraints: Constraints,
    *,
    aims: tuple[Limit, ...] = (),
    deadline: float | None = None,
    progress: Progress | None = None,
) -> IntArray:
    """(N,) labels that are one piece each on the map of (N, 2) ``points``, or `SplitError`.

    ``labels`` must be legal. ``aims`` are further limits, met where that is easy. Without a
    ``deadline``, the result does not depend on the machine's speed.
    """
    mesh, ruled = Mesh.of(points), constraints + _as_bans(constraints, labels, n_territories)
    bundle_of, addresses, start = _bundles(mesh.address_of, labels, n_territories, ruled)
    packing = Packing(scores, ruled, bundle_of, n_territories)
    area = _map(packing, between_parts(clear_edges(mesh), addresses), start)
    joined, strays = join(area, start)
    if strays.any():
        stops = np.flatnonzero(strays[bundle_of])
        names = dict.fromkeys(f"“{b.name}”" for b in ruled.bans if np.isin(b.stops, stops).any())
        message = "No way was found from {stops} to the rest of the territory, under "
        raise SplitError(message + listing(names).replace("{stops}", "") + ".", stops)
    progress, random = progress or Progress(), np.random.default_rng(0)
    most = int(min(_MOST_SWEEPS, _MOST_OFFERS / len(start), 100 * len(start)))
    aimed = replace(packing, constraints=ruled + Constraints(limits=aims))
    for wanted, sweeps in [(aimed, _SWEEPS_FOR_AIMS)] * bool(aims) + [(packing, most)]:
        joined, met = _anneal(wanted.limits, area, joined, sweeps, random, deadline, progress)
        if met:
            joined = _polish(wanted.limits, area, joined, random)
            break
    if not packing.is_legal(joined):
        raise SplitError(_broken(packing, joined), np.arange(0))
    return joined[bundle_of]


def _as_bans(constraints: Constraints, labels: IntArray, n_territories: int) -> Constraints:
    """Bans under which no move breaks a link, or brings a territory a new kind of stop."""
    territories, bans = np.arange(n_territories), []
    for link in constraints.together + constraints.apart:
        for territory in np.unique(labels[link.stops]):
            stops = link.stops[labels[link.stops] == territory]
            bans.append(Ban(link.name, stops, territories == territory))
    for distinct in constraints.distinct:
        for code in np.unique(distinct.codes[distinct.codes >= 0]):
            stops = np.flatnonzero(distinct.codes == code)
            bans.append(Ban(distinct.name, stops, np.isin(territories, labels[stops])))
    return Constraints(bans=tuple(bans))


def _bundles(
    address_of: IntArray, labels: IntArray, n_territories: int, constraints: Constraints
) -> tuple[IntArray, IntArray, IntArray]:
    """Each stop's bundle, and each bundle's address and territory.

    The stops at one address go together, unless they are many or a ban tells them apart.
    """
    whole = np.ones(address_of.max() + 1, dtype=bool)
    for limit in constraints.limits:
        room = np.abs(limit.upper).min()
        whole &= np.bincount(address_of, np.abs(limit.values)) <= _LARGE_ADDRESS * room
    for ban in constraints.bans:
        whole[address_of[ban.stops]] = False
    shared = np.zeros(len(whole), dtype=np.int64)
    shared[address_of] = labels
    keys = address_of * n_territories + np.where(whole[address_of], shared[address_of], labels)
    bundles, bundle_of = np.unique(keys, return_inverse=True)
    return bundle_of, *np.divmod(bundles, n_territories)


def _map(packing: Packing, edges: IntArray, labels: IntArray) -> Map:
    both_ways = np.vstack([edges, edges[:, ::-1]])
    graph = sparse.csr_array((np.ones(len(both_ways)), tuple(both_ways.T)), (len(labels),) * 2)
    choices = packing.choices(_CHOICES)
    # Regrets differ between models by powers of ten, so they are measured by those on the borders.
    on_border = np.unique(edges[labels[edges[:, 0]] != labels[edges[:, 1]]])
    seconds = choices.regrets[on_border, 1:2]
    seconds = seconds[np.isfinite(seconds) & (seconds > 0)]
    costs = np.log1p(np.abs(choices.regrets) / (np.median(seconds) if len(seconds) else 1.0))
    elsewhere = costs.max(axis=1, initial=0.0, where=np.isfinite(costs)) + 1
    firsts, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    costs = np.minimum(np.column_stack([costs, elsewhere]), elsewhere[:, None])
    return Map(firsts, neighbours, choices.territories, costs, *_access(packing))


def _access(packing: Packing) -> tuple[IntArray, BoolArray]:
    bans = tuple(replace(b, stops=packing.bundle_of[b.stops]) for b in packing.constraints.bans)
    return Constraints(bans=bans).access(len(packing.sizes), packing.n_territories)


def _anneal(
    limits: ScaledLimits,
    area: Map,
    labels: IntArray,
    sweeps: int,
    random: np.random.Generator,
    deadline: float | None,
    progress: Progress,
) -> tuple[IntArray, bool]:
    """The labels with the least excess that were met, and whether they have none."""
    borders, least = Borders.of(limits, labels), np.inf
    for done in range(sweeps + 1):
        excess = excesses(limits, borders)
        if excess.sum() < least:
            labels, least = borders.labels.copy(), excess.sum()
        if least == 0 or seconds_left(deadline) <= 0:
            break
        if done % 256 == 0:
            progress.report("Making each territory one piece", done / sweeps)
        reprice(borders, np.asarray(excess.any(axis=1)))
        sweep(limits, area, borders, _TEMPERATURE, random.random((len(borders.labels), 2)))
    return labels, least == 0


def _polish(
    limits: ScaledLimits, area: Map, labels: IntArray, random: np.random.Generator
) -> IntArray:
    """Take back the moves that were not needed, and smooth the borders, within the limits."""
    borders = Borders.of(limits, labels)
    borders.prices[:] = np.inf
    for temperature in np.linspace(_TEMPERATURE, -_TEMPERATURE / 2, _POLISHING_SWEEPS):
        sweep(limits, area, borders, max(temperature, 0.0), random.random((len(borders.labels), 2)))
    return borders.labels


def _broken(packing: Packing, labels: IntArray) -> str:
    """The first rule that these labels break, in numbers."""
    by_stop, opening = labels[packing.bundle_of], "With one piece each, the nearest attempt"
    beyond = excesses(packing.limits, Borders.of(packing.limits, labels))
    for limit, excess in zip(packing.constraints.limits, beyond.T, strict=True):
        if excess.any():
            worst = int(excess.argmax())
            load = limit.values[by_stop == worst].sum()
            bound = np.clip(load, limit.lower, limit.upper[worst])
            return (
                f"{opening} breaks “{limit.name}” in "
                f"{count(int((excess > 0).sum()), 'territory', 'territories')}: "
                f"territory {worst + 1} has {number(load)} against {number(bound)}."
            )
    rules = packing.constraints.distinct + packing.constraints.trip_rules
    return f"{opening} breaks {listing((f'“{rule.name}”' for rule in rules), last='or')}."
