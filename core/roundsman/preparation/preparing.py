"""Stops and settings to a `Problem`: defaults filled in, rules compiled, nonsense refused."""

from dataclasses import replace

from roundsman._support.progress import Progress
from roundsman.errors import InputError
from roundsman.model.learnt import Learnt
from roundsman.model.problem import Job
from roundsman.model.stops import Stops
from roundsman.model.travel import Travel
from roundsman.preparation import days, fleets
from roundsman.preparation.balance import balanced
from roundsman.preparation.one_day import one_day
from roundsman.preparation.preassignment import with_absences, with_kept_plan, with_zones
from roundsman.preparation.questions import ask
from roundsman.preparation.refusals import refuse_impossible
from roundsman.preparation.travel import make_travel, with_effort
from roundsman.preparation.usual import with_learnt
from roundsman.preparation.waivers import read_waivers
from roundsman.reading.positions import far_warning
from roundsman.reading.zones import read_zones
from roundsman.rules import Rulebook, read_rulebook
from roundsman.settings import Settings


def prepare(stops: Stops, settings: Settings, progress: Progress | None = None) -> Job:
    """The problem to solve. Raises `NoPlanError` if it is plainly impossible."""
    problem = describe(stops, settings, progress)
    refuse_impossible(problem)
    return problem


def rulebook_of(stops: Stops, settings: Settings) -> Rulebook:
    """The job's rules, each with its source, also when the rest of the job is at fault."""
    stops, settings = one_day(stops, settings)
    return read_rulebook(settings.rules, stops, fleets.make_fleet(stops, settings))


def describe(
    stops: Stops, settings: Settings, progress: Progress | None = None, travel: Travel | None = None
) -> Job:
    """The problem, possible or not: enough to judge a plan by.

    To try other limits on a job, pass its ``travel``. Its tables and roads are then not read again.
    """
    known = len(stops.notices)
    stops, settings = one_day(fleets.with_places(stops, settings, progress), settings)
    waived = read_waivers(stops, settings)
    depots, notices = fleets.make_depots(stops, settings)
    notices += stops.notices[known:]
    windows, depots = days.hours_in_force(stops, depots, waived)
    of_travel: list[str] = []
    if travel is None:
        travel, of_travel = make_travel(stops, depots, settings, progress or Progress())
    if settings.max_shift_minutes is not None and not travel.has_clock:
        raise InputError("A maximum shift needs a speed, to turn distance into time. Set one.")
    fleet, measures = fleets.fleet_in_force(stops, settings, depots, waived, travel.has_clock)
    notices += tuple(() if settings.fleet is None else settings.fleet.attrs.get("notices", ()))
    rulebook = read_rulebook(settings.rules, stops, fleet)
    travel, of_effort = with_effort(travel, rulebook, depots, settings)
    of_travel += of_effort
    notices += (
        *far_warning(stops.coordinates, stops.geographic, stops.ids, stops.row_lines[stops.rows]),
        *measures.notices,
        *fleets.disagreements(settings, fleet, measures.capacities),
        *days.unused_times(stops, settings, fleet, travel.has_clock),
    )
    if travel.has_clock:
        windows, depots = days.around_midnight(stops, windows, depots, fleet)
    collects = stops.pickup is not None and stops.pickup.any()
    from_file = settings.max_distance is None and stops.limits.route_limit is not None
    problem = Job(
        stops=stops,
        depots=depots,
        fleet=fleet,
        travel=travel,
        service=days.service_minutes(stops, settings, waived),
        windows=windows if travel.has_clock else None,
        pickup=stops.pickup if collects and stops.columns.pickup not in waived.of_stops else None,
        prizes=None if stops.columns.prize in waived.of_stops else stops.prize,
        leave_out=settings.leave_out,
        rules=measures.constraints(fleet, rulebook.constraints),
        contiguous=settings.contiguous,
        objective=settings.objective,
        stop_allowance=stops.limits.service_time if from_file else 0.0,
        notices=(*notices, *fleets.unused_depots(depots, fleet), *of_travel, *rulebook.notices),
        settings=settings,
    )
    questions, caveats = ask(problem, rulebook, measures, waived)
    problem = replace(problem, questions=questions, caveats=caveats)
    if any(settings.absent):
        problem = with_absences(problem, settings.absent)
    if settings.territories is not None and settings.territories > problem.fleet.total_trips:
        raise InputError(
            f"{settings.territories} territories are {settings.territories} trips, but the fleet "
            f"drives at most {problem.fleet.total_trips:.0f}. Add vehicles or allow more trips."
        )
    if settings.zones is not None:
        problem = with_zones(problem, read_zones(settings.zones, geographic=stops.geographic))
    if isinstance(settings.learnt, Learnt):
        problem = with_learnt(problem, settings.learnt)
    if settings.keep is not None:
        problem = with_kept_plan(problem, settings.keep)
    return problem if settings.balance is None else balanced(problem)
