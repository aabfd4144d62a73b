"""Forwarding."""

from roundsman.rules.parser import OF_VEHICLE as OF_VEHICLE
from roundsman.rules.parser import Line as Line
from roundsman.rules.parser import Nouns as Nouns
from roundsman.rules.parser import quote as quote
from roundsman.rules.parser import quote_text as quote_text
