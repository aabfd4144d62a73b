"""The step player: what Python works out for it, and its page, styles and scripts in ``web/``.

The browser only draws. Memberships, sentences and colours all arrive in one payload of bytes.
"""

from roundsman.player.payload import Options, build_payload
from roundsman.player.steps import Run

__all__ = ["Options", "Run", "build_payload"]
