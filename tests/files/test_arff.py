"""ARFF as Weka specifies it: its types, its syntax, weights, and sparse rows that stay sparse."""

import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap.files import arff, sparse_rows
from hullgap.files.columns import Choices
from hullgap.files.dataset import labelled_rows
from hullgap.files.reading import read_rows
from hullgap.files.table import Table
from tests.support import ROOT

HEAD = "@relation made-up\n@attribute u numeric\n@attribute v numeric\n@attribute kind {a,b}\n@data\n"
POINTS = np.random.default_rng(0).normal(size=(40, 2)).round(3)
KINDS = np.where(POINTS[:, 0] > 0, "a", "b")


@pytest.fixture(autouse=True)
def in_a_folder(cli):
    pass


def written(text, name="rows.arff"):
    Path(name).write_text(text, "utf-8")
    return name


def rows_of(text, **choices):
    return labelled_rows(read_rows(written(text)), Choices(**choices))


def lines(form="{},{},{}"):
    return "".join(form.format(u, v, kind) + "\n" for (u, v), kind in zip(POINTS, KINDS, strict=True))


def one_attribute(kind, *values):
    rows = "".join(f"{value},{'pq'[place % 2]}\n" for place, value in enumerate(values))
    return f"@relation r\n@attribute a {kind}\n@attribute c {{p,q}}\n@data\n{rows}"


