"""The Streamlit front end. `serve` starts it; ``app.py`` and ``pages/`` draw it."""

from roundsman.dashboard.serving import serve

__all__ = ["serve"]
