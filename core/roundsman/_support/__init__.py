"""Plumbing that knows nothing of deliveries."""
