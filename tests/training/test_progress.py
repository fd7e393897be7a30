"""What ``verbose`` shows: lines in a file, and a bar in a terminal or a notebook."""

import io
import os
import sys

import pytest
from rich import console

import hullgap
from hullgap import SVC
from hullgap.solvers.dual.blocks import driver
from hullgap.training import progress
from tests.support import blobs

JOBS = {
    "fit": (hullgap.SVC(C=30, verbose=True), 9000, "steps, gap"),
    "landmarks": (hullgap.LandmarkSVC(n_landmarks=99, verbose=True), 9000, "steps, gap"),
    "search": (hullgap.GridSearchCV(hullgap.SVC(), {"C": [1, 2]}, verbose=1), 90, "5 fits, 50%"),
    "SVCCV": (hullgap.SVCCV(Cs=[1, 2], gammas=[1], verbose=1), 90, "5 fits, 50%"),
}
IN_A_NOTEBOOK = """
import hullgap, numpy as np
from hullgap.training import progress
progress._SECONDS_BETWEEN_UPDATES = 0
hullgap.SVCCV(Cs=[1, 2], gammas=[1], verbose=1).fit(np.arange(40.0)[:, None], np.arange(40) % 2);
"""


@pytest.fixture(autouse=True)
def every_update(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0)
    monkeypatch.setattr(driver, "_REPORT_SECONDS", 0)


@pytest.mark.parametrize("job", JOBS)
def test_a_file_gets_plain_lines(job, capsys):
    model, count, words = JOBS[job]
    model.set_params(**({"estimator__n_threads": 1} if job == "search" else {"n_threads": 1})).fit(*blobs(count, 4))
    said = capsys.readouterr().out
    assert words in said and "\x1b" not in said and all(line.startswith("[") for line in said.splitlines())


@pytest.mark.parametrize("job", ["fit", "search"])
def test_a_terminal_gets_a_bar_and_its_cursor_back(job, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", terminal := Terminal())
    monkeypatch.setattr(os, "environ", {"TERM": "xterm", "COLUMNS": "100"})
    model, count, _ = JOBS[job]
    model.fit(*blobs(count, 4))
    said = terminal.getvalue()
    bar = "---" if console.detect_legacy_windows() else "━"  # rich's choice for a console without that letter
    assert bar in said and " s, " in said and said.rindex("\x1b[?25h") > said.rindex("\x1b[?25l")
    assert ("[SVC] optimal" if job == "fit" else "10 fits: 2 candidates on 5 folds") in said


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Proactor event loop")  # from the test's own client, on Windows
def test_a_notebook_gets_a_bar_that_needs_no_widgets():
    manager, kernel = pytest.importorskip("jupyter_client.manager").start_new_kernel(startup_timeout=200)
    messages = []
    try:
        reply = kernel.execute_interactive(IN_A_NOTEBOOK, output_hook=messages.append, timeout=200)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    shown = [each["content"]["data"]["text/html"] for each in messages if "display_data" in each["msg_type"]]
    assert reply["content"]["status"] == "ok"
    assert any("━" in markup and "5 fits, 50%" in markup for markup in shown) and shown[-1] == ""


def test_a_search_can_list_each_fit_and_is_otherwise_silent(capsys):
    search = hullgap.GridSearchCV(hullgap.SVC(), {"C": [1, 2]}, cv=2).fit(*blobs())
    assert capsys.readouterr() == ("", "")
    search.set_params(verbose=2).fit(*blobs())
    assert "[GridSearchCV] fold 2, C=1: score 0." in capsys.readouterr().out


def test_verbose_is_per_model(capfd):
    for verbose in (False, True, False):
        SVC(verbose=verbose).fit(*blobs())
        assert bool("".join(capfd.readouterr())) == verbose
