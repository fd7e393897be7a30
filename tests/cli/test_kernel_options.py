"""Kernels on the command line: their names, and a gamma that suits the rows."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from hullgap.kernels import Exponential, Laplacian
from hullgap.kernels.naming import kernel_for_rows
from hullgap.workflows import check, plot

Y = (np.arange(200) % 5 < 2).astype(int)
X = np.random.default_rng(2).normal(size=(200, 40)) + 0.6 * Y[:, None]


@pytest.fixture
def run(cli):
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv("rows.csv", index=False)
    return lambda command, options: cli(command, "rows.csv", "--label", "y", "--json", *options.split())


@pytest.mark.parametrize("kernel", ["gaussian", "laplacian", "exponential", "polynomial", "poly:degree=2"])
def test_every_kernel_does_as_well_by_default_as_rbf(kernel, run):
    expected = cross_val_score(make_pipeline(StandardScaler(), SVC()), X, Y).mean()
    figures = run("train", f"--cv --kernel {kernel} -o model").json
    assert figures["cv_accuracy"] > expected - 0.05 and 0.02 < figures["kernel"]["gamma"] < 0.04


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    ("options", "gamma"),
    [
        ("gaussian", 1 / 40),
        ("gaussian --gamma auto", 1 / 40),
        ("gaussian:0.5", 0.5),
        ("gaussian:sigma=2", 1 / 8),
        ("sigmoid:coef0=-1", 1 / 40),
        ("laplacian --gamma auto", 1 / 40),
        ("laplacian:0.5", 0.5),
        ("laplacian --gamma 0.5 --norm 2 --nu 0.5", 0.5),
        ("laplacian:0.5 --tune -C 1", 0.5),
        ("exponential --gamma scale --task outliers", 1 / 40),
        ("exponential --landmarks 200", 1 / 40),
    ],
)
def test_a_gamma_is_kept_or_scaled(options, gamma, run):
    assert run("train", f"--kernel {options}").json["kernel"]["gamma"] == pytest.approx(gamma)


@pytest.mark.parametrize("options", ["laplacian", "exponential --task regress"])
def test_a_search_tries_gammas_around_the_scaled_one(options, run):
    middle, tuned = (run("train", f"--kernel {options} -C 1 {more}").json for more in ("", "--tune --folds 2"))
    assert tuned["best_params"]["gamma"] == tuned["kernel"]["gamma"]
    assert round(np.log2(tuned["kernel"]["gamma"] / middle["kernel"]["gamma"]), 6) in (-4, -2, 0, 2, 4)


def test_check_and_plot_scale_it_too(run, results_of):
    expected = run("train", "--kernel laplacian").json["kernel"]["gamma"]
    for module, command, options in (
        (check, "check", "--degree-time 0"),
        (plot, "plot", "-o out.svg --kind direction"),
    ):
        kernels = results_of(module, "kernel_for_rows")
        assert run(command, f"--kernel laplacian {options}").status == 0
        assert kernels[0].gamma == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_scaled_gammas_count_weights_as_rows(form):
    rows, weights = np.maximum(X, 0), np.arange(200) % 3 + 1
    repeated = rows.repeat(weights, axis=0)
    sizes = {Laplacian: np.abs(repeated - repeated.mean()).mean(), Exponential: (repeated**2).mean()}
    for kind, size in sizes.items():
        assert kernel_for_rows(kind(), form(rows), weights.astype(float)).gamma == pytest.approx(1 / (40 * size))
        assert kernel_for_rows(kind(), form(np.zeros((3, 2)))).gamma == 1


def test_a_kernel_without_a_gamma_refuses_one(run):
    assert run("train", "--kernel bspline --gamma scale").status == 2
