"""Forwarding."""

from roundsman.project.parts import setting_from_data as setting_from_data
from roundsman.project.parts import setting_to_data as setting_to_data
from roundsman.project.parts import stops_from_dict as stops_from_dict
from roundsman.project.parts import stops_to_dict as stops_to_dict
