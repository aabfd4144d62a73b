"""From legal labels to legal labels with each territory in one piece."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman._support.phrases import count, listing, number
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.packing import WIDTHS, Packing, Scores
from roundsman.assignment.rounding.search import Choices, typical_regret
from roundsman.errors import NoPlanError
from roundsman.model.constraints import Ban, Constraint, Constraints, Labelling, Limit
from roundsman.model.shapes import Mesh, between_parts, in_largest, pieces

_LARGE_ADDRESS = 0.5  # of a limit: a larger one stays as it was shared out
_JOINING_ROUNDS = 30  # one territory's corridor can cut another


def make_contiguous(
    scores: Scores,
    points: FloatArray,
    labels: IntArray,
    n_territories: int,
    constraints: Constraints,
    *,
    ids: TextArray,
    aims: tuple[Limit, ...] = (),
    deadline: float | None = None,
    progress: Progress | None = None,
) -> IntArray:
    """(N,) labels that are one piece each on the map of (N, 2) ``points``, or `NoPlanError`.

    ``labels`` must be legal. ``ids`` name the stops in an error. ``aims`` are further limits, met
    where that is easy. Without a ``deadline``, the result does not depend on the machine's speed.
    """
    mesh, ruled = Mesh.of(points), constraints + _as_bans(constraints, labels, n_territories)
    bundle_of, addresses, start = _bundles(mesh.address_of, labels, n_territories, ruled)
    packing = Packing(scores, ruled, bundle_of, n_territories)
    edges = between_parts(mesh.clear_edges(), addresses)
    joined, strays = _Pieces(packing, edges, start).joined()
    if strays.any():
        stops = np.flatnonzero(strays[bundle_of])
        names = dict.fromkeys(f"“{b.name}”" for b in ruled.bans if np.isin(b.stops, stops).any())
        named = f"{'stop' if len(stops) == 1 else 'stops'} {listing(ids[stops])}"
        reason = f"No way was found from {named} to the rest of the territory"
        raise NoPlanError(f"{reason}, under {listing(names)}.", proved=False)
    choose = partial(_choices, packing, edges)
    _, joined = packing.cleared(joined, choose, aims, deadline, progress or Progress(), edges)
    if broken := packing.broken(joined):
        plan = Labelling(joined[bundle_of], np.arange(n_territories))
        raise NoPlanError(_describe_breach(broken[0], plan), proved=False)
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


class _Pieces:
    """Joins each territory's pieces, with no regard to its limits."""

    def __init__(self, packing: Packing, edges: IntArray, labels: IntArray) -> None:
        self.edges, self.labels = np.vstack([edges, edges[:, ::-1]]), labels.copy()
        self.choices = packing.choices(WIDTHS[0]).territories
        self.kinds, self.allowed = packing.access
        self.corridor = np.zeros(len(labels), dtype=bool)

    def joined(self) -> tuple[IntArray, BoolArray]:
        """Labels with each territory in one piece, and the bundles for which that failed.

        A stray piece goes to the territories around it. What may not is reached by a corridor.
        """
        labels = self.labels
        for rounds in range(_JOINING_ROUNDS + 1):
            joined = in_largest(pieces(self.edges, labels), labels, np.ones_like(labels))
            self._spread(joined)
            if joined.all() or rounds == _JOINING_ROUNDS:
                break
            for territory in np.unique(labels[~joined]):
                self._dig(joined, territory)
        return labels, ~joined

    def _spread(self, joined: BoolArray) -> None:
        """Let the joined pieces grow into the strays, a ring of neighbours at a time."""
        edges, labels = self.edges, self.labels
        while True:
            edges = edges[~joined[edges[:, 0]]]
            stray, beside = edges[joined[edges[:, 1]]].T
            permitted = self.allowed[self.kinds[stray], labels[beside]]
            stray, targets = stray[permitted], labels[beside[permitted]]
            if not len(stray):
                return
            ranks = np.cumprod(self.choices[stray] != targets[:, None], axis=1).sum(axis=1)
            order = np.lexsort((ranks, stray))
            best = order[np.unique(stray[order], return_index=True)[1]]
            labels[stray[best]], joined[stray[best]] = targets[best], True

    def _dig(self, joined: BoolArray, territory: int) -> None:
        """Give a territory the shortest ways to its strays that cross no other's corridor."""
        own = self.labels == territory
        passable = own | (self.allowed[self.kinds, territory] & ~self.corridor)
        start, end = self.edges[passable[self.edges].all(axis=1)].T
        steps = sparse.csr_array((np.where(own[end], 0.01, 1.0), (start, end)), (len(own),) * 2)
        sources = np.flatnonzero(own & joined)
        before = dijkstra(steps, indices=sources, min_only=True, return_predecessors=True)[1]
        walkers = np.flatnonzero(own & ~joined)
        while len(walkers := np.unique(before[walkers][before[walkers] >= 0])):
            self.labels[walkers], self.corridor[walkers] = territory, True


def _choices(packing: Packing, edges: IntArray, width: int, labels: IntArray) -> Choices:
    """Choices with each bundle's label among them, and regrets of about 1 on a border."""
    territories, regrets = packing.choices(width)
    on_border = np.unique(edges[labels[edges[:, 0]] != labels[edges[:, 1]]])
    costs = np.log1p(np.abs(regrets) / typical_regret(regrets[on_border]))
    dearest = costs.max(axis=1, initial=0.0, where=np.isfinite(costs), keepdims=True) + 1
    elsewhere = (territories != labels[:, None]).all(axis=1)
    territories[elsewhere, -1], costs[elsewhere, -1] = labels[elsewhere], np.inf
    own = territories == labels[:, None]
    return Choices(territories, np.where(own, np.minimum(costs, dearest), costs))


def _describe_breach(rule: Constraint, plan: Labelling) -> str:
    """How these territories break a rule, in numbers."""
    beyond = rule.violations(plan)
    said = f"With one piece each, the nearest attempt breaks “{rule.name}” in "
    said += count(int((beyond > 0).sum()), "territory", "territories")
    if not isinstance(rule, Limit):
        return f"{said}."
    worst = int(beyond.argmax())
    load = plan.totals(rule.values)[worst]
    bound = np.clip(load, rule.lower, rule.upper[worst])
    return f"{said}: territory {worst + 1} has {number(load)} against {number(bound)}."
