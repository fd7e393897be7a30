import gc
import importlib
import io
import itertools
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from hullgap.cli import main
from hullgap.matrices import devices
from hullgap.native.library import library
from tests.support import TABLES

os.environ["MPLBACKEND"] = "agg"


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every test and its parameters


@pytest.fixture(scope="session")
def data():
    if "HULLGAP_DATA" not in os.environ:
        pytest.skip("HULLGAP_DATA does not name the folder of real data")
    return Path(os.environ["HULLGAP_DATA"]).resolve()


@pytest.fixture(autouse=True, scope="session")
def unhurried_explanations():
    """Reasons and hints get two seconds, which a busy machine can spend on an import. Tests look at what they find."""
    budgets = {
        "separability.check": "_REASON_SECONDS",
        "separability.logistic": "_REASON_SECONDS",
        "training.tasks.hulls_meet": "_CRITICAL_NU_SECONDS",
    }
    with pytest.MonkeyPatch.context() as patch:
        for module, name in budgets.items():
            patch.setattr(importlib.import_module(f"hullgap.{module}"), name, 60.0)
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


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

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
def gpu(monkeypatch):
    """CuPy on a real GPU if there is one; otherwise a stand-in that runs the same source on the CPU."""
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
