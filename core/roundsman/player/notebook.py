"""The player as a notebook shows it."""

import html
from dataclasses import dataclass, field
from pathlib import Path

from roundsman._support.phrases import count
from roundsman.drawing import fits
from roundsman.planning.plan import Plan
from roundsman.player.assets import page_text, run_page_bytes
from roundsman.player.payload import Options, build_payload
from roundsman.player.steps import Run
from roundsman.player.wording import OF_A_TABLE

_MOST_COLUMNS = 32  # each step carries the covariance of every two, for every component


@dataclass(frozen=True)
class Player:
    """A run of EM as one page that needs no network. It shows as the last value of a cell."""

    page: str = field(repr=False)
    height: int

    def save(self, path: str | Path) -> None:
        """Write the page to a file, which any browser plays.

        Args:
            path: Such as ``"run.html"``. A file of that name is replaced.
        """
        Path(path).expanduser().write_bytes(self.page.encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and keys apart from the notebook and other players."""
        return (
            f'<iframe title="EM player" width="100%" height="{self.height:.0f}" style="border: 0" '
            f'sandbox="allow-scripts allow-popups" srcdoc="{html.escape(self.page)}"></iframe>'
        )


def player(
    fitted: Plan | fits.Fitted, *, features: fits.Features = None, height: int = 660
) -> Player:
    """EM step by step, in a notebook. ``player(fitted).save("run.html")`` writes it as one file.

    Args:
        fitted: What `roundsman.solve` gives, or a fitted estimator.
        features: The columns of an estimator's ``X`` to offer as axes, by name or by position from
            0. By default they are the 32 that best separate the components, and the best two show.
        height: In a notebook, in pixels.
    """
    if isinstance(fitted, Plan):
        page = run_page_bytes(fitted.problem, fits.territories_of(fitted, features), fitted)
        return Player(page.decode(), height)
    history, columns = fits.history_of(fitted), fits.chosen_columns(fitted, features, _MOST_COLUMNS)
    (n_rows, n_columns), options = history.points.shape, history[0].model.options
    some = f"{len(columns)} of " if len(columns) < n_columns else ""
    about = f"{count(n_rows, 'row')}, {some}{count(n_columns, 'column')}, "
    about += count(options.n_components, "component")
    about += "" if options.keep_history else ". With keep_history=False, only the ends were kept"
    looks = Options(columns=tuple(columns))
    payload = build_payload([Run(history)], feature_names=list(columns.values()), options=looks)
    return Player(page_text(payload, type(fitted).__name__, about, OF_A_TABLE), height)
