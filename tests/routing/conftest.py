import importlib
import pkgutil
import random

import numpy as np
import pytest

from roundsman import routing


@pytest.fixture
def interpreted(monkeypatch):
    """Turns the parts of the kernels back into Python, and a search into one that they can read."""

    draws = random.Random(0)

    def interpret(search):
        for found in pkgutil.walk_packages(routing.__path__, f"{routing.__name__}."):
            module = importlib.import_module(found.name)
            for name, value in vars(module).items():
                if name == "uniform":
                    monkeypatch.setattr(module, name, lambda state: draws.random())
                elif hasattr(value, "py_func"):
                    monkeypatch.setattr(module, name, value.py_func)
        fields = ("nodes", "trips", "vehicles", "penalties", "old_trips", "old_vehicles")
        fields += ("visits", "places", "tasks")
        return search._replace(**{name: getattr(search, name).view(np.recarray) for name in fields})

    return interpret
