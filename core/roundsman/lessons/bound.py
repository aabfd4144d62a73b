"""Forwarding."""

from roundsman.lessons import ROAD as ROAD
from roundsman.lessons import BoundLesson as BoundLesson
from roundsman.lessons import bound_lesson as bound_lesson
from roundsman.lessons import road_mixture as road_mixture
