"""`check`, `check_logistic` and `verify`, on rows in Python."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.proofs.machine_claim import machine_kind
from hullgap.proofs.proof import DESIGN_FORMAT, Proof, is_logistic
from hullgap.proofs.statement import Verification, interaction_notes
from hullgap.proofs.verification import MALFORMED, verify_rows

if TYPE_CHECKING:
    from hullgap.separability.design import Design
    from hullgap.separability.logistic_report import LogisticReport
    from hullgap.separability.report import Report


@documented
def check(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    interactions: Any = None,
    norm: Any = 2,
    kernel: Any = "linear",
    scale: str = "none",
    against: str = "each",
    removal: bool = False,
    degree_time: float = 1.0,
    max_time: float | None = 120.0,
    n_threads: int | None = None,
) -> "Report":
    """Decide for each pair of classes whether they can be separated, with a proof either way.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame
        The rows. A frame with text, categories or missing cells is prepared as the command line would prepare a file.
    y, sample_weight, interactions, norm
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters. Under a
        `DotProduct` the verdict rests on an assumption about its series, which the notes state.
    scale : "none" or "standard"
        Whether to measure linear distances in each column's standard deviations. No verdict depends on it.
    against : "each" or "rest"
        Compare each class with each other one, or with all the others together.
    removal : bool
        Whether to look for a small set of rows whose removal separates the classes.
    degree_time : float
        Seconds, shared by all pairs, to look for the least separating degree. 0 skips that.
    max_time : float or None
        Seconds after which whatever is still open is reported as undecided or missing.
    n_threads

    Returns
    -------
    Report
        Print it. It has the weakest pair's ``verdict``, a ``proof``, and the ``suspects``: rows that seem mislabelled,
        with their ``suspect_scores`` and ``likelier_labels``. Each of its ``pairs`` has its own ``verdict``,
        ``strength``, ``distance``, ``plane``, ``reasons``, ``conflicts``, ``critical_nu`` and ``least_degree``.
        ``shape``, ``kernel``, ``norm``, ``norm_weights``, ``scale`` and ``notes`` say what was checked.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> report = hullgap.check(X, y)
    >>> [str(pair.verdict) for pair in report.pairs]
    ['separable', 'separable', 'overlapping']
    >>> bool(hullgap.verify(report.proof, X, y))
    True
    """
    from hullgap.files.given_rows import given_rows
    from hullgap.separability.check import Options, report_on
    from hullgap.separability.distance import settings_for
    from hullgap.separability.question import Question

    options, settings = Options(norm, kernel, scale, against, removal, degree_time), settings_for(max_time, n_threads)
    rows = given_rows(X, y, sample_weight)
    record = rows.record | _interaction_record(interactions, rows.design)
    design = rows.design.with_interactions(record.get("interactions", ()))
    report = report_on(
        Question.of(design, rows.y, rows.sample_weight, getattr(y, "name", None), rows.notes), options, settings
    )
    for proof in (report.proof, *(pair.proof for pair in report.pairs)):
        _enter(record, proof)
    return replace(report, left_out=rows.left_out)


@documented
def check_logistic(
    X: Any, y: Any, *, sample_weight: Any = None, interactions: Any = None, max_time: float | None = 120.0
) -> "LogisticReport":
    """Decide whether a logistic regression has a finite maximum-likelihood fit, with a proof either way.

    The model has an intercept and no penalty. With more than two classes it is the multinomial one, as a whole. The
    first class and each factor's first level are the references; categories keep their own order.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame
        The rows. A frame with text, categories or missing cells is prepared as the command line would prepare a file.
    y : array
        Each row's class; or its share of successes, from 0 to 1, with its trials as ``sample_weight``.
    sample_weight, interactions
    max_time : float or None
        Seconds after which whatever is still open is reported as undecided or missing.

    Returns
    -------
    LogisticReport
        Print it. ``finite`` is True, False, or None for undecided, and ``separation`` names the kind. ``infinite`` maps
        each coefficient with no finite estimate to its limit, or to NaN if either sign will do. It also has a
        ``proof``, the ``aliased`` columns, the ``separated_rows``, ``reasons``, ``notes``, ``classes`` and ``shape``.

    Examples
    --------
    >>> import hullgap
    >>> import pandas as pd
    >>> groups = pd.DataFrame({"g": ["ctl", "ctl", "ctl", "trt", "trt"]})
    >>> hullgap.check_logistic(groups, [0, 1, 0, 1, 1]).infinite
    {'g=trt': inf}
    """
    from hullgap.files.given_rows import given_rows, meaning_of
    from hullgap.separability.distance import settings_for
    from hullgap.separability.logistic import report_on_logistic
    from hullgap.separability.question import Question

    settings, meaning = settings_for(max_time), meaning_of(y, sample_weight)
    rows = given_rows(X, y, sample_weight, meaning.are_shares)
    record = rows.record | _interaction_record(interactions, rows.design)
    question = Question.of(
        rows.design, rows.y, rows.sample_weight, getattr(y, "name", None), rows.notes, meaning.are_shares
    )
    report = report_on_logistic(question, record.get("interactions", ()), meaning, settings)
    _enter(record, report.proof)
    return replace(report, left_out=rows.left_out)


@documented
def verify(proof: Mapping[str, Any], X: Any, y: Any = None) -> Verification:
    """Recheck a proof from `check`, `check_logistic` or ``certify`` against the data, with no solver.

    Parameters
    ----------
    proof : mapping
        A report's ``proof``, a certificate, or one that `load` has read.
    X
    y : array or None
        Their labels or targets. A one-class model's proof needs none.

    Returns
    -------
    Verification
        True if every claim follows from its witnesses; otherwise it has a ``reason``. It states the ``claims``, with
        their ``kernel``, their ``norm`` and ``scale``, and the ``pairs`` that they cover. Read those: a true proof may
        answer another question than yours.

    Examples
    --------
    >>> import hullgap
    >>> X, y = [[0], [1], [3]], [0, 0, 1]
    >>> proof = hullgap.check(X, y).proof
    >>> hullgap.verify(proof, X, y).holds, hullgap.verify(proof, X, [0, 1, 1]).holds
    (True, False)
    """
    if not (isinstance(proof, Mapping) and "design" in proof and y is not None):
        names = getattr(X, "columns", None)
        return verify_rows(proof, X, y, None if names is None else list(names))
    from hullgap.files.given_rows import recorded_rows

    try:
        record = proof["design"]
        may_have_design = proof["hullgap_proof"] >= DESIGN_FORMAT and machine_kind(proof) is None
        if not may_have_design or not record or record.keys() - {"layout", "interactions"}:
            raise ValueError("its record of the design is unknown")
        weights = np.array(proof.get("weights", np.ones(len(y))), np.float64)
        design, y = recorded_rows(record, X, y, weights)
        columns = [str(term.name) for term in design.terms or ()]
        interactions = _interaction_record(record.get("interactions"), design).get("interactions", ())
        design = design.completed(interactions, np.flatnonzero(weights) if is_logistic(proof) else None)
    except InputError as error:
        return Verification(False, f"it is about other data ({str(error).rstrip('.')})")
    except MALFORMED as error:
        return Verification(False, f"it is damaged ({type(error).__name__}: {error!s:.200})")
    result = verify_rows({key: value for key, value in proof.items() if key != "design"}, design.X, y, design.names)
    notes = [f"Columns used: {', '.join(columns)}."] if columns else []
    notes += interaction_notes(interactions)
    return replace(result, notes=result.notes + notes) if result else result


def _interaction_record(given: Any, design: "Design") -> dict[str, Any]:
    from hullgap.separability.design import named_interactions

    interactions = named_interactions(given, design, "interactions")
    return {"interactions": interactions} if interactions else {}


def _enter(record: dict[str, Any], proof: Proof) -> None:
    if record:
        proof["design"] = record
