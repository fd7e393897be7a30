"""Many machines under one ``max_time`` and one ``cache_size``. The clock here counts work, so no test is timed."""

import re
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap.native.threads import Team
from hullgap.native.whole import Problems
from hullgap.results import Status
from hullgap.solvers.dual import dispatch
from hullgap.solvers.primal.linear.schedule import LinearMethod
from hullgap.solvers.settings import Method, Settings
from hullgap.solvers.sharing import solve_in_turns
from hullgap.training import exact, span_rows
from tests import linear_judging
from tests.judging import forcing


class Clock:
    """Moves only when it is told to."""

    def __init__(self, monkeypatch):
        self.now = 0.0
        monkeypatch.setattr(time, "monotonic", lambda: self.now)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def steps_clock(clock, monkeypatch):
    """Each small problem takes a second, and each of its SMO steps another."""
    solve_some = Problems.solve_some

    def counted(problems, chosen, *arguments):
        steps = problems.state.steps
        before = steps.sum()
        left = solve_some(problems, chosen, *arguments)
        clock.now += steps.sum() - before + len(chosen) - len(left)
        return left

    monkeypatch.setattr(Problems, "solve_some", counted)
    return clock


def classes(count, each, width=10):
    random = np.random.default_rng(0)
    y = np.arange(count * each) % count
    return random.normal(size=(len(y), width)) + 1.2 * random.normal(size=(count, width))[y], y


def seconds_of(model, X, y, clock):
    began = clock.now
    model.fit(X, y)
    return clock.now - began


@pytest.mark.parametrize("kind", [hullgap.SVC, hullgap.NuSVC])
@pytest.mark.parametrize("share", [0.5, 0.25])
@pytest.mark.parametrize("width", [10, 200])
def test_a_time_limit_starves_no_pair(kind, share, width, steps_clock):
    X, y = classes(20, 60, width)
    full = kind(n_threads=1)
    limit = share * seconds_of(full, X, y, steps_clock)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        seconds = seconds_of(cut := kind(n_threads=1, max_time=limit), X, y, steps_clock)
    assert 0.85 * limit < seconds < 1.25 * limit and cut.score(X, y) > full.score(X, y) - 0.05


@pytest.mark.parametrize("model", [hullgap.SVC(), hullgap.SVC(probability=True, random_state=0)], ids=str)
def test_a_limit_that_is_not_near_changes_nothing(model, steps_clock):
    X, y = classes(20, 30)
    limited = clone(model).set_params(max_time=5 * seconds_of(model, X, y, steps_clock)).fit(X, y)
    assert_array_equal(limited.dual_coef_, model.dual_coef_)
    assert_array_equal(limited.probA_, model.probA_)


def test_the_overhead_of_the_first_calls_limits_nothing(steps_clock, monkeypatch):
    X, y = classes(30, 20)
    model, solve_some = hullgap.SVC(n_threads=1), Problems.solve_some

    def with_overhead(*arguments):
        steps_clock.now += 200
        return solve_some(*arguments)

    limit = 2 * seconds_of(model, X, y, steps_clock)
    monkeypatch.setattr(Problems, "solve_some", with_overhead)
    assert_array_equal(clone(model).set_params(max_time=limit).fit(X, y).dual_coef_, model.dual_coef_)


def test_pairs_that_were_cut_short_are_finished_with_the_time_that_easy_ones_leave(steps_clock):
    X, y = classes(12, 60)
    X[y >= 2] += 50 * np.eye(10)[y[y >= 2] - 2]
    X[y < 2] = np.random.default_rng(1).normal(size=(120, 10))  # only the first pair is hard
    model = hullgap.SVC(gamma=0.003, C=1e4, n_threads=1)
    assert model.set_params(max_time=1.5 * seconds_of(model, X, y, steps_clock)).fit(X, y).fit_status_ == 0


