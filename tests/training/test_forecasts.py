"""An exact fit foresees its work, to say that it will be long."""

import numpy as np
import pytest

from hullgap import SVC, SVR, OneClassSVM, costs
from hullgap.training import progress
from tests.support import blobs


@pytest.fixture
def slow_machine(monkeypatch, ticking_clock):
    ticking_clock(0.0)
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
