"""Compare: one model against another, against other values of K, and against kernels."""

from roundsman.dashboard import widgets
from roundsman.dashboard.compare import subjects, views

VIEWS = {
    "Side by side": views.side_by_side,
    "Several seeds": views.several_seeds,
    "Choose K": views.choose_k,
    "Density": views.density,
}

widgets.heading("Compare", "Every model from the same start, under the same limits.")
subject = subjects.choose()
if subject is not None:
    widgets.tabs(VIEWS, subject, key="view", bind="query-params")
