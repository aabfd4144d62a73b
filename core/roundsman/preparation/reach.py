"""Forwarding."""

from roundsman.model.constraints import BREAK as BREAK
from roundsman.model.constraints import CLOSED_LEGS as CLOSED_LEGS
from roundsman.model.constraints import DAYS_DISTANCE as DAYS_DISTANCE
from roundsman.model.constraints import HOURS as HOURS
from roundsman.model.constraints import MAX_DISTANCE as MAX_DISTANCE
from roundsman.model.constraints import SHIFT as SHIFT
from roundsman.model.constraints import WINDOWS as WINDOWS
from roundsman.preparation.refusals import obstacles as obstacles
