"""Two one-thread Dask workers beside the two-thread local fit, and what a round costs."""

import pickle
import statistics
import time

import numpy as np

from benchmarks import data, training
from benchmarks.measuring import apart, figure, heading, row, timed


def dask():
    heading("covtype", "seconds", "ratio", "support vectors")
    (local, [count]), (shared, [theirs, *rounds]) = apart(_local), apart(_on_cluster)
    row("two threads", local, "", count)
    row("two workers", shared, shared.over(local), theirs)
    heading("rounds", "kB to each worker", "kB from each", "driver ms a round", "empty round trip ms")
    row(*rounds)
    heading("rows, 5% near the boundary at the smallest size", "support vectors", "seconds", "driver's peak MB")
    for blocks in (4, 40):
        timing, [count] = apart(_mostly_idle_rows, blocks)
        row(f"{blocks * 50_000:,}", count, timing, f"{timing.megabytes:.0f}")


def _client():
    from distributed import Client

    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, direct_to_workers=True)


def _local():
    import hullgap

    X, y = data.load("covtype")[:2]
    model = hullgap.SVC(**training.LARGE["covtype"], n_threads=2).fit(X[:5000], y[:5000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield f"{len(model.support_):,}"


def _on_cluster():
    import dask.array as da

    import hullgap.dask
    from hullgap.dask.crew import Crew

    X, y = data.load("covtype")[:2]
    model, ask, calls, trips = hullgap.dask.SVC(**training.LARGE["covtype"]), Crew.ask, [], []

    def recorded(crew, method, *arguments):
        began, answers = time.perf_counter(), ask(crew, method, *arguments)
        waited = time.perf_counter() - began
        calls.append((method, waited, len(pickle.dumps(arguments)), len(pickle.dumps(answers)) / len(answers)))
        if method == "advance":
            began = time.perf_counter()
            ask(crew, "__repr__")
            trips.append(time.perf_counter() - began)
        calls[-1] += (time.perf_counter(),)
        return answers

    with _client():
        rows, labels = (da.from_array(values, chunks=(12_500, -1)[: values.ndim]).persist() for values in (X, y))
        model.fit(rows[::20], labels[::20])
        yield "warm"
        yield timed(lambda: model.fit(rows, labels))[1]
        yield f"{len(model.support_):,}"
        between = []
        Crew.ask = lambda *arguments: (
            calls and between.append(time.perf_counter() - calls[-1][-1]),
            recorded(*arguments),
        )[1]
        model.fit(rows, labels)
    sent, received = np.mean([call[2:4] for call in calls if call[0] == "advance"], axis=0) / 1e3
    yield from (len(trips), figure(sent), figure(received))
    yield from (figure(1e3 * sum(between) / len(trips)), figure(1e3 * statistics.median(trips)))


def _block(index):
    """The first block straddles the boundary; the others lie clear of it. The last column is the label."""
    X = np.random.default_rng(index).uniform(-1, 1, size=(50_000, 21))
    X[:, -1] = X[:, 0] > 0
    X[10_000 * (index == 0) :, 0] += np.where(X[10_000 * (index == 0) :, -1], 1, -1)
    return X


def _mostly_idle_rows(blocks):
    import dask
    import dask.array as da

    import hullgap.dask

    with _client():
        table = da.concatenate([da.from_delayed(dask.delayed(_block)(i), (50_000, 21), float) for i in range(blocks)])
        model = hullgap.dask.SVC(gamma=0.05).fit(table[:3000, :-1], table[:3000, -1])
        yield "warm"
        yield timed(lambda: model.fit(table[:, :-1], table[:, -1]))[1]
        yield f"{len(model.support_):,}"
