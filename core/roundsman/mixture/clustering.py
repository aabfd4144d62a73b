"""Forwarding."""

from roundsman.mixture.fitting import cluster as cluster
from roundsman.mixture.fitting import labelled_step as labelled_step
from roundsman.mixture.fitting import resume as resume
