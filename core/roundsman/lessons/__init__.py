"""Seven experiments on the real EM core, one module each. `roundsman.plots` draws their results."""

from roundsman.lessons.bound import bound_lesson
from roundsman.lessons.driving import driving_lesson
from roundsman.lessons.failures import failure_lesson
from roundsman.lessons.limit import limit_lesson
from roundsman.lessons.maxima import maxima_lesson
from roundsman.lessons.memberships import membership_lesson
from roundsman.lessons.price import price_lesson

__all__ = [
    "bound_lesson",
    "driving_lesson",
    "failure_lesson",
    "limit_lesson",
    "maxima_lesson",
    "membership_lesson",
    "price_lesson",
]
