"""Edited proofs that `verify` must not accept, or must not describe as more than they show."""

import json

import numpy as np

import hullgap

LABELS = [0, 0, 1, 1]
MIXED, TOUCHING, APART = (np.array(x, float)[:, None] for x in ([0, 2, 1, 3], [0, 1, 1, 2], [0, 1, 8, 9]))


def proof_of(X, y=LABELS, **options):
    return json.loads(json.dumps(hullgap.check(X, y, **options).proof))


def test_zero_weights_cannot_hide_rows_from_a_verdict():
    claim = {"classes": [0, 1], "verdict": "separable", "strength": "exact", "plane": {"integers": ["-2", "1"]}}
    proof = proof_of(MIXED) | {"weights": [1, 0, 1, 1], "claims": [claim]}
    assert not hullgap.verify(proof | {"hullgap_proof": 1}, MIXED, LABELS)
    assert "Only 3 of 4 rows are used" in str(hullgap.verify(proof, MIXED, LABELS))  # from format 4, which says so


def test_a_zero_plane_does_not_rule_out_touching():
    proof = proof_of(TOUCHING)
    proof["claims"][0] |= {"verdict": "overlapping", "plane": {"integers": ["0", "0"]}}
    result = hullgap.verify(proof, TOUCHING, LABELS)
    assert not result or "touching is not ruled out" in str(result)


def test_an_overlap_needs_a_witness():
    claim = {"classes": [0, 1], "verdict": "overlapping", "strength": "tolerance", "tolerance": json.loads("1e999")}
    assert not hullgap.verify(proof_of(APART) | {"claims": [claim]}, APART, LABELS)


def test_verify_names_the_kernel():
    claim = {"classes": [0, 1], "verdict": "separable", "strength": "exact"}
    result = hullgap.verify(
        proof_of(MIXED) | {"kernel": {"name": "gaussian", "gamma": 1}, "claims": [claim]}, MIXED, LABELS
    )
    assert not result or "gaussian" in str(result).lower()


def test_verify_names_the_pairs_that_a_proof_leaves_out():
    X, y = np.r_[MIXED, [[50.0]]], ["a", "a", "b", "b", "c"]
    proof = proof_of(X, y)
    del proof["claims"][0]  # a / b, the pair that overlaps
    result = hullgap.verify(proof, X, y)
    assert not result or "a / b" in str(result) or "2 of 3" in str(result)
