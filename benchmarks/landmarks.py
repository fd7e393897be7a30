"""The landmark machines: beside what people wire by hand, beside the exact fit, and as the rows grow."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measuring import OPTIONS, apart, figure, heading, row, timed

_LANDMARKS = 1024
_BY_HAND_SECONDS = 330
_WORKER_MEMORY = 600 * 10**6  # bytes, for each of two
_FILE_ROWS, _FILE_COLUMNS = 50_000, 50
_AUTOMATIC_CASES = [("cod-rna", 10, "scale"), ("a9a", 1, 0.05), ("letter", 16, 4), ("covtype", 1, "scale")]
_NEARNESS_ROWS = 40_000  # at most
_NEARNESS_CASES = [
    ("letter", 10, "scale"),
    ("a9a", 1, 0.05),
    ("usps", 10, "scale"),
    ("covtype", 32, 2),
    ("letter", 16, 4),
    ("covtype", 32, 32),
]


def landmarks():
    heading("covtype, 531,012 rows (1, scale)", "fit s", "ratio", "peak MB", "objective", "accuracy")
    ours = apart(_ours, "covtype-full", "LandmarkSVC", 1)
    runs = {"`LandmarkSVC`": ours}
    if not OPTIONS["alone"]:
        for name in ("LinearSVC", "SGDClassifier"):
            runs[f"`Nystroem` and `{name}`"] = apart(_by_hand, name, limit=_BY_HAND_SECONDS)
    for name, (timing, found) in runs.items():
        row(name, timing, timing.over(ours[0]), f"{timing.megabytes:.0f}", *found[:2])

    heading("data (C, scale)", "model", "fit s", "accuracy", "missed")
    for name, C in (("covtype", 1), ("cod-rna", 10)):
        for kind in ("SVC", "LandmarkSVC"):
            timing, (_, accuracy, missed) = apart(_ours, name, kind, C)
            row(f"{name} ({C})", f"`{kind}`", timing, accuracy, missed)

    heading("seeded rows of 20 columns", "fit s", "ratio", "data MB", "peak MB")
    few, many = (apart(_seeded, rows)[0] for rows in (500_000, 5_000_000))
    for rows, timing in ((500_000, few), (5_000_000, many)):
        row(f"{rows:,}", timing, timing.over(few), f"{rows * 20 * 8 / 2**20:.0f}", f"{timing.megabytes:.0f}")


def nearness():
    """The accuracy that landmarks lose, beside the share that they miss and whether the fit warns."""
    import hullgap

    heading("data (C, gamma)", "missed", "warns", "landmarks", "exact")
    for name, C, gamma in _NEARNESS_CASES:
        X, y, queries, answers = data.load(name)
        X, y = X[:_NEARNESS_ROWS], y[:_NEARNESS_ROWS]
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            near = hullgap.LandmarkSVC(C=C, gamma=gamma, n_landmarks=_LANDMARKS).fit(X, y)
        exact = hullgap.SVC(C=C, gamma=gamma).fit(X, y)
        accuracies = (f"{model.score(queries, answers):.3f}" for model in (near, exact))
        row(f"{name} ({C}, {gamma})", f"{near.missed_share_:.1%}", "yes" if said else "no", *accuracies)


def automatic():
    """What ``n_landmarks="auto"`` chooses, beside the exact fit."""
    heading("data (C, gamma)", "`SVC` s", "its accuracy", "`LandmarkSVC` s", "its accuracy", "it takes")
    for name, C, gamma in _AUTOMATIC_CASES:
        (exact, found), (auto, own) = (apart(_default, name, kind, C, gamma) for kind in ("SVC", "LandmarkSVC"))
        row(f"{name} ({C}, {gamma})", exact, found[0], auto, *own)


def _default(name, kind, C, gamma):
    import hullgap

    X, y, queries, answers = data.load(name)
    model = getattr(hullgap, kind)(C=C, gamma=gamma).fit(X[:: len(y) // 2000], y[:: len(y) // 2000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield f"{model.score(queries, answers):.4f}"
    yield f"{len(model.support_):,} landmarks" if getattr(model, "missed_share_", 0) else "the exact fit"


def parquet():
    heading("two workers of 600 MB", "rows", "files MB", "fit s", "steps", "gap", "accuracy", "driver's peak MB")
    with tempfile.TemporaryDirectory() as folder:
        count = 0
        while (size := sum(path.stat().st_size for path in Path(folder).iterdir())) < 4 * 2 * _WORKER_MEMORY:
            _table(count).to_parquet(Path(folder) / f"{count:04}.parquet")
            count += 1
        for kind, options in (("LinearSVC", {}), ("LandmarkSVC", {"n_landmarks": 256})):
            timing, found = apart(_from_files, folder, kind, options, limit=3600)
            row(f"`{kind}`", f"{count * _FILE_ROWS:,}", figure(size / 1e6), timing, *found, f"{timing.megabytes:.0f}")


def _ours(name, kind, C):
    import hullgap

    X, y, queries, answers = data.load(name)
    options = {"n_landmarks": _LANDMARKS} if kind == "LandmarkSVC" else {}
    model = getattr(hullgap, kind)(C=C, **options).fit(X[:: len(y) // 2000], y[:: len(y) // 2000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    loss = np.maximum(1 - np.where(y == y.max(), 1, -1) * model.decision_function(X), 0).sum()
    yield f"{model.as_function().norm ** 2 / 2 + C * loss:,.0f}"
    yield f"{model.score(queries, answers):.4f}"
    yield f"{model.missed_share_:.2%}" if hasattr(model, "missed_share_") else ""


def _by_hand(name):
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    X, y, queries, answers = data.load("covtype-full")
    linear = LinearSVC() if name == "LinearSVC" else SGDClassifier(alpha=1 / len(y), random_state=0)
    model = make_pipeline(Nystroem(gamma=1 / X.shape[1] / X.var(), n_components=_LANDMARKS, random_state=0), linear)
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    loss = np.maximum(1 - y * model.decision_function(X), 0).sum()
    yield f"{np.square(linear.coef_).sum() / 2 + loss:,.0f}"
    yield f"{model.score(queries, answers):.4f}"


def _noisy_rows(count, columns, seed=0):
    """A curved boundary in the first three columns, with noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, columns))
    return X, X[:, 0] + X[:, 1] * X[:, 2] / 2 + random.normal(size=count) / 2 > 0


def _seeded(count):
    import hullgap

    X, y = _noisy_rows(count, 20)
    model = hullgap.LandmarkSVC(gamma=0.01, n_landmarks=_LANDMARKS).fit(X[:2000], y[:2000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]


def _table(seed):
    import pandas as pd

    X, y = _noisy_rows(_FILE_ROWS, _FILE_COLUMNS, seed)
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def _from_files(folder, kind, options):
    import dask.dataframe as dd
    from distributed import Client

    import hullgap.dask

    place = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    with Client(n_workers=2, threads_per_worker=1, memory_limit=_WORKER_MEMORY, **place):
        frame, test = dd.read_parquet(folder), _table(10**6)
        model = getattr(hullgap.dask, kind)(**options)
        yield "warm"
        yield timed(lambda: model.fit(frame.drop(columns="label"), frame.label))[1]
        yield from (np.max(model.n_iter_), f"{model.duality_gap_[0]:.0e}")
        yield f"{model.score(test.drop(columns='label'), test.label):.4f}"
