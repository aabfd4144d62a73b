"""The models that can be compared: what each is called, and the settings that select it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.settings import Settings

# "gmm" has whichever shape the settings give it. "textbook" and "compact" set one.
Contender = Literal["gmm", "textbook", "compact", "kmeans", "tours"]
Pair = tuple[Contender, Contender]

USUAL_PAIR: Pair = ("gmm", "kmeans")
MODELS: tuple[Contender, ...] = (*USUAL_PAIR, "tours")


class _About(NamedTuple):
    title: str
    name: str  # inside a sentence
    fields: dict[str, Any]  # of `Settings`


_ABOUT: dict[Contender, _About] = {
    "gmm": _About("Gaussian mixture", "the Gaussian mixture", {"model": "gmm"}),
    "textbook": _About(
        "Textbook mixture", "the textbook mixture", {"model": "gmm", "shape": "free"}
    ),
    "compact": _About(
        "Compact mixture", "the compact mixture", {"model": "gmm", "shape": "compact"}
    ),
    "kmeans": _About("K-means", "K-means", {"model": "kmeans"}),
    "tours": _About("Mixture of tours", "the mixture of tours", {"model": "tours"}),
}
TITLES = {model: about.title for model, about in _ABOUT.items()}
NAMES = {model: about.name for model, about in _ABOUT.items()}


def settings_for(model: Contender, settings: Settings) -> Settings:
    """With one start, since the best run of each model would have a start of its own."""
    return replace(settings, restarts=1, **_ABOUT[model].fields)


def checked(models: Sequence[Contender]) -> tuple[Contender, ...]:
    """The models, each once. The first two are set against each other."""
    different = tuple(dict.fromkeys(models))
    if len(different) < 2 or not set(different) <= _ABOUT.keys():
        choices = listing(map(repr, _ABOUT))
        raise InputError(f"Compare two or more of the models {choices}, not {models!r}.")
    return different
