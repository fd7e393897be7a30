"""Two one-thread Dask workers beside the two-thread local fit, and what a round costs."""

import pickle
import time
import warnings
from unittest import mock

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
    heading("rows, of which 10,000 lie near the boundary", "support vectors", "seconds", "driver's peak MB")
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

    X, y = data.load("covtype")[:2]
    model = hullgap.dask.SVC(**training.LARGE["covtype"])
    warnings.filterwarnings("ignore", "Sending large graph")
    with _client():
        rows, labels = (da.from_array(values, chunks=(12_500, -1)[: values.ndim]).persist() for values in (X, y))
        model.fit(rows[::20], labels[::20])
        yield "warm"
        yield timed(lambda: model.fit(rows, labels))[1]
        yield f"{len(model.support_):,}"
        yield from _rounds(lambda: model.fit(rows, labels))


def _rounds(fit):
    """A second fit, with each round weighed and followed by an empty one."""
    from hullgap.dask.actor_pool import ActorPool

    ask, rounds, answered = ActorPool.ask, [], [time.perf_counter()]

    def weighed(actors, method, *arguments):
        on_driver = time.perf_counter() - answered[-1]
        answers = ask(actors, method, *arguments)
        if method == "advance":
            began = time.perf_counter()
            ask(actors, "__repr__")
            empty = time.perf_counter() - began
            sent, received = len(pickle.dumps(arguments)), len(pickle.dumps(answers)) / len(answers)
            rounds.append([sent / 1e3, received / 1e3, 1e3 * on_driver, 1e3 * empty])
        answered.append(time.perf_counter())
        return answers

    with mock.patch.object(ActorPool, "ask", weighed):
        fit()
    return len(rounds), *map(figure, np.median(rounds, axis=0))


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
