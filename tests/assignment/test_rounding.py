import itertools

import highspy
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from roundsman._support import clock
from roundsman._support.progress import Progress
from roundsman.assignment.highs import SolverError
from roundsman.assignment.rounding import round_memberships, search
from roundsman.assignment.rounding.packing import Packing
from roundsman.assignment.rounding.repair import round_exactly
from roundsman.assignment.rounding.search import clear_excess
from roundsman.errors import NoPlanError
from roundsman.model.constraints import Apart, Ban, Constraints, Distinct, Limit, Together, TripRule


def scores_for(points, centres):
    logs = -((points[:, None] - centres) ** 2).sum(axis=2) * len(centres) * 4
    order = np.argsort(-logs, axis=1)
    return lambda top: (order[:, :top], np.take_along_axis(logs, order[:, :top], axis=1))


def rounded(constraints, n, k, seed=0, **options):
    rng = np.random.default_rng(seed)
    scores = scores_for(rng.random((n, 2)), rng.random((k, 2)))
    return round_memberships(scores, n, k, constraints.for_territories(np.arange(k)), **options)


def obeys(labels, constraints):
    """The obvious reading of each rule."""
    for k in set(labels):
        own = np.flatnonzero(labels == k)
        for limit in constraints.limits:
            upper = limit.upper[min(k, len(limit.upper) - 1)]
            if not limit.lower - 1e-9 <= limit.values[own].sum() <= upper + 1e-9:
                return False
        if any(not d.lower <= len(set(d.codes[own])) <= d.upper for d in constraints.distinct):
            return False
        if any(rule.excess(own) > 0 for rule in constraints.trip_rules):
            return False
    return (
        all(ban.allowed[labels[ban.stops]].all() for ban in constraints.bans)
        and all(len(set(labels[link.stops])) == 1 for link in constraints.together)
        and all(len(set(labels[link.stops])) == len(link.stops) for link in constraints.apart)
    )


def capacity(demand, size, lower=-np.inf):
    limit = Limit("capacity", np.array(demand, float), np.atleast_1d(size).astype(float), lower)
    return Constraints(limits=(limit,))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "k"), [(60, 5), (400, 40), (900, 15)])
def test_a_fill_of_99_percent_is_legal(n, k, seed):
    demand = np.random.default_rng(seed).uniform(1, 20, n)
    constraints = capacity(demand, demand.sum() / k / 0.99)
    assert obeys(rounded(constraints, n, k, seed), constraints)


@pytest.mark.parametrize("seed", range(4))
def test_lower_limits_pull_stops_in(seed):
    demand = np.random.default_rng(seed).integers(1, 10, 900)
    even = demand.sum() / 12
    constraints = capacity(demand, 1.5 * even, lower=0.97 * even)
    assert obeys(rounded(constraints, 900, 12, seed), constraints)


def test_the_search_agrees_with_a_recount_of_the_loads():
    rng = np.random.default_rng(0)
    for fill in (0.8, 0.95, 0.999, 1.05):
        demand = rng.uniform(1, 20, 300)
        constraints = capacity(demand, np.full(9, demand.sum() / 9 / fill))
        scores = scores_for(rng.random((300, 2)), rng.random((9, 2)))
        packing = Packing(scores, constraints, np.arange(300), 9)
        choices = packing.choices(6)
        labels, cleared = clear_excess(
            packing.limits, choices, choices.territories[:, 0], lambda: 100
        )
        assert cleared == obeys(labels, constraints)
        assert cleared or fill > 0.95


def test_large_territories_give_up_little_more_than_the_linear_programme_does():
    rng, n, k = np.random.default_rng(0), 2000, 5
    demand, scores = rng.uniform(1, 20, n), scores_for(rng.random((n, 2)), rng.random((k, 2)))
    room = np.full(k, demand.sum() / k / 0.98)
    order, logs = scores(k)
    regrets = np.take_along_axis(logs[:, :1] - logs, order.argsort(axis=1), axis=1)
    loads, once = sparse.kron(demand[None], sparse.eye(k)), sparse.kron(sparse.eye(n), np.ones(k))
    least = linprog(regrets.ravel(), loads, room, once, np.ones(n)).fun

    labels = round_memberships(scores, n, k, capacity(demand, room))
    assert obeys(labels, capacity(demand, room))
    assert 0 < least <= regrets[np.arange(n), labels].sum() <= 1.1 * least


