"""Reading stops, beside pandas reading the same file: time, memory and growth.

pandas is told the separator and the decimal mark, and checks nothing. The files are generated.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.report import isolated, machine, table
from roundsman.reading import read_stops

# Each kind's separator, decimal mark, and the name of its stops. A comma in a name forces quotes.
KINDS = {
    "plain": (",", ".", "Customer "),
    "quoted": (",", ".", "Müller, Nord "),
    "decimal-commas": (";", ",", "Kunde "),
}


def write_stops(path: Path, rows: int, kind: str) -> None:
    separator, decimal, name = KINDS[kind]
    random = np.random.default_rng(0)
    numbers = pd.Series(np.arange(rows)).astype("str")
    cells = {
        "id": "A" + numbers,
        "name": name + numbers,
        "lat": random.normal(40.4, 0.1, rows).round(6),
        "lon": random.normal(-3.7, 0.1, rows).round(6),
        "kg": random.gamma(2, 5, rows).round(2),
    }
    pd.DataFrame(cells).to_csv(path, index=False, sep=separator, decimal=decimal)


def with_roundsman(path: Path) -> tuple[int, float]:
    stops = read_stops(path)
    return len(stops), float(stops.demand.sum())


def with_pandas(path: Path, kind: str) -> tuple[int, float]:
    separator, decimal, _ = KINDS[kind]
    frame = pd.read_csv(path, sep=separator, decimal=decimal)
    return len(frame), float(frame["kg"].sum())


def compare(folder: Path, kind: str, most_rows: int) -> Iterator[list[str]]:
    earlier = None
    for rows in (most_rows // 10, most_rows):
        path = folder / f"{kind}-{rows}.csv"
        write_stops(path, rows, kind)
        found, seconds, peak = isolated(with_roundsman, path, memory_gb=4)
        expected, peer_seconds, peer_peak = isolated(with_pandas, path, kind, memory_gb=4)
        if not np.allclose(found, expected, rtol=1e-12):
            raise SystemExit(f"{path.name}: read {found}, but pandas read {expected}")
        yield [
            kind,
            f"{rows:,}",
            f"{path.stat().st_size / 2**20:.0f}",
            f"{seconds:.2f}",
            f"{peer_seconds:.2f}",
            f"{seconds / peer_seconds:.1f}×",
            f"{peak:.0f}",
            f"{peer_peak:.0f}",
            f"{seconds / earlier[0]:.1f}×, {peak / earlier[1]:.1f}×" if earlier else "",
        ]
        earlier = seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--data", type=Path, help="not used: the files are generated")
    options = parser.parse_args()
    print(machine())
    headers = ["File", "Rows", "MB", "Seconds", "pandas", "Ratio", "Peak MB", "pandas"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row for kind in options.kinds for row in compare(Path(folder), kind, options.rows))
        table([*headers, "Growth in time, memory"], rows)


if __name__ == "__main__":
    main()
