"""Forwarding."""

from roundsman.lessons import MembershipLesson as MembershipLesson
from roundsman.lessons import membership_lesson as membership_lesson
