"""Cells and rows that are easy to misread: marks, totals, labels, encodings, dates, units, and other formats."""

import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import hullgap
from hullgap.files.columns import Choices
from hullgap.files.dataset import labelled_rows
from hullgap.files.reading import read_rows
from tests.support import TABLES, blobs


@pytest.fixture
def write(tmp_path):
    def path_of(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return path_of


@pytest.fixture
def column(write):
    """Reads cells as the column x of a table."""

    def read(cells, **choices):
        table = pd.DataFrame({"x": cells, "z": np.arange(len(cells)) / 2, "y": np.arange(len(cells)) % 2})
        return labelled_rows(read_rows(write(table.to_csv(index=False))), Choices(label="y", **choices))

    return read


@pytest.mark.parametrize(
    ("usual", "separator", "cell", "value"),
    [
        *[(None, ",", "1.200", 1.2), (None, "\t", "1.200", 1.2), (None, ";", "1,200", 1.2), (None, ";", "1.200", None)],
        *[(",", ";", "1.200", 1200), (".", ";", "1.200", 1.2), (".", "\t", "1,200", 1200), (",", ",", "1.200", None)],
        *[(",", ";", "1.25", 1.25), ("customary", ";", "1.200", 1.2), ("customary", "\t", "1,200", None)],
    ],
)
def test_a_mark_that_could_be_either(usual, separator, cell, value, write):
    path = write(f"x|y\n950|a\n{cell}|b\n".replace("|", separator))
    if value is None:
        with pytest.raises(hullgap.InputError, match=r"decimals or thousands\. Say which with --decimal"):
            read_rows(path, None, usual)
    else:
        assert labelled_rows(read_rows(path, None, usual), Choices(label="y")).X[1] == value


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("a,1 b,2 a,3 Total,6", 3),
        ("a,1 b,2 a,3 Sum,6 Mean:,2", 3),
        ("a,1 a,2 a_Total,3 b,5 b,6 b_Total,11 Grand_Total,14", 4),
        ("partial,1 total,2 partial,3 total,9", 4),
    ],
)
def test_totals_are_skipped_and_a_class_of_that_name_is_not(rows, kept, write):
    table = read_rows(write("kind,x\n" + rows.replace(" ", "\n").replace("_", " ")))
    assert len(table.lines) == kept and ("Skipped as totals" in str(table.notes)) == (kept < len(rows.split()))


@pytest.mark.parametrize("option", ["--keep region", "--classes NA,EU,Asia"])
def test_a_label_that_looks_missing_can_be_kept(option, cli, write):
    assert cli("train", TABLES / "na_label.csv", "--label", "region", "--json").json["classes"] == ["APAC", "EU", "NA"]
    arguments = write((TABLES / "na_label.csv").read_text().replace("APAC", "Asia")), "--label", "region"
    assert "Taken for no label: 'NA'" in cli("train", *arguments).err
    assert cli("train", *arguments, *option.split(), "-C", 99, "-o", "m", "--json").json["classes"] == [
        "Asia",
        "EU",
        "NA",
    ]
    assert cli("predict", "m", arguments[0], "--json").json["correct"] == 6
    cli("check", *arguments, *option.split(), "--proof", "proof")
    assert "3 of 3 pairs" in cli("verify", "proof", arguments[0]).out


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *[(name, "Größe Zürich Köln München grün weiß") for name in ("utf-8", "utf-16", "utf-16-be", "cp1252")],
        *[(name, "Größe Zürich Köln München grün weiß") for name in ("mac-roman", "cp850")],
        *[(name, "город Москва Казань Самара да нет") for name in ("cp1251", "koi8-r")],
        ("cp1250", "miasto Łódź Kraków Gdańsk Poznań żółty"),
        ("cp1253", "πόλη Αθήνα Πάτρα Βόλος ναι όχι"),  # noqa: RUF001
        ("shift_jis", "都市 東京 大阪 名古屋 はい いいえ"),
        ("gbk", "城市 北京 上海 广州 是 否"),
        ("euc-kr", "도시 서울 부산 대구 예 아니오"),
    ],
)
def test_encodings(encoding, words, write):
    name, *places, yes, no = words.split()
    text = f"{name},x,y\n" + "".join(f"{places[row % 3]},{1.5 * row},{[yes, no][row % 2]}\n" for row in range(20))
    table = read_rows(write(text.encode(encoding)))
    assert table.frame[name].tolist()[:3] == places and ("--encoding" in str(table.notes)) != encoding.startswith("utf")


