"""Solutions to start the search from."""
