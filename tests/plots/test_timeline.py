from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.plots.timeline import day_spans, timeline_figure, windows_figure
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings

# On a line, 10, 20 and 30 minutes from the depot.
STOPS = Stops.from_arrays([(10, 0), (20, 0), (30, 0)])
WINDOWS = np.array([[[480, 490]], [[540, 600]], [[-np.inf, np.inf]]])


def day(speed=60.0, **vehicle):
    settings = Settings(vehicles=1, trips=2, depot=(0, 0), speed=speed, service_minutes=5)
    problem = describe(STOPS, settings)
    if speed:
        problem = replace(problem, windows=WINDOWS).with_vehicles(reload_minutes=15, **vehicle)
    return judge(problem, [Route(0, np.array([0, 1])), Route(0, np.array([2]))])


def minutes(spans, activity):
    return sum(span.end - span.start for span in spans if span.activity == activity)


@pytest.mark.parametrize("end", [0, None])
@pytest.mark.parametrize("break_from", [495, 545, 565, 590])
def test_the_spans_fill_the_day_exactly(end, break_from):
    plan = day(end=end, break_minutes=20, break_from=break_from, break_until=break_from + 20)
    assert plan.legal
    spans = day_spans(plan, 1)
    assert all(first.end == pytest.approx(then.start) for first, then in pairwise(spans))
    assert spans[-1].end - spans[0].start == pytest.approx(plan.minutes)
    assert minutes(spans, "Driving") == pytest.approx(plan.distance)
    assert [minutes(spans, each) for each in ("Service", "Reloading")] == [15, 15]
    rests = any(trip.schedule.break_start is not None for trip in plan.trips)
    assert minutes(spans, "Break") == 20 * rests
    bars = [bar for bar in windows_figure(plan, 1).data if bar.name != "Window"]
    assert sum(sum(bar.x) for bar in bars) == pytest.approx(plan.minutes)


def test_a_break_by_the_road_splits_its_leg():
    plan = day(break_minutes=20, break_from=600, break_until=600)
    assert plan.legal
    spans = day_spans(plan, 1)
    at = next(place for place, span in enumerate(spans) if span.by_the_road)
    assert [span.activity for span in spans[at - 1 : at + 2]] == ["Driving", "Break", "Driving"]
    assert all(first.end == pytest.approx(then.start) for first, then in pairwise(spans))
    assert minutes(spans, "Driving") == pytest.approx(plan.distance)


def test_each_service_starts_in_its_rows_window():
    bars = {bar.name: bar for bar in windows_figure(day(), 1).data}
    starts = dict(zip(bars["Service"].y, bars["Service"].base, strict=True))
    window = bars["Window"]
    assert len(window.y) == 2
    for row, opens, length in zip(window.y, window.base, window.x, strict=True):
        assert opens <= starts[row] <= opens + length
    assert sum(bars["Waiting"].x) == pytest.approx(35)


def test_a_timeline_needs_a_clock():
    with pytest.raises(InputError, match="speed"):
        timeline_figure(day(speed=None))