def test_the_first_accent_may_come_late(write):
    assert read_rows(write(("x,y\n" + "1,a\n" * 10**5 + "2,Müller\n").encode())).frame.y.iloc[-1] == "Müller"


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates_become_days(form, column):
    data = column([*pd.date_range("2024-02-01", periods=30).strftime(form), "NA"])
    assert_allclose(data.X[:, 0], [*range(19754, 19784), np.nan])
    assert "Read x as days since 1970" in str(data.notes)


@pytest.mark.parametrize("date", ["2024-01-31", "31.01.2024", "31-Jan-24"])
def test_a_time_at_the_end_of_a_line_is_no_libsvm_pair(date, write):
    assert read_rows(write("y,when\n" + f"a,{date} 12:30\n" * 4)).frame.shape == (4, 2)


def test_dates_that_could_be_either_are_asked_about(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(hullgap.InputError, match=r"day or the month first.*--dates"):
        column(cells)
    assert [column(cells, dates=order).X[0, 0] for order in ("day-first", "month-first")] == [19754, 19724]
    with pytest.raises(hullgap.InputError, match="line 4: '01/14/2024'"):
        column(["13/01/2024", "01/02/2024", "01/14/2024"])
    with pytest.raises(hullgap.InputError, match="no column of dates"):
        column([1, 2], dates="day-first")


@pytest.mark.parametrize(
    ("cells", "values", "words"),
    [
        (["($1,200)", "$35.50", "$(7)"], [-1200, 35.5, -7], "brackets as negative"),
        (["12 kg", "1,300.5kg", "-2 KG", ""], [12, 1300.5, -2, np.nan], "Read x in kg"),
        (["21.5 °C", "-3 °C"], [21.5, -3], "Read x in °C"),
        (["5 µg/m3", "7 µg/m3"], [5, 7], "Read x in µg/m3"),
    ],
)
def test_amounts(cells, values, words, column):
    data = column(cells)
    assert_allclose(data.X[:, 0], values)
    assert words in str(data.notes)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([f"{n}.5" if n % 3 else "<1" for n in range(60)], "line 2: '<1' in column 'x' is a bound"),
        ([f"{n} {'g' if n == 9 else 'kg'}" for n in range(60)], "line 11: '9 g' in column 'x' is in another unit"),
    ],
)
def test_measurements_that_cannot_be_read_stop_the_job(cells, words, column):
    with pytest.raises(hullgap.InputError, match=words):
        column(cells)


@pytest.mark.parametrize("levels", [["<1", "1", "2", "3"], ["1st", "2nd", "3rd", "4th"]])
def test_a_few_such_cells_are_levels(levels, column):
    assert column(levels * 9).X.shape[1] == 5


def test_the_model_keeps_how_it_read_and_so_does_a_proof(cli, write):
    days = pd.date_range("2024-01-01", periods=120)
    table = pd.DataFrame(
        {"day": days.strftime("%d/%m/%Y"), "mass": "5 kg", "y": np.where(days.month > 2, "late", "early")}
    )
    path = write(table.to_csv(index=False))
    cli("train", path, "--label", "y", "-o", "model")
    assert cli("predict", "model", write("day,mass\n01/04/2024,5\n04/01/2024,5 kg\n", "new")).out.split()[1:] == [
        "late",
        "early",
    ]
    assert "read in kg" in cli("predict", "model", write("day,mass\n2024-01-01,5 lb\n", "new")).err
    assert hullgap.load("model").predict(table.assign(day=days)).tolist()[::119] == ["early", "late"]
    with zipfile.ZipFile("model") as archive:
        assert json.loads(archive.read("model.json"))["format"] == 3
    assert "day alone separates" in cli("check", path, "--label", "y", "--proof", "proof").out
    assert "Read day as days since 1970, day-first." in cli("verify", "proof", path).out


