"""The notebook on EM runs, and what its text says of the results is true."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.mixture.cases import worst_fall

NOTEBOOK = Path(__file__).parents[2] / "docs" / "em.ipynb"


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_notebook_runs_from_top_to_bottom():
    names = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            exec("".join(cell["source"]), names)
    kg, model, fair, minutes = (names[name] for name in ("kg", "model", "fair", "minutes"))
    assert (kg @ names["plain_q"]).max() > 700
    assert (kg @ names["priced_q"]).max() == pytest.approx(540, abs=0.01)
    np.testing.assert_allclose(model.means_, names["priced_means"], atol=1e-4)
    assert worst_fall(model.history_) < 1e-9
    assert max(model.loads_.max(), fair.loads_.max()) <= 540
    before, after = (np.bincount(each.labels_, minutes) for each in (model, fair))
    assert before.max() > 520 >= after.max() - 1e-9
    assert fair.history_[-1].prices[1, fair.means_[:, 1].argmax()] > 0
    assert not set(names["safe"].labels_[[3, 5]]) & set(names["safe"].labels_[[7, 8, 9, 160]])
    assert not names["rounder"].covariances_[:, 0, 1].any()
