"""`NuSVC(if_hulls_meet="widen")`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import hullgap
from hullgap import HullsMeetError, NuSVC
from tests.support import blobs

X, Y = blobs(120, 2, 1.5)


def widened(X=X, y=Y, **options):
    with pytest.warns(UserWarning, match="so the fit took nu_="):
        return NuSVC(**{"nu": 0.01, "if_hulls_meet": "widen"} | options).fit(X, y)


def test_the_error_names_the_option():
    with pytest.raises(HullsMeetError, match=r"Use a nu above .* NuSVC\(if_hulls_meet='widen'\)"):
        NuSVC(kernel="linear", nu=0.01).fit(X, Y)


def test_it_takes_a_nu_just_above_the_critical_one():
    model, critical = widened(kernel="linear", tol=1e-7), hullgap.critical_nu(X[Y == 0], X[Y == 1]).value
    assert model.nu == 0.01 and critical < model.nu_ < 1.03 * critical
    assert_allclose(model.coef_, svm.NuSVC(kernel="linear", nu=model.nu_, tol=1e-10).fit(X, Y).coef_, rtol=1e-3)
    assert hullgap.verify(model.certify(X, Y), X, Y)


def test_of_several_classes_the_worst_pair_decides():
    rows, y = blobs(150, 2, 1.5, 3)
    worst = max(hullgap.critical_nu(rows[y == a], rows[y == b]).value for a, b in ((0, 1), (0, 2), (1, 2)))
    model = widened(rows, y, kernel="linear", probability=True)
    assert worst < model.nu_ < 1.03 * worst and np.isfinite(model.predict_proba(rows)).all()


@pytest.mark.parametrize(("rows", "options"), [(X @ X.T, {"kernel": "precomputed"}), (X, {"gamma": 1e-3})])
def test_with_no_critical_nu_to_go_by_it_finds_one_by_trial(rows, options):
    model = widened(rows, **options)
    assert model.fit_status_ == 0 and 0.01 < model.nu_ < 1.12 * hullgap.critical_nu(X[Y == 0], X[Y == 1]).value


def test_a_nu_that_works_is_kept_and_hopeless_classes_still_raise():
    assert NuSVC(if_hulls_meet="widen").fit(X, Y).nu_ == 0.5
    with pytest.raises(HullsMeetError, match="for every nu"):
        NuSVC(kernel="linear", if_hulls_meet="widen").fit(np.vstack([X, X]), np.arange(240) < 120)
    with pytest.raises(ValueError, match="if_hulls_meet"):
        NuSVC(if_hulls_meet="ignore").fit(X, Y)


def test_it_is_stored(tmp_path):
    for model in (widened(kernel="linear"), NuSVC().fit(X, Y)):
        hullgap.save(model, path := tmp_path / "model")
        for other in (hullgap.load(path), pickle.loads(pickle.dumps(model))):
            assert (other.nu_, other.get_params()) == (model.nu_, model.get_params())
