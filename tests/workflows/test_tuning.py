"""`train --tune`: its kernels, and its walk on a table of more than a thousand rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap.workflows import tuning

ROWS = 1200
X = np.random.default_rng(0).normal(size=(ROWS, 4)).round(4)
STEPS = np.sign(X).sum(axis=1)  # which the Laplacian kernel fits better


@pytest.fixture
def train(cli):
    def run(y, options, rows=X, **others):
        pd.DataFrame(rows).add_prefix("m").assign(y=y, **others).to_csv("rows.csv", index=False)
        return cli("train", "rows.csv", "--label", "y", "--json", "--tune", "--folds", "3", *options.split()).json

    return run


@pytest.mark.sweep(every=4)
@pytest.mark.filterwarnings("ignore:The 30 landmarks miss")
@pytest.mark.parametrize(("seed", "options"), [(1, ""), (2, ""), (3, "--scoring roc_auc"), (4, "--landmarks 30")])
def test_labels_of_pure_noise_score_at_chance(seed, options, train, spy):
    walks, y = spy(tuning, "walk"), np.random.default_rng(seed).permutation(np.resize(["a", "b"], ROWS))
    figures = train(y, f"--cv {options}")
    assert len(walks) == 1 + 3  # the whole file decides, though a fold has only 800 rows
    assert abs(figures["cv_accuracy"] - 0.5) < 3 * 0.5 / np.sqrt(ROWS)


@pytest.mark.slow
def test_targets_of_pure_noise_are_not_explained(train):
    assert train(np.random.default_rng(1).normal(size=ROWS).round(4), "--cv")["cv_r2"] < 0.01


@pytest.mark.parametrize("rows", [300, ROWS])
@pytest.mark.parametrize(
    ("options", "kernel"),
    [("", "laplacian"), ("--kernel rbf", "gaussian"), ("--gamma 0.3", "gaussian"), ("--format libsvm", "gaussian")],
)
def test_both_kernels_are_tried_unless_one_is_ruled_out(options, kernel, rows, train):
    figures = train((STEPS > 0).astype(int)[:rows], f"{options} --scale none -o m", X[:rows])
    assert figures["kernel"]["name"] == kernel and figures["kernel"]["gamma"] == figures["best_params"]["gamma"]
    assert figures["best_params"].get("kernel") == (None if options else "laplacian")


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_the_best_score_is_that_of_folds_which_are_each_scaled_anew(kernel, train):
    rows, y = X * [1, 10, 100, 1000], (X[:, 0] * X[:, 1] + 0.3 * np.sin(99 * X[:, 2]) > 0).astype(int)
    figures = train(y, f"--kernel {kernel} --tol 1e-6 --task classify", rows)

    def scale_of(Z):
        return 1 / (4 * (Z.var() if kernel == "rbf" else np.abs(Z - Z.mean()).mean()))

    factor, scores = figures["best_params"]["gamma"] / scale_of(StandardScaler().fit_transform(rows)), []
    for own, held in StratifiedKFold(3, shuffle=True, random_state=0).split(rows, y):
        Z = StandardScaler().fit(rows[own]).transform(rows)
        matrix = (rbf_kernel if kernel == "rbf" else laplacian_kernel)(Z, Z[own], gamma=factor * scale_of(Z[own]))
        model = svm.SVC(C=figures["C"], kernel="precomputed", tol=1e-6).fit(matrix[own], y[own])
        scores.append(model.score(matrix[held], y[held]))
    assert figures["best_score"] == pytest.approx(np.mean(scores), abs=1e-9)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("options", ["", "--landmarks 100", "--nu 0.3 -C 1", "--epsilon 50", "--weights w --groups g"])
def test_a_regression_is_tuned_in_its_targets_units(options, train):
    y, others = 1e6 + 1000 * np.sin(X[:, 0]), {"w": 1 + np.arange(ROWS) % 3, "g": np.arange(ROWS) // 6}
    figures = train(y, f"{options} --kernel rbf -o m", X[:, :2], **(others if "--weights" in options else {}))
    assert figures["best_score"] > 0.98 and np.log10(figures["C"]).is_integer()
    assert pytest.approx(figures["C"] * figures["target_deviation"]) == hullgap.load("m").estimator_.C
    assert ("epsilon" in figures["best_params"]) == ("--nu" not in options and "--epsilon" not in options)


def test_what_the_user_gave_is_kept(train):
    y = np.where(STEPS > 0, "up", "down")
    assert train(y, "-C 3")["C"] == 3
    assert train(y, "-C 3 --gamma 0.2")["best_params"] == {"C": 3, "gamma": 0.2}


@pytest.mark.parametrize("rows", [200, ROWS])
def test_candidates_that_lose_give_no_warning_of_their_landmarks(rows, train):
    """Warnings are errors here, and the narrowest kernels miss most of theirs."""
    y = (X[:rows, 0] + X[:rows, 1] > 0).astype(int)
    assert train(y, "--landmarks 20 --kernel rbf -C 1", X[:rows, :2])["best_score"] > 0.95


@pytest.mark.parametrize(
    ("options", "words"),
    [("--kernel laplacian --format libsvm", "only these kernels"), ("--scoring neg_log_loss", "Add --probabilities")],
)
def test_what_cannot_work_is_refused_before_the_file_is_read(options, words, cli):
    assert words in cli("train", "absent.csv", "--tune", *options.split()).err


def test_a_noisy_score_of_a_rare_class_gets_the_whole_grid(train, spy):
    y, grids = np.arange(ROWS) % 40 == 0, spy(tuning, "_by_grid")
    assert train(y, "--scoring f1 -C 1 --kernel rbf", X[:, :2] + 2 * y[:, None])["best_score"] > 0.1 and grids


@pytest.mark.parametrize("options", ["", "--tune --folds 3 --kernel rbf"])
def test_one_far_target_does_not_widen_the_tube(options, cli):
    table = pd.DataFrame({"m": X[:200, 0], "y": np.sin(X[:200, 0]).round(4)})
    table.assign(y=table.y.mask(table.index == 7, 999_999)).to_csv("rows.csv", index=False)
    assert cli("train", "rows.csv", "--label", "y", "-o", "m", *options.split()).status == 0
    assert np.abs(hullgap.load("m").predict(table) - table.y).mean() < 0.1
