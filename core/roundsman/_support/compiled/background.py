"""Forwarding."""

from roundsman._support.compiled.caching import call_in_background as call_in_background
