"""Forwarding."""

from roundsman.planning.flow import FITTING_SHARE as FITTING_SHARE
from roundsman.planning.flow import budget_seconds as budget_seconds
from roundsman.territories.inputs import fit_options as fit_options
