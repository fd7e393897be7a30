"""Models in LIBSVM's own text format, for ``svm-predict`` and from ``svm-train``."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import InputError, OptionError
from hullgap.estimators.boundary_room import exported_model
from hullgap.estimators.one_class import OneClassSVM
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.estimators.svr import SVR, NuSVR
from hullgap.files.consistency import require_consistent
from hullgap.files.index_layout import IndexLayout
from hullgap.files.libsvm import read_libsvm
from hullgap.files.libsvm_fidelity import require_same_predictions
from hullgap.files.libsvm_pairs import reordered_dual_coef, reordered_pairs, score_sign
from hullgap.files.preparation import TableLayout
from hullgap.files.scaling import Scaling
from hullgap.files.streams import decoded
from hullgap.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.models.bare_planes import with_planes_as_vectors
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import pair_count, pairwise_model, pairwise_sharing
from hullgap.models.planes import linear_planes

Fields = dict[str, list[Any]]

_SVM_TYPES: dict[str, Any] = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
    "one_class": OneClassSVM,
}
_KERNEL_TYPES: dict[type, str] = {Linear: "linear", Polynomial: "polynomial", Gaussian: "rbf", Sigmoid: "sigmoid"}
_KERNEL_FIELDS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_COMMON_FIELDS = ("nr_class", "total_sv", "rho")
_CLASS_FIELDS = ("label", "nr_sv")
_SINGLE_FIELDS = ("nr_class", "total_sv", "degree", "gamma", "coef0")
_LABEL_LIMIT = 2**31  # LIBSVM holds a label in an int


def libsvm_text(estimator: Any, layout: TableLayout | IndexLayout | None, scaling: Scaling | None) -> str:
    """Return a fitted estimator in LIBSVM's format, if that can hold it and its preparation."""
    svm_type = next((name for name, kind in _SVM_TYPES.items() if isinstance(estimator, kind)), None)
    if svm_type is None or type(estimator._model.space) not in _KERNEL_TYPES:
        raise InputError(
            "LIBSVM's format holds only SVC and NuSVC, SVR and NuSVR, and OneClassSVM, with a linear, poly, rbf or "
            "sigmoid kernel. Use the default format."
        )
    if is_classifier(estimator):
        _require_whole_labels(estimator.classes_)
    if (scaling is not None and scaling.kind != "none") or (layout is not None and not layout.is_numeric.all()):
        raise InputError(
            "LIBSVM's format cannot hold scaling or text columns. Use --scale none and --drop, or the default format."
        )
    model = exported_model(estimator) if isinstance(estimator, OneClassSVM) else estimator._model
    require_same_predictions(estimator, model)
    model = with_planes_as_vectors(model, len(getattr(estimator, "classes_", ())))
    rows, dual_coefs, machine_fields = _pairs(estimator, model) if is_classifier(estimator) else _one_machine(model)
    base = getattr(layout, "base", getattr(estimator, "_index_base", 1))
    fields: Fields = {"svm_type": [svm_type], "kernel_type": [_KERNEL_TYPES[type(model.space)]]}
    fields |= {name: [value] for name, value in estimator._model.space.get_params().items()}
    fields |= {"nr_class": [len(model.dual_coef) + 1], "total_sv": [len(model.support)]} | machine_fields
    lines = [" ".join(map(str, [name, *values])) for name, values in fields.items()] + ["SV"]
    vectors = sp.csr_array(model.vectors[rows])
    for row, dual_coef in enumerate(dual_coefs.T.tolist()):
        span = slice(*vectors.indptr[row : row + 2])
        entries = list(zip((vectors.indices[span] + base).tolist(), vectors.data[span].tolist(), strict=True))
        if row == 0:  # zeros that record the first index and the last, if no support vector has them
            unused = {vectors.shape[1] - 1, *([0] if base == 0 else [])} - set(vectors.indices.tolist())
            entries = sorted(entries + [(column + base, 0.0) for column in unused])
        lines.append(" ".join([*map(repr, dual_coef), *(f"{index}:{value!r}" for index, value in entries)]))
    return "\n".join(lines) + "\n"


