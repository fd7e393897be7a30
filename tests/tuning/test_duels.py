"""The walk itself, on made-up scores: where it goes, and when a duel ends."""

import numpy as np
import pytest

from hullgap.tuning.duels import Duels
from hullgap.tuning.evidence import MIN_PIECES, Evidence
from hullgap.tuning.lattice import Axis, C_axis, Lattice, Site, Steps, epsilon_axis

GAMMA = Axis("gamma", 1.0, 4.0, 0, range(-6, 9), range(-2, 3))
LATTICE = Lattice({}, C_axis(), GAMMA, Axis())
ROWS, STAGES = 800, 5


def walked(score_of, lattices=(LATTICE,), noise=0.0, seed=0, support_share=0.0, rows=ROWS * STAGES):
    """Returns the winner, and the scores of each candidate's stages. ``noise`` is that of one row's score."""
    played = {}

    def judge(turn, likely):
        site, stage = turn
        assert stage == len(played.setdefault(site, [])), "a stage is played once, and in order"
        assert all(later >= len(played.get(other, ())) for other, later in likely)
        shared = np.random.default_rng([seed, stage]).normal(0, 0.3, ROWS)
        own = np.random.default_rng([seed, stage, site.lattice, *(20 + np.array(site.steps))]).normal(0, noise, ROWS)
        evidence = Evidence.of_rows(score_of(site, stage) + shared + own, np.ones(ROWS), None)
        played[site].append(evidence.score)
        return evidence._replace(support_share=support_share)

    return Duels(lattices, STAGES, rows, judge).winner(), played


def hill(C, gamma, height=0.9):
    return lambda site, _: height - 0.03 * (site.steps.C - C) ** 2 - 0.03 * (site.steps.gamma - gamma) ** 2


@pytest.mark.parametrize("peak", [(1, 0), (3, -2), (-1, 2), (0, 0), (4, 0), (-2, 0), (1, 5), (2, -5)])
def test_it_climbs_to_the_peak_within_the_grid_or_beyond(peak):
    winner, played = walked(hill(*peak))
    assert winner.steps[:2] == peak
    assert sum(map(len, played.values())) <= 25


def test_it_stops_at_the_edge_of_its_reach():
    winner, _ = walked(lambda site, _: 0.1 * site.steps.gamma - 0.1 * site.steps.C)
    assert winner.steps[:2] == (-2, 8)


def test_it_follows_a_ridge_that_no_straight_step_climbs():
    def ridge(site, _):
        C, gamma, _ = site.steps
        return 0.8 + 0.02 * min(C, 3) - 0.022 * abs(C + gamma - 1) + 0.001 * (gamma == -2)

    assert walked(ridge)[0].steps[:2] == (3, -2)


def test_it_leaps_off_a_plateau_and_only_off_that():
    leap = Site(0, Steps(2, 2))
    assert walked(lambda site, _: 0.9 if site.steps.gamma >= 2 else 0.5)[0] == leap
    assert leap not in walked(hill(1, 0))[1]


def test_a_clear_duel_ends_at_once_and_a_close_one_goes_on():
    def stages_of(gain):
        challenger = Site(0, Steps(1, 1))

        def score(site, _):
            return 0.9 + gain if site == challenger else hill(1, 0)(site, _) - 0.2 * (site.steps != LATTICE.start)

        return np.mean([len(walked(score, noise=0.2, seed=seed)[1][challenger]) for seed in range(20)])

    assert stages_of(-0.05) == 1 and stages_of(0.0) > 2


@pytest.mark.parametrize("seed", range(30))
def test_the_winner_is_complete_and_has_the_highest_mean_whatever_the_noise(seed):
    winner, played = walked(lambda site, _: 0.8 - 0.002 * abs(site.steps.gamma), noise=0.3, seed=seed)
    assert len(played[winner]) == STAGES
    assert np.mean(played[winner]) == pytest.approx(max(map(np.mean, played.values())), abs=1e-15)


def test_each_lattice_is_climbed_before_they_meet():
    """The second starts lower, and ends higher."""
    hills = hill(1, 0, height=0.9), hill(2, 2, height=0.97)
    assert walked(lambda site, stage: hills[site.lattice](site, stage), [LATTICE] * 2)[0] == Site(1, Steps(2, 2))


def test_a_lattice_that_is_far_behind_is_given_up_and_the_laplacian_goes_first():
    hills, lattices = (hill(3, 2, height=0.4), hill(1, 0)), [LATTICE, LATTICE._replace(fixed={"kernel": "laplacian"})]
    winner, played = walked(lambda site, stage: hills[site.lattice](site, stage), lattices)
    assert winner == next(iter(played)) == Site(1, Steps(1, 0)) and Site(0, Steps(3, 2)) not in played
    assert walked(hill(1, 0), lattices)[0].lattice == 0


