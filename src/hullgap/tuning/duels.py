"""The walk over a lattice. The leader meets its neighbours in duels, and one that wins takes the lead.

A duel goes stage by stage, where a *stage* is one fold or a few small ones. It ends as soon as the remaining stages are
unlikely to change its result. Nothing here fits a model, or depends on how many threads do.
"""

import math
from collections.abc import Callable, Sequence

from hullgap.tuning.evidence import Evidence, Lead
from hullgap.tuning.lattice import MEDIUM_TABLE, Lattice, Site, Steps, grid_sites

Turn = tuple[Site, int]
"""A candidate and a stage."""

Judge = Callable[[Turn, list[Turn]], Evidence]
"""Returns the evidence of one turn. It is also told which turns are likely to follow, the likeliest first."""

# In the order in which they are tried. Good candidates lie along a ridge on which C rises as gamma falls.
_MOVES = (
    Steps(gamma=1),
    Steps(gamma=-1),
    Steps(C=-1),
    Steps(C=1),
    Steps(C=1, gamma=-1),
    Steps(C=-1, gamma=1),
    Steps(epsilon=-1),
)
_LEAP = Steps(C=1, gamma=2)  # from the start, off a plateau on which every model may be too smooth

# A gain is negligible below half the standard error of a score on 4,000 rows, kept between these shares of the score.
_NEGLIGIBLE_DEVIATIONS = 0.5 / math.sqrt(4000)
_NEGLIGIBLE_SHARES = 1e-4, 3e-3
_CATCHING_UP = 0.7  # of a leader's deficit to another lattice's; gains shrink, so lesser steps would not make it up
_DEARER = 1.5  # the factor on that for each step of C above the start, since those fits take ever longer
# In doubts: how far from a negligible gain a challenger must be to lose, or to win, before the last stage.
_TO_LOSE = 0.75
_TO_WIN = 1.0
_STEEP = 3  # negligible gains; scores level off towards their peak, so after a lesser rise the next step gains little
_FAR_BELOW = 2  # negligible gains; if both straight steps lose that much, so would the diagonal between them
_FEW_SUPPORT_VECTORS = 1 / 4  # of the rows; with more, the noise is too wide for a narrower tube to help
# If the leader's score is noisy, one fold says little. Duels are then patient, and no neighbour is passed over.
_PATIENT = 2.0  # doubts, to lose or to win
_CLEAR = 2.5  # standard errors by which some candidate must be worse, or the walk is on a plateau


