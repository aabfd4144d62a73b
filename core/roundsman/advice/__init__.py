"""What a plan's rules do, why a job has no plan, and changes to a plan that exists."""

from roundsman.advice.editing import add_orders, cancel_orders, keeping, move_stops, moved_stops
from roundsman.advice.effects import rule_costs, rule_status
from roundsman.advice.failure import explain_failure
from roundsman.advice.why import borderline_stops, explain_stop

__all__ = [
    "add_orders",
    "borderline_stops",
    "cancel_orders",
    "explain_failure",
    "explain_stop",
    "keeping",
    "move_stops",
    "moved_stops",
    "rule_costs",
    "rule_status",
]
