"""Models in LIBSVM's own text format, for ``svm-predict`` and from ``svm-train``."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.errors import InputError, OptionError
from hullgap.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.models.bare_planes import with_planes_as_vectors
from hullgap.models.fit import Fit, no_sigmoids
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import pair_count, pairwise_model, pairwise_sharing
from hullgap.models.planes import linear_planes
from hullgap.storage.consistency import checked_kernel_fit, require_consistent
from hullgap.storage.description import Description, Role
from hullgap.storage.libsvm_fidelity import require_same_predictions
from hullgap.storage.libsvm_pairs import reordered_dual_coef, reordered_pairs, score_sign
from hullgap.training.boundary_room import exported_model

Fields = dict[str, list[Any]]

Describe = Callable[[str, dict[str, Any]], Description]
"""From the name of one of our estimators and some of its parameters, to its description with all the others."""

ReadRows = Callable[[str, int], tuple[Matrix, int]]
"""From rows in LIBSVM's format and the number of their first line, to their matrix and its first column's index."""

_SVM_TYPES = {"c_svc": "SVC", "nu_svc": "NuSVC", "epsilon_svr": "SVR", "nu_svr": "NuSVR", "one_class": "OneClassSVM"}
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


def require_exportable(description: Description, fit: Fit) -> None:
    """Refuse an estimator, a kernel or labels that the format cannot hold."""
    if description.name not in _SVM_TYPES.values() or type(fit.kernel_model.space) not in _KERNEL_TYPES:
        raise InputError(
            "LIBSVM's format holds only SVC and NuSVC, SVR and NuSVR, and OneClassSVM, with a linear, poly, rbf or "
            "sigmoid kernel. Use the default format."
        )
    if fit.classes is not None:
        _require_whole_labels(fit.classes)


def libsvm_text(description: Description, fit: Fit, base: int) -> str:
    """Return an exportable fit in LIBSVM's format, with its columns counted from ``base``."""
    model = exported_model(fit, description.parameters["tol"]) if fit.is_one_class else fit.kernel_model
    require_same_predictions(fit, model, description.parameters.get("break_ties", False))
    model = with_planes_as_vectors(model, fit.class_count)
    rows, dual_coefs, machine_fields = _pairs(fit, model) if fit.class_count else _one_machine(model)
    svm_type = next(svm_type for svm_type, name in _SVM_TYPES.items() if name == description.name)
    assert isinstance(model.space, Kernel)
    fields: Fields = {"svm_type": [svm_type], "kernel_type": [_KERNEL_TYPES[type(model.space)]]}
    fields |= {name: [value] for name, value in model.space.get_params().items()}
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


def _pairs(fit: Fit, model: Model) -> tuple[Ints, Floats, Fields]:
    """Return the same for a classifier. Its labels are listed by rank, so that LIBSVM settles ties as it does."""
    order = np.argsort(fit.tie_ranks)
    rows, dual_coef = reordered_dual_coef(model.dual_coef.T, model.lengths, order)
    places, signs = reordered_pairs(order)
    fields: Fields = {
        "rho": (-model.intercept[places] * signs * score_sign(len(order))).tolist(),
        "label": np.asarray(fit.classes)[order].astype(int).tolist(),
    }
    if fit.has_probabilities:
        slopes, offsets = np.asarray(fit.sigmoids)[places].T
        fields |= {"probA": slopes.tolist(), "probB": (offsets * signs).tolist()}
    return rows, dual_coef, fields | {"nr_sv": model.lengths[order].tolist()}


def from_libsvm_text(text: str, name: str, describe: Describe, read_rows: ReadRows) -> tuple[Description, Fit]:
    """Return the estimator in the LIBSVM file of that name."""
    head, _, body = text.partition("\nSV\n")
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
        if has_lines and not body.rstrip(" \t").endswith("\n"):  # a truncated number would still parse
            raise ValueError("its last line is incomplete")
        if len(fields) < len(header):
            raise ValueError("its header has a field twice")
        has_classes = fields["svm_type"][0].endswith("_svc")
        _require_fields(fields, has_classes)
        lines = _Lines(list(filter(str.strip, body.split("\n"))), head.count("\n") + 3, read_rows)
        description, kernel = _described(fields, describe)
        read_fit = _classifier if has_classes else _single_machine
        fit = checked_kernel_fit(description, read_fit(fields, lines, description, kernel))
        require_consistent(description, fit)
        return description, fit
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


