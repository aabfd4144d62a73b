"""All that a user has made, its history, and its saving. Nothing here knows Streamlit."""