def test_arff(write):
    text = "% about\n@RELATION r\n@attribute 'a b' numeric\n@attribute k {2,1}\n@attribute y {'it\\'s',no}\n"
    text += "@data\n1.5,1,no\n% so\n?,2,'it\\'s'\n"
    data = labelled_rows(read_rows(write(text)), Choices())
    assert (data.layout.features, data.y.tolist(), data.lines.tolist()) == (
        ["a b", "k=2", "k=1"],
        ["no", "it's"],
        [7, 9],
    )
    assert_allclose(data.X, [[1.5, 0, 1], [np.nan, 1, 0]])
    with pytest.raises(hullgap.InputError, match="cannot be read as ARFF"):
        read_rows(write(text + "1,3,no\n"))


def test_credit(data, cli):
    assert cli("train", data / "tables/credit-g.arff", "--cv", "--json").json["cv_accuracy"] > 0.72


def test_parquet_lists(write):
    nested = {"v": [[1.0, 2], None, [5, 6], [7, 8]], "ragged": [[1], [1], [2, 3], [2, 3]], "o": [{"a": 1}] * 4}
    data = labelled_rows(read_rows(write(pd.DataFrame(nested).assign(y=[0, 1, 0, 1]).to_parquet())), Choices(label="y"))
    assert data.layout.features[:3] == ["v[0]", "v[1]", "ragged=[1]"]
    assert_allclose(data.X[:, 1], [2, np.nan, 6, 8])


def test_results_are_written_as_their_name_says(cli, write):
    path = write("x,y\n1,=a\n2,=a\n8,b\n9,b\n")
    cli("train", path, "--label", "y", "-o", "model")
    for name in ("out.xlsx", "out.parquet", "out.tsv"):
        assert cli("predict", "model", path, "--scores", "-o", name).status == 0
    label, score = openpyxl.load_workbook("out.xlsx").active[2]
    assert (label.value, label.data_type, score.data_type) == ("=a", "s", "n")
    assert pd.read_parquet("out.parquet").score[0] == pytest.approx(pd.read_table("out.tsv").score[0])
    assert "End the name in" in cli("predict", "model", path, "-o", "out.xls").err


@pytest.mark.parametrize("kernel", ["linear", "polynomial\ndegree 2\ngamma 1\ncoef0 1", "rbf\ngamma 0.5"])
def test_a_libsvm_model_takes_any_index(kernel, cli, write):
    header = f"svm_type epsilon_svr\nkernel_type {kernel}\nnr_class 2\ntotal_sv 2\nrho 0\nSV\n"
    path, X = write(header + "1 2:1\n-1 1:2\n", "model"), np.array([[3.0, 1, 1, 4], [0, 2, 0, 0]])
    model = hullgap.load(path)
    expected = model._model.space(X, [[0, 0, 1, 0], [0, 2, 0, 0]]) @ [1, -1]
    assert_allclose(
        cli("predict", path, write("0 0:3 1:1 2:1 3:4\n0 1:2\n"), "--json").json["predictions"]["prediction"], expected
    )
    hullgap.save(model, "own")
    for each in (model, hullgap.load("own")):
        assert_allclose([each.predict(X[1:, 1:width])[0] for width in (2, 3, 4)], expected[1])
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.fit(X, [0, 1]).predict(X[:, :2])


def test_check_leaves_one_hot_columns_as_plot_does(cli, write):
    path = write("g,y\n" + "a,0\n" * 9 + "b,1\n")
    assert cli("check", path, "--label", "y", "--proof", "proof", "--json").json["pairs"][0]["distance"][
        "value"
    ] == pytest.approx(2**0.5)
    assert cli("verify", "proof", path, "--json").json["scale"] == "standard"


# Results


