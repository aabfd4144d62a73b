"""The search for the highest maximum: many starts, and then merges and splits.

A `Scout` races the candidates, on a sample of the rows and under no rule. It only proposes. The
model itself runs EM from the few that lead, and a run is kept if it ends higher. All effort is
counted in work, which is worked out from the problem's size, so no clock or thread has a say.
"""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.optimize import linear_sum_assignment

from roundsman._support.arrays import FloatArray
from roundsman._support.progress import Progress
from roundsman.mixture.history import Status, interruption, within_bound
from roundsman.mixture.models import Model
from roundsman.mixture.moves import N_WAYS, SPLIT_ITERATIONS, Move, propose
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.rivals import Leg, Rivals
from roundsman.mixture.runs import Run, better, run_from, standing
from roundsman.mixture.seeding import POOL, starting_mixture
from roundsman.mixture.starts import make_scout, many_starts

# Work is in units of about a nanosecond on one core. These are for the starts and for the moves.
_STARTING_WORK, _MOVING_WORK = 7e7, (1.8e8, 1e9)
_PASSES = 60  # over all the rows: what the moves may take, within the two bounds above
_LOOP_WORK = 4.5e5  # what Python takes for an iteration of any size
_STARTS, _MOVES = (4, 24), (4, 16)  # the fewest and the most in a race
_RACE = 15  # the iterations that a race takes, for each rival that enters
_TRIALS = 3  # runs of the model itself, from the starts or from one round of moves
_FEW_ROWS = 500
_ROWS_EACH = 4  # that a sample must have, for each component and feature
_MARGIN = 2e-4  # per row: a move that gains less has come back to the same maximum
_PRICED = 4  # times the work, for an iteration under limits or from a table of densities
_UNDONE = "That move led to nothing better, so it is undone."


def searched(model: Model, restart: int, progress: Progress) -> Run:
    """The run from the best of many starts, followed by each move that led higher."""
    search = _Search(model, restart, progress)
    size, (n_scouted, n_features) = model.options.n_components, search.scout.sample.points.shape
    # A sample that has only a few rows for each component would mislead.
    needed = _ROWS_EACH * size * (n_features + 1) if len(model.sample.points) > POOL else size + 1
    if size == 1 or not search.movable or n_scouted < needed:
        return run_from(model, starting_mixture(model, restart, progress), progress)
    return search.improved(search.opening())


def escaped(model: Model, run: Run, progress: Progress) -> Run:
    """The run, followed by the options' attempts to leave its maximum. One that fails is undone."""
    search, failed = _Search(model, 0, progress), set[tuple[int, ...]]()
    for _ in range(model.options.escapes):
        moves = [move for move in search.proposed(run, _MOVES[1]) if move.slots not in failed]
        # A pair that is split again often goes back to where it was, so that is not what is shown.
        chosen = [*[m for m in moves if len(m.slots) == 3][:1], *moves]
        trials: list[Run] = []
        for move in chosen:
            if move.slots not in failed and len(trials) < _TRIALS:
                if interruption(model.options, progress):
                    break
                trials.append(search.trial(run, move, staged=True))
                failed.add(move.slots)
        if not trials:
            break
        if better(run, best := reduce(better, trials), _MARGIN) is run:
            back = replace(run[-1], iteration=trials[0][-1].iteration)
            best = (*trials[0], back.labelled("undo", _UNDONE), back)
        else:
            failed.clear()
        run = within_bound((*run, *best))
    return run


def usual_stopping(points: FloatArray, n_components: int) -> dict[str, float]:
    """The options that stop EM in a search. It is the more patient, the less an iteration costs."""
    work = _iteration_work(len(points), n_components, points.shape[1], diagonal=False)
    tol, horizon = np.clip(work**1.5 / 1e11, 2e-6, 1e-3), np.clip(2e8 / work, 2, 20)
    return {"tol": float(tol), "horizon": float(horizon), "max_iter": 1000}


def _iteration_work(n_rows: int, n_components: int, n_features: int, diagonal: bool) -> float:
    """The arithmetic of one iteration of one mixture."""
    entries = n_features if diagonal else n_features * (n_features + 1) / 2
    return n_components * (n_rows * (3 + 0.27 * entries) + 1000 + 80 * n_features**2)


