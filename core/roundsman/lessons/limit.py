"""Forwarding."""

from roundsman.lessons import SIGMAS as SIGMAS
from roundsman.lessons import LimitLesson as LimitLesson
from roundsman.lessons import limit_lesson as limit_lesson
