"""Every benchmark in turn, each in a process of its own. With ``--data`` it takes two hours."""

import argparse
import subprocess
import sys
from pathlib import Path

ROUTE_SUITES = ("x", "cmt", "mtsp", "belgium", "days", "santa")


def commands(data: Path | None) -> list[list[str]]:
    generated = [["starts"], ["clustering"], ["reading"], ["lessons"], ["planning", "scale"]]
    generated += [["default_plans"], ["growth"], ["kernels"]]
    if data is None:
        return generated
    public = [["planning", "tidy"], ["planning", "city"], ["rules"], ["large_rules"], ["dashboard"]]
    public += [["learning"], ["routes_tidiness"], ["effort"], ["addresses"], ["maxima"]]
    public += [["roads", size] for size in ("small", "medium", "large")]
    public += [["routes", suite] for suite in ROUTE_SUITES]
    return generated + [[*command, "--data", str(data)] for command in public]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the public data; see docs/benchmarks.md")
    arguments = parser.parse_args()
    failed = False
    for name, *options in commands(arguments.data):
        print(f"\n## {' '.join([name, *options])}\n", flush=True)
        failed |= subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *options]) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
