"""Forwarding."""

from roundsman.advice.editing import carrying_over as carrying_over
from roundsman.advice.editing import fitted_means as fitted_means
