"""The times of consecutive visits, summarised so that two summaries join in constant time.

After Vidal et al. (2013). A visit that comes late is counted as starting when its window closes,
and the minutes that this turns the clock back add up to the lateness.
"""

from typing import NamedTuple

from roundsman._support.compiled import kernel_inline

NEVER = 1e15  # minutes: when a window without an end closes


class Span(NamedTuple):
    duration: float  # the least, with driving, service and waiting
    lateness: float
    earliest: float  # starting sooner only adds waiting
    latest: float  # starting later adds lateness


@kernel_inline
def then(first: Span, driving: float, second: Span) -> Span:
    """One after the other, with a drive of so many minutes between them."""
    elapsed = first.duration - first.lateness + driving
    opens, closes = second.earliest - elapsed, second.latest - elapsed
    waiting, late = max(opens - first.latest, 0.0), max(first.earliest - closes, 0.0)
    return Span(
        first.duration + driving + second.duration + waiting,
        first.lateness + second.lateness + late,
        min(max(opens, first.earliest), first.latest),
        max(min(closes, first.latest), first.earliest),
    )


@kernel_inline
def finish(span: Span) -> float:
    """The earliest time at which it can be over."""
    return span.earliest + span.duration - span.lateness
