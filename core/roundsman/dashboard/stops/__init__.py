"""The Stops page."""
