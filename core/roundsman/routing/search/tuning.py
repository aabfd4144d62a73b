"""The mix of moves for each kind of instance. No kernel imports this, so none recompiles for it."""

from typing import Any

from roundsman.routing.instance import Instance

OVERRIDES: dict[str, float] = {}


def mix_of_moves(instance: Instance) -> dict[str, float]:
    """Values for the fields of `STATE` and `DAY_STATE` that have these names."""
    mix: dict[str, Any] = {
        "mean_lifted": 7,
        "longest_string": 5,
        "near": 20,
        "rewiring_share": 0.6,
        "vehicle_share": 0.03,
    }
    if instance.day:
        mix |= {
            "clearing_share": 0.01,
            "most_recalled": 20,
            "mean_bonus": instance.unit * OVERRIDES.get("bonus", 1),
        }
        knob = [1, 4, 0.3, 2, 2, 0.5, 0, 0, 0, 0, 0, 0]
        mix["knob"] = [OVERRIDES.get(f"k{i}", v) for i, v in enumerate(knob)]
        if instance.day.timed:
            mix |= {"mean_lifted": 10, "longest_string": 10, "rewiring_share": 0.4}
    return mix | {k: v for k, v in OVERRIDES.items() if k in mix}
