"""Forwarding."""

from roundsman.estimators.base import rule_table as rule_table
