"""Colours, text and ellipses that every figure and the player share.

Neighbouring territories get colours that differ, also for colour-blind eyes.
"""

import html
from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.mixture.history import History

# Mid-tones that show on white and on near-black. Any two of the first eight are far apart by
# `differences`, so up to eight territories can take them in order whoever their neighbours are.
PALETTE = (
    "#2f7feb",
    "#e68425",
    "#178a6d",
    "#d681b7",
    "#69d0ff",
    "#e8c040",
    "#7a48a8",
    "#d44624",
    "#93c47d",
    "#ac2e78",
    "#8e7041",
    "#759b9a",
)
ALWAYS_DISTINCT = 8

# Linear RGB as it is seen with full colour vision, without L cones and without M cones
# (Machado, Oliveira and Fernandes, 2009).
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
# Ottosson's Oklab, in which distance follows perceived difference.
_TO_CONES = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
_TO_OKLAB = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])
_CONFUSED_WITHIN = 0.07  # in Oklab

ACCENT = PALETTE[0]
MUTED = "#8792a2"
ALERT = "#e5484d"
INK = "#1c2430"
MODEL_COLOURS = {"gmm": PALETTE[0], "kmeans": PALETTE[1]}
_STOPS_TO_FIND_BORDERS = 20_000
_colours: WeakKeyDictionary[History, list[str]] = WeakKeyDictionary()


def channels(colours: Sequence[str]) -> FloatArray:
    """``#rrggbb`` colours as (K, 3) numbers from 0 to 255."""
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], dtype=np.float64)


@cache
def differences() -> FloatArray:
    """How far apart each two colours of the palette are, for whoever tells them apart worst."""
    linear = (channels(PALETTE) / 255) ** 2.2
    seen = np.clip(linear @ _VISIONS.transpose(0, 2, 1), 0, 1)
    lab = np.cbrt(seen @ _TO_CONES.T) @ _TO_OKLAB.T
    return np.asarray(np.linalg.norm(lab[:, :, None] - lab[:, None], axis=-1).min(axis=0))


def colour_neighbours_apart(choices: IntArray, n_territories: int) -> list[str]:
    """A colour per territory, given each stop's (N, top) likeliest territories.

    Two territories are neighbours as far as stops have one as their first choice and the other as
    their next. Those with the longest borders choose first. No colour repeats while the palette
    lasts.
    """
    if n_territories <= ALWAYS_DISTINCT:
        return list(PALETTE[:n_territories])
    borders = _borders(choices, n_territories)
    alike = np.exp(-differences() / _CONFUSED_WITHIN)
    chosen, uses = np.full(n_territories, -1), np.zeros(len(PALETTE))
    lasts = n_territories <= len(PALETTE)
    reuse_cost = 1e9 if lasts else 0.3 / n_territories
    preference = 0.01 * np.arange(len(PALETTE)) if lasts else 0.0
    for territory in np.argsort(-borders.sum(axis=1), kind="stable"):
        span = slice(*borders.indptr[territory : territory + 2])
        beside, lengths = chosen[borders.indices[span]], borders.data[span]
        clash = lengths[beside >= 0] @ alike[beside[beside >= 0]] / max(lengths.sum(), 1e-9)
        chosen[territory] = np.argmin(clash + reuse_cost * uses + preference)
        uses[chosen[territory]] += 1
    return [PALETTE[index] for index in chosen]


def _borders(choices: IntArray, n_territories: int) -> sparse.csr_array:
    first = np.repeat(choices[:, 0], choices.shape[1] - 1)
    weights = np.tile(0.2 ** np.arange(choices.shape[1] - 1), len(choices))
    shape = (n_territories, n_territories)
    other = choices[:, 1:].ravel()
    counts = sparse.csr_array((weights * (first != other), (first, other)), shape=shape)
    return sparse.csr_array((counts + counts.T).sqrt())


def territory_colours(history: History) -> list[str]:
    """One colour per territory, for every step. Those that end as neighbours look unalike.

    The last E-step decides, so routing changes none.
    """
    if history not in _colours:
        last = max((index for index, step in enumerate(history) if step.kind == "E"), default=0)
        n_stops = len(history.points)
        rows = np.arange(0, n_stops, max(1, n_stops // _STOPS_TO_FIND_BORDERS))
        choices, _ = history.log_memberships(last, 3, rows)
        _colours[history] = colour_neighbours_apart(choices, len(history[0].counts))
    return _colours[history]


def blend(territories: IntArray, shares: FloatArray, colours: list[str]) -> list[str]:
    """Each stop's colour: those of its (N, top) territories, mixed by their shares."""
    weights = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    mixed = np.einsum("nt,ntc->nc", weights, channels(colours)[territories]).round().astype(int)
    return [f"#{code:06x}" for code in mixed @ (1 << 16, 1 << 8, 1)]


def translucent(colour: str, alpha: float) -> str:
    red, green, blue = channels([colour])[0].astype(int)
    return f"rgba({red},{green},{blue},{alpha})"


def text(value: object) -> str:
    """A user's text for a title or hover label, where Plotly would otherwise read markup."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def ellipse(mean: FloatArray, covariance: FloatArray, sigmas: float = 2.0) -> FloatArray:
    """(65, 2) points at Mahalanobis distance ``sigmas``. They enclose 1 − exp(−sigmas² / 2)."""
    variances, axes = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(mean + sigmas * (circle * np.sqrt(np.maximum(variances, 0))) @ axes.T)
