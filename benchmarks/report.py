"""What the benchmarks share: tables, the machine's description, and runs with capped memory."""

import argparse
import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from roundsman._support.executors import thread_count

Result = TypeVar("Result")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it comes."""
    print(f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def chosen_parts(description: str | None, parts: Collection[str]) -> tuple[Path, list[str]]:
    """From the command line: the folder of data, and the parts that ``--only`` names, or all."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    return options.data, options.only or list(parts)


def machine() -> str:
    """The processor, the cores and the Python that the figures were taken on."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.machine())
    return f"{processor}, {thread_count(None)} cores, Python {platform.python_version()}"


def isolated(
    function: Callable[..., Result], *args: Any, memory_gb: float = 8
) -> tuple[Result, float, float]:
    """Run in a new process with capped memory. Returns the result, seconds and peak megabytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, args, memory_gb).result()


def _measured(
    function: Callable[..., Result], args: tuple[Any, ...], memory_gb: float
) -> tuple[Result, float, float]:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory_gb * 2**30),) * 2)
    start = time.perf_counter()
    result = function(*args)
    return result, time.perf_counter() - start, _peak_megabytes()


def _peak_megabytes() -> float:
    # Linux hands ru_maxrss down from the parent process; VmHWM is this program's own.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
