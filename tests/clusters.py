"""Real local clusters on loopback."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import dask
import dask.array as da
from distributed import Client, LocalCluster

from tests.support import ROOT

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
PATIENCE = 120  # seconds; it guards against a hang, and no test that passes waits for it


class Workers:
    """Starts and kills the worker processes of a client. No nanny watches them, so a killed worker stays dead."""

    def __init__(self, client, stack):
        self._client, self._stack, self._processes = client, stack, {}

    def start(self, *names, port=0):
        """Returns when the scheduler has them all at work."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self._client.scheduler.address, "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        for name in names:
            # From the root, a worker can import the tests, and tests/dask does not shadow the library.
            process = subprocess.Popen([*command, f"--name={name}", f"--worker-port={port}"], cwd=ROOT)
            self._processes[name] = self._stack.enter_context(process)
            self._stack.callback(process.kill)
        wait_until(lambda: set(names) <= set(self.addresses()))

    def kill(self, name="first"):
        """Returns when the process is dead. The scheduler may not know of it yet."""
        self._processes[name].kill()
        self._processes[name].wait()

    def addresses(self):
        workers = self._client.scheduler_info()["workers"]
        return {worker["name"]: address for address, worker in workers.items() if worker["status"] == "running"}


@contextmanager
def worker_processes(*names):
    """Yields a client and its `Workers`."""
    with Client(n_workers=0, set_as_default=False, **LOOPBACK) as client, ExitStack() as stack:
        workers = Workers(client, stack)
        workers.start(*names)
        yield client, workers


@contextmanager
def worker_threads(count):
    """Yields the default client of a cluster in this process, whose workers see what a test has patched."""
    options = {"n_workers": count, "threads_per_worker": 1, "processes": False, "protocol": "tcp://", **LOOPBACK}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the cluster never came to that state"
        time.sleep(0.02)


@contextmanager
def in_use(client):
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


def chunked(values, rows=1000):
    return da.from_array(values, chunks=(rows, -1)[: values.ndim])


def leftovers(client):
    """Returns the names of our tasks and plugins that stay on the scheduler, which forgets tasks a little late."""

    def ours(dask_scheduler):
        return [name for name in [*dask_scheduler.tasks, *dask_scheduler.plugins] if "hullgap" in str(name)]

    looks = []

    def stays_empty():
        """One look is not enough: a task that was sent and released at once may still be on its way."""
        looks.append(client.run_on_scheduler(ours))
        return looks[-3:] == [[], [], []]

    with suppress(AssertionError):
        wait_until(stays_empty)
    return looks[-1]