@pytest.mark.parametrize(
    "model",
    [
        hullgap.SVC(),
        hullgap.LinearSVC(loss="hinge"),
        hullgap.LandmarkSVC(n_landmarks=40, gamma=0.01),
        hullgap.HullClassifier(nu=0.3),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore:The .* landmarks miss", "ignore::sklearn.exceptions.ConvergenceWarning")
def test_problems_that_are_solved_one_by_one_share_the_time(model, ticking_clock):
    X, y = classes(6, 300)
    share = 0.4 if isinstance(model, hullgap.LinearSVC) else 0.7  # its last steps only polish
    ticking_clock(1.0)
    with (
        forcing(Method.BLOCKS if isinstance(model, hullgap.SVC) else None),
        linear_judging.forcing(LinearMethod.NEWTON if isinstance(model, hullgap.LinearSVC) else None),
    ):
        began = time.monotonic()
        full = clone(model).set_params(n_threads=1, max_time=1e9).fit(X, y)
        cut = clone(full).set_params(max_time=share * (time.monotonic() - began)).fit(X, y)
    assert cut.fit_status_ == 1 and cut.score(X, y) > full.score(X, y) - 0.05


def test_shares_go_by_cost_and_a_late_problem_gets_what_is_left(clock):
    turns, needs = [], {0: 50.0, 1: 1.0, 2: 1.0}

    def solve(index, settings):
        turns.append((index, settings.deadline))
        spent = min(needs[index], settings.deadline - clock.now)
        clock.now, needs[index] = clock.now + spent, needs[index] - spent
        return Status.OUT_OF_TIME if needs[index] else Status.OPTIMAL

    solve_in_turns(solve, {0: 1.0, 1: 1.0, 2: 2.0}, Settings(deadline=100.0, team=Team(1)))
    assert turns == [(0, 25), (1, 50), (2, 100), (0, 100)] and not any(needs.values())


@pytest.mark.parametrize(
    ("share", "words"),
    [(0.7, "time for only . of"), (0.25, "A probability fold|The fit of"), (1e-9, "No time was left")],
)
def test_probabilities_keep_to_max_time_and_say_what_is_missing(share, words, steps_clock, spy):
    X, y = classes(12, 40)
    model = hullgap.SVC(probability=True, random_state=0, n_threads=1)
    limit = share * seconds_of(model, X, y, steps_clock)
    folds = spy(exact, "_fit_fold")
    with pytest.warns(ConvergenceWarning) as said:
        seconds = seconds_of(model.set_params(max_time=limit), X, y, steps_clock)
    assert seconds < max(1.25 * limit, 200) and len(folds) < 5 and model.fit_status_ == 1
    assert re.search(words, " ".join(str(each.message) for each in said))
    assert share < 0.1 or (model.predict_proba(X).argmax(axis=1) == y).mean() > 0.9


def test_the_memory_of_problems_side_by_side_sums_to_cache_size(spy):
    teams, solves = spy(dispatch, "solve_in_turns"), spy(dispatch, "solve_one")
    with forcing(Method.BLOCKS):
        hullgap.SVC(n_threads=64, cache_size=100).fit(*classes(17, 10))
    at_once = teams[0][3]
    assert at_once > 1 and all(at_once * call[2].memory <= 100 * 2**20 for call in solves)


@pytest.mark.parametrize(("n_jobs", "share"), [(None, 1 / 6), (2, 1)])
def test_the_fits_of_a_search_share_cache_size_unless_n_jobs_is_given(n_jobs, share, spy):
    solves = spy(dispatch, "solve_small")
    grid = {"gamma": [0.1, 0.2, 0.3]}
    hullgap.GridSearchCV(hullgap.SVC(n_threads=64, cache_size=100), grid, n_jobs=n_jobs).fit(*classes(2, 20))
    assert [call[2].memory / 2**20 for call in solves] == pytest.approx([100 * share] * 15 + [100])


@pytest.mark.filterwarnings("ignore:The .* landmarks miss")
def test_so_does_that_of_landmark_problems(spy):
    teams = spy(span_rows, "solve_in_turns")
    hullgap.LandmarkSVC(n_landmarks=160, n_threads=64, cache_size=8).fit(*classes(17, 10))
    assert 1 < teams[0][3] <= 8 * 2**20 / (5 * 8 * 160**2)


@pytest.mark.parametrize("width", [10, 200])
def test_small_problems_take_only_the_threads_that_have_room_for_their_kernel_rows(width, spy):
    calls = spy(Problems, "solve_some")
    hullgap.SVC(n_threads=64, cache_size=20).fit(*classes(12, 250, width))
    plan = calls[0][0].plan
    shelved, in_a_lane = (0, 500**2) if plan.shelves is None else (12 * 250**2, 2 * 250**2)
    assert (plan.shelves is not None) == (width == 200)
    assert max(plan.lanes, plan.threads_in_a_lane) > 1
    assert 4 * (shelved + plan.lanes * in_a_lane) <= 20 * 2**20
