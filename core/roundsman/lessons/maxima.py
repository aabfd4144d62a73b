"""Forwarding."""

from roundsman.lessons import MOST_STARTS as MOST_STARTS
from roundsman.lessons import SAME_PEAK as SAME_PEAK
from roundsman.lessons import MaximaLesson as MaximaLesson
from roundsman.lessons import maxima_lesson as maxima_lesson
from roundsman.lessons import replay as replay