@pytest.mark.parametrize(
    ("level", "rows", "is_found"), [(0.08, 5000, True), (0.12, 5000, False), (0.08, 5001, False)], ids=str
)
def test_the_whole_grid_challenges_a_leader_whose_score_is_noisy(level, rows, is_found):
    """The standard error is 0.3 / sqrt(4000), which is 5% of 0.095."""
    far = Site(0, Steps(3, -2))

    def score(site, stage):
        bias = np.random.default_rng([0, stage]).normal(0, 0.3, ROWS).mean()
        return (0.3 if site == far else level - 0.02 * (site.steps != LATTICE.start)) - bias

    assert (walked(score, rows=rows)[0] == far) == is_found


def test_a_fold_on_which_all_score_nothing_decides_nothing():
    def judge(turn, _):
        site, stage = turn
        scores = np.full(ROWS, hill(2, -1)(site, stage) if stage else 0.0)
        return Evidence.of_rows(scores, np.ones(ROWS), None)

    assert Duels([LATTICE], STAGES, 10_000, judge).winner().steps[:2] == (2, -1)


def test_the_walk_goes_on_from_a_loser_that_turns_out_better():
    scores = {(1, 0): [0.9, 0.7, 0.7, 0.7, 0.7], (1, 1): [0.85] * 5, (1, 2): [0.89] * 5}
    assert walked(lambda site, stage: scores.get(site.steps[:2], [0.5] * 5)[stage])[0].steps[:2] == (1, 2)


def test_an_axis_that_is_fixed_stays_so():
    winner, played = walked(hill(3, 3), [LATTICE._replace(C=Axis())])
    assert winner.steps == (0, 3, 0) and {site.steps.C for site in played} == {0}
    assert walked(hill(3, 3), [Lattice({}, Axis(), Axis(), Axis())])[1].keys() == {Site(0, Steps())}


@pytest.mark.parametrize(("support_share", "expected"), [(0.24, -3), (0.26, 0)])
def test_the_tube_is_narrowed_only_if_it_holds_most_rows(support_share, expected):
    def score(site, stage):
        return hill(1, 0)(site, stage) - 0.02 * site.steps.epsilon

    lattice = LATTICE._replace(epsilon=epsilon_axis(1.0))
    assert walked(score, [lattice], support_share=support_share)[0].steps.epsilon == expected


def test_a_score_that_is_not_a_number_loses():
    winner, _ = walked(lambda site, _: np.nan if site.steps == LATTICE.start else hill(1, 1)(site, _))
    assert winner.steps[:2] == (1, 1)


def test_a_fold_that_no_candidate_can_score_decides_nothing():
    winner, _ = walked(lambda site, stage: np.nan if stage == 0 else hill(2, -1)(site, stage))
    assert winner.steps[:2] == (2, -1)


def test_the_standard_error_is_that_of_the_paired_mean():
    random = np.random.default_rng(0)
    ours, theirs = random.normal(size=(2, 3, 50))
    first, second = (Evidence.joined([Evidence.of_rows(f, np.ones(50), None) for f in x]) for x in (ours, theirs))
    lead, gains = first.lead_over(second, share_left=0.25), (ours - theirs).ravel()
    error = gains.std(ddof=1) / np.sqrt(150)
    assert lead == pytest.approx((gains.mean(), error, error / 2))


def test_folds_without_pieces_are_taken_to_vary_as_the_first_do():
    first = Evidence.of_rows(np.random.default_rng(0).normal(size=50), np.ones(50), None)
    four = Evidence.joined([first] + 3 * [Evidence.of_fold(0.0, np.zeros(0), np.zeros(0), 50)])
    assert four.row_deviation == pytest.approx(first.pieces.std(ddof=1))


def test_a_group_counts_once_and_too_few_pieces_say_nothing():
    scores = np.random.default_rng(0).normal(size=MIN_PIECES)

    def error_of(count, copies):
        groups = np.repeat(np.arange(count), copies)
        evidence = Evidence.of_rows(scores[groups], np.ones(len(groups)), groups)
        return evidence.lead_over(evidence._replace(pieces=np.zeros(count)), 0.5).standard_error

    assert error_of(MIN_PIECES, 100) == pytest.approx(scores.std(ddof=1) / np.sqrt(MIN_PIECES))
    assert error_of(MIN_PIECES - 1, 100) == np.inf