def test_an_overfull_town_sends_a_stop_to_one_that_is_far_away():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((101, 2)), 1000 + rng.random((20, 2))])
    scores = scores_for(points, points[[*range(10), 118, 119, 120]])
    labels = round_memberships(scores, 121, 13, capacity(np.ones(121), [10] * 13))
    assert np.bincount(labels).max() == 10


@pytest.fixture
def rounds(monkeypatch):
    """For each round of the local search, the number of limits that it had."""
    limits, bid_round = [], search._bid_round

    def counted(state):
        limits.append(len(state.lower))
        return bid_round(state)

    monkeypatch.setattr(search, "_bid_round", counted)
    return limits


@pytest.mark.parametrize(("ending", "most"), [("counted", 200), ("late", 60), ("stopped", 0)])
def test_aims_that_cannot_be_met_take_few_rounds(rounds, ending, most):
    rng, progress = np.random.default_rng(0), Progress()
    demand, minutes = rng.uniform(1, 20, (2, 2000))
    constraints = capacity(demand, demand.sum() / 40 / 0.7)
    aims = (Limit("minutes", minutes, np.full(40, 0.97 * minutes.sum() / 40)),)
    if ending == "stopped":
        progress.stop()
    deadline = clock.now() - 1 if ending == "late" else None
    labels = rounded(constraints, 2000, 40, aims=aims, deadline=deadline, progress=progress)
    assert obeys(labels, constraints)
    assert rounds.count(2) <= most


@pytest.mark.parametrize(("upper", "lower"), [(30, 35), (60, 50)])
def test_a_lower_bound_that_no_trip_can_reach_is_refused_without_a_search(rounds, upper, lower):
    with pytest.raises(NoPlanError) as refusal:
        rounded(capacity(np.ones(40), upper, lower), 40, 8)
    assert refusal.value.proved
    assert not rounds


def test_stops_stay_in_their_likeliest_territory_when_there_is_room():
    roomy = rounded(capacity(np.ones(100), 100), 100, 5)
    assert (roomy == rounded(Constraints(), 100, 5)).all()


def random_rules(rng, n, k):
    demand, colour = rng.integers(0, 8, n), rng.integers(0, 3, n)
    size = np.maximum(demand.sum() / k * rng.uniform(1.0, 1.7, k), 1)
    lower = demand.sum() / k * rng.uniform(0.5, 1.2) if rng.random() < 0.4 else -np.inf
    extras = [
        Constraints(bans=(Ban("ban", rng.choice(n, 2, False), rng.random(k) < 0.6),)),
        Constraints(together=(Together("together", rng.choice(n, 2, False)),)),
        Constraints(apart=(Apart("apart", rng.choice(n, 2, False)),)),
        Constraints(distinct=(Distinct("distinct", colour, upper=2),)),
        Constraints(trip_rules=(TripRule("even", lambda stops: float(len(stops) % 2)),)),
    ]
    return sum((e for e in extras if rng.random() < 0.45), capacity(demand, size, lower))


@pytest.mark.parametrize("seed", range(40))
def test_small_jobs_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    constraints = random_rules(rng, 6, 3)
    if any(obeys(np.array(each), constraints) for each in itertools.product(range(3), repeat=6)):
        assert obeys(rounded(constraints, 6, 3, seed), constraints)
    else:
        with pytest.raises(NoPlanError) as refusal:
            rounded(constraints, 6, 3, seed)
        assert refusal.value.proved


@pytest.mark.parametrize("seed", range(3))
def test_rules_without_a_price_are_repaired_on_a_large_job(seed):
    rng = np.random.default_rng(seed)
    n, k = 600, 16
    bank, district = rng.integers(0, 2, n), rng.integers(0, 8, n)
    constraints = capacity(np.ones(n), 48) + Constraints(
        apart=tuple(Apart("apart", rng.choice(n, 3, False)) for _ in range(10)),
        together=(Together("together", np.flatnonzero(bank)[:2]),),
        distinct=(Distinct("districts", district, upper=5),),
        trip_rules=(TripRule("one bank", lambda stops: len(set(bank[stops])) - 1.0),),
    )
    assert obeys(rounded(constraints, n, k, seed), constraints)


ZONES = np.arange(12) % 3
ONE_ZONE = Constraints(distinct=(Distinct("zones", ZONES, upper=1),))


