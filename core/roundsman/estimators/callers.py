"""Whether scikit-learn stands between the user and `fit`, and may have changed the rows.

It tells an estimator nothing of that. A fold is just an array, in which position 0 is another row
than the user's, and a scaler drops a DataFrame's index. So the only evidence is who is calling.
"""

import traceback
from typing import Literal

Caller = Literal["user", "pipeline", "resampler"]

_OWN_WRAPPERS = ("sklearn.base", "sklearn.utils")
_KEEP_THE_ROWS = ("sklearn.pipeline", "sklearn.compose")


def caller() -> Caller:
    """``pipeline`` keeps the rows in their order; anything else of scikit-learn's may not."""
    modules = {frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)}
    between = [m for m in modules if m.startswith("sklearn.") and not m.startswith(_OWN_WRAPPERS)]
    if not between:
        return "user"
    return "pipeline" if all(m.startswith(_KEEP_THE_ROWS) for m in between) else "resampler"
