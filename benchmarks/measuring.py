"""Timing a job in a process of its own, so that it can be cut off and its peak memory is its own."""

import json
import math
import multiprocessing
import re
import statistics
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import psutil

OPTIONS = {"limit": 600.0, "alone": False, "device": "cpu"}
_REPEAT_BELOW = 2.0  # seconds
_MIN_TOTAL = 1.0  # seconds, since a few milliseconds tell little on a shared machine


class Timing(NamedTuple):
    seconds: float
    megabytes: float = math.nan  # the peak, above the process as it was before
    is_bound: bool = False

    def __str__(self):
        return "> " * self.is_bound + figure(self.seconds)

    def over(self, other):
        return "> " * self.is_bound + figure(self.seconds / other.seconds) + "x"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 9.95 else f"{value:#.2g}"


def timed(work):
    """The result of ``work`` and its `Timing`. Short work runs three times or more, and the median counts."""
    before, times = _reset_peak(), []
    while not times or (times[0] < _REPEAT_BELOW and len(times) < 3) or sum(times) < _MIN_TOTAL:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            megabytes = _status("VmHWM") - before
    return result, Timing(statistics.median(times), megabytes)


def apart(job, *arguments, limit=None):
    """Run a generator in a new process. It yields once when it is warm, then a `Timing`, then any extras.

    Return the timing and a list of the extras.
    """
    limit = limit or OPTIONS["limit"]
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_relay, args=(theirs, OPTIONS, job, arguments))
    child.start()
    theirs.close()
    try:
        _received(ours)
        if not ours.poll(limit):
            return Timing(limit, is_bound=True), []
        timing, *extras = iter(lambda: _received(ours), "end")
        return timing, extras
    finally:
        for process in [*psutil.Process(child.pid).children(recursive=True), child]:
            process.kill()
        child.join()


def release_python():
    """The Python of ``--release``, or else this one."""
    return OPTIONS.get("release") or sys.executable


def in_another_python(python, module, arguments):
    """Run a module of the benchmarks there. It takes its arguments as JSON, and prints its result so, last."""
    command = [python, "-m", module, json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def _relay(pipe, options, job, arguments):
    OPTIONS.update(options)
    try:
        for value in job(*arguments):
            pipe.send(value)
        pipe.send("end")
    except Exception:
        pipe.send(RuntimeError(traceback.format_exc()))


def _received(pipe):
    if isinstance(value := pipe.recv(), RuntimeError):
        raise value
    return value


def _reset_peak():
    if Path("/proc/self/clear_refs").exists():
        Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _status(field):
    """In megabytes. Only Linux tells."""
    path = Path("/proc/self/status")
    return int(re.search(rf"{field}:\s+(\d+)", path.read_text())[1]) / 1024 if path.exists() else math.nan


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