FORMS = {
    "integer with fractions": HEAD.replace("u numeric", "u INTEGER") + lines(),
    "range": HEAD.replace("u numeric", "u real [-5,5]").replace("v numeric", "v real(-5, 5]") + lines(),
    "comments in the header": HEAD.replace("\n", " % it's {so}\n").replace("numeric %", "numeric%") + lines(),
    "capitals and tabs": HEAD.replace("@attribute ", "  @ATTRIBUTE\t").replace("kind {a,b}", "kind{ a  b }") + lines(),
    "comment after a row": HEAD + lines("{},{},{} % it's so"),
    "comment against a value": HEAD + lines("{},{},{}%so"),
    "comma after a row": HEAD + lines("{},{},{},"),
    "tabs": HEAD + lines("{}\t{}\t{}"),
    "spaces": HEAD + lines("  {}  {} , {} "),
    "quotes": HEAD + lines("'{}',\"{}\",'{}'"),
    "weights of one": HEAD + lines("{},{},{}, {{1}}"),
    "sparse": HEAD + lines("{{0 {}, 1 {},2 {}}}").replace(",2 a", ""),
    "sparse with weights": HEAD + lines("{{1 {1},0 {0},2 {2}}}, {{1.0}},"),
    "windows": "\ufeff" + (HEAD + lines()).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(form):
    data = rows_of(FORMS[form])
    assert_array_equal(data.X, POINTS)
    assert (data.y.tolist(), data.layout.features, data.weights) == (KINDS.tolist(), ["u", "v"], None)


def test_the_model_is_scikit_learns(cli):
    assert cli("train", written(HEAD + lines()), "-o", "m").status == 0
    expected = make_pipeline(StandardScaler(), sklearn.svm.SVC()).fit(POINTS, KINDS).decision_function(POINTS)
    assert_allclose(hullgap.load("m").decision_function(pd.DataFrame(POINTS, columns=["u", "v"])), expected, atol=0.01)


def test_rows_know_their_lines_and_their_gaps():
    data = rows_of(HEAD + "1,?,a\n% so\n\n,2,b\n3,,a,\n5,6,\n% the end\n")
    assert data.lines.tolist() == [6, 9, 10] and data.account.rows == {"no label": [11]}
    assert_array_equal(data.X, [[1, np.nan], [np.nan, 2], [3, np.nan]])


def test_nominal_values_are_as_declared():
    words = ["aa", "Aa", "AA", "NA", "'?'", "250.10", "250.1", r"'it\'s, {so}'", r'"\u00e9\t\101\\"', "5%"]
    data = rows_of(one_attribute(f"{{{','.join(words)}}}", *words[::-1], "?"))
    levels = ["aa", "Aa", "AA", "NA", "?", "250.10", "250.1", "it's, {so}", "\u00e9\tA\\", "5%"]
    assert data.layout.features == [f"a={level}" for level in levels]
    assert_array_equal(data.X, [*np.eye(10)[::-1], [np.nan] * 10])


def test_many_declared_levels_are_neither_free_text_nor_targets(cli):
    codes = [str(100 + 7 * place) for place in range(25)]
    head = f"@relation r\n@attribute a {{m{',m'.join(codes)}}}\n@attribute code {{{','.join(codes)}}}\n@data\n"
    assert cli("train", written(head + "".join(f"m{code},{code}\n" for code in codes)), "-o", "m").status == 0
    assert len(hullgap.load("m").classes_) == len(hullgap.load("m").get_feature_names_out()) == 25


def test_strings_are_text():
    data = rows_of(one_attribute("string", *["'New York'", "NA", "5%", "O'Hare"] * 3))
    assert sorted(data.layout.features) == ["a=5%", "a=NA", "a=New York", "a=O'Hare"]


@pytest.mark.parametrize(
    ("kind", "value", "meant"),
    [
        ("date", "2021-02-03T04:05:06", "2021-02-03 04:05:06"),
        ('date "yyyy-MM-dd HH:mm:ss.SSS"', "'2021-02-03 04:05:06.250'", "2021-02-03 04:05:06.25"),
        ("DATE dd/MM/yyyy", "03/02/2021", "2021-02-03"),
        ("date M/d/yyyy", "2/3/2021", "2021-02-03"),
        ("date yyyyMMdd", "20210203", "2021-02-03"),
        ("date yyyy", "2021", "2021-01-01"),
        ("date dd.MM.yy", "03.02.55", "1955-02-03"),
        ("date \"EEE, d MMMM yyyy 'at' h a\"", "'Wed, 3 February 2021 at 6 PM'", "2021-02-03 18:00"),
        ("date \"yyyy-MM-dd'T'HH:mmXXX\"", "2021-02-03T04:00+02:00", "2021-02-03 02:00"),
    ],
)
def test_dates_follow_their_format(kind, value, meant):
    days = (pd.Timestamp(meant) - pd.Timestamp("1970")) / pd.Timedelta(days=1)
    assert_allclose(rows_of(one_attribute(kind, value, value, "?")).X[:, 0], [days, days, np.nan], rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,2,a\n\n1,2,c\n", "line 8 .* 'c' in attribute 'kind' is not among the declared"),
        (one_attribute("{'5%','10%'}", "'5%'", "'15%'"), "line 6 .* '15%'"),
        (HEAD + "1,2,a\n1,x,b\n", "line 7 .* 'x' in attribute 'v' is not a number"),
        (HEAD + "1,a\n", "line 6 .* 2 values for 3 attributes"),
        (HEAD + "1,2,3,a\n", "line 6 .* 4 values for 3 attributes"),
        (HEAD + "1,2,'a\n", "line 6 .* never closed"),
        (HEAD + "1,{2},a\n", "line 6 .* a brace"),
        (HEAD + "1,2,a,{-1}\n", "line 6 .* the weight '-1'"),
        (HEAD + "1,2,a,{0}\n", "Every row .* weight 0"),
        (HEAD + "{0 1, 3 1}\n", "line 6 .* no attribute 3"),
        (HEAD + "{0 1, 0 2}\n", "line 6 .* twice"),
        (HEAD + "{0 1, 1}\n", "line 6 .* no sparse row"),
        (HEAD + "{0 1, 1 2\n", "line 6 .* no sparse row"),
        (HEAD + "{2}\n", "line 6 .* no sparse row"),
        (HEAD, "has no rows"),
        (HEAD.replace("@data\n", ""), "no line of @data"),
        (HEAD.replace("@data\n", "1,2,a\n"), "line 5 .* no declaration"),
        (HEAD.replace("u numeric", "u"), "line 2 .* no type"),
        (HEAD.replace("u numeric", "my u numeric"), "line 2 .* 'u' is no type"),
        (HEAD.replace("{a,b}", "{a,b"), "line 4 .* never closed"),
        (one_attribute("relational"), "line 2 .* relational"),
        (one_attribute("date yyyy-ww", "2021-01"), "line 2 .* dates with ww"),
        (one_attribute("date yyyy-MM-dd", "2021-01-01", "2021-02-30"), "line 6 .* not a date"),
        (one_attribute("date yyyy-yyyy", "2021-2022"), "line 5 .* not a date"),
    ],
    ids=lambda value: "" if "@" in value else value,
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(hullgap.InputError, match=message):
        rows_of(text)


def test_a_weight_counts_as_so_many_rows(cli):
    counts, rows = np.arange(40) % 4, lines().splitlines()
    weighted = HEAD + "".join(f"{row},{{{count}}}\n" for row, count in zip(rows, counts, strict=True))
    copied = HEAD + "".join(f"{row}\n" * count for row, count in zip(rows, counts, strict=True))
    scores = []
    for text in (weighted, copied):
        assert cli("train", written(text), "--scale", "none", "--gamma", 1, "-o", f"{len(scores)}.model").status == 0
        scores.append(hullgap.load(f"{len(scores)}.model").decision_function(POINTS))
    assert_allclose(*scores, atol=0.01)
    assert "weights in braces" in cli("check", written(weighted), "--proof", "proof").err
    assert cli("verify", "proof", "rows.arff").status == 0
    assert "weights of their own" in cli("train", "rows.arff", "--weights", "u").err


@pytest.mark.parametrize("edition", ["model", "proof"])
def test_what_the_first_edition_made_of_arff_holds(edition, cli):
    """The file has fractions in an integer attribute, an escape in a name, and levels that were merged or missing."""
    with zipfile.ZipFile(ROOT / "tests/formats/arff-first-edition.zip") as archive:
        archive.extractall()
    if edition == "proof":
        assert cli("verify", "visits-4.json", "visits.arff").status == 0
    else:
        scores = cli("predict", "visits-2.model", "visits.arff", "--scores", "--json").json["predictions"]["score"]
        assert_allclose(scores, pd.read_csv("visits-scores.csv")["score"], atol=1e-9)


def words(rows=60, width=1200, seed=0):
    """Returns a sparse file as Weka writes one of texts, with the class first; its features; and its labels."""
    random = np.random.default_rng(seed)
    X = sp.random_array((rows, width), density=10 / width, rng=random).tolil()
    y = np.arange(rows) % 2
    X[:, 0] = y[:, None] * 3.0
    X = sp.csr_array(X)
    X.data, tones = X.data.round(3), random.integers(3, size=rows)
    head = "@relation r\n@attribute topic {ham,spam}\n@attribute tone {calm,loud,odd}\n"
    text = [head, *(f"@attribute w{place} numeric\n" for place in range(width)), "@data\n"]
    for row, (start, end) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
        cells = ["0 spam"] * y[row] + [["1 calm"] * (row % 2), ["1 loud"], ["1 odd"]][tones[row]]
        cells += [f"{place + 2} {value}" for place, value in zip(X.indices[start:end], X.data[start:end], strict=True)]
        text.append(f"{{{','.join(cells)}}}\n")
    return "".join(text), sp.hstack([sp.csr_array(np.eye(3)[tones, 1:]), X], "csr"), np.array(["ham", "spam"])[y]


@pytest.mark.slow
def test_sparse_rows_are_trained_on_predicted_checked_and_verified(cli):
    (text, X, y), (later, later_X, _) = words(), words(20, seed=1)
    assert cli("train", written(text), "--label", "topic", "--kernel", "linear", "--cv", "-o", "m").status == 0
    model = hullgap.load("m")
    assert model.get_feature_names_out()[:3].tolist() == ["tone=loud", "tone=odd", "w0"]
    expected = sklearn.svm.SVC(kernel="linear").fit(X.toarray(), y).decision_function(later_X.toarray())
    result = cli("predict", "m", written(later, "later.arff"), "--scores", "--json").json
    assert_allclose(result["predictions"]["score"], expected, atol=0.01)
    assert result["accuracy"] == 1

    frame = read_rows("later.arff").table().frame.iloc[:, ::-1]
    frame.to_csv("later.csv", index=False)
    assert_allclose(
        cli("predict", "m", "later.csv", "--scores", "--json").json["predictions"]["score"], expected, 0, 0.01
    )
    for rows in (frame, later_X):
        assert_allclose(model.decision_function(rows), expected, atol=0.01)

    assert "w0 alone separates" in cli("check", "rows.arff", "--label", 1, "--drop", "w5", "--proof", "proof").out
    assert "Label: topic." in cli("verify", "proof", "rows.arff", "--label", "topic", "--drop", "w5").out
    assert cli("verify", "proof", "rows.arff", "--label", "tone").status == 1
    assert cli("verify", "proof", written(text.replace("{0 spam,", "{", 1), "other.arff")).status == 1
    proof = json.loads(Path("proof").read_text())
    proof["preparation"]["layout"]["label"] = "w0"
    assert cli("verify", written(json.dumps(proof), "forged"), "rows.arff").status == 1


def test_options_choose_among_sparse_rows():
    text, X, y = words()
    text = text.replace("{0 spam,", "{0 ?,", 1).replace("}\n{", "},{0}\n{", 1)
    data = rows_of(text, label="topic", drop=("w0",), groups="tone")
    assert_array_equal(data.X.toarray(), X.toarray()[2:, 3:])
    assert data.account.rows == {"a weight of 0": [1205], "no label": [1206]}
    assert data.account.columns == {"w0": "dropped by the user", "tone": "the groups"}
    assert (data.y.tolist(), len(data.groups), data.groups.max(), data.weights.sum()) == (y[2:].tolist(), 58, 2, 58)
    assert rows_of(text, label="topic", columns=("w3", "tone")).layout.features == ["tone=loud", "tone=odd", "w3"]


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("", "", ["--label", "topik"], "Did you mean 'topic'"),
        ("", "", ["--label", "topic", "--na", "9"], "--na is for tables"),
        ("", "", ["--label", "topic", "--drop", "topic"], "is the label column"),
        ("w9 numeric", "w9 string", ["--label", "topic"], "string attribute 'w9'. Use --drop"),
        (",2 3.0", ",2 inf", ["--label", "topic"], "line 1206: the value of 'w0' is missing or infinite"),
    ],
)
def test_what_sparse_rows_cannot_do_is_refused(old, new, options, message, cli):
    assert message in cli("train", written(words()[0].replace(old, new)), *options).err


