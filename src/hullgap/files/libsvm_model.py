"""Models in LIBSVM's own text format, for ``svm-predict`` and from ``svm-train``.

There a positive score always means the first of a pair, and the classes may come in any order.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.columns import Columns
from hullgap.errors import InputError, OptionError
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.files.consistency import require_consistent
from hullgap.files.libsvm import read_libsvm
from hullgap.files.libsvm_fidelity import warn_if_predictions_differ
from hullgap.files.preparation import IndexLayout, Scaling, TableLayout
from hullgap.files.streams import decoded
from hullgap.kernels import Gaussian, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.models.pairs import pair_count, pairwise_model, pairwise_sharing

_KERNEL_TYPES: dict[type, str] = {Linear: "linear", Polynomial: "polynomial", Gaussian: "rbf", Sigmoid: "sigmoid"}
_KERNEL_FIELDS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_COMMON_FIELDS = ("nr_class", "total_sv", "rho", "label", "nr_sv")
_SINGLE_FIELDS = ("nr_class", "total_sv", "degree", "gamma", "coef0")
_LABEL_LIMIT = 2**31  # LIBSVM holds a label in an int


def libsvm_text(estimator: Any, layout: TableLayout | IndexLayout | None, scaling: Scaling | None) -> str:
    """Return a fitted classifier in LIBSVM's format, if that can hold it and its preparation."""
    model = estimator._model
    classes = estimator.classes_
    if not isinstance(estimator, SVC | NuSVC) or type(model.space) not in _KERNEL_TYPES:
        raise InputError("LIBSVM's format holds only SVC and NuSVC with a linear, poly, rbf or sigmoid kernel.")
    if classes.dtype.kind not in "iuf" or (np.abs(classes) >= _LABEL_LIMIT).any():
        raise InputError(f"LIBSVM's format holds only whole numbers as labels, not {classes.tolist()[0]!r}.")
    if (scaling is not None and scaling.kind != "none") or (
        isinstance(layout, TableLayout) and not layout.is_numeric.all()
    ):
        raise InputError(
            "LIBSVM's format cannot hold scaling or text columns. Use --scale none and --drop, or the default format."
        )
    warn_if_predictions_differ(estimator)
    sign = _sign(len(classes))
    base = getattr(layout, "base", getattr(estimator, "_index_base", 1))
    fields = {
        "svm_type": ["nu_svc" if isinstance(estimator, NuSVC) else "c_svc"],
        "kernel_type": [_KERNEL_TYPES[type(model.space)]],
    }
    fields |= {name: [value] for name, value in model.space.get_params().items()}
    fields |= {
        "nr_class": [len(classes)],
        "total_sv": [len(model.support)],
        "rho": (-sign * model.intercept).tolist(),
    }
    fields["label"] = classes.astype(int).tolist()
    if len(estimator.probA_):
        fields["probA"], fields["probB"] = estimator._sigmoids.T.tolist()
    fields["nr_sv"] = model.lengths.tolist()
    lines = [" ".join(map(str, [name, *values])) for name, values in fields.items()] + ["SV"]
    vectors = sp.csr_array(model.vectors)
    for row, dual_coef in enumerate((sign * model.dual_coef.T).tolist()):
        span = slice(*vectors.indptr[row : row + 2])
        entries = zip((vectors.indices[span] + base).tolist(), vectors.data[span].tolist(), strict=True)
        lines.append(" ".join([*map(repr, dual_coef), *(f"{index}:{value!r}" for index, value in entries)]))
    return "\n".join(lines) + "\n"


def from_libsvm_text(content: bytes, name: str) -> Any:
    """Return the classifier in a file of LIBSVM's."""
    head, _, body = decoded(content, name)[0].partition("\nSV\n")
    header = [words for words in map(str.split, head.split("\n")) if words]
    fields = {words[0]: words[1:] for words in header}
    for field, allowed in (("svm_type", ["c_svc", "nu_svc"]), ("kernel_type", list(_KERNEL_TYPES.values()))):
        if " ".join(fields.get(field, ())) not in allowed:
            raise InputError(f"{name} has a {field} that hullgap cannot use. It reads: {', '.join(allowed)}.")
    try:
        has_lines = fields.get("total_sv") != ["0"]
        if has_lines and not body.rstrip(" \t").endswith("\n"):  # a cut number would still be a number
            raise ValueError("its last line is incomplete")
        if len(fields) < len(header):
            raise ValueError("its header has a field twice")
        _require_fields(fields)
        return _estimator(fields, list(filter(str.strip, body.split("\n"))), name, head.count("\n") + 3)
    except (ArithmeticError, LookupError, ValueError) as error:
        if isinstance(error, InputError) and not isinstance(error, OptionError):  # it already names the file's line
            raise
        raise InputError(f"{name} is a damaged or cut LIBSVM model ({error}). Get a whole copy of it.") from None


def _require_fields(fields: dict[str, list[str]]) -> None:
    """Refuse a header that lacks a field. No default can stand in for one, since LIBSVM writes all that apply."""
    needed = [*_COMMON_FIELDS, *_KERNEL_FIELDS[fields["kernel_type"][0]]]
    if "probA" in fields or "probB" in fields:
        needed += ["probA", "probB"]
    for field in needed:
        if field not in fields:
            raise ValueError(f"it has no {field}")
        if field in _SINGLE_FIELDS and len(fields[field]) != 1:
            raise ValueError(f"its {field} is not one number")


def _numbers(words: Any, *shape: int) -> Floats:
    """Return the words as finite numbers, which must have that shape."""
    numbers = np.array(words, np.float64)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError(f"expected {' x '.join(map(str, shape))} numbers")
    return numbers


