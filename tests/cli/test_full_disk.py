"""Output that cannot be written whole. A limit on the size of files stands in for a full disk."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import hullgap

resource = pytest.importorskip("resource")

ROOM = 10  # bytes, which is less than any command prints
LIMIT = 2**26  # bytes in a file
COMMANDS = [
    "--version",
    "train rows.svm --kernel linear --json",
    "predict model rows.svm",
    "check rows.svm",
    "verify proof rows.svm",
    "explain model",
]


@pytest.fixture
def files(cli, tmp_path):
    (tmp_path / "rows.svm").write_text("0 1:1 2:1\n0 1:2\n1 1:8 2:3\n1 1:9\n" * 3)
    assert cli("train", "rows.svm", "--kernel", "linear", "-o", "model").status == 0
    assert cli("check", "rows.svm", "--proof", "proof").status == 0


def onto_a_full_disk(command, unbuffered, stderr=subprocess.PIPE, room=ROOM):
    with open("out", "wb") as out:
        out.seek(LIMIT - room)
        return subprocess.run(
            [sys.executable, "-m", "hullgap", *command.split()],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, LIMIT)),
            stdout=out,
            stderr=stderr,
            text=True,
        )


@pytest.mark.sweep(every=7)
@pytest.mark.parametrize(
    ("command", "unbuffered"), [*((command, "1") for command in COMMANDS), ("predict model rows.svm", "")]
)
def test_output_cut_short_is_an_error(command, unbuffered, files):
    result = onto_a_full_disk(command, unbuffered)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("error: Cannot write the output")
    assert "Predicted" not in result.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", ["--help", "--version"])
def test_the_status_tells_when_the_message_cannot_be_written(command, unbuffered, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert onto_a_full_disk(command, unbuffered, stderr=subprocess.STDOUT).returncode == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "command",
    [
        "train rows.svm -o",
        "train rows.svm --format libsvm -o",
        "predict model rows.svm -o",
        "check rows.svm --proof",
        "check rows.svm --html",
    ],
)
def test_a_file_that_cannot_be_written_is_named(command, files, cli):
    result = cli(*command.split(), "/dev/full")
    assert result.status == 2 and "Cannot write /dev/full" in result.err


@pytest.mark.slow
def test_predictions_cut_short_are_an_error(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    X = np.array([[0.0], [1.0], [8.0], [9.0]])
    hullgap.save(hullgap.SVC().fit(X, [0, 0, 1, 1]), tmp_path / "m")
    hullgap.load(tmp_path / "m").predict(sp.csr_array(X))
    (tmp_path / "q.svm").write_text("0 1:1\n" * 600_000)
    assert onto_a_full_disk("predict m q.svm", "1", room=10**6).returncode == 2