def _require_whole_labels(classes: Array) -> None:
    if classes.dtype.kind not in "iuf" or (np.abs(classes) >= _LABEL_LIMIT).any():
        raise InputError(f"LIBSVM's format holds only whole numbers as labels, not {classes.tolist()[0]!r}.")


def _one_machine(model: Model) -> tuple[Ints, Floats, Fields]:
    """Return the order of the support vectors in the file, their lines of coefficients, and the header's last part."""
    return np.arange(len(model.support)), model.dual_coef, {"rho": (-model.intercept).tolist()}


def _pairs(estimator: Any, model: Model) -> tuple[Ints, Floats, Fields]:
    """Return the same for a classifier. Its labels are listed by rank, so that LIBSVM settles ties as it does."""
    order = np.argsort(estimator._tie_ranks)
    rows, dual_coef = reordered_dual_coef(model.dual_coef.T, model.lengths, order)
    places, signs = reordered_pairs(order)
    fields: Fields = {
        "rho": (-model.intercept[places] * signs * score_sign(len(order))).tolist(),
        "label": estimator.classes_[order].astype(int).tolist(),
    }
    if len(estimator.probA_):
        fields["probA"] = estimator._sigmoids[places, 0].tolist()
        fields["probB"] = (estimator._sigmoids[places, 1] * signs).tolist()
    return rows, dual_coef, fields | {"nr_sv": model.lengths[order].tolist()}


def from_libsvm_text(content: bytes, name: str) -> Any:
    """Return the estimator in a file of LIBSVM's."""
    head, _, body = decoded(content, name)[0].partition("\nSV\n")
    header = [words for words in map(str.split, head.split("\n")) if words]
    fields = {words[0]: words[1:] for words in header}
    for field, allowed in (("svm_type", list(_SVM_TYPES)), ("kernel_type", list(_KERNEL_TYPES.values()))):
        if " ".join(fields.get(field, ())) not in allowed:
            raise InputError(f"{name} has a {field} that hullgap cannot use. It reads: {', '.join(allowed)}.")
    if fields.get("nr_class") == ["1"] and len(fields.get("label", ())) == 1 and fields.get("total_sv") == ["0"]:
        raise InputError(
            f"{name} was trained on rows of one label, so it tells no classes apart. Train on rows of at least two; "
            "or, to find outliers, use svm-train -s 2 or hullgap train --task outliers."
        )
    try:
        has_lines = fields.get("total_sv") != ["0"]
        if has_lines and not body.rstrip(" \t").endswith("\n"):  # a cut number would still be a number
            raise ValueError("its last line is incomplete")
        if len(fields) < len(header):
            raise ValueError("its header has a field twice")
        has_classes = _SVM_TYPES[fields["svm_type"][0]] in (SVC, NuSVC)
        _require_fields(fields, has_classes)
        lines = list(filter(str.strip, body.split("\n")))
        return (_classifier if has_classes else _single_machine)(fields, lines, name, head.count("\n") + 3)
    except (ArithmeticError, LookupError, ValueError) as error:
        if isinstance(error, InputError) and not isinstance(error, OptionError):  # it already names the file's line
            raise
        raise InputError(f"{name} is a damaged or cut LIBSVM model ({error}). Get a whole copy of it.") from None


def _require_fields(fields: Fields, has_classes: bool) -> None:
    """Refuse a header that lacks a field. No default can stand in for one, since LIBSVM writes all that apply."""
    needed = [*_COMMON_FIELDS, *_KERNEL_FIELDS[fields["kernel_type"][0]]]
    if has_classes:
        needed += _CLASS_FIELDS
    if has_classes and ("probA" in fields or "probB" in fields):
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


def _class_counts(fields: Fields, line_count: int) -> tuple[Ints, Ints]:
    """Return the labels and each one's number of support vectors, in the file's order."""
    labels, lengths = (np.array([int(word) for word in fields[field]], np.int64) for field in ("label", "nr_sv"))
    has_classes = len(set(labels)) == len(labels) == len(lengths) > 1
    if not has_classes or lengths.min() < 0 or sum(lengths.tolist()) != line_count:
        raise ValueError("its counts of classes and support vectors do not match its lines")
    if int(fields["nr_class"][0]) != len(labels) or int(fields["total_sv"][0]) != line_count:
        raise ValueError("its nr_class or total_sv does not match its lines")
    return labels, lengths