def _support_vectors(lines: list[str], classes: int, name: str, first_line: int) -> tuple[Floats, Matrix, int]:
    """Return each line's dual coefficients, its row, and the index from which the columns count."""
    if not lines:  # a fit that was stopped before its first step
        return np.zeros((0, classes - 1)), sp.csr_array((0, 1)), 1
    words = [line.split(None, classes - 1) for line in lines]
    dual_coef = _numbers([line[: classes - 1] for line in words], len(lines), classes - 1)
    rows = read_libsvm("\n".join("0 " + "".join(line[classes - 1 :]) for line in words).encode(), name, first_line)
    base = min(rows.least_index, 1)
    return dual_coef, IndexLayout(max(rows.X.shape[1] - base, 1), base).encode(rows), base


def _sign(class_count: int) -> int:
    """Return the factor between LIBSVM's scores and ours, which with two classes are positive for the second."""
    return -1 if class_count == 2 else 1


def _class_counts(fields: dict[str, list[str]], line_count: int) -> tuple[Ints, Ints]:
    """Return the labels and each one's number of support vectors, in the file's order."""
    labels, lengths = (np.array([int(word) for word in fields[field]], np.int64) for field in ("label", "nr_sv"))
    has_classes = len(set(labels)) == len(labels) == len(lengths) > 1
    if not has_classes or lengths.min() < 0 or sum(lengths.tolist()) != line_count:
        raise ValueError("its counts of classes and support vectors do not match its lines")
    if int(fields["nr_class"][0]) != len(labels) or int(fields["total_sv"][0]) != line_count:
        raise ValueError("its nr_class or total_sv does not match its lines")
    return labels, lengths


def _our_pairs(order: Ints) -> tuple[Ints, Floats]:
    """Return each of our pairs' place among the file's, and -1 where the file has its classes the other way round.

    ``order`` has each of our classes' place in the file.
    """
    first, second = order[np.array(np.triu_indices(len(order), 1))]
    low = np.minimum(first, second)
    high = np.maximum(first, second)
    pairs_before_low = low * (2 * len(order) - low - 1) // 2
    return pairs_before_low + high - low - 1, np.where(first < second, 1.0, -1.0)


def _our_dual_coef(theirs: Floats, lengths: Ints, order: Ints) -> tuple[Ints, Floats]:
    """Return the file's support vectors in the order of our classes, and their coefficients in our lines and signs."""
    labels = np.repeat(np.argsort(order), lengths)
    rows = np.argsort(labels, kind="stable")
    own = labels[rows]
    lines = np.arange(len(order) - 1)[:, None]
    other = lines + (lines >= own)  # the class that each line is against
    their_lines = order[other] - (order[other] > order[own])
    flips = np.where((order[own] < order[other]) == (own < other), 1.0, -1.0)
    return rows, np.ascontiguousarray(theirs[rows, their_lines] * flips * _sign(len(order)))


def _unfitted(fields: dict[str, list[str]]) -> SVC | NuSVC:
    """Return a classifier with the parameters that the header records."""
    kinds = {"gamma": float, "degree": int, "coef0": float}
    options: dict[str, Any] = {option: kind(fields[option][0]) for option, kind in kinds.items() if option in fields}
    kernel = fields["kernel_type"][0].replace("polynomial", "poly")
    classifier = NuSVC if fields["svm_type"] == ["nu_svc"] else SVC
    return classifier(kernel=kernel, probability="probA" in fields, **options)


def _estimator(fields: dict[str, list[str]], lines: list[str], name: str, first_line: int) -> Any:
    """Return the fitted classifier that has this header and these lines of support vectors."""
    labels, their_lengths = _class_counts(fields, len(lines))
    count = pair_count(len(labels))
    rho = _numbers(fields["rho"], count)
    their_dual_coef, vectors, base = _support_vectors(lines, len(labels), name, first_line)

    order = np.argsort(labels)
    lengths = their_lengths[order]
    rows, dual_coef = _our_dual_coef(their_dual_coef, their_lengths, order)
    vectors = vectors[rows]
    places, signs = _our_pairs(order)
    intercept = -rho[places] * signs * _sign(len(labels))

    estimator = _unfitted(fields)
    kernel = kernel_named(estimator.kernel, None, None, estimator.gamma, estimator.degree, estimator.coef0)
    coef = None
    if isinstance(kernel, Linear):
        columns = Columns.in_use(vectors)
        coef = columns.widened(pairwise_sharing(lengths).by_machine(dual_coef) @ columns.narrowed(vectors))
    model = pairwise_model(kernel, np.arange(len(lines)), lengths, vectors, dual_coef, intercept, coef)
    sigmoids = np.full((count, 2), np.nan)
    if estimator.probability:
        sigmoids[:, 0] = _numbers(fields["probA"], count)[places]
        sigmoids[:, 1] = _numbers(fields["probB"], count)[places] * signs

    estimator.classes_ = labels[order]
    estimator.shape_fit_ = vectors.shape
    estimator.n_features_in_ = vectors.shape[1]
    estimator._index_base = base
    attributes = {
        "class_weight_": np.ones(len(labels)),
        "duality_gap_": np.full(count, np.nan),
        "n_iter_": np.zeros(count, np.int32),
        "fit_status_": 0,
        "_unit_caps": np.full(count, np.nan),
        "_tie_ranks": order,
        "_sigmoids": sigmoids,
    }
    estimator._set_stored(model, attributes.__getitem__)
    require_consistent(estimator)
    return estimator
