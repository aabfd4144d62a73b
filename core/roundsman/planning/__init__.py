"""From a problem to a plan that the checker has passed."""
