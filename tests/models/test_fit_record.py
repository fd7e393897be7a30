"""`Fit`: one record behind the attributes, the pickle and the model file."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap.estimators.records import fit_of, with_fit
from hullgap.models.fit import NUMBERS
from tests.support import blobs

X, Y = blobs(60, 2, 2.0, 3)


@pytest.fixture(params=["pickle", "file"])
def stored(request, tmp_path):
    def through_a_file(model):
        hullgap.save(model, tmp_path / "model")
        return hullgap.load(tmp_path / "model")

    return through_a_file if request.param == "file" else lambda model: pickle.loads(pickle.dumps(model))


def test_every_declared_number_is_stored_by_its_declaration_alone(stored):
    models = [hullgap.NuSVC(probability=True), hullgap.HullClassifier(), hullgap.LandmarkSVR(), hullgap.SVC()]
    models = [model.fit(X, Y) for model in models]
    models[-1] = with_fit(models[-1], replace(fit_of(models[-1]), factors=np.array([0.5, 1.0, 0.25])))
    seen = set()
    for model in models:
        before, after = fit_of(model).numbers(), fit_of(stored(model)).numbers()
        assert before.keys() == after.keys()
        for name in before:
            assert_array_equal(before[name], after[name], strict=True)
        seen |= before.keys()
    assert seen == NUMBERS.keys()


@pytest.mark.parametrize("kind", [hullgap.SVC, hullgap.LinearSVC])
def test_assigned_classes_and_names_count(kind, stored):
    model = kind().fit(X, Y)
    expected = np.array(["a", "b", "c"])[model.predict(X)]
    model.classes_ = np.array(["a", "b", "c"])
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(stored(model).predict(X), expected)
    model.feature_names_in_ = np.array(["p", "q"], object)
    assert stored(model).feature_names_in_.tolist() == ["p", "q"]


class WithItsOwnMargin(hullgap.SVC):
    def fit(self, X, y):
        self.margin_, self.nu_ = "wide", -1
        return super().fit(X, y)


def test_a_subclass_may_use_the_names_of_other_estimators_attributes(stored):
    model = WithItsOwnMargin().fit(X, Y)
    assert_array_equal(stored(model).predict(X), model.predict(X))
    assert (copy.deepcopy(model).margin_, model.nu_) == ("wide", -1)


@pytest.mark.parametrize("name", ["support_", "support_vectors_", "dual_coef_", "n_support_"])
def test_a_linear_machine_has_no_support_vectors_and_says_so(name):
    with pytest.raises(AttributeError, match="keeps no support vectors"):
        getattr(hullgap.LinearSVC().fit(X, Y), name)


class WithItsOwnPrivateNames(hullgap.LinearSVC):
    def fit(self, X, y):
        self._background = "mine"
        return self._fit(X, y)

    def _fit(self, X, y):
        return super().fit(X, y)


def test_a_subclass_may_have_a_method_called_fit_with_an_underscore():
    assert copy.deepcopy(WithItsOwnPrivateNames().fit(X, Y).fit(X, Y))._background == "mine"


@pytest.mark.parametrize("kind", [hullgap.OneClassSVM, hullgap.SVR, hullgap.LinearSVR])
def test_classes_that_are_assigned_to_another_kind_of_model_stay_out_of_its_record(kind, stored):
    model = kind().fit(X, X[:, 0])
    model.classes_ = np.array([-1, 1])
    assert_array_equal(stored(model).predict(X), model.predict(X))
    assert model.to_sklearn().predict(X + 0.1) == pytest.approx(model.predict(X + 0.1))


def test_an_estimator_shows_only_what_it_has():
    assert not hasattr(hullgap.LinearSVC().fit(X, Y), "as_function")
    assert not hasattr(hullgap.HullClassifier().fit(X, Y), "probA_")


@pytest.mark.parametrize("kind", [hullgap.SVC, hullgap.OneClassSVM, hullgap.LinearSVC, hullgap.LandmarkSVR])
def test_a_warning_points_to_the_line_that_called_fit(kind):
    with pytest.warns(ConvergenceWarning) as said:
        kind(max_iter=1).fit(X, Y)
    assert {warning.filename for warning in said} == {__file__}
