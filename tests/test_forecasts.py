"""An exact fit foresees its work: to start from landmarks where that pays, and to say that it will be long."""

import numpy as np
import pytest

from hullgap import SVC, SVR, NuSVC, OneClassSVM, costs, kernels
from hullgap.estimators import progress
from hullgap.solvers.dual import forecast, schedule
from tests.judging import judged_fit, judged_machine
from tests.support import blobs, wave


@pytest.fixture
def cheap_landmarks(monkeypatch):
    """Makes a few thousand rows enough."""
    monkeypatch.setattr(forecast, "_LANDMARKS", 96)
    monkeypatch.setattr(forecast, "_LEAST_SAVING", 1)


@pytest.mark.parametrize(
    ("shift", "gamma", "is_started"),
    [(1.0, 0.1, True), (9.0, 0.1, False), (1.0, 1.0, False)],
    ids=["noisy", "little support", "narrow kernel"],
)
def test_a_classifier_starts_from_landmarks_if_they_pay(shift, gamma, is_started, cheap_landmarks, results_of):
    starts, kernel = results_of(schedule, "landmark_start"), kernels.Gaussian(gamma)
    assert judged_fit(SVC(kernel=kernel), kernel, *blobs(9000, 4, shift), np.ones(9000)) == "optimal"
    assert (starts[-1] is not None) == is_started


def test_so_does_a_regression(cheap_landmarks, results_of):
    starts, kernel = results_of(schedule, "landmark_start"), kernels.Gaussian(0.1)
    assert judged_machine(SVR(kernel=kernel), kernel, *wave(9000, 3), np.ones(9000)) == "optimal"
    assert starts[-1] is not None


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.8), OneClassSVM(), SVC(kernel="sigmoid", gamma=0.01)], ids=str)
def test_other_fits_do_not(model, request, spy):
    if model.get_params() != SVC().get_params():
        request.getfixturevalue("cheap_landmarks")
    choices = spy(forecast, "choose_landmarks")
    assert model.fit(*blobs(9000, 4)).fit_status_ == 0 and not choices


@pytest.fixture
def slow_machine(monkeypatch):
    monkeypatch.setattr(costs, "WORK_PER_SECOND", 1e4)


@pytest.mark.parametrize(
    ("model", "way_out"), [(SVC, "LandmarkSVC"), (SVR, "LandmarkSVR"), (OneClassSVM, "estimate.\n")]
)
def test_verbose_says_first_that_a_fit_will_be_long(model, way_out, slow_machine, capsys):
    model(verbose=True, max_iter=10**6).fit(*blobs(9000, 4))
    said = capsys.readouterr().out
    assert "This exact fit may take" in said.splitlines()[0] and way_out in said and said.count("may take") == 1


def test_a_short_fit_is_no_news(capsys, request, ticking_clock):
    ticking_clock(0.0)
    SVC(verbose=True).fit(*blobs(9000, 4))
    request.getfixturevalue("slow_machine")
    SVC(verbose=True, max_time=progress.LONG_FIT - 1).fit(*blobs(9000, 4))
    assert "may take" not in capsys.readouterr().out


def test_a_fit_that_goes_badly_says_so_later(slow_machine, capsys):
    SVC(C=1e5, verbose=True).fit(*blobs(2500, 2))
    assert "may take" in capsys.readouterr().out


def test_the_command_line_names_its_flag(slow_machine, cli):
    X, y = blobs(9000, 4)
    np.savez("rows.npz", X=X, y=y)
    assert "--landmarks auto takes time in proportion" in cli("train", "rows.npz").err
