"""The search's settings for each kind of instance. No kernel imports this, so none recompiles."""

from typing import NamedTuple

from roundsman.routing.instance import Instance

_PLAIN = {
    "mean_lifted": 7,
    "longest_string": 5,
    "near": 20,
    "always_asked": 2,
    "rewiring_share": 0.6,
    "vehicle_share": 0.03,
    "cross_share": 0.5,
    "longest_crossing": 0.5,
}
# On one-way streets few stretches can turn round, and a far neighbour may still lie on the way.
_ONE_WAY = {"always_asked": 20, "rewiring_share": 0.25}
# Laden trips are full and run side by side, so most is gained by swapping stretches of equal load.
_LADEN = {
    "mean_lifted": 8,
    "longest_string": 9,
    "near": 12,
    "rewiring_share": 0.8,
    "cross_share": 0.75,
    "longest_crossing": 1.0,
}
_DAY = {"clearing_share": 0.01, "refit_share": 0.5, "most_recalled": 20}
# Against a clock a ruin costs several times as much, and a swap of tails does not.
_TIMED = {"mean_lifted": 8, "longest_string": 7, "near": 14, "rewiring_share": 0.75}


def mix_of_moves(instance: Instance) -> dict[str, float]:
    """Values for the fields of `STATE` and `DAY_STATE` that have these names."""
    mix = _PLAIN if instance.distances.is_symmetric else _PLAIN | _ONE_WAY
    if instance.day is None:
        return mix | _LADEN if instance.objective == "load-distance" else mix
    return mix | _DAY | {"mean_bonus": instance.unit} | (_TIMED if instance.day.timed else {})


class Schedule(NamedTuple):
    """How temperatures, prices and regions are set."""

    hottest_effort: float = 200  # iterations per stop, beyond which the start is no hotter
    least_fall: float = 0.0  # of the prices of broken limits, however large the plan
    overload_price: float = 1.0  # times the usual least
    sector_share: float = 0.3  # of the rounds, whose regions are sectors round the depot


# Full trips trade stops only by way of an overload, and room is worth little beside a laden detour.
_LADEN_SCHEDULE = Schedule(
    hottest_effort=1800, least_fall=0.004, overload_price=0.05, sector_share=0.9
)


def schedule(instance: Instance) -> Schedule:
    return _LADEN_SCHEDULE if instance.objective == "load-distance" else Schedule()
