"""Where a fit's work goes: its passes over the kernel matrix, and the shares of it that one thread does alone."""

import time
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks import data, training
from benchmarks.measuring import figure, heading, row

_THREADS = 2
_RUNS = 3


class Profile(NamedTuple):
    seconds: float
    compiled: float  # seconds, in the compiled loops
    shared: float  # and in those of them that ran on all the threads
    values: float  # of the kernel, that the sums and the blocks asked for, with any that cells then left out


def profile():
    import hullgap

    heading("data", "fit s", "passes", "outside compiled calls", "serial share")
    cases = [
        (name, *data.load(name)[:2], options)
        for name, options in (training.RBF | training.WIDE | training.LARGE).items()
    ]
    for name, X, y, parameters in [*cases, ("noisy, C 1000", *data.blobs(20_000, 10), {"C": 1000})]:
        model = hullgap.SVC(**parameters, n_threads=_THREADS).fit(X[::9], y[::9])
        run = sorted(_profiled_fit(model, X, y) for _ in range(_RUNS))[_RUNS // 2]
        passes = figure(run.values / len(y) / len(model.support_)) if len(model.classes_) == 2 else ""
        serial = run.seconds - run.shared
        shares = 1 - run.compiled / run.seconds, serial / (serial + _THREADS * run.shared)
        row(name, figure(run.seconds), passes, *(f"{share:.0%}" for share in shares))


def _profiled_fit(model, X, y):
    from hullgap.native.library import Library, library

    call, compiled, values = Library.call, [], []

    def counted_call(self, name, *arguments):
        began = time.perf_counter()
        call(self, name, *arguments)
        compiled.append(time.perf_counter() - began)
        if name == "kernel_sums":
            _, _, targets, _, terms, *_ = arguments
            values.append(targets * terms.count)
        elif name == "run_round":
            _, active, *_, report = arguments
            values.append(active.distinct.count * report.changed + report.size * report.rows_computed)

    def seconds_shared():
        seconds = np.zeros(1)
        call(library(), "seconds_shared", seconds.ctypes.data)
        return seconds[0]

    with mock.patch.object(Library, "call", counted_call):
        began, shared_before = time.perf_counter(), seconds_shared()
        model.fit(X, y)
        return Profile(time.perf_counter() - began, sum(compiled), seconds_shared() - shared_before, sum(values))
