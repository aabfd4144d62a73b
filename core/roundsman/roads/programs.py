"""OSRM's programs, as the package ``osrm-bindings`` carries them."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from roundsman.errors import InputError


def installed() -> Path:
    """The package's folder."""
    if (spec := find_spec("osrm")) is not None and spec.origin is not None:
        return Path(spec.origin).resolve().parent
    needs = "Run: pip install osrm-bindings osmium"
    if sys.version_info < (3, 12):
        needs = (
            f"It needs Python 3.12 or later, and this is {sys.version.split()[0]}. Install "
            "Roundsman under a later Python, or give the address of an OSRM server as the roads."
        )
    raise InputError(f"Planning on an extract takes OSRM, which is not installed. {needs}")


def start(
    program: str, *arguments: object, log: IO[bytes], scratch: Path | None = None
) -> subprocess.Popen[bytes]:
    """A child that ends when `stop` is called, or when this process ends in any way."""
    package, supervisor = installed(), Path(__file__).with_name("supervisor.py")
    libraries = package.with_name("osrm_bindings.libs")  # Windows finds them through PATH
    command = [supervisor, scratch or "", package / "bin" / f"osrm-{program}", *arguments]
    return subprocess.Popen(
        [sys.executable, "-I", *map(str, command)],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=os.environ | {"PATH": f"{libraries}{os.pathsep}{os.environ.get('PATH', '')}"},
        start_new_session=True,  # out of reach of the terminal's Ctrl-C
    )


def stop(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    child.stdin.close()
    child.wait()


def last_words(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    return lines[-1].rpartition("] ")[2].removesuffix("\x1b[0m")[:200].rstrip(".")
