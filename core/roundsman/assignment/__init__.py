"""The constrained E-step: prices for the limits, and rounding to whole stops."""
