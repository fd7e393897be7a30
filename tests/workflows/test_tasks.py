"""Regression and outliers from the command line, on raw tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score
from sklearn.preprocessing import scale

import hullgap
from hullgap.files.tasks import are_measurements

RANDOM = np.random.default_rng(0)


@pytest.fixture
def houses(tmp_path):
    """Prices in the hundreds of thousands, with an id and a text column."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(200), "area": random.uniform(40, 200, 200).round(1), "age": np.arange(200) % 50})
    table["town"] = random.choice(["Ely", "Hay"], 200)
    price = 3000 * table.area - 900 * table.age + 5e4 * (table.town == "Ely") + random.normal(0, 1e4, 200)
    table["price"] = price.round()
    table.to_csv(tmp_path / "houses.csv", index=False)
    return table


def test_a_target_is_standardised_for_the_fit_and_predicted_in_its_units(cli, houses):
    trained = cli("train", "houses.csv", "--label", "price", "--drop", "town", "-C", 3, "--tol", 1e-7, "-o", "model")
    assert "so this is a regression" in trained.err and "C = 3," in trained.out
    predicted = cli("predict", "model", "houses.csv", "-o", "out.csv", "--json").json
    X, price = scale(houses[["area", "age"]]), houses.price
    expected = svm.SVR(C=3, tol=1e-7).fit(X, scale(price)).predict(X) * price.std(ddof=0) + price.mean()
    written = pd.read_csv("out.csv")
    assert_allclose(written.prediction, expected, rtol=1e-4)
    assert predicted["r2"] == pytest.approx(r2_score(price, expected), rel=1e-4) and list(written.id) == list(houses.id)
    assert predicted["rmse"] == pytest.approx(np.sqrt(np.mean((price - expected) ** 2)), rel=1e-4)
    assert pickle.loads(pickle.dumps(hullgap.load("model"))).score(houses, price) == pytest.approx(predicted["r2"])


@pytest.mark.filterwarnings("default")
def test_epsilon_is_in_the_targets_units(cli, houses):
    cli("train", "houses.csv", "--label", "price", "--epsilon", 2e4, "-C", "inf", "--gamma", 3, "-o", "model")
    assert np.abs(hullgap.load("model").predict(houses) - houses.price).max() == pytest.approx(2e4, rel=0.01)
    assert "Lower epsilon" in cli("train", "houses.csv", "--label", "price", "--epsilon", 1e6).err


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("options", ["", "--nu 0.4", "--kernel linear", "--kernel laplacian:0.1 -C 10"])
def test_validation_and_tuning(options, cli, houses):
    command = "train", "houses.csv", "--label", "price", "--cv", "--folds", 3, "--json", *options.split()
    plain, tuned = cli(*command).json, cli(*command, "--tune", "-o", "model").json
    assert 0.9 < plain["cv_r2"] <= tuned["cv_r2"] + 0.005 and 8e3 < tuned["cv_rmse"] < 2e4
    assert tuned["C"] == tuned["best_params"]["C"] in (0.1, 1, 10, 100)
    assert pytest.approx(tuned["C"] * tuned["target_deviation"]) == hullgap.load("model").estimator_.C


def test_held_out_rows_show_that_noise_cannot_be_predicted(cli, houses):
    houses.assign(price=RANDOM.normal(size=200)).to_csv("noise.csv", index=False)
    assert cli("train", "noise.csv", "--label", "price", "--gamma", 50, "--cv", "--json").json["cv_r2"] < 0.05


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (load_diabetes().target, True),
        (RANDOM.normal(size=30), True),
        (RANDOM.normal(size=11), True),
        (np.arange(10.0), False),
        (np.arange(500) % 21 / 2, True),
        (np.arange(500) % 20 / 2, False),
        (RANDOM.poisson(40, 500), True),
        (np.arange(2000) % 100, False),
        (np.arange(900) % 30 * 100, False),
        (np.r_[np.zeros(200), np.arange(60)], False),
        (np.arange(5005) % 1001, True),
    ],
)
def test_quantities_are_told_from_codes(numbers, expected):
    assert are_measurements(numbers.astype(float)) == expected


def test_the_task_and_the_options_overrule_the_guess(cli, houses):
    assert "add --task regress" in (guessed := cli("train", "houses.csv", "--label", "age", "--json")).err
    assert guessed.json["task"] == "classify"
    for options in (["--task", "regress"], ["--epsilon", 1]):
        assert cli("train", "houses.csv", "--label", "age", *options, "--json").json["estimator"] == "SVR"
    houses.assign(age=RANDOM.poisson(40, 200)).to_csv("ages.csv", index=False)
    assert cli("train", "ages.csv", "--label", "age", "--json").json["task"] == "regress"
    assert cli("train", "ages.csv", "--label", "age", "--balanced", "--json").json["task"] == "classify"