def test_a_class_that_is_never_predicted_is_named(cli):
    outcome = cli("train", TABLES / "rare.csv", "--label", "y", "--kernel", "linear", "-C", 1e-3, "--cv", "-o", "model")
    for each in (outcome, cli("predict", "model", TABLES / "rare_test.csv", "-o", "out")):
        assert "never predicts" in each.err
        assert "balanced accuracy 0.5000, AUC 0." in each.out and re.search("recall +as ", each.out)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_figures_are_scikit_learns(classes, cli):
    X, y = blobs(300, 2, 1.5, classes)
    np.savez("rows.npz", X=X[:-1], y=y[:-1])
    cli("train", "rows.npz", "--scale", "none", "-o", "model")
    found, model, X, y = cli("predict", "model", "rows.npz", "--json").json, hullgap.load("model"), X[:-1], y[:-1]
    assert found["confusion_matrix"] == metrics.confusion_matrix(y, model.predict(X)).tolist()
    assert found["class_counts"] == np.bincount(y).tolist()
    assert found["recall"] == pytest.approx(metrics.recall_score(y, model.predict(X), average=None))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, model.predict(X)))
    truth = y if classes == 2 else np.eye(3)[y]
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, model.decision_function(X)))


def test_scoring(cli):
    arguments = "train", TABLES / "rare.csv", "--label", "y", "--balanced", "--gamma", 0.1, "-C", 1
    figures = cli(*arguments, "--cv", "--scoring", "recall", "--json").json
    assert figures["cv_score"] == pytest.approx(figures["cv_recall"][np.argmin(figures["cv_class_counts"])], abs=0.03)
    assert cli(*arguments, "--tune", "--scoring", "roc_auc", "--json").json["best_score"] == pytest.approx(
        figures["cv_auc"], abs=0.01
    )
    for options, words in (
        ("--scoring f1", "is for --cv"),
        ("--cv --scoring best", "such as"),
        ("--cv --scoring neg_log_loss", "Add --probabilities"),
        ("--cv --scoring f1_samples", "does not suit"),
    ):
        assert words in cli(*arguments, *options.split()).err


@pytest.mark.parametrize("options", ["--task classify", "--task regress", "--task outliers", "--task classify --tune"])
def test_weights_count_as_rows(options, cli):
    X, y = blobs(60)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, n=np.arange(60) % 3)
    table.to_csv("rows.csv", index=False)
    arguments = "train", "rows.csv", "--label", "y", "--weights", "n", "--scale", "none", *options.split()
    figures = cli(*arguments, "-o", "model", "--cv", "--folds", 2, "--json").json
    model = hullgap.load("model")
    repeated = type(model.estimator_)(**model.estimator_.get_params()).fit(X.repeat(table.n, 0), y.repeat(table.n))
    method = "p_values" if "outliers" in options else "predict"
    assert_allclose(getattr(model, method)(table), getattr(repeated, method)(X), atol=1e-6)
    assert sum(figures.get("cv_class_counts", [60])) == 60 and figures["shape"] == [40, 2]


def test_table_predict_keeps_the_decimal_mark_of_training(cli_json, tmp_path):
    cli_json("train de_train.csv --label Klasse -o m")
    cli_json("predict m de_new.csv -o out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == ["b", "b"]


def test_table_with_points_between_thousands(cli_json):
    result = cli_json("check de_thousands.csv --label Klasse --scale none", refusal="--decimal")
    assert result is None or result["pairs"][0]["distance"]["value"] == pytest.approx(250)


def test_table_number_cells_of_a_workbook_are_not_read_as_text(cli_json, tmp_path):
    rows = {"a": [1.234, 1.868, 2.868, 3.105], "b": ["0,5", "1,5", "1,5", "0,5"], "y": [0, 0, 1, 1]}
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", index=False)
    assert cli_json("check t.xlsx --label y --scale none")["pairs"][0]["distance"]["value"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["dates.csv", "paren.csv"])
def test_table_keeps_the_column_that_decides_the_label(cli_json, name):
    assert cli_json(f"train {name} --label y --cv -o m")["cv_accuracy"] > 0.9


def test_table_with_values_below_a_detection_limit(cli_json):
    result = cli_json("train lod.csv --label y --cv -o m", refusal="<1")
    assert result is None or result["cv_accuracy"] > 0.9


def test_table_total_row_is_not_a_class(cli_json):
    assert cli_json("train total.csv --label kind -o m")["classes"] == ["a", "b"]
