"""How often a default fit finds the maximum, and how fast, beside scikit-learn and R's mclust.

    python -m benchmarks.maxima --data FOLDER [--only PART]

FOLDER/mixtures has faithful.csv, as R's datasets package publishes it, and the five files of
`FILES`. mclust takes part if ``Rscript`` is on the path.
"""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, mixture
from sklearn.decomposition import PCA

import roundsman
from benchmarks.clustering import make_stops, seconds
from benchmarks.hard_mixtures import CASES, make_case
from benchmarks.report import chosen_parts, machine, table
from roundsman._support.arrays import FloatArray

SEEDS = range(1000, 1030)
NEAR = 0.005  # per row: a fit this near to the best has found it
FILES = {"cigars": 3, "units": 2, "unbalanced": 4, "grid": 25, "cross": 2}  # and the K of each
Job = tuple[FloatArray, int]  # rows, and K
Rows = Iterator[tuple[object, ...]]

# For each file and K that it is given, it prints a score and the least seconds of some runs.
_MCLUST = """
suppressMessages(library(mclust)); given <- matrix(commandArgs(TRUE), 2); set.seed(0)
for (job in seq_len(ncol(given))) {
  X <- read.csv(given[1, job]); k <- as.integer(given[2, job]); took <- Inf
  for (run in seq_len(if (k) 1 else 3)) took <- min(took, system.time(
    fit <- if (k) Mclust(X, k, if (ncol(X) > 1) "VVV" else "V", verbose = FALSE)
           else Mclust(X, verbose = FALSE))[3])
  cat(sprintf("%.4f", if (is.null(fit)) -Inf else if (k) fit$loglik else -fit$bic), took, "\\n")
}
"""


