"""Models in LIBSVM's own text format, for ``svm-predict`` and from ``svm-train``.

There a positive score always means the first of a pair, and the classes may come in any order.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix
from hullgap.columns import Columns
from hullgap.errors import InputError, OptionError
from hullgap.estimators.pairs import by_pair
from hullgap.estimators.scorer import Scorer
from hullgap.estimators.spaces import resolve
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.files.consistency import require_consistent
from hullgap.files.libsvm import read_libsvm
from hullgap.files.libsvm_fidelity import warn_if_predictions_differ
from hullgap.files.preparation import IndexLayout, Scaling, TableLayout
from hullgap.files.streams import decoded
from hullgap.kernels import Gaussian, Linear, Polynomial, Sigmoid

_KERNEL_TYPES: dict[type, str] = {Linear: "linear", Polynomial: "polynomial", Gaussian: "rbf", Sigmoid: "sigmoid"}
_KERNEL_FIELDS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_COMMON_FIELDS = ("nr_class", "total_sv", "rho", "label", "nr_sv")
_SINGLE_FIELDS = ("nr_class", "total_sv", "degree", "gamma", "coef0")


def libsvm_text(model: Any, layout: TableLayout | IndexLayout | None, scaling: Scaling | None) -> str:
    scorer, classes = model._scorer, model.classes_
    if not isinstance(model, SVC | NuSVC) or type(scorer.space) not in _KERNEL_TYPES:
        raise InputError("LIBSVM's format holds only SVC and NuSVC with a linear, poly, rbf or sigmoid kernel.")
    if classes.dtype.kind not in "iuf" or (np.abs(classes) >= 2**31).any():
        raise InputError(f"LIBSVM's format holds only whole numbers as labels, not {classes.tolist()[0]!r}.")
    if (scaling is not None and scaling.kind != "none") or (
        isinstance(layout, TableLayout) and not layout.is_numeric.all()
    ):
        raise InputError(
            "LIBSVM's format cannot hold scaling or text columns. Use --scale none and --drop, or the default format."
        )
    warn_if_predictions_differ(model)
    sign, base = -1 if len(classes) == 2 else 1, getattr(layout, "base", getattr(model, "_index_base", 1))
    fields = {
        "svm_type": ["nu_svc" if isinstance(model, NuSVC) else "c_svc"],
        "kernel_type": [_KERNEL_TYPES[type(scorer.space)]],
    }
    fields |= {name: [value] for name, value in scorer.space.get_params().items()}
    fields |= {
        "nr_class": [len(classes)],
        "total_sv": [len(scorer.support)],
        "rho": (-sign * scorer.intercept).tolist(),
    }
    fields["label"] = classes.astype(int).tolist()
    if len(model.probA_):
        fields["probA"], fields["probB"] = model._sigmoids.T.tolist()
    fields["nr_sv"] = scorer.lengths.tolist()
    lines = [" ".join(map(str, [name, *values])) for name, values in fields.items()] + ["SV"]
    vectors = sp.csr_array(scorer.vectors)
    for row, weights in enumerate((sign * scorer.dual.T).tolist()):
        span = slice(*vectors.indptr[row : row + 2])
        entries = zip((vectors.indices[span] + base).tolist(), vectors.data[span].tolist(), strict=True)
        lines.append(" ".join([*map(repr, weights), *(f"{index}:{value!r}" for index, value in entries)]))
    return "\n".join(lines) + "\n"


def from_libsvm_text(content: bytes, name: str) -> Any:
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
        return _model(fields, list(filter(str.strip, body.split("\n"))), name, head.count("\n") + 3)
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
    numbers = np.array(words, np.float64)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError(f"expected {' x '.join(map(str, shape))} numbers")
    return numbers


def _support_vectors(lines: list[str], classes: int, name: str, first_line: int) -> tuple[Floats, Matrix, int]:
    """Return each line's dual coefficients, its row, and the index from which the columns count."""
    if not lines:  # a fit that was stopped before its first step
        return np.zeros((0, classes - 1)), sp.csr_array((0, 1)), 1
    words = [line.split(None, classes - 1) for line in lines]
    dual = _numbers([line[: classes - 1] for line in words], len(lines), classes - 1)
    rows = read_libsvm("\n".join("0 " + "".join(line[classes - 1 :]) for line in words).encode(), name, first_line)
    base = min(rows.least_index, 1)
    return dual, IndexLayout(max(rows.X.shape[1] - base, 1), base).encode(rows), base


def _model(fields: dict[str, list[str]], lines: list[str], name: str, first_line: int) -> Any:
    labels, lengths = (np.array([int(word) for word in fields[field]], np.int64) for field in ("label", "nr_sv"))
    count, pairs = len(labels), len(labels) * (len(labels) - 1) // 2
    if not len(set(labels)) == count == len(lengths) > 1 or lengths.min() < 0 or sum(lengths.tolist()) != len(lines):
        raise ValueError("its counts of classes and support vectors do not match its lines")
    if int(fields["nr_class"][0]) != count or int(fields["total_sv"][0]) != len(lines):
        raise ValueError("its nr_class or total_sv does not match its lines")
    intercept = -_numbers(fields["rho"], pairs)
    theirs, vectors, base = _support_vectors(lines, count, name, first_line)

    order = np.argsort(labels)  # for each of our classes, its place in the file
    owners = np.repeat(np.argsort(order), lengths)
    support = np.argsort(owners, kind="stable")
    others = np.arange(count - 1)[:, None] + (np.arange(count - 1)[:, None] >= owners[support])
    mine, other = order[owners[support]], order[others]
    flips = np.where((mine < other) == (owners[support] < others), 1.0, -1.0)
    dual = theirs[support, other - (other > mine)] * flips * (-1 if count == 2 else 1)
    first, second = order[np.array(np.triu_indices(count, 1))]
    low, high, signs = np.minimum(first, second), np.maximum(first, second), np.where(first < second, 1.0, -1.0)
    places = low * (2 * count - low - 1) // 2 + high - low - 1

    kernel = fields["kernel_type"][0].replace("polynomial", "poly")
    options: dict[str, Any] = {
        option: kind(fields[option][0])
        for option, kind in (("gamma", float), ("degree", int), ("coef0", float))
        if option in fields
    }
    model = (NuSVC if fields["svm_type"] == ["nu_svc"] else SVC)(
        kernel=kernel, probability="probA" in fields, **options
    )
    space = resolve(kernel, model.gamma, model.degree, model.coef0, None, np.zeros(0))
    vectors, dual = vectors[support], np.ascontiguousarray(dual)
    weights = None
    if kernel == "linear":
        columns = Columns.in_use(vectors)
        weights = columns.widened(by_pair(dual, lengths[order]) @ columns.narrowed(vectors))
    intercept = intercept[places] * signs * (-1 if count == 2 else 1)
    model._scorer = Scorer(space, np.arange(len(lines)), lengths[order], vectors, dual, intercept, weights)
    model._sigmoids = np.full((pairs, 2), np.nan)
    if model.probability:
        slopes, offsets = _numbers(fields["probA"], pairs), _numbers(fields["probB"], pairs)
        model._sigmoids = np.column_stack([slopes[places], offsets[places] * signs])
    model.classes_, model.class_weight_, model.fit_status_ = labels[order], np.ones(count), 0
    model.duality_gap_, model._unit_caps = np.full((2, pairs), np.nan)
    model.n_iter_, model.shape_fit_, model.n_features_in_ = np.zeros(pairs, np.int32), vectors.shape, vectors.shape[1]
    model._index_base, model._tie_ranks = base, order
    require_consistent(model)
    return model
