"""A file as people really save it gives what the clean one gives, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import hullgap
from hullgap.files.columns import Choices
from hullgap.files.dataset import labelled_rows
from hullgap.files.reading import read_rows
from tests.support import dense


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def binary(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def zipped(stream, text):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("table.csv", text)


FORMS = {
    "tabs": lambda t: csv(t, sep="\t"),
    "bars": lambda t: csv(t, sep="|"),
    "decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "all quoted": lambda t: csv(t, quoting=1),
    "separator hint": lambda t: "sep=;\n" + csv(t, sep=";"),
    "byte-order mark": lambda t: csv(t).encode("utf-8-sig"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "windows": lambda t: csv(t).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda t: csv(t).replace("\n", "\r"),
    "title": lambda t: "Iris measurements\nSpring\n\n" + csv(t),
    "padded title": lambda t: "Iris,,,,,,\n,,,,,,\n" + csv(t),
    "footnote": lambda t: csv(t) + "\nSource: a garden\n",
    "empty rows": lambda t: csv(t).replace("\n10", "\n\n,,,,,,\n10"),
    "stray spaces": lambda t: csv(t).replace(",", " , "),
    "trailing separator": lambda t: csv(t).replace("\n", ",\n"),
    "row numbers": lambda t: t.to_csv(),
    "letter case": lambda t: csv(t).replace("setosa", "Setosa ", 3).replace("north", "NORTH", 2),
    "decomposed accents": lambda t: csv(t).replace("\u00f4", "o\u0302", 2),
    "full-width letters": lambda t: csv(t).replace("4.9", "\uff14.\uff19").replace("north", "\uff4eorth", 2),
    "gzip": lambda t: gzip.compress(csv(t).encode()),
    "bzip2": lambda t: bz2.compress(csv(t).encode()),
    "xz": lambda t: lzma.compress(csv(t).encode()),
    "zip": lambda t: binary(lambda stream: zipped(stream, csv(t))),
    "xlsx": lambda t: binary(lambda stream: t.to_excel(stream, index=False, startrow=2)),
    "parquet": lambda t: binary(t.to_parquet),
}


@pytest.fixture
def read(tmp_path):
    def rows(content, **choices):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return labelled_rows(read_rows(tmp_path / "file"), Choices(**choices))

    return rows


@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_table_reads_the_same(form, iris_table, read):
    data = read(FORMS[form](iris_table), label="SPECIES")
    assert_array_equal(data.X, pd.get_dummies(iris_table.drop(columns=["id", "species"])).to_numpy(float))
    assert_array_equal(data.y, iris_table.species)


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_without_a_header_the_label_is_last(separator, iris_table, read):
    data = read(csv(iris_table.drop(columns=["id", "site"]), header=False, sep=separator))
    assert_array_equal(data.X, iris_table.iloc[:, 1:5])
    assert_array_equal(data.y, iris_table.species)


def test_arrays(iris_table, read):
    X, y = iris_table.iloc[:, 1:5].to_numpy(), np.arange(150) // 50
    data = read(binary(lambda stream: np.savez(stream, X=X, y=y)))
    assert_array_equal(np.column_stack([data.X, data.y]), np.column_stack([X, y]))


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "?", "null", "#N/A", "NaN", "-"])
def test_missing_values(spelling, iris_table, read):
    data = read(csv(iris_table).replace("1002,4.9", f"1002,{spelling}"), label="species")
    assert np.argwhere(np.isnan(data.X)).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("change", "label", "words"),
    [
        (lambda text: text, None, r"--label.*species \(3 values\)"),
        (lambda text: text, "specie", "Did you mean 'species'"),
        (lambda text: text, "id", "measurements or ids"),
        (lambda text: text.replace("1002,4.9", "1002,4.9o"), "species", "line 3: '4.9o'"),
        (lambda text: text.replace("1002,4.9", "1002,4,9"), "species", "line 3: 8 cells"),
        (lambda text: text.replace("1150,", '1150,"'), "species", "line 151.*quote"),
        (lambda text: text.replace("1002,4.9", "1002,inf"), "species", "line 3.*not a finite"),
        (lambda text: text.split("\n")[0], "species", "no rows"),
        (lambda text: gzip.compress(text.encode())[:-30], "species", "cut short"),
        (lambda _: "a\tb\n1,234\tx\n2,345\ty\n", "b", "--decimal"),
        (lambda _: "1 1:2\n-1 1:3 x\n", None, "line 2: 'x'"),
        (lambda _: "1 1:2\n-1 1:nan\n", None, "line 2.*finite"),
        (lambda _: "1 1:2 1:3\n-1 1:3\n", None, "line 1: index 1 appears twice"),
        (lambda _: "1 99999999999:2\n-1 1:3\n", None, "above the limit"),
        (lambda _: "1," * 100_001 + "\n", None, "above the limit of 100,000"),
        (lambda _: gzip.compress(bytes(2**28), 9), None, "limits are"),
    ],
    ids=range(16),
)
def test_what_cannot_be_read_is_named(change, label, words, iris_table, read):
    with pytest.raises(hullgap.InputError, match=words):
        read(change(csv(iris_table)), label=label)


@pytest.mark.parametrize(
    "text",
    [
        "1 1:0.5 3:-2\n-1 2:1e3\n",
        "# about\n+1 3:-2 1:.5 # unsorted\n\n-1.0\t2:1000  \r\n",
        "1 0:0.5 2:-2\n-1 1:1E+3",
        "1 qid:4 1:0.5 2:0 3:-2.0\n-1 qid:4 2:+1000\n",
    ],
)
def test_libsvm_spellings(text, read):
    data = read(text)
    assert (dense(data.X).tolist(), data.y.tolist()) == ([[0.5, 0, -2], [0, 1000, 0]], [1, -1])


def test_libsvm_numbers_are_read_to_the_last_bit(read):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 8)) * 10.0 ** random.integers(-30, 30, (300, 8))
    X[::2] = random.normal(size=(150, 8)).round(5)
    text = binary(lambda stream: dump_svmlight_file(X, np.arange(300) % 2, stream, zero_based=False)).decode()
    expected = [[float(pair.split(":")[1]) for pair in line.split()[1:]] for line in text.splitlines()]
    assert dense(read(text).X).tolist() == expected
    assert read("cat 1:1\ndog 1:2\n").y.tolist() == ["cat", "dog"]
