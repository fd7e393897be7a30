import collections
import functools
import gc
import importlib
import io
import itertools
import json
import os
import shutil
import sys
import sysconfig
import time
from pathlib import Path
from typing import NamedTuple

import pytest
import typer.main

from hullgap.cli import main
from hullgap.errors import MissingPackageError
from hullgap.matrices import devices
from hullgap.native.library import library
from tests.support import ROOT, TABLES

os.environ["MPLBACKEND"] = "agg"
# For xdist's workers, whose idle BLAS and OpenMP threads would otherwise spin on each other's cores.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

MARKERS_OF_FIXTURES = {"cluster": "cluster", "doomed": "cluster", "gpu": "gpu"}


@pytest.hookimpl(tryfirst=True)  # before -m and xdist read the markers
def pytest_collection_modifyitems(items):
    places = collections.defaultdict(itertools.count)
    for item in items:
        sweep = item.get_closest_marker("sweep")
        if sweep and next(places[item.function]) % sweep.kwargs["every"]:
            item.add_marker("slow")
        for fixture in MARKERS_OF_FIXTURES.keys() & item.fixturenames:
            item.add_marker(MARKERS_OF_FIXTURES[fixture])
        if item.path.is_relative_to(ROOT / "tests/dask"):
            item.add_marker("cluster")
        if item.get_closest_marker("cluster") or item.get_closest_marker("gpu"):
            item.add_marker("slow")
        # A file stays on one worker, which then builds its cluster, fixtures and cached references once.
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test that starts a cluster by itself fails unless it is marked."""

    def refuse(*_, **__):
        raise AssertionError("mark this test `cluster`")  # pytest.fail would end Dask's event loop, and hang

    with pytest.MonkeyPatch.context() as patch:
        if "distributed" in sys.modules and not item.get_closest_marker("cluster"):
            patch.setattr(sys.modules["distributed"].Scheduler, "__init__", refuse)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """On musl, python-flint and Clarabel have no wheels, and the tests that come to need one skip."""
    try:
        return (yield)
    except MissingPackageError as error:
        if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
            pytest.skip(str(error).partition(", which")[0])
        raise


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every test and its parameters


@pytest.fixture(scope="session")
def data():
    if "HULLGAP_DATA" not in os.environ:
        pytest.skip("HULLGAP_DATA does not name the folder of real data")
    return Path(os.environ["HULLGAP_DATA"]).resolve()


@pytest.fixture(autouse=True, scope="session")
def unhurried_explanations():
    """Reasons and hints get a few seconds, which a busy machine can use up. Tests look at what they find."""
    budgets = [
        ("separability.check", "_REASON_SECONDS"),
        ("separability.check", "_EXTRA_SECONDS"),
        ("separability.logistic", "_REASON_SECONDS"),
        ("separability.verdict", "_KERNEL_SECONDS"),
        ("training.tasks.hulls_meet", "_CRITICAL_NU_SECONDS"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        for module, name in budgets:
            patch.setattr(importlib.import_module(f"hullgap.{module}"), name, 60.0)
        yield


@pytest.fixture(autouse=True, scope="session")
def counted_degree_search():
    """`check` looks for the least degree for one second. Here that clock counts work, unless a test has its own."""
    checking = importlib.import_module("hullgap.separability.check")
    search, step, real_clock = checking._least_degrees, checking.DegreeSearch.step, time.monotonic

    def counted_search(*arguments):
        if time.monotonic is not real_clock:
            return search(*arguments)
        now, tick = real_clock(), 1e-3

        def clock():
            nonlocal now
            now += tick
            return now

        def counted_step(self, settings):
            """A step solves a programme in its monomials, and then looks at the clock once for each exact pivot."""
            nonlocal now, tick
            now += 1e-8 * self.next_count**2 * (self.next_count + len(self.positive))
            tick = 1e-3 + 1e-5 * self.next_count**2
            step(self, settings)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", clock)
            patch.setattr(checking.DegreeSearch, "step", counted_step)
            return search(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checking, "_least_degrees", counted_search)
        yield


@pytest.fixture
def ticking_clock(monkeypatch):
    """Starts a clock that moves by so many seconds at each look and at no other time, so a time limit counts looks."""

    def start(seconds):
        looks = itertools.count()
        monkeypatch.setattr(time, "monotonic", lambda: seconds * next(looks))

    return start


@pytest.fixture
def spy(monkeypatch):
    """Returns a list that grows with each call of the function."""

    def watch(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
        return calls

    return watch


@pytest.fixture
def results_of(monkeypatch):
    """Returns a list that grows with each result of the function."""

    def watch(owner, name):
        results, function = [], getattr(owner, name)

        def watched(*arguments, **options):
            results.append(result := function(*arguments, **options))
            return result

        monkeypatch.setattr(owner, name, watched)
        return results

    return watch


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


parser_of = functools.cache(typer.main.get_command)  # building it takes longer than most commands


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.main, "get_command", parser_of)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cli_json(cli):
    """Runs a command line, in which a file of cases/tables goes by its name alone."""

    def run(line, refusal=None):
        """The JSON result; or None if the input was refused with a message that holds ``refusal``."""
        outcome = cli(*(TABLES / word if (TABLES / word).is_file() else word for word in line.split()), "--json")
        return None if refusal and outcome.status == 2 and refusal in outcome.err else outcome.json

    return run


@pytest.fixture(scope="session")
def iris_table():
    """With an id, a text column and text labels."""
    from sklearn.datasets import load_iris

    iris = load_iris(as_frame=True)
    table = iris.data.set_axis(["sepal length", "sepal width", "petal length", "petal width"], axis=1)
    table.insert(0, "id", range(1001, 1151))
    table["site"] = ["north", "south", "côte"] * 50
    table["species"] = iris.target_names[iris.target]
    return table


@pytest.fixture
def iris_csv(iris_table, tmp_path):
    iris_table.to_csv(tmp_path / "iris.csv", index=False)
    return tmp_path / "iris.csv"


@pytest.fixture
def use_instructions(monkeypatch):
    """Switches to the compiled loops of another instruction set, until the test ends."""

    def use(name):
        monkeypatch.setenv("HULLGAP_INSTRUCTIONS", name)
        library.cache_clear()

    yield use
    library.cache_clear()


@pytest.fixture
def gpu(monkeypatch, request):
    """CuPy on a real GPU if there is one; otherwise a stand-in that runs the same source on the CPU."""
    assert request.node.get_closest_marker("gpu"), "mark this test `gpu`"
    if devices.has_gpu():
        return importlib.import_module("cupy")
    if not (shutil.which("g++") and sys.platform == "linux"):
        pytest.skip("needs a GPU, or g++ on Linux")
    from tests.emulated_gpu import cupy

    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(devices, "_obstacle", lambda: None)
    return cupy


@pytest.fixture(scope="module")
def cluster():
    from tests.clusters import worker_processes

    with worker_processes("first", "second") as (client, _):
        yield client


@pytest.fixture
def client(cluster):
    from tests.clusters import in_use

    with in_use(cluster):
        yield cluster


@pytest.fixture
def doomed():
    """A cluster for one test alone, and a function that kills its first worker."""
    from tests.clusters import in_use, worker_processes

    with worker_processes("first", "second") as (client, workers), in_use(client):
        yield client, workers.kill
