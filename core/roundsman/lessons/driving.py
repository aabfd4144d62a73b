"""Forwarding."""

from roundsman.lessons import DAYS as DAYS
from roundsman.lessons import STEPS as STEPS
from roundsman.lessons import DrivingLesson as DrivingLesson
from roundsman.lessons import driving_lesson as driving_lesson
