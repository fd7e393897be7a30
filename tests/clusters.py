"""Real local clusters of two worker processes, on loopback."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import dask
import dask.array as da
from distributed import Client


@contextmanager
def two_workers():
    """Yields a client and each worker's process, by name. No nanny watches them, so a killed worker stays dead."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "set_as_default": False}
    flags = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    with Client(n_workers=0, **options) as client, ExitStack() as stack:
        processes = {}
        for name in ("first", "second"):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, f"--name={name}"]
            processes[name] = stack.enter_context(subprocess.Popen([*command, *flags]))
            stack.callback(processes[name].kill)
        client.wait_for_workers(2, timeout=120)
        yield client, processes


@contextmanager
def in_use(client):
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


def chunked(values, rows=1000):
    return da.from_array(values, chunks=(rows, -1)[: values.ndim])


def leftovers(client):
    for _ in range(100):
        keys = client.run_on_scheduler(
            lambda dask_scheduler: [key for key in dask_scheduler.tasks if "hullgap" in str(key)]
        )
        if not keys:
            break
        time.sleep(0.1)
    return keys