class Duels:
    """One search. It walks each lattice in turn, and their leaders then meet."""

    def __init__(self, lattices: Sequence[Lattice], stage_count: int, row_count: int, judge: Judge) -> None:
        self._lattices, self._stage_count, self._judge = lattices, stage_count, judge
        self._far_sites = grid_sites(lattices) if row_count <= MEDIUM_TABLE else []
        self._starts = [Site(place, lattice.start) for place, lattice in enumerate(lattices)]
        self._evidence: dict[Site, list[Evidence]] = {}  # of the first stage, of the first two, and so on
        self._leads: dict[tuple[Site, Site, int], Lead] = {}
        self._summits: list[Site] = []  # the last leaders of the lattices that have been walked, until they meet
        self.leaders: list[Site] = []  # all that have led on their lattice

    def winner(self) -> Site:
        """Return the best candidate. It has been through every stage, and no other has a higher mean score."""
        for start in sorted(self._starts, key=lambda site: not self._lattices[site.lattice].is_forgiving):
            self._summits.append(self._climbed_from(start))
        best, *others = sorted(self._summits)  # of equals, the first that the user listed
        self._summits = []
        for other in others:
            best = other if self._beats(other, best, []) else best
        return self._confirmed(best)

    def _climbed_from(self, leader: Site) -> Site:
        self.leaders.append(leader)
        self._play(leader, 0, [(self._moved(leader, move), 0) for move in _MOVES])
        while challengers := self._challengers(leader) or self._far_challengers(leader):
            challenger, *waiting = challengers
            if self._beats(challenger, leader, waiting):
                self.leaders.append(leader := challenger)
        return leader

    def _challengers(self, leader: Site) -> list[Site]:
        """Return the neighbours that are yet to be tried, and worth it."""
        neighbours = [(move, self._moved(leader, move)) for move in _MOVES]
        return [site for move, site in neighbours if site not in self._evidence and self._may_gain(leader, move)]

    def _may_gain(self, leader: Site, move: Steps) -> bool:
        if move.epsilon and self._evidence[leader][-1].support_share > _FEW_SUPPORT_VECTORS:
            return False
        if self._is_noisy(leader):
            return True
        negligible = self._negligible(leader)
        if move.C and move.gamma:
            sides = [self._moved(leader, Steps(C=move.C)), self._moved(leader, Steps(gamma=move.gamma))]
            if all(
                side in self._evidence and self._least_lead(leader, side) > _FAR_BELOW * negligible for side in sides
            ):
                return False
        behind = Site(leader.lattice, Steps(*(step - more for step, more in zip(leader.steps, move, strict=True))))
        return behind not in self._evidence or not self._lead(leader, behind).gain < _STEEP * negligible

    def _far_challengers(self, leader: Site) -> list[Site]:
        """Return the rest of the grid if scores are noisy; or one leap, if none is clearly worse than the leader."""
        if self._far_sites and self._is_noisy(leader):
            return [site for site in self._far_sites if site.lattice == leader.lattice and site not in self._evidence]
        far = self._moved(self._starts[leader.lattice], _LEAP)
        leads = (self._lead(leader, site) for site in self._evidence if site.lattice == leader.lattice)
        has_slope = any(lead.gain > _CLEAR * lead.standard_error for lead in leads)
        return [] if has_slope or far in self._evidence else [far]

    def _beats(self, challenger: Site, leader: Site, waiting: list[Site]) -> bool:
        is_dearer = challenger.lattice == leader.lattice and challenger.steps.C > leader.steps.C
        price = _DEARER ** max(challenger.steps.C - self._starts[leader.lattice].steps.C, 0) if is_dearer else 1.0
        for stage in range(self._stage_count):
            likely = self._likely(challenger, leader, stage, waiting)
            self._play(leader, stage, likely)
            self._play(challenger, stage, likely)
            lead = self._lead(challenger, leader, stage + 1)
            negligible = price * self._negligible(leader)
            is_noisy = self._is_noisy(leader)
            if lead.gain == 0 == self._evidence[leader][stage].score:  # as when neither finds a row of a rare class
                continue
            if lead.gain + (_PATIENT if is_noisy else _TO_LOSE) * lead.doubt <= negligible:
                return False
            if lead.gain - (_PATIENT if is_noisy else _TO_WIN) * lead.doubt > negligible:
                return True
        return False

    def _confirmed(self, best: Site) -> Site:
        """Complete the best candidate, and give each that seems better another stage, until none does."""
        while True:
            rivals = [site for site in self._evidence if self._score(site) > self._score(best)]
            rivals.sort(key=self._score, reverse=True)
            if turns := self._turns_left(best):
                self._play(*turns[0], turns + self._next_turns(rivals))
            elif not rivals:
                return best
            elif turns := self._turns_left(rivals[0]):
                self._play(*turns[0], self._next_turns(rivals) + turns)
            elif self._lead(rivals[0], best).gain > self._negligible(best):  # its neighbours may be better still
                best = self._climbed_from(rivals[0])
            else:
                best = rivals[0]

    def _likely(self, challenger: Site, leader: Site, stage: int, waiting: list[Site]) -> list[Turn]:
        """Return the turns that may be needed next. Most challengers lose at once, and the others often last."""
        openings = [(site, 0) for site in (*waiting, *self._starts) if site not in self._evidence]
        own, leaders = ([turn for turn in self._turns_left(site) if turn[1] > stage] for site in (challenger, leader))
        going_on = own[:1] + leaders[:1] if stage else []
        return [(challenger, stage), *going_on, *openings, *leaders, *own]

    def _next_turns(self, sites: list[Site]) -> list[Turn]:
        return [turn for site in sites for turn in self._turns_left(site)[:1]]

    def _turns_left(self, site: Site) -> list[Turn]:
        return [(site, stage) for stage in range(len(self._evidence.get(site, ())), self._stage_count)]

    def _play(self, site: Site, stage: int, likely: list[Turn]) -> None:
        if self._is_played((site, stage)):
            return
        new = self._judge((site, stage), [turn for turn in likely if not self._is_played(turn)])
        so_far = self._evidence.setdefault(site, [])
        so_far.append(Evidence.joined([so_far[-1], new]) if so_far else new)

    def _is_played(self, turn: Turn) -> bool:
        site, stage = turn
        return stage < len(self._evidence.get(site, ()))

    def _moved(self, site: Site, move: Steps) -> Site:
        return Site(site.lattice, self._lattices[site.lattice].moved(site.steps, move))

    def _score(self, site: Site) -> float:
        return self._evidence[site][-1].score

    def _lead(self, one: Site, other: Site, stages: int | None = None) -> Lead:
        """Return that of one candidate over another on so many of the first stages; by default, all that both had."""
        stages = stages or min(len(self._evidence[one]), len(self._evidence[other]))
        key = one, other, stages
        if key not in self._leads:
            ours, theirs = self._evidence[one][stages - 1], self._evidence[other][stages - 1]
            self._leads[key] = ours.lead_over(theirs, share_left=1 - stages / self._stage_count)
        return self._leads[key]

    def _least_lead(self, one: Site, other: Site) -> float:
        lead = self._lead(one, other)
        return lead.gain - lead.doubt

    def _is_noisy(self, site: Site) -> bool:
        return self._evidence[site][-1].is_noisy(len(self._evidence[site]) / self._stage_count)

    def _negligible(self, leader: Site) -> float:
        """Return the gain that is not worth a step."""
        evidence = self._evidence[leader][-1]
        if not math.isfinite(evidence.score):
            return 0.0
        least, most = (share * abs(evidence.score) for share in _NEGLIGIBLE_SHARES)
        deficits = [] if self._is_noisy(leader) else [self._lead(summit, leader).gain for summit in self._summits]
        handicaps = [_CATCHING_UP * deficit for deficit in deficits if math.isfinite(deficit)]
        return max([min(max(_NEGLIGIBLE_DEVIATIONS * evidence.row_deviation, least), most), *handicaps])
