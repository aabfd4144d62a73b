"""Forwarding."""

from roundsman.model.shapes import Mesh as Mesh
from roundsman.model.shapes import between_parts as between_parts
from roundsman.model.shapes import pieces as pieces
