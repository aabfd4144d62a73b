"""Forwarding."""

from roundsman.advice.effects import counts_money as counts_money
