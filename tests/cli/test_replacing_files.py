"""A command replaces only an empty file or an earlier output of the same kind, unless it is forced."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure

import hullgap
from hullgap.files import model_archive, results
from hullgap.workflows.rows import RowOptions

ROWS = "id,x,z,y\n" + "".join(f"{100 + i},{i * 1.5},{i % 7},{int(i > 19) ^ (i in (3, 36))}\n" for i in range(40))
WRITERS = {
    "model": ("train t.csv --label y -o", ""),
    "predictions": ("predict m t.csv --scores -o", ".csv"),
    "proof": ("check t.csv --label y --degree-time 0 --proof", ""),
    "suspects": ("check t.csv --label y --degree-time 0 --suspects", ".csv"),
    "page": ("check t.csv --label y --degree-time 0 --html", ""),
    "picture": ("plot m -o", ".png"),
}


@pytest.fixture
def run(cli):
    Path("t.csv").write_text(ROWS)
    assert cli(*["train", "t.csv", "--label", "y", "--kernel", "linear", "--probabilities", "-o", "m"]).status == 0
    return lambda command, *more: cli(*command.split(), *more)


def as_a_copy(path):
    """Leaves the content alone to tell what the file is."""
    content = Path(path).read_bytes()
    Path(path).unlink()
    Path(path).write_bytes(content)


def assert_kept(run, command, path):
    before = Path(path).read_bytes()
    result = run(command, path)
    assert result.status == 2 and "--force" in result.err
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_only_its_own_kind(kind, run):
    command, ending = WRITERS[kind]
    path = Path(f"out{ending}")
    path.touch()
    assert run(command, path).status == 0 and path.stat().st_size
    for other, (other_command, other_ending) in WRITERS.items():
        path = path.rename(f"out{other_ending}")
        if other != kind:
            assert_kept(run, other_command, path)
    as_a_copy(path := path.rename(f"out{ending}"))
    assert run(command, path).status == 0


@pytest.mark.parametrize("kind", WRITERS)
def test_a_table_is_refused_before_any_work_and_replaced_by_force(kind, run, spy):
    command, ending = WRITERS[kind]
    path = Path(f"mine{ending}")
    path.write_text(ROWS)
    readings = spy(RowOptions, "read"), spy(model_archive, "read_model")
    assert_kept(run, command, path)
    assert not any(readings)
    assert run(command, path, "--force").status == 0
    assert any(readings) and path.read_bytes() != ROWS.encode()


@pytest.mark.parametrize(
    "command",
    [
        "train t.csv --label y -o t.csv",
        "train t.csv --label y -o link",
        "predict m t.csv -o m",
        "predict m t.csv -o t.csv",
        "check t.csv --label y --suspects t.csv",
        "plot m t.csv -o link.png",
    ],
)
def test_force_does_not_replace_an_input(command, run):
    (os.symlink if os.name == "posix" else os.link)("t.csv", "link")  # on Windows the first needs a privilege
    os.link("t.csv", "link.png")
    before = Path("m").read_bytes()
    result = run(command, "--force")
    assert result.status == 2 and "also an input" in result.err
    assert (Path("t.csv").read_text(), Path("m").read_bytes()) == (ROWS, before)


@pytest.mark.parametrize("command", ["train t.csv --label y", "predict m t.csv", "check t.csv --label y"])
def test_force_needs_an_output(command, run):
    assert "none is to be written" in run(command, "--force").err


def in_a_shell(command, **streams):
    return subprocess.run([sys.executable, "-m", "hullgap", *command.split()], stderr=subprocess.PIPE, **streams)


@pytest.mark.slow
def test_force_does_not_replace_the_file_behind_standard_input(run):
    with open("t.csv") as rows:
        assert b"also an input" in in_a_shell("predict m - -o t.csv --force", stdin=rows).stderr
    assert Path("t.csv").read_text() == ROWS


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs the devices of Unix")
def test_devices_are_written_into(run):
    assert in_a_shell("predict m t.csv -o /dev/stdout", stdout=subprocess.PIPE).stdout.startswith(b"id,prediction\n")
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert in_a_shell("predict m t.csv -o /dev/stdout", stdout=log).returncode == 0
    lines = Path("log").read_text().splitlines()
    assert lines[:2] == ["earlier", "id,prediction"] and lines[42].startswith("Predicted 40 rows")


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "command", ["predict m t.csv -o", "predict m t.csv --scores --probabilities -o", WRITERS["suspects"][0]]
)
def test_tables_are_told_in_every_format(command, ending, run):
    assert run(command, f"out.{ending}").status == 0
    as_a_copy(f"out.{ending}")
    assert run(command, f"out.{ending}").status == 0


@pytest.mark.parametrize(
    ("text", "is_replaced"),
    [
        ("prediction\na\n", True),
        ("line,prediction\n2,a\n", True),
        ("patient,line,prediction,score,p-value\n7,2,1,0.5,0.1\n", True),
        ("id,prediction,score a,score b,score c\nA1,a,1,2,3\nB2,a,1,2,3\n", True),
        ("name,prediction,score\nAnn,Brazil wins,3\nBo,Spain wins,0\n", False),
        ("age,prediction\n31,a\n45,b\n", False),
        ("site,prediction\nnorth,a\nnorth,b\n", False),
        ("id,age,prediction\n1,31,a\n", False),
        ("id,prediction,actual\n1,a,b\n", False),
        ("id,prediction,score by hand\n1,a,3\n", False),
        ("id,prediction,score\n1,a,good\n", False),
        ("id,prediction\n1,a,ask again\n", False),
        ("id,prediction\n1,a\n\nchecked in May\n", False),
        ("0\n1\n1\n", False),
        ("\n", False),
    ],
)
def test_predictions_are_told_by_their_columns(text, is_replaced, run):
    Path("out.csv").write_text(text)
    assert run("predict m t.csv -o out.csv").status == (0 if is_replaced else 2)
    assert (Path("out.csv").read_text() != text) == is_replaced


def test_the_null_device_is_written_into(run):
    assert run("train t.csv --label y -o", os.devnull).status == 0 and not os.path.isfile(os.devnull)


def test_predictions_without_a_header_are_told_until_they_change(run):
    Path("rows.svm").write_text("0 1:1\n0 1:2\n1 1:8\n1 1:9\n")
    assert run("train rows.svm -o m").status == run("predict m rows.svm -o out").status == 0
    if not results.is_marked("out"):
        pytest.skip("needs extended attributes")
    assert run("predict m rows.svm -o out").status == 0
    Path("out").write_text("1\n0\n1\n1\n")
    assert_kept(run, "predict m rows.svm -o", "out")


@pytest.mark.parametrize(
    "edit",
    [
        lambda book: book.create_sheet("notes"),
        lambda book: book.active.cell(1, 3, "checked"),
        lambda book: book.active.cell(5, 4, "ask again"),
        lambda book: book.active.cell(42, 2, "=SUM(B2:B41)"),
        lambda book: setattr(book.active["B2"], "comment", openpyxl.comments.Comment("doubtful", "me")),
    ],
    ids=["sheet", "column", "cell", "formula", "comment"],
)
def test_a_workbook_that_was_added_to_is_kept(edit, run):
    assert run("predict m t.csv -o out.xlsx").status == 0
    book = openpyxl.load_workbook("out.xlsx")
    edit(book)
    book.save("out.xlsx")
    assert_kept(run, "predict m t.csv -o", "out.xlsx")


def test_a_parquet_file_that_was_added_to_is_kept(run):
    assert run("predict m t.csv -o out.parquet").status == 0
    pd.read_parquet("out.parquet").assign(actual=1).to_parquet("out.parquet")
    assert_kept(run, "predict m t.csv -o", "out.parquet")


@pytest.mark.parametrize("name", ["out.png", "out.svg", "out.pdf"])
def test_a_picture_replaces_ours_and_not_another_from_matplotlib(name, run):
    assert run("plot m -o", name).status == run("plot m -o", name).status == 0
    Figure().savefig(name, dpi=130)
    assert_kept(run, "plot m -o", name)


def test_other_pages_json_and_archives_are_kept(run):
    Path("mine").write_text("<!doctype html>\n<html><h1>hullgap: separable</h1></html>")
    assert_kept(run, WRITERS["page"][0], "mine")
    Path("mine").write_text(json.dumps({"notes": {"hullgap_proof": 1}}))
    assert_kept(run, WRITERS["proof"][0], "mine")
    with zipfile.ZipFile("mine", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "layers-model"}))
    assert_kept(run, WRITERS["model"][0], "mine")
    Path("mine").write_bytes(Path("m").read_bytes()[:100])
    assert_kept(run, WRITERS["model"][0], "mine")


def test_a_model_replaces_one_of_the_other_format(run):
    for format in ("libsvm", "hullgap"):
        assert run("train t.csv --label y --scale none -o m --format", format).status == 0
        assert isinstance(hullgap.load(io.BytesIO(Path("m").read_bytes())).intercept_[0], float)
        assert Path("m").read_bytes().startswith(b"svm_type") == (format == "libsvm")
