"""Forwarding."""

from roundsman.routing.finding import compile_in_background as compile_in_background
from roundsman.routing.finding import compile_search as compile_search
