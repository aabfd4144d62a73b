"""What looks like a limit in the user's files is in force, or waived by name, or asked about."""

from collections.abc import Iterator

from roundsman._support.phrases import listing
from roundsman.errors import Answer, Question
from roundsman.model.problem import Job
from roundsman.preparation.fleets import timed_columns

HOURS = "hours"  # waives every time of day at once


def open_questions(job: Job) -> Iterator[Question]:
    """One question for each limit that is neither in force nor waived."""
    stops, columns, waived = job.stops, job.stops.columns, job.settings.waive
    timed = [*filter(None, [columns.opens, columns.closes, columns.window])]
    timed += timed_columns(job.fleet.table)
    if timed and not job.travel.has_clock and HOURS not in waived:
        text = f"There are hours to keep in {listing(map(repr, timed))}. How fast do you drive?"
        yield Question((HOURS,), text, (Answer("Set a speed", "--speed 30", needs="speed"),))
    for name in stops.limit_columns:
        if name not in waived:
            yield Question((name,), f"{name!r} looks like a limit. Can the plan do without it?")
