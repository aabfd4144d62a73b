"""Forwarding."""

from roundsman.reading.plan_layout import DRAWING as DRAWING
from roundsman.reading.plan_layout import PLANAR as PLANAR
