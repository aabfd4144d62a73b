"""Forwarding."""

from roundsman.lessons import CAPACITIES as CAPACITIES
from roundsman.lessons import PriceLesson as PriceLesson
from roundsman.lessons import price_lesson as price_lesson