def test_missing_targets_are_dropped_and_text_is_refused(cli, houses):
    houses["price"] = houses.price.astype(object).mask(houses.id == 4)
    houses.to_csv("gaps.csv", index=False)
    assert "Dropped 1 rows with no label, from line 6" in cli("train", "gaps.csv", "--label", "price", "-o", "m").err
    assert cli("predict", "m", "gaps.csv", "--json").json["labelled"] == 199
    for cell in ("ask us", "inf"):
        houses.loc[7, "price"] = cell
        houses.to_csv("text.csv", index=False)
        refused = cli("train", "text.csv", "--label", "price")
        assert refused.status == 2 and f"line 9: the target '{cell}' is not a finite number" in refused.err


def test_outliers_need_no_label(cli, houses):
    trained = cli("train", "houses.csv", "--task", "outliers", "--nu", 0.1, "--cv", "-o", "model", "--json").json
    assert trained["shape"] == [200, 5] and 0.05 < trained["cv_outlier_share"] < 0.3
    assert 0 < cli("predict", "model", "houses.csv", "--json").json["outliers"] <= 20
    houses.loc[3, "area"] = 900
    houses.to_csv("odd.csv", index=False)
    assert "marked -1" in cli("predict", "model", "odd.csv", "--scores", "-o", "out.csv").out
    written = pd.read_csv("out.csv")
    assert written.score.idxmin() == 3 and (written.prediction == np.where(written["p-value"] <= 0.1, -1, 1)).all()
    assert_array_equal(hullgap.load("model").predict(houses), written.prediction)


def test_outliers_can_be_learnt_from_one_class(cli, iris_csv, iris_table):
    cli("train", iris_csv, "--task", "outliers", "--label", "species", "--classes", "setosa", "-o", "model")
    is_usual = hullgap.load("model").predict(iris_table.drop(columns="species")) > 0
    assert is_usual[:50].sum() >= 48 and not is_usual[50:].any()


@pytest.mark.parametrize(
    "options",
    [
        "--label price --task cluster",
        "--label price --task regress --balanced",
        "--label price --task regress --norm 1",
        "--label price --task regress --classes 1,2",
        "--label price --epsilon 1 --nu 0.5",
        "--label price --epsilon -1",
        "--label price --task classify",
        "--label town --task regress",
        "--label town --task classify --epsilon 1",
        "--label town -C 1 --nu 0.5",
        "--label price --cv --folds 101",
        "--task outliers --tune",
        "--task outliers -C 1",
        "--task outliers --classes Ely",
        "--task regress",
    ],
)
def test_what_cannot_apply_is_refused(options, cli, houses, tmp_path):
    refused = cli("train", "houses.csv", "-o", "model", *options.split())
    assert refused.status == 2 and "Traceback" not in refused.err and not (tmp_path / "model").exists()


def test_a_regression_has_no_scores_and_can_be_explained(cli, houses):
    cli("train", "houses.csv", "--label", "price", "--kernel", "linear", "-o", "model")
    assert cli("predict", "model", "houses.csv", "--scores").status == 2
    assert cli("explain", "model", "--json").json["pairs"][0]["terms"][0]["name"] == "area"


def test_certificates_are_verified_against_a_file(cli, houses):
    X, y = houses[["area", "age"]].to_numpy(), houses.price
    hullgap.save(hullgap.SVR(C=1e5).fit(X, y).certify(X, y), "tube")
    hullgap.save(hullgap.OneClassSVM().fit(X).certify(X), "one")
    assert "For regression" in cli("verify", "tube", "houses.csv", "--label", "price", "--drop", "town").out
    assert "For one class" in cli("verify", "one", "houses.csv", "--drop", "town,price").out
    assert cli("verify", "tube", "houses.csv", "--label", "age", "--drop", "town").status == 1


def test_a_linear_machine_from_python_predicts_a_file(cli, iris_csv, iris_table):
    X, y = iris_table.iloc[:, 1:5], iris_table.species
    hullgap.save(model := hullgap.LinearSVC().fit(X, y), "model")
    iris_table.drop(columns=["id", "site"]).to_csv("plain.csv", index=False)
    assert cli("predict", "model", "plain.csv", "--scores", "--json").json["accuracy"] == model.score(X, y)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("--label price", "predictions"),
        ("--label price --columns area --nu 0.3", "tube"),
        ("--label age --kind tube --columns price --epsilon 3", "tube"),
        ("--task outliers --columns area,price", "boundary"),
        ("--label price --kind tube", None),
        ("--label price --task regress --kind hulls", None),
        ("--task outliers", None),
        ("--task outliers --columns area,price -C 1", None),
    ],
)
def test_each_task_has_its_pictures(options, kind, cli, houses, tmp_path):
    drawn = cli("plot", "houses.csv", "-o", "picture.png", "--json", *options.split())
    assert (tmp_path / "picture.png").exists() == (kind is not None)
    assert drawn.json["kind"] == kind if kind else drawn.status == 2
