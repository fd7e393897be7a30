"""How the labels of a logistic check are meant: as classes, perhaps in a declared order, or as shares of successes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.proofs.responses import Responses
from hullgap.separability.question import Question
from hullgap.text import counted

_WHOLE = 1e-3  # within which successes count as a whole number, as in R's glm


class Meaning(NamedTuple):
    are_shares: bool = False
    class_order: Sequence[Any] | None = None  # that the labels declare; it may lack classes, or have others


class PosedLabels(NamedTuple):
    responses: Responses
    record: dict[str, Any]  # what a proof needs to make the same responses
    notes: list[str]


def posed_labels(question: Question, meaning: Meaning) -> PosedLabels:
    classes, codes, weights = question.classes, question.codes, question.weights
    if meaning.are_shares:
        responses = Responses.of_shares(classes, codes, weights)
        if len(responses.classes) < 2:
            raise InputError("The rows that take part have only failures or only successes. A fit needs some of each.")
        counts = np.round(responses.weights)
        is_whole = (np.abs(responses.weights - counts) <= _WHOLE * (1 + _WHOLE)) & (counts > 0)
        notes = [f"Took {question.label} for shares of successes, and the weights for their trials."]
        if broken := len(np.unique(responses.rows[~is_whole])):
            notes.append(
                f"The successes or the failures are not whole in {counted(broken, 'row')}. The answer depends only on "
                "which shares are exactly 0 or 1, so check that none of those is rounded."
            )
        responses = responses._replace(weights=np.where(is_whole, counts, responses.weights))
        return PosedLabels(responses, {"shares": True}, notes)
    declared = {name: place for place, name in enumerate(meaning.class_order or ())}
    order = sorted(classes, key=lambda name: declared.get(name, len(declared)))
    record = {} if order == classes else {"class_order": order}
    return PosedLabels(Responses.of_classes(classes, codes, weights, order), record, [])


def are_shares(labels: Floats, has_trials: bool, trials_option: str, as_classes: str) -> bool:
    """Return whether labels that are numbers are shares. Fractions that cannot be are refused, and not made classes.

    The last two arguments are for the message: the option that gives trials, and the way to declare classes.
    """
    fractions = labels[np.isfinite(labels) & (labels != np.round(labels))]
    if not len(fractions):
        return False
    if len(outside := labels[(labels < 0) | (labels > 1)]):
        raise InputError(
            f"The label has fractions, such as {fractions[0]:.6g}, but {outside[0]:.6g} is no share. Give shares of "
            f"successes from 0 to 1; or, if these are classes, {as_classes}."
        )
    if not has_trials:
        raise InputError(
            f"The label has fractions, such as {fractions[0]:.6g}. If they are shares of successes, give each row's "
            f"trials as {trials_option}; if they are classes, {as_classes}."
        )
    return True