class _Search:
    """One search, with the work that it has left."""

    def __init__(self, model: Model, restart: int, progress: Progress) -> None:
        self.model, self.restart, self.progress = model, restart, progress
        self.scout, options = make_scout(model), model.options
        self.random = np.random.default_rng([options.seed, restart])
        shape = options.n_components, len(model.floor), self.scout.options.covariance.diagonal
        self.scouting_work = _iteration_work(len(self.scout.sample.points), *shape)
        self.running_work = _LOOP_WORK + _iteration_work(len(model.sample.points), *shape)
        self.running_work *= 1 if model.plain else _PRICED
        self.work = float(np.clip(_PASSES * self.running_work, *_MOVING_WORK))
        sample = model.sample
        pinned = sample.constraints.pinned(len(sample.points), sample.n_territories)
        placed = {*options.held_means, *pinned.tolist()}
        self.movable = [slot for slot in range(options.n_components) if slot not in placed]

    def opening(self) -> Run:
        """The best run from the starts.

        A model that the scout only resembles starts both in the usual way and where the search
        would end for the scout.
        """
        model, scout, progress = self.model, self.scout, self.progress
        if not model.plain:
            usual = starting_mixture(model, self.restart, progress)
            if model.options.held_means:
                return run_from(model, usual, progress)
            free = searched(scout.alone(), self.restart, progress)[-1].mixture
            run = run_from(model, self._adopted(_arranged(model, free)), progress)
            return better(run, run_from(model, usual, progress, _to_beat(run)), _MARGIN)
        most = np.clip(len(scout.sample.points) // 6, *_STARTS)  # few rows have few partitions
        n_starts = self._affordable(_STARTING_WORK, _STARTS[0], int(most))
        starts = many_starts(scout, [model.options.n_components], n_starts, self.random)
        leaders = scout.race(scout.adopted(starts), _legs(n_starts))
        runs = []
        for place, tag in enumerate(leaders.tags):
            # The history shows the climb from its start, where that costs little.
            cheap = self.running_work < 1.5 * _LOOP_WORK
            start = starts.member(tag) if cheap else leaders.member(place)
            runs.append(run_from(model, model.adopted(start), progress))
            self.work -= min(runs[-1][-1].iteration * self.running_work, self.work / 2)
            if not any(standing(runs[-1][-1])[0]):
                break
        return reduce(better, runs)

    def improved(self, run: Run) -> Run:
        """The run, followed by each move that leads higher, until none does or the work is done."""
        # The starts cover a few rows well. With more, a round that fails is drawn once again.
        many = self.model.plain and len(self.scout.sample.points) > _FEW_ROWS
        fruitless, patience = 0, 2 if many else 1
        while fruitless < patience and self._may_go_on(run):
            moved = set[int]()
            for move in self._promising(run):
                if moved.isdisjoint(move.slots) and self._may_go_on(run):
                    trial = self.trial(run, move)
                    converged = trial[-1].status is Status.CONVERGED
                    if converged and better(run, trial, _MARGIN) is trial:
                        earlier = run if self.model.options.keep_history else run[:-1]
                        run, moved = within_bound((*earlier, *trial)), {*moved, *move.slots}
            fruitless = 0 if moved else fruitless + 1
        return run

    def proposed(self, run: Run, most: int) -> list[Move]:
        size = self.model.options.n_components
        rows = len(self.scout.sample.points) * 2 // size
        splitting = _iteration_work(rows, 2 * N_WAYS * size, len(self.model.floor), False)
        self.work -= SPLIT_ITERATIONS * (_LOOP_WORK + splitting) + size * _LOOP_WORK
        if len(self.movable) < 2:
            return []
        return propose(self.scout, _gaussians(run), self.movable, most, self.random)

    def trial(self, run: Run, move: Move, staged: bool = False) -> Run:
        """The move as a labelled step, and EM from there until it converges or is hopeless.

        A model that may be ``staged`` begins its stages again, and goes through them all.
        """
        last, model = run[-1], self.model
        start = self._adopted(move.applied(_gaussians(run)))
        target = -np.inf if staged else _to_beat(run)
        left = model.options.max_iter - (0 if staged else last.iteration)
        first, *steps = run_from(model, start, self.progress, target, left)
        trial = (first.labelled("split", move.note), *steps)
        self.work -= trial[-1].iteration * self.running_work
        return tuple(replace(step, iteration=step.iteration + last.iteration) for step in trial)

    def _promising(self, run: Run) -> list[Move]:
        """The moves that gain at once or, if none does, those that come out ahead in a race."""
        n_moves = self._affordable(self.work / 3, *_MOVES)
        moves = self.proposed(run, max(n_moves, _MOVES[1] // 2))
        if not (self.model.plain and moves):
            return moves[:_TRIALS]
        mixture = _gaussians(run)
        if (sure := self._ahead(mixture, moves, [(2, len(moves))])) or self.work <= 0:
            return sure
        return self._ahead(mixture, moves[:n_moves], _legs(n_moves))

    def _ahead(self, mixture: Mixture, moves: list[Move], legs: list[Leg]) -> list[Move]:
        """The moves that end these legs above where the mixture itself climbs, the best first."""
        scout, racing = self.scout, len(moves)
        for iterations, kept in legs:
            self.work -= iterations * (_LOOP_WORK + racing * self.scouting_work)
            racing = min(racing, kept)
        field = scout.race(scout.adopted(Rivals.of([m.applied(mixture) for m in moves])), legs)
        collapsed, merits = scout.judged(field)
        sunk, merit = scout.judged(scout.climb(Rivals.of([mixture]), min(legs[-1][0], 6)))
        higher = (collapsed == sunk) & (merits > merit + _MARGIN * scout.total_weight)
        return [moves[tag] for tag in field.tags[higher | (collapsed < sunk)]]

    def _adopted(self, gaussians: Mixture) -> Mixture:
        """A start for the model, in the form that the user's updates give it."""
        mixture = self.model.adopted(gaussians)
        for update in self.model.options.updates:
            mixture = self.model.updated(mixture, *update)
        return mixture

    def _affordable(self, work: float, fewest: int, most: int) -> int:
        """How many rivals can race for this much work."""
        return int(np.clip(work / (_RACE * self.scouting_work), fewest, most))

    def _may_go_on(self, run: Run) -> bool:
        last, options = run[-1], self.model.options
        within = last.status is Status.CONVERGED and last.iteration < options.max_iter
        return within and self.work > 0 and not interruption(options, self.progress)


def _to_beat(run: Run) -> float:
    """The F below which no other run can be the better."""
    shortcomings, objective = standing(run[-1])
    return -np.inf if any(shortcomings) else objective


def _legs(n_rivals: int) -> list[Leg]:
    """The field is halved after each leg, and the later legs are longer."""
    return [(6, max(n_rivals // 2, 2)), (8, max(n_rivals // 4, 2)), (16, _TRIALS)]


def _gaussians(run: Run) -> Mixture:
    """Where the run ends, as plain Gaussians."""
    mixture = run[-1].mixture.without_noise()
    return Mixture(mixture.weights, mixture.means, mixture.covariances)


def _arranged(model: Model, mixture: Mixture) -> Mixture:
    """The components in the order that best suits the bans and the capacities."""
    size, rules = len(mixture.weights), model.sample.constraints
    if not rules.names_vehicles:
        return mixture
    free = replace(model.free_sample, n_territories=size)
    labels = free.rank(mixture.components(), np.empty((0, size)), top=1).territories[:, 0]
    misplaced = np.zeros((size, size))  # about how many rows would have to leave
    for ban in rules.bans:
        banned = np.outer(np.bincount(labels[ban.stops], minlength=size), ~ban.allowed[:size])
        misplaced += len(labels) * banned
    for limit in rules.limits:
        excess = np.bincount(labels, limit.values, size)[:, None] - limit.upper[:size]
        misplaced += np.maximum(excess, 0) / (np.abs(limit.values).mean() or 1.0)
    order = np.argsort(linear_sum_assignment(misplaced)[1])
    return Mixture(mixture.weights[order], mixture.means[order], mixture.covariances[order])
