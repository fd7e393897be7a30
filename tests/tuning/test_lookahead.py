"""Work that is started on a guess is never seen unless it is asked for."""

import threading

import pytest

from hullgap.native.threads import Team
from hullgap.tuning.lookahead import Lookahead

PATIENCE = 60  # seconds, after which a wait that should end at once fails the test


def test_a_guess_runs_beside_the_work_that_is_asked_for_and_only_once():
    both_run, calls = threading.Barrier(2), []

    def work(key, team):
        calls.append((key, team.size))
        both_run.wait(PATIENCE)
        return 10 * key

    with Lookahead(work, Team(4), lanes=2, keeps_results=True) as ahead:
        assert (ahead.result(1, [2]), ahead.result(2, [])) == (10, 20)
    assert sorted(calls) == [(1, 2), (2, 2)]


def test_one_lane_makes_no_guesses():
    calls = []
    with Lookahead(lambda key, _: calls.append(key), Team(2), lanes=1, keeps_results=True) as ahead:
        ahead.result(1, [2, 3])
    assert calls == [1]


def test_an_error_is_raised_only_if_its_result_is_asked_for():
    has_failed = threading.Event()

    def work(key, _):
        if key == "bad":
            has_failed.set()
            raise ValueError(key)
        return has_failed.wait(PATIENCE)

    with Lookahead(work, Team(2), lanes=2, keeps_results=True) as ahead:
        assert ahead.result("good", ["bad"])
        with pytest.raises(ValueError, match="bad"):
            ahead.result("bad", [])


@pytest.mark.parametrize("ending", ["not likely", "closed"])
def test_a_wrong_guess_is_stopped(ending):
    has_begun, has_ended = threading.Event(), threading.Event()

    def work(key, team):
        if key != "endless":
            return (has_begun if key == "first" else has_ended).wait(PATIENCE)
        has_begun.set()
        try:
            while not has_ended.wait(0.001):
                team.check()
        finally:
            has_ended.set()

    with Lookahead(work, Team(2), lanes=2, keeps_results=True) as ahead:
        assert ahead.result("first", ["endless"])
        assert ending == "closed" or ahead.result("second", [])
    assert has_ended.is_set()
