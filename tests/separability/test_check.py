"""Verdicts against exact arithmetic, and what comes with them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import datasets

import hullgap
from hullgap import check, kernels, verify
from tests.separability.references import exact_verdict
from tests.support import blobs


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 0, -1e-15, -1e-12, -1e-6])
@pytest.mark.parametrize("seed", range(6))
def test_thin_gaps_contacts_and_overlaps_get_the_exact_verdict(seed, gap):
    random, y = np.random.default_rng(seed), np.arange(12) % 2 == 1
    heights = np.r_[np.zeros(6), random.uniform(0.1, 1, 6)] + gap / 2
    X = np.column_stack([np.r_[np.arange(6) / 4 - 0.5, random.normal(size=6)], np.where(y, heights, -heights)])
    X = X @ [[1, 0], [0, 1]] if seed == 0 else X @ [[1, 1], [-1, 1]] if seed == 1 else X @ random.normal(size=(2, 2))
    report = check(X, y, degree_time=0)
    assert report.verdict == exact_verdict(X, y) and verify(report.proof, X, y)


@pytest.mark.parametrize("seed", range(40))
def test_small_grids_get_the_exact_verdict(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 3, (6, 2)) / (1, 10)[seed % 2], np.arange(6) < 2 + seed % 2
    report = check(sp.csr_array(X) if seed % 3 else X, y, degree_time=0)
    assert report.verdict == exact_verdict(X, y) and verify(report.proof, X, y)


def test_a_decimal_point_that_the_doubles_miss():
    assert check([[0, 0], [1, 3], [0.1, 0.3]], [0, 0, 1]).verdict == "separable"


def test_constant_and_collinear_columns_do_not_make_classes_touch():
    X, y = blobs()
    X = (X * 8).round()
    assert check(np.column_stack([X, np.ones(60), X.sum(axis=1)]), y).verdict == "overlapping"


def test_the_report_on_iris():
    X, y = datasets.load_iris(return_X_y=True)
    report = check(X, np.array(["setosa", "versicolor", "<virginica>"])[y], scale="standard", degree_time=30)
    first, second, third = report.pairs
    assert [pair.verdict for pair in report.pairs] == ["separable", "overlapping", "separable"]
    assert (report.verdict, second.least_degree.value, second.critical_nu) == ("overlapping", 2, pytest.approx(0.056))
    assert (
        len(second.proof_rows) <= 6
        and second.suspects == []
        and "none beyond what the overlap explains" in repr(report)
    )
    assert first.plane.signed_distance(X[y == 2]).min() > 0 > first.plane.signed_distance(X[y == 0]).max()
    assert third.distance.value == pytest.approx(hullgap.distance(*(X[y == k] / X.std(axis=0) for k in (0, 1))).value)
    assert "OVERLAPPING (exact proof: rows" in repr(report) and "&lt;virginica&gt;" in report._repr_html_()
    assert [pair.verdict for pair in check(X, y, against="rest").pairs] == ["separable", "overlapping", "overlapping"]


@pytest.mark.parametrize(
    ("kernel", "verdict"),
    [
        ("linear", "overlapping"),
        (kernels.Polynomial(2), "separable"),
        (kernels.Polynomial(3, coef0=0), "overlapping"),
        (kernels.Gaussian(), "separable"),
        (kernels.Vovk(), "separable"),
        (kernels.Dirichlet(1), "separable"),
        (kernels.Periodic(1.0), "overlapping"),
    ],
    ids=str,
)
def test_exclusive_or_under_kernels(kernel, verdict):
    X, y = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]) / 2, [0, 0, 1, 1]
    report = check(X, y, kernel=kernel)
    assert report.verdict == verdict and verify(report.proof, X, y)


def test_conflicting_rows_defeat_every_kernel():
    X, y = blobs()
    X[[7, 20]] = X[2]
    (pair,) = check(X, y, kernel="rbf", removal=True).pairs
    assert pair.conflicts == [[2, 7, 20]] and pair.verdict != "separable" and pair.least_degree.value is None
    assert (pair.removal.rows, pair.removal.lower_bound) == ([7], 1)


def flip_sets():
    digits, wine, cancer = (
        load(return_X_y=True) for load in (datasets.load_digits, datasets.load_wine, datasets.load_breast_cancer)
    )
    yield wine[0], wine[1] == 0
    yield cancer
    yield digits[0], digits[1] == 0
    X, y = blobs(1000, 5, 0.0)[0], np.arange(1000) < 80
    yield X + np.outer(y, [6, 0, 0, 0, 0]), y


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(("X", "y"), list(flip_sets()), ids=["wine", "cancer", "one digit in ten", "one in twelve"])
def test_suspects_find_planted_flips(X, y):
    found = 0
    for seed in range(3):
        flipped = np.random.default_rng(seed).choice(len(y), 5, replace=False)
        (pair,) = check(X, y.astype(bool) ^ np.isin(np.arange(len(y)), flipped), degree_time=0).pairs
        found += len(set(flipped) & set(pair.suspects[:10]))
    assert found >= 12


def test_removal_separates_and_is_bounded_below():
    X, y = blobs(80, 2, 2.5)
    removal = check(X, y, removal=True).pairs[0].removal
    assert check(np.delete(X, removal.rows, 0), np.delete(y, removal.rows)).verdict == "separable"
    assert 0 < removal.lower_bound <= len(removal.rows) <= 2 * removal.lower_bound
    assert all(exact_verdict(X[rows], y[rows] == 1) != "separable" for rows in removal.witnesses)
    assert len({row for rows in removal.witnesses for row in rows}) == sum(map(len, removal.witnesses))


def test_few_rows_for_the_columns_are_remarked_on():
    assert "almost any labelling" in repr(check(*blobs(20, 30, 0.0)))


def test_past_the_exact_limit_the_tolerance_is_labelled():
    X, y = blobs(1200, 330, 0.0)
    report = check(X, y, degree_time=0)
    assert (report.verdict, report.proof.strength) == ("overlapping", "tolerance")
    assert "within a tolerance of" in repr(report) and verify(report.proof, X, y)


def test_no_time_leaves_it_undecided(ticking_clock):
    ticking_clock(1e-6)
    X, y = blobs(3000, 40, 0.0)
    report = check(X, y, max_time=1e-9)
    assert report.verdict == "undecided" and "max_time" in repr(report)


def with_a_rare_flag():
    """Overlapping classes, and a flag that is set in rows 1, 3 and 5, all of class 1."""
    X, y = blobs(120, 1)
    return pd.DataFrame({"x": X[:, 0], "flag": np.isin(np.arange(120), [1, 3, 5])}), y


@pytest.mark.parametrize("extra", ["none", "read_depth", "constant_and_copy"])
def test_rare_flag_is_named(extra):
    X, y = with_a_rare_flag()
    depth = np.random.RandomState(1).randint(10**6, 10**8, 120)
    X = X.assign(**{"none": {}, "read_depth": {"depth": depth}, "constant_and_copy": {"one": 1.0, "again": X.x}}[extra])
    pair = hullgap.check(X, y).pairs[0]
    assert (pair.verdict, pair.columns, pair.separated_rows) == ("touching", ["flag"], [1, 3, 5])


def test_one_of_three_classes_is_separated():
    X, y = blobs(90, shift=0.5, classes=3)
    X[y == 0, 1] += 20
    assert [pair.verdict for pair in hullgap.check(X, y).pairs] == ["separable", "separable", "overlapping"]


def test_few_rows_are_called_out():
    pair = hullgap.check(*blobs(8, 500, shift=0)).pairs[0]
    assert pair.verdict == "separable" and any("few rows" in note.lower() for note in pair.notes)


TIED = np.array([[1, 9], [3, 7], [4, 6], [0, 0], [10, 10]]), [0, 1, 0, 0, 1]  # the first three lie on a + b = 10


def test_sum_of_two_columns_separates_but_for_ties():
    pair = hullgap.check(*TIED).pairs[0]
    assert (pair.verdict, pair.separated_rows) == ("touching", [3, 4])