def _unfitted(fields: Fields) -> tuple[Any, Kernel]:
    """Return an estimator with the parameters that the header records, and its kernel."""
    kinds = {"gamma": float, "degree": int, "coef0": float}
    options: dict[str, Any] = {option: kind(fields[option][0]) for option, kind in kinds.items() if option in fields}
    name = fields["kernel_type"][0].replace("polynomial", "poly")
    estimator = _SVM_TYPES[fields["svm_type"][0]](kernel=name, **options)
    return estimator, kernel_named(name, None, None, estimator.gamma, estimator.degree, estimator.coef0)


def _fitted(estimator: Any, model: Model, base: int, attributes: dict[str, Any]) -> Any:
    """Return the estimator with that model. The file says nothing of the fit that gave it."""
    estimator.shape_fit_ = model.vectors.shape
    estimator.n_features_in_ = model.vectors.shape[1]
    estimator._index_base, estimator._takes_any_width = base, True
    unknown = np.full(model.machine_count, np.nan)
    attributes = attributes | {"duality_gap_": unknown, "_unit_caps": unknown, "fit_status_": 0}
    estimator._set_stored(model, attributes.__getitem__)
    require_consistent(estimator)
    return estimator


def _single_machine(fields: Fields, lines: list[str], name: str, first_line: int) -> Any:
    """Return the regressor or the one-class model that has this header and these lines of support vectors."""
    if int(fields["nr_class"][0]) != 2 or int(fields["total_sv"][0]) != len(lines):
        raise ValueError("its nr_class or total_sv does not match its lines")
    their_dual_coef, vectors, base = _support_vectors(lines, 2, name, first_line)
    dual_coef, sharing = their_dual_coef.T, Sharing.of_one(len(lines))
    estimator, kernel = _unfitted(fields)
    totals = np.zeros(1) if is_regressor(estimator) else dual_coef.sum(axis=1)
    coef = linear_planes(kernel, sharing.by_machine(dual_coef), vectors)
    model = Model(
        kernel, np.arange(len(lines)), vectors, dual_coef, -_numbers(fields["rho"], 1), *sharing, totals, coef
    )
    return _fitted(estimator, model, base, {"n_iter_": 0, "_half_width": 0.0})


def _classifier(fields: Fields, lines: list[str], name: str, first_line: int) -> Any:
    """Return the classifier that has this header and these lines of support vectors."""
    labels, their_lengths = _class_counts(fields, len(lines))
    count = pair_count(len(labels))
    rho = _numbers(fields["rho"], count)
    their_dual_coef, vectors, base = _support_vectors(lines, len(labels), name, first_line)

    order = np.argsort(labels)
    lengths = their_lengths[order]
    rows, dual_coef = reordered_dual_coef(their_dual_coef, their_lengths, order)
    vectors = vectors[rows]
    places, signs = reordered_pairs(order)
    intercept = -rho[places] * signs * score_sign(len(labels))

    estimator, kernel = _unfitted(fields)
    coef = linear_planes(kernel, pairwise_sharing(lengths).by_machine(dual_coef), vectors)
    model = pairwise_model(kernel, np.arange(len(lines)), lengths, vectors, dual_coef, intercept, coef)
    sigmoids = np.full((count, 2), np.nan)
    estimator.probability = "probA" in fields
    if estimator.probability:
        sigmoids[:, 0] = _numbers(fields["probA"], count)[places]
        sigmoids[:, 1] = _numbers(fields["probB"], count)[places] * signs

    estimator.classes_ = labels[order]
    attributes = {
        "class_weight_": np.ones(len(labels)),
        "n_iter_": np.zeros(count, np.int32),
        "_tie_ranks": order,
        "_sigmoids": sigmoids,
    }
    return _fitted(estimator, model, base, attributes)
