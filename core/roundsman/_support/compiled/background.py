"""Compiling in a second process, since numba compiles one thing at a time.

The two meet in the cache on disk: whichever comes to a kernel second waits for it, and loads it.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress


def call_in_background(function: Callable[..., None], *flags: bool) -> None:
    """The process is ended with this one. If it fails, this one compiles what it needs."""
    name = function.__name__
    program = f"from {function.__module__} import {name}; {name}(*{flags})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    silent = subprocess.DEVNULL
    with suppress(OSError):
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            env=environment,
            stdin=silent,
            stdout=silent,
            stderr=silent,
        )
        atexit.register(child.wait)
        atexit.register(child.kill)
