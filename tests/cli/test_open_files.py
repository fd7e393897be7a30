"""On Windows, a file that is open in another program gets a clear error, and is left as it is."""

import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from hullgap import InputError
from hullgap.files.writing import replacing

pytestmark = pytest.mark.skipif(os.name != "nt", reason="only Windows locks open files")

TRAIN = ("train", "iris.csv", "--label", "species", "-o", "model")
FILE_SHARE_READ = 1


@contextmanager
def held(path, sharing):
    """As a spreadsheet holds a file: for writing, and shared with readers or with nobody."""
    import _winapi as windows

    access = windows.GENERIC_READ | windows.GENERIC_WRITE
    handle = windows.CreateFile(str(path), access, sharing, 0, windows.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        windows.CloseHandle(handle)


def test_an_input_that_is_held(cli, iris_csv):
    with held(iris_csv, FILE_SHARE_READ):
        assert cli(*TRAIN).status == 0
    with held(iris_csv, 0):
        outcome = cli(*TRAIN)
    assert outcome.status == 2 and "Cannot read iris.csv" in outcome.err and "close it there" in outcome.err


@pytest.mark.parametrize("hold", [open, lambda path: held(path, FILE_SHARE_READ), lambda path: held(path, 0)])
def test_an_output_that_is_held_is_refused_before_any_work(hold, cli, iris_csv):
    cli(*TRAIN)
    before = Path("model").read_bytes()
    iris_csv.write_text("not read")
    with hold("model"):
        outcome = cli(*TRAIN)
    assert outcome.status == 2 and "Cannot write model" in outcome.err and "close it there" in outcome.err
    assert Path("model").read_bytes() == before and sorted(os.listdir()) == ["iris.csv", "model"]


def test_an_output_that_is_opened_meanwhile(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(InputError, match="close it there"), replacing(path):
        reader = path.open()
    reader.close()
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["out"]


def test_a_read_only_output(cli, iris_csv):
    cli(*TRAIN)
    Path("model").chmod(stat.S_IREAD)
    assert "read-only" in cli(*TRAIN).err and sorted(os.listdir()) == ["iris.csv", "model"]
    Path("model").chmod(stat.S_IWRITE)