def mclust(jobs: Sequence[Job]) -> FloatArray:
    """(jobs, 2) its log-likelihood with full covariances, or for K = 0 its best BIC; and seconds.

    They are NaN without R.
    """
    if shutil.which("Rscript") is None:
        return np.full((len(jobs), 2), np.nan)
    with tempfile.TemporaryDirectory() as folder:
        command = ["Rscript", str(script := Path(folder, "fit.R"))]
        script.write_text(_MCLUST)
        for place, (points, size) in enumerate(jobs):
            pd.DataFrame(points).to_csv(path := Path(folder, f"{place}.csv"), index=False)
            command += [str(path), str(size)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.array(printed.split(), dtype=np.float64).reshape(-1, 2)


def likelihoods(estimator: type, jobs: Sequence[Job]) -> FloatArray:
    """(seeds,) of default fits, one seed for each job."""
    fits = (estimator(k, random_state=s).fit(X) for (X, k), s in zip(jobs, SEEDS, strict=True))
    return np.array([fit.score(X) * len(X) for fit, (X, _) in zip(fits, jobs, strict=True)])


def read(data: Path, name: str) -> FloatArray:
    if name == "digits":
        return np.asarray(PCA(10, svd_solver="full").fit_transform(datasets.load_digits().data))
    if name in ("iris", "wine"):
        return np.asarray(getattr(datasets, f"load_{name}")().data)
    return pd.read_csv(data / "mixtures" / f"{name}.csv").to_numpy(np.float64)


def successes(jobs: Sequence[Job], by_mclust: FloatArray, known: FloatArray) -> list[str]:
    """For each side, how many fits end near the best that any side found, or that is ``known``."""
    ours, theirs = (
        likelihoods(e, jobs) for e in (roundsman.GaussianMixture, mixture.GaussianMixture)
    )
    best = np.fmax(np.maximum(ours, theirs), np.fmax(by_mclust, known))
    if all(points is jobs[0][0] for points, _ in jobs):
        best = best.max()
    enough = best - NEAR * np.array([len(points) for points, _ in jobs])
    sides = theirs, by_mclust, ours
    return ["" if np.isnan(side).any() else str((side >= enough).sum()) for side in sides]


def files(data: Path) -> Rows:
    for name, size in FILES.items():
        job = read(data, name), size
        yield name, size, *successes([job] * len(SEEDS), mclust([job])[:, 0], np.array(np.nan))


def drawn(_: Path) -> Rows:
    """A new draw for each seed. What EM reaches from the true groups is known."""
    for name in CASES:
        cases = [make_case(name, seed) for seed in SEEDS]
        told = partial(roundsman.GaussianMixture, cases[0].size, tol=1e-6, max_iter=1000)
        known = [told(**c.true_start()).fit(c.points).history_[-1].log_likelihood for c in cases]
        jobs = [(case.points, case.size) for case in cases]
        yield name, cases[0].size, *successes(jobs, mclust(jobs)[:, 0], np.array(known))


def real(data: Path) -> Rows:
    for name, size in {"iris": 3, "faithful": 3, "wine": 3, "digits": 10}.items():
        jobs = [(read(data, name), size)] * len(SEEDS)
        ours = likelihoods(roundsman.GaussianMixture, jobs)
        figures = np.median(likelihoods(mixture.GaussianMixture, jobs)), mclust(jobs[:1])[0, 0]
        yield name, size, *(f"{x:.1f}" for x in (*figures, np.median(ours), ours.min(), ours.max()))


def choice(data: Path) -> Rows:
    for name in ("iris", "faithful", "wine"):
        points = read(data, name)
        choose = partial(roundsman.select, points, random_state=0)
        best, (bic, took) = choose().best, mclust([(points, 0)])[0]
        ours = f"{best.bic(points):.2f} ({best.covariance_type}, K={best.n_components})"
        yield name, f"{bic:.2f}", ours, f"{took:.2f} s", f"{seconds(choose, 3):.2f} s"


def speed(data: Path) -> Rows:
    random = np.random.default_rng(0)
    jobs = {
        "digits": (read(data, "digits"), 10),
        "jumble": (make_case("jumble", 0).points, 10),
        "No groups": (random.normal(size=(2000, 2)), 10),
        "No groups, many features": (random.normal(size=(2000, 10)), 10),
        "Towns": (make_stops(100_000)[0], 50),
        "Towns, many features": (make_stops(100_000, 10)[0], 50),
        "Far-apart blobs": (datasets.make_blobs(100_000, 10, centers=50, random_state=0)[0], 50),
    }
    for name, (points, size) in jobs.items():
        theirs, ours = (
            e(size, random_state=0) for e in (mixture.GaussianMixture, roundsman.GaussianMixture)
        )
        peer, own = seconds(partial(theirs.fit, points)), seconds(partial(ours.fit, points), 2)
        gain = ours.score(points) - theirs.score(points)
        work = f"{name}, {len(points):,} × {points.shape[1]}, K={size}"
        yield work, f"{peer:.2f} s", f"{own:.2f} s", f"{gain:+.4f}"


_SIDES = "scikit-learn", "mclust", "Roundsman"
PARTS: dict[str, tuple[Callable[[Path], Rows], tuple[str, ...]]] = {
    "files": (files, ("File", "K", *_SIDES)),
    "drawn": (drawn, ("Case", "K", *_SIDES)),
    "real": (real, ("Data", "K", *_SIDES, "Worst", "Best")),
    "select": (choice, ("Data", "mclust's BIC", "Roundsman's", "mclust's time", "Roundsman's")),
    "speed": (speed, ("Data", "scikit-learn", "Roundsman", "Gain in log-likelihood per row")),
}


def main() -> None:
    data, parts = chosen_parts(__doc__, PARTS)
    print(machine())
    warnings.simplefilter("ignore")
    for n_features in (2, 3):  # compiles, or loads what is compiled
        roundsman.GaussianMixture(3).fit(make_stops(300, n_features)[0])
    for rows, headers in map(PARTS.__getitem__, parts):
        table(headers, rows(data))


if __name__ == "__main__":
    main()
