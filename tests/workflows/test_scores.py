"""The figures of `train` and `predict`: the positive class, weights, a held-out file, thresholds and leaks."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hullgap


@pytest.fixture
def train(cli):
    def run(table, options=""):
        table.to_csv("rows.csv", index=False)
        return cli("train", "rows.csv", "--label", "y", "--json", *options.split())

    return run


def rare_table(seed=1, names=("no", "yes"), count=300):
    """Every fifth row has the last class."""
    y = np.where(np.arange(count) % 5 == 0, len(names) - 1, np.arange(count) % (len(names) - 1))
    X = np.random.default_rng(seed).normal(size=(count, 3)) + 0.9 * y[:, None]
    return pd.DataFrame(X.round(4), columns=list("abc")).assign(y=np.take(names, y))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    "scoring",
    ["average_precision", "f1", "recall", "precision", "jaccard", "neg_negative_likelihood_ratio", "roc_auc"],
)
@pytest.mark.filterwarnings("ignore:.*positive_likelihood_ratio")  # which is computed along with the negative one
def test_every_scorer_follows_the_rarer_class_however_it_is_spelled(scoring, train):
    table = rare_table(names=(0, 1))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = make_pipeline(StandardScaler(), SVC())
    expected = cross_val_score(model, table[list("abc")], table.y, scoring=scoring, cv=folds).mean()
    for names in (("no", "yes"), ("well", "ill"), (1, 2), (1, 0)):
        figures = train(rare_table(names=names), f"--cv --scoring {scoring}").json
        assert figures["cv_score"] == pytest.approx(expected, abs=0.01) and figures["positive"] == names[1]


@pytest.mark.parametrize("scoring", ["neg_brier_score", "neg_log_loss"])
def test_scores_of_probabilities_take_any_labels(scoring, train):
    first, second = (
        train(rare_table(names=names), f"--cv --probabilities --scoring {scoring}").json["cv_score"]
        for names in ((0, 1), ("well", "ill"))
    )
    assert first == pytest.approx(second, abs=0.02) and first < 0


def test_recall_is_that_of_the_same_class_in_every_fold(train):
    random = np.random.default_rng(0)
    x = np.r_[random.normal(0, 0.1, 51), np.where(np.arange(52) % 2, 5, 0) + random.normal(0, 0.1, 52)]
    table = pd.DataFrame({"x": x.round(3), "y": ["a"] * 51 + ["b"] * 52})
    for option, place in (("", 0), ("--positive B", 1)):
        figures = train(table, f"--cv --scoring recall --kernel linear {option}").json
        assert figures["cv_score"] == pytest.approx(figures["cv_recall"][place], abs=0.02)


def test_folds_without_the_positive_class_are_not_scored(train):
    table = rare_table(count=100).assign(y=np.where(np.arange(100) < 3, "yes", "no"))
    table.loc[:2, "a"] += 9
    figures = train(table, "--cv --tune -C 10 --scoring average_precision").json
    assert figures["cv_score"] == figures["cv_average_precision"] == figures["best_score"] == 1


@pytest.mark.parametrize(
    ("names", "option", "positive"),
    [("xy", "", "y"), ("xy", "--positive x", "x"), ("xyz", "", None), ("xyz", "--positive y", "y")],
)
def test_the_weighted_figures_of_another_file_are_scikit_learns(names, option, positive, train, cli):
    weights = np.random.default_rng(0).integers(4, size=300)
    later = rare_table(2, list(names)).assign(n=weights * np.where(np.arange(300) % 5, 1, 9))  # the rare class is not
    later.to_csv("later.csv", index=False)
    table = rare_table(1, list(names)).assign(n=weights)
    trained = train(table, f"--weights N --held-out later.csv --scoring f1 -o model {option}").json
    found, model = (
        cli("predict", "model", "later.csv", "--json").json,
        pickle.loads(pickle.dumps(hullgap.load("model"))),
    )
    assert found["positive"] == trained["positive"] == model.positive == positive

    y, predicted, scores, weighting = (
        later.y,
        model.predict(later),
        model.decision_function(later),
        {"sample_weight": later.n},
    )
    columns = dict(zip(names, (-scores, scores) if len(names) == 2 else scores.T, strict=True))
    chosen = [positive] if positive else list(names)
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted, **weighting),
        "confusion_matrix": metrics.confusion_matrix(y, predicted, **weighting),
        "precision": metrics.precision_score(y, predicted, average=None, **weighting),
        "auc": np.mean([metrics.roc_auc_score(y == name, columns[name], **weighting) for name in chosen]),
        "average_precision": np.mean(
            [metrics.average_precision_score(y == name, columns[name], **weighting) for name in chosen]
        ),
        "majority_share": later.groupby("y").n.sum().max() / later.n.sum(),
    }
    for key, value in expected.items():
        assert np.allclose(found[key], value) and np.allclose(trained[f"held_out_{key}"], value), key
    f1 = metrics.f1_score(y, predicted, labels=chosen, average="macro", **weighting)
    assert trained["held_out_score"] == pytest.approx(f1)


def test_the_reports_name_the_positive_class_and_the_baseline(cli):
    rare_table().to_csv("rows.csv", index=False)
    rare_table(2).to_csv("later.csv", index=False)
    trained = cli("train", "rows.csv", "--label", "y", "--cv", "--held-out", "later.csv", "-o", "model")
    baseline = "always guessing no scores the majority share 0.8000, balanced accuracy 0.5000, average precision 0.2000"
    for text, count in ((trained.out, 2), (cli("predict", "model", "later.csv", "-o", "out.csv").out, 1)):
        assert text.count(baseline) == text.count("yes: precision 0.") == count
    assert "warning" not in trained.err


def test_predict_says_when_it_has_no_weights(train, cli):
    table = rare_table().assign(n=2.0, y=lambda table: table.a + table.b)
    train(table, "--weights n -o model")
    assert cli("predict", "model", "rows.csv", "--json").json["labelled"] == 600
    for later, words in ((table.drop(columns="n"), "lacks the weights"), (table.assign(n=-1), "line 2 is no weight")):
        later.to_csv("later.csv", index=False)
        outcome = cli("predict", "model", "later.csv", "--json")
        assert words in outcome.err and outcome.json["labelled"] == 300


def test_a_model_of_a_libsvm_file_keeps_its_positive_class(cli):
    rows = b"1 1:2\n1 1:3\n2 1:-1\n2 1:-2\n2 1:-3\n"
    cli("train", "-", "--positive", 2, "-o", "model", stdin=rows)
    assert cli("predict", "model", "-", "--json", stdin=rows).json["positive"] == 2


@pytest.mark.parametrize("field", [{"positive": 2}, {"positive": "yes"}, {"positive": True}, {"weights_column": 1}])
def test_a_damaged_choice_is_refused(field, train):
    train(rare_table(), "-o model")
    with zipfile.ZipFile("model") as old, zipfile.ZipFile("damaged", "w") as new:
        for name in old.namelist():
            is_header = name == "model.json"
            new.writestr(name, json.dumps(json.loads(old.read(name)) | field) if is_header else old.read(name))
    with pytest.raises(hullgap.InputError, match="damaged"):
        hullgap.load("damaged")


def test_a_held_out_file_that_is_not_new_is_named(train):
    table = rare_table().assign(patient_id=np.arange(300) // 3)
    pd.concat([table[:7], rare_table(2).assign(patient_id=np.arange(300) + 95)]).to_csv("later.csv", index=False)
    notes = train(table, "--held-out later.csv").err
    assert "has 7 rows that training also had" in notes and "shares 8 values of patient_id" in notes


def test_a_held_out_file_has_the_chosen_classes_and_any_task(train):
    table, later = rare_table(names=list("xyz")), rare_table(2, list("xyz"))
    later.to_csv("later.csv", index=False)
    assert train(table, "--held-out later.csv --classes x,z").json["held_out_labelled"] == 180
    assert 0 < train(table, "--held-out later.csv --task outliers").json["held_out_outlier_share"] < 0.15
    later.assign(y=later.a + later.b).to_csv("later.csv", index=False)
    figures = train(table.assign(y=table.a + table.b), "--held-out later.csv -o model").json
    assert figures["held_out_r2"] == pytest.approx(hullgap.load("model").score(later, later.a + later.b))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--positive maybe", "there is no class 'maybe'"),
        ("--positive yes --task outliers", "--positive does not go with outliers"),
        ("--positive yes --format libsvm", "cannot record it"),
        ("--held-out unlabelled.csv", "lacks the label column"),
        ("--held-out foreign.csv", "has a label like those of training"),
        ("--held-out foreign.csv -o foreign.csv --force", "is also an input"),
    ],
)
def test_what_cannot_be_judged_is_refused(options, words, train):
    rare_table().drop(columns="y").to_csv("unlabelled.csv", index=False)
    rare_table(names=("p", "q")).to_csv("foreign.csv", index=False)
    outcome = train(rare_table(), options)
    assert outcome.status == 2 and words in outcome.err


@pytest.mark.parametrize(("names", "positive"), [(("well", "ill"), ""), (("a", "b", "ill"), "--positive ill")])
def test_a_threshold_is_on_the_probability_of_the_positive_class(names, positive, train, cli):
    train(rare_table(names=names), f"--probabilities -o model {positive}")
    for threshold in (0, 0.2, 0.7):
        figures = cli("predict", "model", "rows.csv", "--threshold", threshold, "--probabilities", "--json").json
        rows = pd.DataFrame(figures["predictions"])
        assert ((rows.prediction == "ill") == (rows["probability ill"] >= threshold)).all()
        assert figures["accuracy"] == pytest.approx((rows.prediction == rare_table(names=names).y).mean())


def test_a_threshold_for_outliers_is_a_p_value(train, cli):
    train(rare_table(), "--task outliers -o model")
    rows = pd.DataFrame(
        cli("predict", "model", "rows.csv", "--threshold", 0.3, "--scores", "--json").json["predictions"]
    )
    assert ((rows.prediction < 0) == (rows["p-value"] <= 0.3)).all() and (rows.prediction < 0).mean() > 0.2


@pytest.mark.parametrize(
    ("options", "threshold", "words"),
    [
        ("", 0.5, "Train it with --probabilities"),
        ("--probabilities", 0.5, "Train it with --positive"),
        ("--probabilities", 50, "from 0 to 1"),
        ("--probabilities", "nan", "from 0 to 1"),
        ("--task regress", 0.5, "no classes"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(options, threshold, words, train, cli):
    train(rare_table(names=(0, 1, 2)), f"-o model {options}")
    outcome = cli("predict", "model", "rows.csv", "--threshold", threshold)
    assert outcome.status == 2 and words in outcome.err


def test_a_tuning_score_is_not_passed_off_as_an_estimate(train):
    assert "no estimate for new rows" in train(rare_table(), "--tune -C 1").err


@pytest.mark.parametrize("names", ["xy", "xyz"])
def test_a_column_that_alone_decides_the_label_is_named(names, train):
    table = rare_table(names=list(names))
    place, random = table.y.map(names.index), np.random.default_rng(0)
    table["site"] = random.choice(["north", "south"], 300)
    table["nearly"] = np.where(np.arange(300) == 0, 0, place) + random.random(300) / 2
    table["scarce"] = np.where(np.arange(300) < 5, place, np.nan)
    assert train(table).json["deciding_columns"] == []
    table["cost"] = np.where(np.arange(300) % 9, place + random.random(300) / 2, np.nan)
    table["ward"] = table.y + random.choice(["north", "south"], 300)
    table["left"] = np.where(place == 0, np.nan, random.random(300))
    outcome = train(table)
    assert outcome.json["deciding_columns"] == ["cost", "ward"] + ["left"] * (len(names) == 2)
    assert "alone each separate the classes; is it a leak?" in outcome.err


def test_a_deciding_column_is_found_in_sparse_rows(cli):
    rows = b"1 1:2 7:1\n1 2:3 7:2\n0 1:2\n0 2:5 3:1\n"
    assert len(cli("train", "-", "--json", stdin=rows).json["deciding_columns"]) == 1
    assert cli("train", "-", "--json", stdin=rows + b"1 3:4\n").json["deciding_columns"] == []


@pytest.mark.slow
def test_table_tuning_keeps_the_balance(cli_json):
    """Without --tune, the rare class's recall is 0.65."""
    cli_json("train rare.csv --label y --balanced --tune -o m")
    assert cli_json("predict m rare_test.csv -o out.csv")["balanced_accuracy"] > 0.7
