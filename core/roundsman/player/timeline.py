"""Which step of each run shows at each position of the slider."""

from collections.abc import Sequence

import numpy as np

from roundsman._support.arrays import IntArray

_OPENING = 20  # the first positions, where EM moves most, are never left out


def align(kinds: Sequence[Sequence[str]]) -> IntArray:
    """(positions, runs) step indices, given each run's kinds of step.

    A run that converges first waits on its last E-step, so that all are rounded together.
    """
    last_e = [max((i for i, kind in enumerate(run) if kind == "E"), default=0) for run in kinds]
    body = max(last_e) + 1
    tail = np.arange(1, max(len(run) - end for run, end in zip(kinds, last_e, strict=True)))
    columns = [
        np.concatenate([np.minimum(np.arange(body), end), np.minimum(end + tail, len(run) - 1)])
        for run, end in zip(kinds, last_e, strict=True)
    ]
    return np.column_stack(columns)


def thin(
    timeline: IntArray, kinds: Sequence[Sequence[str]], most: int, evenly: bool = False
) -> IntArray:
    """About ``most`` positions: the opening, the labelled steps, the end, and ever fewer between.

    An E-step stays with the M-step after it. ``evenly`` is for a run that moves as much at its
    end as at its start.
    """
    if len(timeline) <= most:
        return timeline
    at = np.column_stack([np.array(run)[timeline[:, i]] for i, run in enumerate(kinds)])
    arrives = np.diff(timeline, axis=0, prepend=-1) != 0
    labelled = np.flatnonzero((arrives & ~np.isin(at, ["E", "M"])).any(axis=1))
    expectations = np.flatnonzero((arrives & (at == "E")).any(axis=1))
    opening = min(_OPENING, most // 2)
    labelled = labelled[:: -(-len(labelled) // max(most // 6, 3)) or 1]
    later = expectations[expectations >= opening]
    pairs = max((most - opening - len(labelled)) // 2, 2)
    if len(later) > pairs:
        along = np.linspace(0, 1, pairs) ** (1 if evenly else 2)
        spacing = along * (len(later) - pairs) + np.arange(pairs)
        later = later[spacing.round().astype(np.int64)]
    end = np.arange(max(len(timeline) - 3, 0), len(timeline))
    kept = np.unique(np.concatenate([np.arange(opening + 1), labelled, later, later + 1, end]))
    return np.take(timeline, kept[kept < len(timeline)], axis=0)
