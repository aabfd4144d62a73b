"""Seeded stops and rules, and the slow, obvious version of what the kernels work out."""

import numpy as np

from roundsman.model.constraints import Ban, Constraints, Limit, Penalty, Together

MODELS = ["gmm", "kmeans"]
COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]
RULE_KINDS = ["none", "capacity", "fleet", "both ways", "two limits", "signed", "all kinds"]


def blobs(seed, n_stops=300, n_features=2, n_groups=5):
    """Skewed groups of unequal size, with demands from 0 to 20."""
    random = np.random.default_rng(seed)
    groups = random.choice(n_groups, n_stops, p=random.dirichlet(np.full(n_groups, 3.0)))
    shapes = random.normal(size=(n_groups, n_features, n_features))
    noise = np.einsum("nde,ne->nd", shapes[groups], random.normal(size=(n_stops, n_features)))
    points = random.uniform(-8, 8, (n_groups, n_features))[groups] + noise
    return points, random.integers(0, 21, n_stops).astype(float)


def capacity(demand, n_territories, fill=0.97):
    each = np.full(n_territories, demand.sum() / n_territories / fill)
    return Constraints(limits=(Limit("capacity", demand, each),))


def rules_of_kind(kind, demand, n_territories, seed=0):
    random = np.random.default_rng(seed)
    n_stops, even = len(demand), demand.sum() / n_territories
    tight, each = capacity(demand, n_territories), np.ones(n_territories)
    if kind == "none":
        return Constraints()
    if kind == "capacity":
        return capacity(demand, n_territories, fill=0.99)
    if kind == "fleet":
        sizes = np.linspace(0.6, 1.45, n_territories) * even
        return Constraints(limits=(Limit("capacity", demand, sizes),))
    if kind == "both ways":
        return Constraints(limits=(Limit("share", demand, each * even * 1.1, even * 0.95),))
    if kind == "two limits":
        share = n_stops / n_territories
        count = Limit("count", np.ones(n_stops), each * np.inf, share * 0.95)
        return tight + Constraints(limits=(count,))
    if kind == "signed":
        balance = random.normal(size=n_stops)
        return Constraints(limits=(Limit("net", balance - balance.mean(), each, -1.0),))
    dislikes = random.normal(size=(n_stops, n_territories))
    return tight + Constraints(
        bans=(
            Ban("pin", np.array([0, 1]), np.arange(n_territories) == 1),
            Ban("only", np.arange(20, 50), np.arange(n_territories) < 2),
        ),
        together=(Together("a", np.array([1, 5, 9])), Together("b", np.array([60, 61]))),
        penalties=(Penalty("dislike", lambda _: dislikes),),
    )


def dense(history, index):
    """(N, K) memberships."""
    territories, shares = history.memberships(index, top=len(history[index].counts))
    result = np.zeros(shares.shape)
    np.put_along_axis(result, territories, shares, axis=1)
    return result


def ruled_scores(scores, constraints, weights, unit=1.0):
    """(N, K) scores after penalties, bans and ``together``."""
    scores = scores - unit * sum(p.values(scores.shape[1]) for p in constraints.penalties)
    for ban in constraints.bans:
        scores[np.ix_(ban.stops, ~ban.allowed)] = -np.inf
    for link in constraints.together:
        scores[link.stops] = np.average(scores[link.stops], axis=0, weights=weights[link.stops])
    return scores


def worst_fall(history):
    """The greatest fall of the objective between two steps, as a share of its size."""
    objectives = np.array([step.objective for step in history])
    return max(-np.diff(objectives).min(), 0) / (np.abs(objectives).max() or 1)
