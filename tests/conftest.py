import sys

MAIN = sys.modules["__main__"]


def pytest_runtest_setup():
    """Streamlit's AppTest leaves its script as ``__main__``, which a spawned process would run."""
    sys.modules["__main__"] = MAIN
