"""Simulated annealing by ruin and recreate. `annealer` drives the compiled loop from Python."""