def test_a_sparse_model_needs_its_attributes(cli):
    text = words()[0]
    cli("train", written(text), "--label", "topic", "-o", "m")
    assert "in another way" in cli("predict", "m", written(text.replace("calm,loud", "loud,calm"))).err
    assert "lacks columns that the model needs: w7" in cli("predict", "m", written(text.replace("w7 ", "z "))).err
    assert "is missing or infinite" in cli("predict", "m", written(text.replace(",2 3.0", ",2 ?"))).err
    assert "LIBSVM" in cli("predict", "m", written("1 1:1\n")).err


def test_only_a_large_and_mostly_empty_file_stays_sparse(monkeypatch):
    def is_table(text):
        return isinstance(read_rows(written(text)), Table)

    narrow, wide = words(width=998)[0], words(width=999)[0]
    with_gap = wide.replace(",2 3.0", ",2 ?")
    assert is_table(narrow) and is_table(with_gap) and not is_table(wide)
    monkeypatch.setattr(arff, "_MAX_FILLED_CELLS", 0)
    monkeypatch.setattr(arff, "_MAX_FILLED_CELLS_WITH_GAPS", 0)
    assert is_table(FORMS["sparse"]) and not is_table(narrow) and not is_table(with_gap)
    monkeypatch.setattr(sparse_rows, "_MAX_CELLS", 100)
    with pytest.raises(hullgap.InputError, match="too many to fill out"):
        is_table(FORMS["sparse"])


def test_sparse_rows_take_memory_by_their_entries():
    text = words(3000, 3000)[0]
    tracemalloc.start()
    try:
        data = rows_of(text, label="topic")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert data.X.shape == (3000, 3002) and peak < 3000 * 3002 * 8 / 5
