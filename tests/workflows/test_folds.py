"""Held-out rows are new to the model: groups, times, copies and counts in `train --cv`, `--tune` and `plot`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import hullgap
from hullgap.files.scaling import Scaling
from hullgap.workflows import fitting, folds, tuning, validation
from hullgap.workflows.samples import Sample

SHUFFLED = StratifiedKFold(5, shuffle=True, random_state=0)
THEIRS = make_pipeline(StandardScaler(), SVC())


@pytest.fixture
def train(cli):
    def run(table, options):
        table.to_csv("rows.csv", index=False)
        return cli("train", "rows.csv", "--label", "y", "--json", *options.split())

    return run


@pytest.fixture
def splits(monkeypatch):
    """Returns a list that gets the lines of the training and the held-out rows of every split, inner or outer."""
    found = []

    def watched(sample, count):
        made = folds.splits_of(sample, count)
        found.extend(tuple(sample.data.lines[part > 0] - 2 for part in split) for split in made)
        return made

    for module in (fitting, tuning, validation):
        monkeypatch.setattr(module, "splits_of", watched)
    return found


def table_of(X, y, **others):
    return pd.DataFrame(np.round(X, 4)).add_prefix("m").assign(y=y, **others)


def visits(seed=0, patients=60, each=5):
    """Near-equal rows for each patient, whose label nothing predicts."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    X = random.normal(size=(patients, 12))[patient] + 0.1 * random.normal(size=(len(patient), 12))
    return table_of(X, random.permutation(np.resize(["ill", "well"], patients))[patient], patient_id=patient + 100)


def dose_counts():
    cells = [(dose, y, n) for dose in range(8) for y, n in (("no", 40 - 5 * dose), ("yes", 5 + 5 * dose))]
    return pd.DataFrame(cells, columns=["dose", "y", "n"])


def written_out(counts):
    return counts.loc[counts.index.repeat(counts.n)].drop(columns="n")


@pytest.mark.sweep(every=7)
@pytest.mark.parametrize("tunes", [False, True])
@pytest.mark.parametrize("weights", ["none", "whole", "fractions"])
@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("ids", ["none", "unique", "repeating"])
def test_noise_scores_at_chance(ids, copies, weights, tunes, train):
    random = np.random.default_rng([len(ids), copies, len(weights), tunes])
    table = visits(random, 240, 2 if ids == "repeating" else 1)
    if copies:  # under ids of their own
        again = table[table.patient_id % 4 > 0]
        table = pd.concat([table, *(again.assign(patient_id=again.patient_id + more) for more in (1000, 2000))])
    if ids == "none":
        table = table.drop(columns="patient_id")
    options = "--cv --folds 3 -C 10" + " --tune" * tunes
    if weights != "none":
        table["n"] = random.integers(5, 20, len(table)) / (1 if weights == "whole" else 7)
        options += " --weights n"
    figures = train(table.sample(frac=1, random_state=0), options).json
    # For 240 independent labels, chance has a deviation of about 0.05. A leak gives 0.9 or more.
    assert figures["cv_accuracy"] == pytest.approx(0.5, abs=0.15) and figures["cv_auc"] == pytest.approx(0.5, abs=0.17)
    assert figures.get("best_score", 0.5) < 0.75  # the best of several


@pytest.mark.parametrize("width", [1, 2, 8])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_resampled_measurements_are_copies_however_narrow(width, task, train):
    random = np.random.default_rng(width)
    y = random.integers(2, size=150) if task == "classify" else random.normal(size=150)
    table = table_of(random.uniform(size=(150, width)), y).sample(500, replace=True, random_state=0)
    outcome = train(table, "--cv --gamma 1e5 -C 100")
    assert "for copies of others" in outcome.err
    assert outcome.json["cv_accuracy"] < 0.65 if task == "classify" else outcome.json["cv_r2"] < 0.1


def test_copies_in_a_wide_table_stay_together_though_their_labels_differ(train, splits):
    table = visits(each=1).drop(columns="patient_id").iloc[np.arange(300) % 60]
    table.iloc[:50, -1] = np.where(table.y.iloc[:50] == "ill", "well", "ill")
    table.iloc[::60, 0] = np.nan
    assert train(table, "--cv").json["cv_accuracy"] < 0.65
    assert all(not set(training % 60) & set(held % 60) for training, held in splits)


