import pytest

from roundsman.mixture import selection


@pytest.fixture
def one_fold(monkeypatch):
    """Hold out one fifth, as for a large job, in tests that do not judge a held-out score."""
    monkeypatch.setattr(selection, "_ONE_FOLD_FROM", 0)
