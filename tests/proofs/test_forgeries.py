"""However a proof is spliced and rewritten, whatever `verify` then says is true in exact arithmetic."""

import copy
import itertools
import json
import random
import re
from collections import Counter
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import hullgap
from hullgap import kernels

LABELS = np.array([0, 0, 1, 1, 2, 2])
ROUNDS = 1000
LINEAR = {"name": "linear"}
GAUSSIAN = {"name": "gaussian", "gamma": 1.0}
SQUARE = {"name": "polynomial", "degree": 2, "coef0": 0.0, "gamma": 1.0}
STRENGTHS = ["exact", "rounding-bounded", "tolerance", "none"]
VERDICTS = ["separable", "touching", "overlapping", "undecided"]
NUMBERS = [0, 1, -1, 2, 0.5, 7, 1e-9, 1e-299, 1e299, float("inf"), float("nan")]
PRINTED = 1e-5  # the relative error of six digits
COLUMNS = [[0, 2, 1, 3, 8, 9], [0, 1, 1, 2, 2, 2], [-1, 1, 0, 0, -1, 1], [-3, -2, 2, 3, 0, 5], [0, 4, 0, 4, 1, 2]]


def true_verdict(first, second, kernel):
    """For two lists of numbers. Each of the kernels here keeps them on a line, or makes them independent."""
    if kernel == "gaussian":
        shared = set(first) & set(second)
        return "separable" if not shared else "overlapping" if shared == {*first, *second} else "touching"
    gap = true_gap(first, second, kernel)
    if gap == 0 and len({*images(first, kernel), *images(second, kernel)}) > 1:
        return "touching"
    return "separable" if gap > 0 else "overlapping"


def images(values, kernel):
    return [value**2 if kernel == "polynomial" else value for value in values]


def true_gap(first, second, kernel):
    first, second = images(first, kernel), images(second, kernel)
    return max(min(first) - max(second), min(second) - max(first))


def true_degree(first, second):
    """A polynomial needs a root wherever the class changes along the line."""
    if set(first) & set(second):
        return float("inf")
    sides = [value in first for value in sorted(first + second)]
    return sum(left != right for left, right in itertools.pairwise(sides))


def falsehoods(text, column):
    """Return what is untrue in the text of a result. What it does not mention is taken at its plainest."""
    kernel = next((name for name in ("gaussian", "polynomial") if name in text.lower()), "linear")
    unit = np.std(column) if "standardised" in text else 1
    lines = re.findall(r"^(\d) / (\d|the rest): (\w+) \(([\w-]+)\)(.*)$", text, re.MULTILINE)
    wrong = []
    if len({frozenset(line[:2]) for line in lines}) < 3 and f"{len(lines)} of 3" not in text:
        wrong.append("coverage")
    for one, other, verdict, strength, remarks in lines:
        is_first = int(one) == LABELS
        is_second = ~is_first if other == "the rest" else int(other) == LABELS
        first, second = (
            [Fraction(value) for value in np.array(column)[side].tolist()] for side in (is_first, is_second)
        )
        allowed = {"undecided", true_verdict(first, second, kernel)}
        if "touching" in allowed and "touching is not ruled out" in remarks:
            allowed.add("overlapping")
        if verdict not in allowed:
            wrong.append(f"verdict {verdict} ({strength})")
        bounds = re.search(r"distance from (\S+) to ([^,]+)", remarks)
        if bounds and kernel != "gaussian" and "own spreads" not in text:
            distance = max(true_gap(first, second, kernel), 0) / unit
            if not float(bounds[1]) * (1 - PRINTED) <= distance <= float(bounds[2]) * (1 + PRINTED):
                wrong.append("distance")
        least = true_degree(first, second)
        wrong += ["degree" for above in re.findall(r"up to (\d+)", remarks) if least <= int(above)]
        wrong += ["degree" for degree in re.findall(r"degree (\d+) separates", remarks) if least > int(degree)]
    return wrong