def test_copies_in_a_libsvm_file_stay_together(cli):
    rows = visits(each=1).drop(columns="patient_id").to_numpy()
    lines = [f"{int(row[-1] == 'ill')} " + " ".join(f"{i}:{x}" for i, x in enumerate(row[:-1], 1)) for row in rows]
    assert cli("train", "-", "--cv", "--json", stdin="\n".join(lines * 4).encode()).json["cv_accuracy"] < 0.7


@pytest.mark.parametrize("flips", [0, 0.2])
def test_rows_that_repeat_by_nature_are_held_out_one_at_a_time(flips, train):
    random = np.random.default_rng(0)
    X = random.integers(3, size=(500, 3))
    y = (X.sum(axis=1) % 2) ^ (random.random(500) < flips)
    expected = cross_val_predict(make_pipeline(StandardScaler(), SVC(gamma=3)), X, y, cv=SHUFFLED)
    outcome = train(table_of(X, y), "--cv --gamma 3")
    assert outcome.json["cv_confusion_matrix"] == metrics.confusion_matrix(y, expected).tolist()
    assert outcome.json["cv_accuracy"] > 0.75 and "separate observations" in outcome.err


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_coarse_table_that_was_copied_whole_is_still_noise(has_groups, train):
    random = np.random.default_rng(0)
    table = table_of(random.integers(4, size=(200, 4)), random.integers(2, size=200))
    table = pd.concat([table] * 3).assign(**{"patient_id": np.arange(600) // 2} if has_groups else {})
    assert train(table, "--cv --gamma 5 -C 10").json["cv_accuracy"] < 0.65


def test_an_id_that_repeats_is_the_groups_unless_turned_off(train):
    table = visits()
    honest = cross_val_score(THEIRS, table.filter(like="m"), table.y, groups=table.patient_id, cv=GroupKFold(5)).mean()
    grouped, plain = train(table, "--cv"), train(table, "--cv --groups none")
    assert grouped.json["cv_accuracy"] < honest + 0.15 and grouped.json["groups"] == "patient_id"
    assert "Rows with the same patient_id are held out together, in 60 groups" in grouped.err
    assert plain.json["cv_accuracy"] > 0.95 and plain.json["groups"] is None and "together" not in plain.err
    accuracy = grouped.json["cv_accuracy"]  # and a patient's rows, which agree, are one observation
    assert grouped.json["cv_standard_error"] == pytest.approx((accuracy * (1 - accuracy) / 60) ** 0.5, rel=0.1)


@pytest.mark.parametrize("has_copies_across_groups", [False, True])
def test_no_split_of_a_nested_search_parts_a_group(has_copies_across_groups, train, splits):
    table = visits(patients=20, each=6).rename(columns={"patient_id": "ward"})
    if has_copies_across_groups:  # which chain all the groups together
        table["ward"] = np.random.default_rng(0).integers(20, size=120)
        table.iloc[1::2, :-1] = table.iloc[::2, :-1].to_numpy()
    assert train(table, "--cv --tune -C 1 --folds 3 --groups ward").json["shape"] == [120, 12]
    assert len(splits) == 3 + 3 + 3 * 3
    for column, (training, held) in itertools.product((table.ward, table.m0), splits):
        assert not set(column.iloc[training]) & set(column.iloc[held])


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("groups", ["none", "patient_id"])
@pytest.mark.parametrize("task", ["classify", "regress", "outliers"])
def test_no_model_sees_its_future_or_its_own_time(task, groups, train, splits):
    table = visits(patients=30, each=8)
    days = np.random.default_rng(0).integers(24, size=len(table))
    table["when"] = (pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    if task == "regress":
        table["y"] = table.pop("m0")
    options = f"--cv --folds 3 --time when --groups {groups} --task {task}" + " --tune -C 1" * (task != "outliers")
    outcome = train(table, options)
    assert outcome.json["folds"] == 3 and "only from earlier rows" in outcome.err
    assert len(splits) == 3 if task == "outliers" else len(splits) > 9
    for training, held in splits:
        assert days[training].max() < days[held].min()
        is_shared = bool(set(table.patient_id[training]) & set(table.patient_id[held]))
        assert not (is_shared and groups != "none")


def test_time_shows_that_a_drifting_rule_does_not_last(train):
    random = np.random.default_rng(0)
    x, year = random.normal(size=360), np.repeat(np.arange(6), 60)
    table = table_of(x[:, None], (x > 0) ^ (year % 2 == 0), year=year).sample(frac=1, random_state=0)
    figures = train(table, "--cv --time year --gamma 2").json
    assert figures["cv_accuracy"] < 0.5 and sum(figures["cv_class_counts"]) == 300
    assert train(table, "--cv --gamma 2").json["cv_accuracy"] > 0.85
    assert "1 fold had too few rows for a search" in train(table, "--cv --time year --tune -C 1").err
    table.loc[table.year == 0, "y"] = True
    assert "Only 4 of the 5 periods" in train(table, "--cv --time year").err


def test_the_times_need_not_be_a_column_of_the_model(train):
    table = visits(each=1).assign(when=[f"{day % 12 + 1:02}/03/2021" for day in range(60)])
    assert train(table, "--cv --time when --drop when --dates day-first").json["shape"] == [60, 12]


def test_a_search_scales_each_fold_by_its_own_training_rows(train, spy):
    fitted = spy(Scaling, "fitted")
    train(visits(each=1), "--tune -C 1 --folds 3")
    assert sorted(len(arguments[0]) for arguments in fitted) == [40, 40, 40, 60]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("options", ["", "--kernel linear", "--tune -C 1"])
def test_counts_score_as_the_rows_that_they_stand_for(options, train):
    counts = dose_counts()
    outcome, expected = train(counts, f"--weights n --cv {options}"), train(written_out(counts), f"--cv {options}").json
    found, rows = outcome.json, written_out(counts)
    assert "table of counts" in outcome.err and found["cv_class_counts"] == expected["cv_class_counts"] == [180, 180]
    # The Gaussian puts several doses on the margin, where rounding decides how they rank.
    ranks = ("auc", "average_precision") if "linear" in options else ()
    for key in ("accuracy", "balanced_accuracy", "precision", "recall", *ranks):
        assert found[f"cv_{key}"] == pytest.approx(expected[f"cv_{key}"]), key
    assert found["cv_standard_error"] == pytest.approx(expected["cv_standard_error"], rel=0.05)
    theirs = cross_val_score(THEIRS, rows[["dose"]], rows.y, cv=SHUFFLED).mean()
    assert (
        found["cv_accuracy"] == pytest.approx(theirs, abs=0.01)
        and found["cv_confusion_matrix"] == expected["cv_confusion_matrix"]
    )


def test_counts_are_still_counts_without_one_of_their_columns(train):
    counts = pd.concat([dose_counts().assign(site=site) for site in "pq"])
    uneven = counts[(counts.site == "p") | (counts.y == "no") | (counts.dose > 5)]
    for outcome in (
        train(counts.drop(columns="site"), "--weights n --cv"),
        train(uneven.assign(line=range(len(uneven))), "--weights n --cv --drop site,line"),
    ):
        assert "table of counts" in outcome.err and outcome.json["cv_auc"] > 0.7


def test_counts_of_noise_score_at_chance(train):
    """With equal shares in each fold, the held-out rows would lean the way that the training rows do."""
    random = np.random.default_rng(0)
    rows = table_of(random.integers(6, size=(2000, 3)), random.integers(2, size=2000))
    figures = train(rows.value_counts().rename("n").reset_index(), "--weights n --cv --gamma 20").json
    assert figures["cv_accuracy"] == pytest.approx(0.5, abs=0.04) and figures["cv_auc"] == pytest.approx(0.5, abs=0.05)


def test_counts_of_a_regression_score_as_their_rows(train):
    random = np.random.default_rng(0)
    x = random.integers(6, size=600)
    rows = table_of(x[:, None], np.round(2 * (x % 2) + random.normal(size=600)))
    counts = rows.value_counts().rename("n").reset_index()
    found = train(counts, "--weights n --cv --task regress --gamma 5").json
    spread = rows.y.std(ddof=0)
    theirs = make_pipeline(StandardScaler(), SVR(gamma=5, C=spread, epsilon=spread / 10))
    predicted = cross_val_predict(theirs, rows[["m0"]], rows.y, cv=KFold(5, shuffle=True, random_state=0))
    assert found["cv_r2"] == pytest.approx(metrics.r2_score(rows.y, predicted), abs=0.005)
    assert found["target_deviation"] == pytest.approx(spread)


@pytest.mark.parametrize("factor", [1, 1e9])
def test_few_lines_of_counts_are_enough_and_huge_ones_are_dealt_too(factor, train):
    counts = pd.DataFrame({"x": [0, 0, 1, 1], "y": list("abab"), "n": factor * np.array([80, 20, 30, 70])})
    figures = train(counts, f"--weights n --cv -C {1 / factor}").json
    assert figures["cv_accuracy"] == pytest.approx(0.75) and sum(figures["cv_class_counts"]) == pytest.approx(
        200 * factor
    )


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_weights_on_coarse_ordinary_rows_are_not_counts(task, train):
    random = np.random.default_rng(0)
    y = random.integers(2, size=300) if task == "classify" else random.normal(size=300)
    outcome = train(
        table_of(random.integers(5, size=(300, 3)), y, n=random.integers(5, 30, 300)), "--weights n --cv --gamma 9"
    )
    assert "held out with all its weight" in outcome.err
    assert outcome.json["cv_accuracy"] < 0.6 if task == "classify" else outcome.json["cv_r2"] < 0


def test_weights_count_in_the_scaling(train):
    counts = dose_counts().assign(n=lambda table: table.n * (1 + table.dose))
    train(counts, "--weights n -o model")
    assert hullgap.load("model").transform(written_out(counts)).std() == pytest.approx(1)


@pytest.mark.parametrize("options", ["", "--landmarks 40", "--tune --gamma 0.1"])
def test_probabilities_are_not_sure_of_noise_in_groups(options, train):
    new = visits(1)
    train(visits(), f"--probabilities -o model {options}")
    train(visits(), f"--probabilities -o leaky --groups none {options}")
    honest, leaky = (np.abs(hullgap.load(name).predict_proba(new) - 0.5).mean() for name in ("model", "leaky"))
    assert honest < 0.12 < leaky


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_probabilities_from_groups_follow_a_real_signal(classes, train):
    table = visits()
    table["y"] = np.where(table.patient_id == 100, classes - 1, table.patient_id % min(classes, 3))  # a fold lacks 3
    table["m0"] += 8 * table.y
    train(table, "--probabilities --kernel linear -o model")
    chances = hullgap.load("model").predict_proba(table)[np.arange(300), table.y]
    assert np.median(chances) > 0.7


def test_the_picture_of_predictions_holds_out_groups(cli, results_of):
    from hullgap.workflows import plot

    table = visits()
    table.assign(y=np.random.default_rng(0).normal(size=60)[table.patient_id - 100]).to_csv("rows.csv", index=False)
    found = results_of(plot, "cross_validated")
    for options in ([], ["--groups", "none"], ["--time", "patient_id", "--groups", "none"]):
        assert cli("plot", "rows.csv", "--label", "y", "-o", "out.svg", *options).status == 0
    grouped, plain, forward = (metrics.r2_score(each.held.y, each.held.predicted) for each in found)
    assert grouped < 0.2 and plain > 0.6 and forward < 0.2 and len(found[2].held.y) == 250
    refused = cli("plot", "rows.csv", "--label", "y", "-o", "out.svg", "--kind", "tube", "--time", "patient_id")
    assert "--time does not go with --kind tube" in refused.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--groups site", "is for --cv, --tune or --probabilities"),
        ("--time site", "is for --cv, --tune or --probabilities"),
        ("--cv --groups site", "too few groups of site for 5 folds: 3"),
        ("--tune --time site", "5 folds need 6 different times, not 3"),
        ("--cv --folds 2 --groups side", "some fold leaves too little to learn from"),
        ("--probabilities --groups side", "needs rows to hold out"),
        ("--cv --groups nowhere", "has no column 'nowhere'"),
        ("--cv --groups y", "is the label column"),
    ],
)
def test_what_cannot_be_held_out_is_refused(options, words, train):
    table = visits(each=1)
    outcome = train(table.assign(site=np.arange(60) % 3, side=table.y == "ill"), options)
    assert outcome.status == 2 and words in outcome.err


def test_every_observation_is_held_out_once(train, results_of):
    samples = results_of(Sample, "of")
    for table, options in ((dose_counts(), "--weights n"), (visits(), "")):
        train(table, f"--cv {options}")
        made = folds.splits_of(samples[-1], 5)
        assert (sum(split.test for split in made) == samples[-1].observations).all()
        assert all((split.train + split.test == samples[-1].observations).all() for split in made)