@pytest.mark.parametrize("size", [1e15, 1e25, 1e300])
def test_a_huge_bound_is_no_obstacle(size):
    constraints = capacity(np.ones(12), size, lower=-size) + ONE_ZONE
    assert obeys(rounded(constraints, 12, 3), constraints)


@pytest.mark.parametrize("unit", [1e-12, 1e18])
def test_the_unit_of_a_limit_changes_nothing(unit):
    labels = [rounded(capacity(np.full(12, u), 4.5 * u) + ONE_ZONE, 12, 3) for u in (1, unit)]
    assert labels[0].tolist() == labels[1].tolist()


@pytest.mark.parametrize(
    "constraints",
    [
        capacity(np.ones(12), np.inf, lower=1e25),
        capacity(np.ones(12), -1e25),
        Constraints(distinct=(Distinct("zones", ZONES, lower=1e25),)),
    ],
)
def test_a_huge_bound_that_no_trip_meets_is_proved_impossible(constraints):
    with pytest.raises(NoPlanError) as refusal:
        rounded(constraints, 12, 3)
    assert refusal.value.proved


@pytest.mark.parametrize("status", ["kModelError", "kSolveError", "kUnknown"])
def test_a_failure_of_the_solver_is_raised_and_proves_nothing(monkeypatch, status):
    failure = getattr(highspy.HighsModelStatus, status)
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda _: failure)
    with pytest.raises(SolverError, match="not known whether a plan exists"):
        rounded(ONE_ZONE, 12, 3)


def test_running_out_of_steps_proves_nothing(monkeypatch):
    """Two trips that are both exactly full: there is a plan, but it takes branching to find."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 100, (4, 30)).astype(float)
    weights[:, 0] += np.maximum(weights[:, 15:].sum(axis=1) - weights[:, :15].sum(axis=1), 0)
    weights[:, -1] += weights[:, :15].sum(axis=1) - weights[:, 15:].sum(axis=1)
    full = sum((capacity(row, [row.sum() / 2] * 2) for row in weights), Constraints())
    assert obeys(np.arange(30) // 15, full)
    packing = Packing(scores_for(rng.random((30, 2)), rng.random((2, 2))), full, np.arange(30), 2)
    monkeypatch.setattr("roundsman.assignment.rounding.repair._WORK", 0)
    assert round_exactly(packing, deadline=None) is None


@pytest.mark.parametrize(("n", "k"), [(6, 3), (90, 6)], ids=["exact", "ejection"])
def test_without_a_deadline_no_clock_is_read(monkeypatch, n, k):
    constraints = Constraints(distinct=(Distinct("zones", np.arange(n) % 3, upper=1),))
    limits, set_option = [], highspy.Highs.setOptionValue

    def record(highs, name, value):
        limits.extend([value] if name == "time_limit" else [])
        return set_option(highs, name, value)

    monkeypatch.setattr(highspy.Highs, "setOptionValue", record)
    monkeypatch.setattr("roundsman.assignment.rounding.packing.clock", None)
    assert obeys(rounded(constraints, n, k), constraints)
    assert limits == ([np.inf] if n == 6 else [])


def test_a_deadline_that_has_passed_proves_nothing():
    with pytest.raises(NoPlanError) as refusal:
        rounded(ONE_ZONE, 12, 3, deadline=clock.now() - 1)
    assert not refusal.value.proved


def test_an_empty_territory_takes_a_whole_address():
    points = np.array([[0.0, 0], [0, 0], [1, 0], [1, 0]])
    scores = scores_for(points, np.array([[0.5, 0], [9, 0]]))
    assert round_memberships(scores, 4, 2, Constraints(), points=points).tolist() == [0, 0, 1, 1]


def test_moves_reach_territories_that_are_no_stops_second_choice():
    """Four territories share the stops' first choices, and the room is in four others."""
    logs = np.random.default_rng(0).normal(size=(4000, 8)) - np.repeat([0, 9], 4)
    order = np.argsort(-logs, axis=1)
    ranked = np.take_along_axis(logs, order, axis=1)
    rules = Constraints((Limit("capacity", np.ones(4000), np.full(8, 520.0)),))
    labels = round_memberships(lambda top: (order[:, :top], ranked[:, :top]), 4000, 8, rules)
    assert np.bincount(labels).max() <= 520
