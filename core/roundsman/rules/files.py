"""Forwarding."""

from roundsman.rules.rulebook import as_path as as_path
from roundsman.rules.rulebook import decode as decode
from roundsman.rules.rulebook import is_python as is_python
from roundsman.rules.rulebook import read_text as read_text
