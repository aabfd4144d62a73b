"""The name of a run's model."""

from roundsman.player.panels import variant

__all__ = ["variant"]
