"""The Streamlit front end. `serving` starts it; ``app.py`` and ``pages/`` draw it."""
