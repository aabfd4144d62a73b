"""Forwarding."""

from roundsman.project.parts import Found as Found
from roundsman.project.parts import results_from_dict as results_from_dict
from roundsman.project.parts import results_to_dict as results_to_dict