class _Lines(NamedTuple):
    """The file's lines after ``SV``, one for each support vector."""

    texts: list[str]
    first_number: int
    read_rows: ReadRows

    def parsed(self, class_count: int) -> tuple[Floats, Matrix, int]:
        """Return each line's dual coefficients, its row, and the index from which the columns count."""
        count = class_count - 1
        if not self.texts:  # a fit that was stopped before its first step
            return np.zeros((0, count)), sp.csr_array((0, 1)), 1
        words = [line.split(None, count) for line in self.texts]
        dual_coef = _numbers([line[:count] for line in words], len(words), count)
        return dual_coef, *self.read_rows("\n".join("0 " + "".join(line[count:]) for line in words), self.first_number)


def _class_counts(fields: Fields, line_count: int) -> tuple[Ints, Ints]:
    """Return the labels and each one's number of support vectors, in the file's order."""
    labels, lengths = (np.array([int(word) for word in fields[field]], np.int64) for field in ("label", "nr_sv"))
    has_classes = len(set(labels)) == len(labels) == len(lengths) > 1
    if not has_classes or lengths.min() < 0 or sum(lengths.tolist()) != line_count:
        raise ValueError("its counts of classes and support vectors do not match its lines")
    if int(fields["nr_class"][0]) != len(labels) or int(fields["total_sv"][0]) != line_count:
        raise ValueError("its nr_class or total_sv does not match its lines")
    return labels, lengths


def _described(fields: Fields, describe: Describe) -> tuple[Description, Kernel]:
    """Return the estimator that has the parameters which the header records, and its kernel."""
    kinds = {"gamma": float, "degree": int, "coef0": float}
    options: dict[str, Any] = {option: kind(fields[option][0]) for option, kind in kinds.items() if option in fields}
    options["kernel"] = fields["kernel_type"][0].replace("polynomial", "poly")
    if fields["svm_type"][0].endswith("_svc"):
        options["probability"] = "probA" in fields
    description = describe(_SVM_TYPES[fields["svm_type"][0]], options)
    kernel_options = (description.parameters[name] for name in kinds)
    return description, kernel_named(options["kernel"], None, None, *kernel_options)


def _imported(model: Model, base: int, **fields: Any) -> Fit:
    """Return the `Fit` of that model. The file says nothing of the training that gave it."""
    unknown = np.full(model.machine_count, np.nan)
    return Fit(
        model,
        shape_fit=model.vectors.shape,
        n_features_in=model.vectors.shape[1],
        duality_gap=unknown,
        fit_status=0,
        unit_caps=unknown,
        index_base=base,
        takes_any_width=True,
        **fields,
    )


def _single_machine(fields: Fields, lines: _Lines, description: Description, kernel: Kernel) -> Fit:
    """Return the regression or the one-class model that has this header and these support vectors."""
    count, is_regression = len(lines.texts), description.role == Role.REGRESSOR
    if int(fields["nr_class"][0]) != 2 or int(fields["total_sv"][0]) != count:
        raise ValueError("its nr_class or total_sv does not match its lines")
    their_dual_coef, vectors, base = lines.parsed(2)
    dual_coef, sharing = their_dual_coef.T, Sharing.of_one(count)
    totals = np.zeros(1) if is_regression else dual_coef.sum(axis=1)
    coef = linear_planes(kernel, sharing.by_machine(dual_coef), vectors)
    model = Model(kernel, np.arange(count), vectors, dual_coef, -_numbers(fields["rho"], 1), *sharing, totals, coef)
    return _imported(model, base, n_iter=0, half_width=0.0 if is_regression else None)


def _classifier(fields: Fields, lines: _Lines, description: Description, kernel: Kernel) -> Fit:
    """Return the classifier that has this header and these support vectors."""
    labels, their_lengths = _class_counts(fields, len(lines.texts))
    count = pair_count(len(labels))
    rho = _numbers(fields["rho"], count)
    their_dual_coef, vectors, base = lines.parsed(len(labels))

    order = np.argsort(labels)
    lengths = their_lengths[order]
    rows, dual_coef = reordered_dual_coef(their_dual_coef, their_lengths, order)
    vectors = vectors[rows]
    places, signs = reordered_pairs(order)
    intercept = -rho[places] * signs * score_sign(len(labels))
    coef = linear_planes(kernel, pairwise_sharing(lengths).by_machine(dual_coef), vectors)
    model = pairwise_model(kernel, np.arange(len(rows)), lengths, vectors, dual_coef, intercept, coef)

    sigmoids = no_sigmoids(count)
    if "probA" in fields:
        sigmoids[:, 0] = _numbers(fields["probA"], count)[places]
        sigmoids[:, 1] = _numbers(fields["probB"], count)[places] * signs
    return _imported(
        model,
        base,
        classes=labels[order],
        class_weight=np.ones(len(labels)),
        n_iter=np.zeros(count, np.int32),
        tie_ranks=order,
        sigmoids=sigmoids,
        nu=description.parameters.get("nu"),
    )