@cache
def honest_proofs(seed):
    X = np.array(COLUMNS[seed], float)[:, None]
    settings = [{}, {"scale": "standard", "norm": 1}, {"against": "rest"}]
    settings += [{"kernel": kernels.Gaussian(1.0)}, {"kernel": kernels.Polynomial(2, coef0=0.0)}]
    return [json.loads(json.dumps(hullgap.check(X, LABELS, degree_time=60, **each).proof)) for each in settings]


def invented_witness(chance):
    rows = [chance.randrange(2), chance.randrange(2, 4)]
    upper = chance.choice([0.5, 2, 9, 1e-290, 1e299])
    distance = {"lower": 0, "upper": upper, "norm": 2, "rows": rows, "coefficients": [1, 1]}
    return chance.choice(
        [
            {"plane": {"integers": [str(chance.randint(-2, 2)), str(chance.randint(-2, 2))]}},
            {"plane": {"integers": ["0", "0"]}, "verdict": "overlapping"},
            {"point": {"rows": rows, "numerators": ["1", "1"], "denominator": "1"}},
            {"balance": {"rows": [], "numerators": [], "denominator": "1"}},
            {"distance": distance},
            {"distance": distance | {"spread": [1e299]}},
            {"verdict": "overlapping", "strength": "tolerance", "tolerance": chance.choice([upper, *NUMBERS])},
            {"verdict": chance.choice(VERDICTS), "strength": chance.choice(STRENGTHS)},
            {"classes": chance.sample([0, 1, 2, None], 2)},
        ]
    )


def rewrite_a_leaf(place, chance):
    while place:
        key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
        value = place[key]
        if isinstance(value, dict | list):
            place = value
            continue
        if isinstance(value, float):
            place[key] = chance.choice([value * 2, value / 2, -value, chance.choice(NUMBERS)])
        else:
            place[key] = type(value or 0)(chance.randint(-1, 5))
        return


def forge(proof, donors, chance):
    """Make one edit, in place."""
    claim = chance.choice(proof["claims"])
    donor = copy.deepcopy(chance.choice(chance.choice(donors)["claims"]))
    match chance.randrange(9):
        case 0:
            claim |= {key: donor[key] for key in chance.sample(list(donor), chance.randint(1, len(donor)))}
        case 1:
            for key in list(claim)[3:]:
                if chance.random() < 0.7:
                    del claim[key]
        case 2:
            proof["claims"] = [claim]
        case 3:
            proof["claims"][chance.randrange(len(proof["claims"]))] = donor
        case 4:
            proof["kernel"] = chance.choice([LINEAR, GAUSSIAN, SQUARE])
        case 5:
            proof["weights"] = [chance.choice([0, 1, 1, 1]) for _ in LABELS]
        case 6:
            rewrite_a_leaf(claim, chance)
        case _:
            claim |= invented_witness(chance)


def trial(seed):
    """Return how many altered proofs were accepted, and the untrue statements among them."""
    chance = random.Random(seed)
    column = COLUMNS[seed]
    X = np.array(column, float)[:, None]
    proofs = honest_proofs(seed)
    donors = proofs + honest_proofs((seed + 1) % len(COLUMNS))
    accepted = 0
    wrong = Counter()
    for _ in range(ROUNDS):
        proof = copy.deepcopy(chance.choice(proofs))
        if chance.random() < 0.5:
            proof["claims"] = [chance.choice(proof["claims"])]
        for _ in range(chance.randint(2, 4)):
            forge(proof, donors, chance)
        if result := hullgap.verify(proof, X, LABELS):
            accepted += proof not in proofs
            wrong.update(falsehoods(str(result), column))
    return accepted, wrong


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_no_forgery_gets_a_false_statement_accepted(seed):
    accepted, wrong = trial(seed)
    assert not wrong
    assert accepted > ROUNDS / 50  # many edits leave a true claim, so the oracle has work to do
