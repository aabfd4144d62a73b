"""From a job to its territories."""

from roundsman.territories.inputs import feature_points, fit_options_for, stop_weights

__all__ = ["feature_points", "fit_options_for", "stop_weights"]
