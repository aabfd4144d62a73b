"""Forwarding."""

from roundsman.player.assets import run_page_bytes as run_page_bytes
