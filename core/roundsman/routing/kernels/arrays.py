"""The arrays that the compiled search works on, and the legs between their nodes.

Nodes 0 to n − 1 are stops. Node n + t is the depot as trip t sees it, and closes that trip's ring
of ``next`` and ``previous`` links. A trip without stops is a free slot.

Between moves every stop is on some trip or left out, and bans and bundles hold. The other limits
may be broken for a penalty, which rises for as long as they are. Only legal plans count as results.

A `DaySearch` adds what a working day has. Each of its slots is on its vehicle's list, in driving
order. The kernels are compiled apart for it, so a plain `Search` pays nothing for ``has_day``.
There a depot's node stands for two places: its trip's origin and its destination.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels import primitives
from roundsman.routing.kernels.primitives import NarrowArray, Record, Records, distance, layout
from roundsman.routing.kernels.segments import SEGMENT, TIMES

LIFTED = -1  # the trip of a stop that is out of the plan during a move, or left out
NOWHERE = -1
# Past the capacity; a distance, or a plain shift; any rule; a window or the hours
OVERLOAD, OVERRUN, BREACH, TIME_WARP = range(4)

NODE = layout(
    primitives.PLACE,
    leg=np.float64,  # to the next node
    next=np.uint32,
    previous=np.uint32,
    trip=np.int32,
    rank=np.int32,  # this and the next two are its `head`, as of the trip's last summary
    reached=np.float64,
    delivered=np.float64,
    demand=np.float64,
    outward=np.float64,  # straight from the nearest depot
    old_leg=np.float64,  # the old_ fields undo a move
    old_next=np.uint32,
    old_previous=np.uint32,
    old_trip=np.int32,
    best_next=np.uint32,  # in the best legal plan
    home=np.int32,  # its territory, or −1
    lock=np.int32,  # the number of the vehicle that it should stay on, or −1
    access=np.int32,  # its row in Search.allowed
    mate=np.uint32,  # the next in its ring of stops that ride together
    key=np.int64,  # random; a trip's signature is the XOR of its stops' keys
    noted=np.bool_,  # changed by this move
    stale=np.bool_,  # changed since the best plan
    asked=np.uint32,  # the last laden insertion that looked at the place after it, modulo 2³²
    hauled=np.float64,  # also of its `head`; last, because only one objective reads it
)

TRIP = layout(
    SEGMENT,
    vehicle=np.int32,
    capacity=np.float64,  # its vehicle's, at hand for the most frequent question
    straying=np.float64,  # what its stops pay for not being at home
    breach=np.float64,  # how badly it breaks the rules
    quote=np.float64,  # its breach with the stop of insertion number `quoted` added
    quoted=np.int64,
    asked=np.int64,  # the last insertion that looked at it
    ruined=np.int64,  # the last iteration that lifted a string from it
    signature=np.int64,
    judged=np.int64,  # the signature that `verdict` is for
    verdict=np.float64,  # the breach of Python rules
    clashes=np.float64,  # the breach of apart and distinct
    best_vehicle=np.int32,
    owner=np.int32,  # the vehicle that it pays to keep, or −1
    territory=np.int32,
    least_stops=np.int32,  # it pays for being driven with fewer
    needed=np.bool_,  # pays for being empty
    noted=np.bool_,
    summarised=np.bool_,  # its nodes' heads are up to date
)

VEHICLE = layout(
    # Its limits and costs
    capacity=np.float64,
    max_length=np.float64,  # of a trip, as a distance
    stretch=np.float64,  # the distance in a unit of length; 0 if it is read from Search.meter
    allowance=np.float64,  # per stop, towards max_length
    max_shift=np.float64,  # over all its trips, as a distance
    service=np.float64,  # per stop, towards max_shift
    max_trips=np.int32,
    column=np.int32,  # in Search.allowed and Search.upper
    length_cost=np.float64,
    # What it drives
    length=np.float64,  # over all its trips
    stops=np.int32,
    trips=np.int32,
    number=np.int32,  # in the whole fleet
    last_twin=np.int32,  # the vehicles from this one to that differ in nothing
    needed=np.bool_,
    noted=np.bool_,
    # The rest matters only in a working day.
    settled=np.bool_,  # its trips' ends, its times and its nodes' times are up to date
    first=np.int32,  # slot, or NOWHERE
    start=np.int32,  # depots
    end=np.int32,  # NOWHERE if the day ends at the last stop
    duration=np.float64,
    time_warp=np.float64,
    work=np.float64,  # driving and service; only counted if it is to be even
    distance=np.float64,  # by the meter, if there is one
    overrun=np.float64,  # by the meter: of all its trips, and of its day
    waiting=np.float64,  # its stops'; only counted if that is the objective
    opens=np.float64,  # when it may leave its start, or reload there
    closes=np.float64,
    end_opens=np.float64,  # when its day may end
    end_closes=np.float64,
    max_minutes=np.float64,
    longest_day=np.float64,  # the minutes that all of those leave it
    reload_minutes=np.float64,
    break_minutes=np.float64,
    break_from=np.float64,
    break_until=np.float64,
    fixed_cost=np.float64,
    minute_cost=np.float64,
)

# What a day adds to a node
VISIT = layout(
    head=TIMES,  # of its vehicle's day up to and with it
    tail=TIMES,  # and from it on; for a depot, from the end of its trip
    service=np.float64,
    opens=np.float64,  # its first window
    closes=np.float64,  # its last
    asked=np.int64,  # the last insertion that looked at the place after it
    prompt=np.int64,  # the stops from it on that any delay would hold up, for `waiting`
    alone=np.float64,  # the least that a trip to it alone can cost
    prize=np.float64,  # UNLIMITED if it must be served
    pickup=np.float64,
    collected=np.float64,  # on its trip, up to and with it
    peak_before=np.float64,  # the most aboard on its trip until it is left
    peak_after=np.float64,  # and from then on
    left_out=np.bool_,  # left out of the plan, and not waiting for a place
)

DAY_TRIP = layout(
    TRIP,
    length_cost=np.float64,  # its vehicle's
    distance=np.float64,  # by the meter, as of when its vehicle was settled
    surplus=np.float64,  # by how much pick-ups lift its peak above its load
    origin=np.int32,  # places
    destination=np.int32,  # NOWHERE if it ends at its last stop
    following=np.int32,  # its vehicle's next slot, or NOWHERE
    preceding=np.int32,  # as of the vehicle's last timetable
    best_following=np.int32,
)

# A visit of a day that is written out in order
TASK = layout(
    driving=np.float64,
    service=np.float64,
    opens=np.float64,
    closes=np.float64,
    node=np.int64,
    left=np.float64,  # when the drive to it began, as the day was last timed for `waiting`
    early=np.bool_,  # and whether it had yet to open
)

PENALTY = layout(
    value=np.float64,  # per unit of excess
    least=np.float64,
    most=np.float64,
    broken=np.int64,  # trips and vehicles that are over this kind of limit
)

VERDICT = layout(signature=np.int64, breach=np.float64)

STATE = layout(
    seed=np.uint64,
    metric=np.int64,
    stops=np.int64,
    # What kind of instance it is
    minimise_load_distance=np.bool_,
    minimise_longest=np.bool_,
    minimise_waiting=np.bool_,
    directed=np.bool_,  # a trip costs differently when driven backwards
    one_way=np.bool_,  # because its legs differ from the ways back
    coupled=np.bool_,  # it matters which vehicle drives a trip; otherwise vehicle t drives trip t
    tidy=np.bool_,  # stops may pay for straying
    by_vehicle=np.bool_,  # from their usual vehicles, and not from their territories
    has_rules=np.bool_,  # trips may have a breach
    limits_length=np.bool_,  # the length of a trip or of a vehicle's day has a limit or a target
    bundled=np.bool_,
    timed=np.bool_,  # times can make a plan illegal or dear
    may_wait=np.bool_,  # for a window, a depot or a break
    gapped=np.bool_,  # some stop has several windows
    collects=np.bool_,  # some stop has a pick-up
    leaves_out=np.bool_,  # some stop may be left out
    even=np.bool_,  # the vehicles should work equally long
    # Costs
    length_cost=np.float64,
    spacing=np.float64,  # the mean distance to a tenth neighbour
    mean_demand=np.float64,
    big_m=np.float64,  # more than any one stop's move can save
    idle_cost=np.float64,  # of a trip or a vehicle that is needed
    extra_trip_cost=np.float64,
    handover_cost=np.float64,
    closed=np.float64,  # the length that stands for a closed leg
    target=np.float64,  # for the objective "longest", vehicles pay for their distance above this
    pace=np.float64,  # minutes per unit of distance, unless there is a table of times
    typical_minutes=np.float64,
    typical_distance=np.float64,
    forfeit=np.float64,  # the prize of a stop that may be left out only if it does not fit
    even_band=np.float64,  # even work lies within this share of the mean
    mean_work=np.float64,
    uneven_penalty=np.float64,  # per minute by which one's work strays from the band around that
    # The mix of moves
    mean_lifted=np.float64,
    longest_string=np.float64,
    near=np.int64,  # neighbours beside which a stop may go
    always_asked=np.int64,  # of them, however far off they are
    rewiring_share=np.float64,
    vehicle_share=np.float64,
    cross_share=np.float64,  # of the pairs of cuts in two trips swap stretches, and not tails
    longest_crossing=np.float64,  # in spacings; a swap that starts with more seldom pays
    clearing_share=np.float64,  # of a day's ruins lift a whole trip
    turning_share=np.float64,  # of the moves of whole trips drive one backwards
    refit_share=np.float64,  # of the reassignments that do not pay at once go on to a ruin
    mean_bonus=np.float64,
    # The annealing schedule
    temperature=np.float64,
    rise=np.float64,  # the factors by which penalties change
    fall=np.float64,
    tolerated=np.float64,  # a penalty rises while more trips than this break its limit
    repairing=np.bool_,
    iteration=np.int64,
    until=np.int64,
    # The move under way
    threshold=np.float64,  # it is accepted if it costs less than this
    awaiting=np.bool_,  # for Python to judge its trips
    leeway=np.float64,  # the overload that a swap of tails may leave for a ruin to clear
    centre=np.int64,  # the stop that it is made around
    wide=np.bool_,  # it also looks at trips that are not nearby
    bonus=np.float64,  # a stop is served if that costs less than its prize plus this
    venturing=np.bool_,  # the first stop that it called back is served, whatever that costs
    reassigned=np.bool_,  # it began by giving a trip to another vehicle
    forgone=np.float64,  # the prizes that it has lost, with the forfeits
    forfeits=np.int64,
    lifted=np.int64,
    noted_nodes=np.int64,
    noted_trips=np.int64,
    noted_vehicles=np.int64,
    insertions=np.int64,
    # The plan
    driven=np.int64,
    spare=np.int64,  # where to start looking for a free slot
    length=np.float64,
    cost=np.float64,  # by the objective, without prizes
    prizes_lost=np.float64,
    straying=np.float64,  # with what idle vehicles and extra trips pay
    stale_nodes=np.int64,
    ceiling=np.float64,  # no plan whose objective is higher counts as the best
    best_score=np.float64,
    best_objective=np.float64,
)


class _Arrays(NamedTuple):
    state: Record
    nodes: Records
    trips: Records
    vehicles: Records
    penalties: Records  # by OVERLOAD, OVERRUN, BREACH and TIME_WARP
    matrix: FloatArray
    neighbours: NarrowArray  # (n, M) nearest first

    lifted: IntArray
    sort_keys: FloatArray
    noted_nodes: IntArray
    noted_trips: IntArray
    noted_vehicles: IntArray
    stale_nodes: IntArray
    old_trips: Records
    old_vehicles: Records

    candidates: IntArray  # (n, T) territories
    stray_costs: FloatArray  # (n, T + 1) for each candidate, then for any other territory
    allowed: BoolArray  # (kinds of access, columns)
    values: FloatArray  # (n, L)
    sums: FloatArray  # (trips, L)
    lower: FloatArray  # (L,)
    upper: FloatArray  # (columns, L)
    weights: FloatArray  # (L,) breach per unit of excess
    mark_starts: IntArray  # (n + 1,) stop i has marks[mark_starts[i]:mark_starts[i + 1]]
    marks: IntArray
    mark_groups: IntArray  # (marks,) the distinct rule that each is a code of; −1 for an apart
    mark_counts: NarrowArray  # (trips, marks)
    variety: NarrowArray  # (trips, groups) how many of the group's marks are aboard
    variety_bounds: FloatArray  # (groups, 2)
    verdicts: Records  # a cache of Python's verdicts, by signature; empty without such rules

    # Read only if it has a day
    visits: Records  # by node
    places: Records  # the positions of the stops, then of the depots
    times: FloatArray  # between places; empty if they follow from the pace
    meter: FloatArray  # their distances, where those have a limit and lengths are efforts; or empty
    windows: FloatArray  # (n, W, 2)
    tasks: Records


class Search(_Arrays):
    has_day = False


class DaySearch(Search):
    has_day = True


@kernel_inline
def leg(search: Search, start: int, end: int) -> float:
    """The distance from one node to another."""
    if search.has_day:
        if start == end:  # a trip without stops is not driven
            return 0.0
        return apart(search, origin(search, start), destination(search, end))
    return distance(search, start, end, search.nodes[start], search.nodes[end])


@kernel_inline
def origin(search: Search, node: int) -> int:
    """The place from which a leg leaves this node."""
    stops = search.state.stops
    return node if node < stops else int(search.trips[node - stops].origin)


@kernel_inline
def destination(search: Search, node: int) -> int:
    stops = search.state.stops
    return node if node < stops else int(search.trips[node - stops].destination)


@kernel_inline
def apart(search: Search, here: int, there: int) -> float:
    """The distance from one place to another."""
    if there == NOWHERE:
        return 0.0
    return distance(search, here, there, search.places[here], search.places[there])


@kernel_inline
def metered(search: Search, here: int, there: int) -> float:
    """The same by the meter."""
    return 0.0 if there == NOWHERE else float(search.meter[here, there])


@kernel_inline
def node_after(search: Search, node: int, steps: int) -> int:
    """The node that comes so many steps after this one."""
    for _ in range(steps):
        node = search.nodes[node].next
    return node
