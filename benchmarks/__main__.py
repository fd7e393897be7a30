"""Print the tables of docs/performance.md. Real data comes from the folder named by HULLGAP_DATA."""

import argparse
import platform
import subprocess
from importlib.metadata import version

import joblib

from benchmarks import (
    checking,
    cluster,
    counts,
    embeddings,
    explaining,
    geometry,
    growth,
    landmarks,
    linear_machines,
    measuring,
    overheads,
    prices,
    profile,
    single_machines,
    small_jobs,
    suspects,
    training,
    tuning,
)

SUITES = {
    "rbf": training.rbf,
    "wide": training.wide,
    "embeddings": embeddings.embeddings,
    "large": training.large,
    "largest": training.largest,
    "profile": profile.profile,
    "kinds": training.kinds,
    "counts": counts.counts,
    "linear": training.linear,
    "svr": single_machines.regression,
    "outliers": single_machines.outliers,
    "liblinear": linear_machines.linear_machines,
    "landmarks": landmarks.landmarks,
    "nearness": landmarks.nearness,
    "automatic": landmarks.automatic,
    "parquet": landmarks.parquet,
    "search": training.search,
    "tuning": tuning.tuning,
    "tuning-large": tuning.large,
    "tuning-peer": tuning.beside_scikit_learn,
    "boosting": tuning.boosting,
    "shared": tuning.shared,
    "hard": growth.hard,
    "growth": growth.growth,
    "prices": prices.prices,
    "small": overheads.small,
    "small-jobs": small_jobs.small_jobs,
    "sizes": small_jobs.sizes,
    "lasso": small_jobs.lasso,
    "start": overheads.start,
    "files": overheads.files,
    "distance": geometry.distances,
    "features": geometry.features,
    "check": checking.check,
    "explaining": explaining.explaining,
    "suspects": suspects.suspects,
    "dask": cluster.dask,
}
NEWER_THAN_THE_RELEASE = (
    "profile",
    "svr",
    "outliers",
    "liblinear",
    "landmarks",
    "nearness",
    "automatic",
    "parquet",
    "explaining",
    "counts",
    "tuning-peer",
)
RUN_THE_RELEASE_THEMSELVES = ("embeddings", "tuning", "tuning-large", "boosting", "shared")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all")
    parser.add_argument("--limit", type=float, default=600, help="seconds after which a run is cut off")
    parser.add_argument("--alone", action="store_true", help="leave out the peers of the training suites")
    parser.add_argument("--device", default="cpu", help="hullgap's device in the training suites")
    parser.add_argument("--release", metavar="PYTHON", help="also run each suite under this Python's own hullgap")
    parser.add_argument("--splits", type=int, default=3, help="into training and test rows, in the tuning suites")
    parser.add_argument("--chart", metavar="PNG", help="draw the times of the rbf suite there")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    measuring.OPTIONS.update(vars(options))
    packages = ", ".join(f"{name} {version(name)}" for name in ("hullgap", "scikit-learn", "numpy"))
    print(f"{platform.machine()}, {joblib.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    for name in options.suites or SUITES:
        print(f"\n## {name}", flush=True)
        SUITES[name]()
        if options.release and name not in NEWER_THAN_THE_RELEASE + RUN_THE_RELEASE_THEMSELVES:
            print(f"\n## {name}, under {options.release}", flush=True)
            command = [options.release, "-m", "benchmarks", name, "--alone", f"--limit={options.limit}"]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
