"""Small fits, single predictions, start-up and reading files."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measuring import apart, figure, heading, row, timed

_FIRST_FIT = """
import sklearn.datasets, {module}
X, y = sklearn.datasets.load_iris(return_X_y=True)
{module}.SVC().fit(X, y).predict(X)
"""


def small():
    from sklearn import datasets, svm

    import hullgap

    cases = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("iris", "breast_cancer", "digits")}
    for rows, classes, shift in ((100, 2, 1), (100, 10, 1), (1000, 2, 1), (1000, 30, 1), (5000, 2, 8), (5000, 10, 2)):
        cases[f"{rows:,} x 10, {classes} classes, {shift} apart"] = data.blobs(rows, 10, shift, classes)
    heading("data", "fit ms", "scikit-learn", "one prediction ms", "scikit-learn")
    for name, (X, y) in cases.items():
        models = [module.SVC().fit(X, y) for module in (hullgap, svm)]
        fits = [min(timeit.repeat(partial(model.fit, X, y), number=1, repeat=9)) for model in models]
        predictions = [min(timeit.repeat(partial(model.predict, X[:1]), number=1, repeat=99)) for model in models]
        row(name, *(figure(1e3 * seconds) for seconds in fits + predictions))


def start():
    """The least of several runs, in turn. hullgap keeps nothing between processes, so each is like the first."""
    commands = {
        "import hullgap, fit iris and predict": ["-c", _FIRST_FIT.format(module="hullgap")],
        "the same with scikit-learn": ["-c", _FIRST_FIT.format(module="sklearn.svm")],
        "hullgap --help": ["-m", "hullgap", "--help"],
    }
    runs = [
        partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        for words in commands.values()
    ]
    seconds = np.array([[timeit.timeit(run, number=1) for run in runs] for _ in range(5)])
    heading("process", "first s", "least s")
    for name, times in zip(commands, seconds.T, strict=True):
        row(name, figure(times[0]), figure(times.min()))


def files():
    heading("LIBSVM rows", "seconds", "peak MB", "load_svmlight_file s", "peak MB")
    values = np.random.default_rng(0).normal(size=(100_000, 20))
    lines = (f"{int(x[0] > 0)} " + " ".join(f"{3 * j + 1}:{v:.6g}" for j, v in enumerate(x)) + "\n" for x in values)
    text = "".join(lines)
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            (path := Path(folder) / "rows.libsvm").write_text(text * copies)
            ours, theirs = (apart(_read, is_ours, str(path))[0] for is_ours in (True, False))
            row(f"{copies * len(values):,}", ours, f"{ours.megabytes:.0f}", theirs, f"{theirs.megabytes:.0f}")


def _read(is_ours, path):
    from sklearn.datasets import load_svmlight_file

    from hullgap.files.libsvm import read_libsvm
    from hullgap.files.reading import read_rows

    read_libsvm(b"1 1:1\n", "warm-up")
    yield "warm"
    yield timed(lambda: (read_rows if is_ours else load_svmlight_file)(path))[1]
