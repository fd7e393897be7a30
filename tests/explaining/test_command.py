"""``hullgap explain MODEL FILE``, its pictures, and planes in the user's own units."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import compose, impute, preprocessing
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

import hullgap
from hullgap.workflows import explain as workflow
from tests.explaining.test_values import assert_exact, people
from tests.support import blobs


@pytest.fixture
def table(cli):
    X, y = people()
    table = X.assign(state=y).rename(columns={"town": "=town\x1b"})
    table.insert(0, "id", [f"p{place}" for place in range(len(table))])
    table.to_csv("people.csv", index=False)
    assert cli("train", "people.csv", "--label", "state", "-o", "m").status == 0
    return table


def test_a_loaded_model_is_explained_in_the_tables_columns(table):
    columns = table.drop(columns=["id", "state"])
    result = assert_exact(hullgap.load("m"), columns[:3], columns[20:30])
    assert result.feature_names == list(columns) and result.data[1, 3] == table.smokes[1]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_every_rows_contributions_are_written(table, cli, name):
    for _ in range(2):  # the second replaces the first
        outcome = cli("explain", "m", "people.csv", "-o", name)
        assert outcome.status == 0 and "\x1b" not in outcome.out
    written = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[name[4:]](name)
    result = hullgap.explain_rows(hullgap.load("m"), table)
    assert list(written.id) == list(table.id) and set(written["for"]) == {"well"}
    assert_allclose(written.filter(like="from "), result.values, atol=1e-12)
    assert_allclose(written.base + written.filter(like="from ").sum(axis=1), written.score, atol=1e-12)
    assert "not recognised" in cli("predict", "m", "people.csv", "-o", name).err


def test_a_users_table_is_not_replaced(table, cli):
    table.rename(columns={"age": "base"}).to_csv("other.csv", index=False)
    assert "--force" in cli("explain", "m", "people.csv", "-o", "other.csv").err
    assert cli("explain", "m", "people.csv", "-o", "people.csv", "--force").status == 2


def test_a_row_has_its_cells_and_its_training_rows(table, cli):
    found = cli("explain", "m", "people.csv", "--id", "p4", "--json", "--top", 2).json
    assert found == cli("explain", "m", "people.csv", "--row", 5, "--json", "--top", 2).json
    assert found["base"] + sum(each["value"] for each in found["columns"]) + found["other_columns"] == pytest.approx(
        found["score"]
    )
    for each in found["training_rows"]:
        assert (each["id"], each["label"]) == tuple(table.loc[each["line"] - 2, ["id", "state"]])
    text = cli("explain", "m", "people.csv", "--row", 5).out
    assert f"age = {table.age[4]:g}\n" in text and f"predicted {hullgap.load('m').predict(table)[4]}." in text
    assert "\x1b" not in text and len(text.splitlines()) < 15


def test_lines_count_those_that_training_left_out(table, cli):
    table.assign(state=table.state.where(table.index % 3 > 0)).to_csv("gaps.csv", index=False)
    cli("train", "gaps.csv", "--label", "state", "-o", "m")
    for each in cli("explain", "m", "gaps.csv", "--row", 1, "--json").json["training_rows"]:
        assert each["id"] == f"p{each['line'] - 2}" and each["position"] != each["line"] - 2


def test_one_new_row_needs_a_background(table, cli):
    table[4:5].drop(columns="state").to_csv("new.csv", index=False)
    assert "--background" in cli("explain", "m", "new.csv").err
    alone = cli("explain", "m", "new.csv", "--background", "people.csv", "--row", 1, "--json").json
    among = cli("explain", "m", "people.csv", "--row", 5, "--json").json
    assert alone["score"] == pytest.approx(among["score"]) and alone["base"] == among["base"]
    assert [each["id"] for each in alone["training_rows"] if each["id"] != "p4"] in ([None] * 2, [None] * 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--row 1", "--row is for the rows of a file"),
        ("--separator ;", "--separator is for the rows"),
        ("people.csv --max-degree 2", "--max-degree does not go"),
        ("people.csv --row 91", "has 90"),
        ("people.csv --id nobody", "no row of people.csv has the id"),
        ("people.csv --row 1 --id p1", "--id does not go"),
        ("people.csv -o - --json", "--json does not go"),
        ("people.csv --force", "none is to be written"),
        ("short.csv", "lacks columns"),
    ],
)
def test_bad_input_is_named(table, cli, words, message):
    table.drop(columns="age").to_csv("short.csv", index=False)
    outcome = cli("explain", "m", *words.split())
    assert outcome.status == 2 and message in outcome.err


def test_a_long_job_is_ranked_by_a_sample_and_says_so(table, cli, monkeypatch):
    assert cli("explain", "m", "people.csv", "--json").json["rows"] == 90
    monkeypatch.setattr(workflow, "RANKING_WORK", 1)
    outcome = cli("explain", "m", "people.csv", "--json")
    assert outcome.json["rows"] == 30 and "random 30 of the 90" in outcome.err
    assert len(cli("explain", "m", "people.csv", "-o", "-").out.splitlines()) == 91


@pytest.mark.parametrize("words", ["--task regress --label income", "--task outliers", "--label state --kernel linear"])
def test_other_tasks_sum_to_what_predict_gives(table, cli, words):
    cli("train", "people.csv", "-o", "m", *words.split())
    cli("explain", "m", "people.csv", "-o", "out.csv")
    model, written = hullgap.load("m"), pd.read_csv("out.csv")
    expected = model.predict(table) if "regress" in words else model.decision_function(table)
    assert_allclose(written.base + written.filter(like="from ").sum(axis=1), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("options", [[], ["--format", "libsvm"]])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_sparse_files_may_have_further_columns(cli, kernel, options):
    X, y = blobs(40, 4, 1.0, 3)
    dump_svmlight_file(X[:, :3], y, "train.svm", zero_based=False)
    dump_svmlight_file(X, y, "wide.svm", zero_based=False)
    cli("train", "train.svm", "-o", "m", "--kernel", kernel, *options)
    for file, background in [("wide.svm", "train.svm"), ("train.svm", "wide.svm"), ("wide.svm", "wide.svm")]:
        assert cli("explain", "m", file, "--background", background, "-o", "out.csv").status == 0
        written = pd.read_csv("out.csv")
        assert list(map(str, written["for"])) == cli("predict", "m", file).out.split()
        assert "from x1" in written and "from x0" not in written
    assert cli("explain", "m", "wide.svm", "--row", 2).status == 0


def test_both_pictures(table):
    result = hullgap.explain_rows(hullgap.load("m"), table)
    bars = hullgap.plot.contributions(result).patches
    assert_allclose([bar.get_width() for bar in bars], np.sort(result.importances))
    bars = hullgap.plot.contributions(result, 3, top=2).patches
    assert len(bars) == 3 and bars[0].get_x() == pytest.approx(result.base_values[3])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(result.scores[3])
    plt.close("all")
    with pytest.raises(hullgap.InputError, match="explain_rows"):
        hullgap.plot.contributions(hullgap.load("m"))


SCALERS = [
    [],
    [preprocessing.StandardScaler()],
    [preprocessing.StandardScaler(with_mean=False), preprocessing.MinMaxScaler((-1, 2))],
    [impute.SimpleImputer(), preprocessing.RobustScaler(), preprocessing.MaxAbsScaler()],
    [preprocessing.StandardScaler(), SelectKBest(k="all")],
    [hullgap.TableEncoder(scale="range")],
    [compose.make_column_transformer((preprocessing.StandardScaler(), [0, 1]), remainder="passthrough")],
]


@pytest.mark.filterwarnings("ignore:The intercept")
@pytest.mark.parametrize("steps", SCALERS, ids=str)
@pytest.mark.parametrize("last", [hullgap.LinearSVC(), hullgap.LinearSVR(), hullgap.SVR(kernel="linear")], ids=str)
def test_a_plane_is_also_given_in_the_original_units(last, steps):
    X, y = blobs(60, 3, 1.0, 3)
    X = X * [1, 20, 0.1] + [5, -30, 0]
    model = clone(make_pipeline(*steps, last)).fit(X, y)
    explanation = hullgap.explain(model)
    scores = getattr(model, "decision_function", model.predict)(X)
    original = X @ explanation.original_weights[:, 1:].T + explanation.original_intercept
    assert_allclose(original.squeeze(), scores, atol=1e-9)
    assert_allclose(explanation.decision_function(model[:-1].transform(X) if steps else X), scores, atol=1e-9)
    assert ("unscaled" in repr(explanation)) == bool(steps)
    assert ("0 (+) against the rest" in repr(explanation)) == isinstance(last, hullgap.LinearSVC)


@pytest.mark.parametrize(
    "step", [preprocessing.QuantileTransformer(n_quantiles=9), preprocessing.MinMaxScaler(clip=True)]
)
def test_a_step_that_bends_the_columns_has_no_original_plane(step):
    assert hullgap.explain(make_pipeline(step, hullgap.LinearSVC()).fit(*blobs(40, 3))).original_weights is None


def test_a_files_plane_is_in_its_own_units(table, cli):
    cli("train", "people.csv", "--label", "income", "--task", "regress", "--kernel", "linear", "-o", "m")
    [plane] = cli("explain", "m", "--json").json["pairs"]
    [per_year] = [term["original_weight"] for term in plane["terms"] if term["name"] == "age"]
    assert per_year == pytest.approx(np.diff(hullgap.load("m").predict(table.iloc[[0, 0]].assign(age=[30, 31])))[0])


def test_a_polynomial_that_leaves_out_much_says_so_first_and_is_short():
    lines = repr(hullgap.explain(hullgap.SVC().fit(*load_digits(return_X_y=True)))).splitlines()
    assert "leave out" in lines[0] and "explain_rows" in lines[1] and len(lines) < 60
    assert "leave out" not in repr(hullgap.explain(hullgap.SVC(gamma=0.01).fit(*blobs(40, 2))))
    with pytest.raises(hullgap.InputError, match="explain_rows"):
        hullgap.explain(hullgap.SVC(kernel="laplacian").fit(*blobs(40, 2)))


def test_counts_weigh_the_background_and_the_ranking(table, cli):
    table = table.drop(columns="id").assign(n=np.where(table.index < 20, 5, 0))
    table.to_csv("counts.csv", index=False)
    table.loc[table.index.repeat(table.n)].drop(columns="n").to_csv("copies.csv", index=False)
    cli("train", "counts.csv", "--label", "state", "--weights", "n", "-o", "m")
    counted, copied = (cli("explain", "m", name, "--json").json["columns"] for name in ("counts.csv", "copies.csv"))
    assert_allclose(*([each["importance"] for each in columns] for columns in (counted, copied)))


def test_a_background_is_read_in_its_own_way_and_a_lone_row_is_shown(table, cli):
    table[:1].assign(age="NA").to_csv("one.csv", index=False, sep=";", decimal=",")
    outcome = cli("explain", "m", "one.csv", "--separator", ";", "--decimal", ",", "--background", "people.csv")
    assert outcome.out.startswith("Row 1") and "age = missing" in outcome.out
