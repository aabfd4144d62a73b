"""Forwarding."""

from roundsman.writing import write_zones as write_zones
from roundsman.writing.maps import zones_bytes as zones_bytes
