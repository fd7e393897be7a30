import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hullgap
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("default")
LABEL = "--label", "species"


def test_train_echoes_its_decisions_and_predict_repeats_them(cli, iris_csv, iris_table):
    trained = cli("train", iris_csv, *LABEL, "--cv", "--probabilities", "-o", "model")
    assert all(words in trained.err for words in ("ids: id", "One-hot encoded: site", "Standardised"))
    assert "majority share 0.3333" in trained.out
    later = iris_table.iloc[::-1, ::-1].assign(
        site=["moon"] * 4 + ["north"] * 146, **{"sepal width": [None] + [3] * 149}
    )
    later.rename(columns={"petal length": "Petal_Length"}).to_csv("later.csv", index=False, sep=";")
    predicted = cli("predict", "model", "later.csv", "-o", "out.csv", "--scores", "--probabilities", "--json")
    assert predicted.json["accuracy"] > 0.9 and "4 rows have a level of site" in predicted.err
    assert "the training median, or with no level: sepal width (1)." in predicted.err
    assert "Filled" not in cli("predict", "model", iris_csv).err
    out = pd.read_csv("out.csv")
    assert out.id.tolist() == later.id.tolist() and np.allclose(out.filter(like="probability").sum(axis=1), 1)
    with pytest.warns(UserWarning, match="moon"):
        assert hullgap.load("model").predict(later).tolist() == out.prediction.tolist()
    later.drop(columns="petal width").to_csv("later.csv", index=False)
    assert "lacks columns that the model needs: petal width" in cli("predict", "model", "later.csv").err


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ("--nu 0.3", "estimator", "NuSVC"),
        ("--norm inf", "estimator", "HullClassifier"),
        ("--kernel bspline:degree=5,width=2", "kernel", {"name": "bspline", "degree": 5, "width": 2}),
        ("--kernel series:1,0,2", "kernel", {"name": "series", "coefficients": [1, 0, 2]}),
        ("--kernel vovk --scale ball", "kernel", {"name": "vovk"}),
        ("--tune -C 2 --gamma 0.1", "best_params", {"C": 2, "gamma": 0.1}),
        ("--classes setosa,Virginica", "classes", ["setosa", "virginica"]),
        ("--drop site,2 --categorical 5", "shape", [150, 24]),
        ("--cv 3", "folds", 3),
    ],
)
def test_train_options(options, key, value, cli, iris_csv):
    assert cli("train", iris_csv, *LABEL, *options.split(), "-o", "model", "--json").json[key] == value
    assert cli("predict", "model", iris_csv, "--json").json["accuracy"] > 0.6


def test_a_narrower_or_wider_libsvm_file_lines_up(cli):
    cli("train", "-", "--kernel", "linear", "-o", "model", stdin=b"1 1:2 5:1\n-1 1:-2 5:1\n")
    assert cli("predict", "model", "-", stdin=b"0 1:3\n0 1:-3\n").out == "1\n-1\n"
    wider = cli("predict", "model", "-", stdin=b"1 1:3 9:1\n")
    assert wider.out == "1\n" and "index above the model's 5" in wider.err


def test_check_gives_line_numbers_a_proof_and_an_exit_status(cli, iris_csv):
    chosen = *LABEL, "--classes", "versicolor,virginica", "--drop", "site"
    (pair,) = cli("check", iris_csv, *chosen, "--proof", "proof", "--removal", "--json").json["pairs"]
    assert pair["verdict"] == "overlapping" and 135 in pair["proof_rows"] and pair["removal"]["lower_bound"] == 1
    required = cli("check", iris_csv, *chosen, "--require", "separable")
    assert required.status == 1 and "100 rows, 4 columns, standardised" in required.out
    assert cli("check", iris_csv, *chosen, "--require", "separable", "--kernel", "poly:2").status == 0
    assert cli("verify", "proof", iris_csv).status == 0
    iris_csv.write_text(iris_csv.read_text().replace("1060,5.2", "1060,5.3"))
    failed = cli("verify", "proof", iris_csv)
    assert failed.status == 1 and "other data" in failed.out


def test_explain_names_the_columns(cli, iris_csv):
    cli("train", iris_csv, *LABEL, "--kernel", "poly", "--degree", 2, "--coef0", 1, "-o", "model")
    explanation = cli("explain", "model", "--json").json
    assert explanation["exact"] and explanation["pairs"][2]["terms"][0]["name"].startswith("petal")
    assert "versicolor (+) against virginica (-)" in cli("explain", "model").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-C -1", "'C'"),
        ("-C 1 --nu 0.5", "does not go with"),
        ("--kernel linear --gamma 2", "does not go with"),
        ("--kernel gauss", "Choose from"),
        ("--kernel linear -C inf --drop site", "touch or overlap"),
        ("--kernel vovk", "--scale ball"),
        ("--classes setosa", "only one class"),
        ("--sheet 2", "does not apply"),
        ("--format libsvm", "whole numbers"),
    ],
)
def test_bad_input_exits_with_2_and_keeps_the_old_file(options, words, cli, iris_csv):
    Path("model").write_text("old")
    outcome = cli("train", iris_csv, *LABEL, *options.split(), "-o", "model", "--force")
    assert outcome.status == 2 and words in outcome.err and Path("model").read_text() == "old"


@pytest.mark.parametrize(("error", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)])
def test_a_full_disk_or_ctrl_c_leaves_nothing_half_written(error, status, cli, iris_csv, monkeypatch):
    def fail(_):
        raise error

    Path("model").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert cli("train", iris_csv, *LABEL, "-o", "model", "--force").status == status
    assert Path("model").read_text() == "old" and sorted(os.listdir()) == ["iris.csv", "model"]


def test_an_input_is_never_overwritten(cli, iris_csv):
    assert "also an input" in cli("train", iris_csv, *LABEL, "-o", iris_csv).err


@pytest.mark.slow
def test_a_closed_pipe_is_no_error_to_show(cli, iris_csv):
    cli("train", iris_csv, *LABEL, "-o", "model")
    command = [sys.executable, "-m", "hullgap", "predict", "model", iris_csv]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        child.stdout.close()
        assert "Error" not in child.stderr.read() and child.wait() == 141


def test_labels_stay_text_in_a_terminal_and_a_spreadsheet(cli):
    X, y = blobs(30, 1, 20.0, 3)
    pd.DataFrame({"x": X[:, 0], "y": np.array(["=1+1", "-1", "\x1b[2J"])[y]}).to_csv("rows.csv", index=False)
    shown = cli("train", "rows.csv", "--label", "y", "-o", "model").out + cli("check", "rows.csv", "--label", "y").out
    assert "\x1b" not in shown and "\\x1b[2J" in shown
    assert cli("predict", "model", "rows.csv").out.split()[:4] == ["prediction", "'=1+1", "-1", "\\x1b[2J"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_the_remaining_gap(tmp_path):
    X, y = blobs(20_000, 10)
    np.savez(tmp_path / "rows.npz", X=X, y=y)
    ours, theirs = os.openpty()
    # A second passes at each look at the clock, so an update is due however fast the machine is.
    program = "import itertools, time, hullgap.cli; time.monotonic = itertools.count(0.0).__next__; hullgap.cli.main()"
    command = [sys.executable, "-c", program, "train", tmp_path / "rows.npz", "-C", "1e4"]
    with (
        subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as child,
        open(ours, "rb", 0) as terminal,
    ):
        os.close(theirs)
        shown = b""
        while b"gap " not in shown:
            shown += terminal.read(1000)
        child.kill()
    assert b"Training" in shown
