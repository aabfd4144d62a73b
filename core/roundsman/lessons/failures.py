"""Forwarding."""

from roundsman.lessons import Case as Case
from roundsman.lessons import FailureLesson as FailureLesson
from roundsman.lessons import failure_lesson as failure_lesson
