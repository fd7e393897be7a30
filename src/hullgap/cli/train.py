"""``hullgap train``"""

import time
from typing import Annotated, Any

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, progress_bar, show_json
from hullgap.errors import OptionError
from hullgap.text import aligned, counted, plain, some


def train(
    file: shared.File,
    output: Annotated[str | None, Option("--output", "-o", metavar="MODEL", help="Where to write the model.")] = None,
    C: Annotated[
        float | None, Option("-C", metavar="X", help="The cost of a margin error; inf for a hard margin.  [default: 1]")
    ] = None,
    nu: Annotated[
        float | None, Option(metavar="X", help="Instead of C: the share of rows that may be margin errors.")
    ] = None,
    norm: shared.NormName = None,
    kernel: shared.KernelName = None,
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    cv: Annotated[bool, Option("--cv", help="Also report cross-validated accuracy.")] = False,
    tune: Annotated[bool, Option("--tune", help="Choose C and gamma by cross-validation.")] = False,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="For --cv and --tune.  [default: 5]")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give every class the same total weight.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also fit class probabilities.")] = False,
    tol: Annotated[float | None, Option(metavar="X", help="The stopping tolerance.")] = None,
    max_time: Annotated[float | None, Option(metavar="SECONDS", help="Keep the best model found in this time.")] = None,
    format: Annotated[str, Option(metavar="NAME", help="Of the model file: hullgap or libsvm.")] = "hullgap",
    label: shared.Label = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = "impute",
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    json: shared.Json = False,
) -> None:
    """Train a classifier on FILE. The kernel is rbf, or linear with --norm."""
    from hullgap.files.documents import save
    from hullgap.files.reading import read_rows
    from hullgap.files.streams import check_writable
    from hullgap.files.training import cross_validated, require_enough_rows, trained

    shared.one_of("--format", format, ("hullgap", "libsvm"))
    if folds and not (cv or tune):
        raise OptionError("--folds is for --cv or --tune. Add one of them.")
    if output is not None:
        check_writable(output, file)
    parameters = shared.kernel_of(kernel or ("linear" if norm else "rbf"), gamma, degree, coef0)
    parameters |= {
        "tol": tol,
        "max_time": max_time,
        "n_threads": threads,
        "class_weight": "balanced" if balanced else None,
    }
    estimator = _estimator(parameters, C, nu, norm, tune, folds or 5, probabilities, device)

    source = read_rows(file, shared.dialect_of(separator, decimal, header, encoding, sheet))
    choices = shared.choices_of(
        source, label, exact_text, drop=drop, keep=keep, categorical=categorical, classes=classes
    )
    data, scale = shared.dataset_of(source, choices, missing or "impute", scale)
    if cv or tune:
        require_enough_rows(data, folds or 5)
    with progress_bar("Training", tol or 1e-3):
        began = time.perf_counter()
        model = trained(estimator, data, scale)
        seconds = time.perf_counter() - began
        validation = cross_validated(estimator, data, scale, folds or 5) if cv else None
    if output is None:
        note("The model was not saved. Add -o MODEL to keep it.")
    else:
        save(model, output, format=format)

    fields = _fields(model.estimator_, data.X.shape, seconds) | {"model": output}
    if validation:
        fields |= {"cv_accuracy": validation.accuracy, "cv_standard_error": validation.standard_error}
        fields |= {"majority_share": validation.majority_share, "folds": validation.folds}
    show_json(fields) if json else print(_summary(fields))


def _estimator(
    parameters: dict[str, Any],
    C: float | None,
    nu: float | None,
    norm: str | None,
    tune: bool,
    folds: int,
    probabilities: bool,
    device: str | None,
) -> Any:
    import hullgap
    from hullgap.files.training import shuffled_folds
    from hullgap.matrices.devices import require_device

    parameters = {name: value for name, value in parameters.items() if value is not None}
    if norm is not None:
        shared.refuse("--norm", C=C, tune=tune, probabilities=probabilities, device=device)
        estimator: Any = hullgap.HullClassifier(norm=shared.number("--norm", norm), nu=nu, **parameters)
        estimator._settings()
        return estimator
    require_device(device or "cpu")
    parameters |= {"probability": probabilities, "random_state": 0, "device": device or "cpu"}
    if tune:
        shared.refuse("--tune", nu=nu)
        parameters |= {} if C is None else {"Cs": [C]}
        parameters |= {"gammas": [parameters.pop("gamma")]} if "gamma" in parameters else {}
        return hullgap.SVCCV(cv=shuffled_folds(folds), **parameters)
    if nu is not None:
        shared.refuse("--nu", C=C)
    estimator = (
        hullgap.SVC(C=1.0 if C is None else C, **parameters) if nu is None else hullgap.NuSVC(nu=nu, **parameters)
    )
    estimator._settings()
    return estimator


def _fields(estimator: Any, shape: tuple[int, int], seconds: float) -> dict[str, Any]:
    from hullgap.kernels.naming import kernel_to_json

    best = getattr(estimator, "best_estimator_", estimator)
    fields = {"estimator": type(best).__name__, "shape": shape, "classes": best.classes_.tolist()}
    fields |= {"kernel": kernel_to_json(best._model.space), "seconds": seconds}
    fields |= {name: value for name, value in best.get_params().items() if name in ("C", "nu", "norm")}
    for owner, names in (
        (best, ("n_support", "duality_gap", "n_iter", "fit_status", "margin", "nu")),
        (estimator, ("best_params", "best_score")),
    ):
        fields |= {name: getattr(owner, f"{name}_") for name in names if hasattr(owner, f"{name}_")}
    return fields


def _summary(fields: dict[str, Any]) -> str:
    def brief(value: Any) -> str:
        return (
            f"{value:.4g}"
            if isinstance(value, float)
            else some([brief(entry) for entry in value], 4)
            if hasattr(value, "__len__")
            else str(value)
        )

    kernel = dict(fields["kernel"])
    settings = {name: fields[name] for name in ("C", "nu", "norm") if name in fields}
    words = [
        fields["estimator"],
        f"{kernel.pop('name')} kernel",
        *(f"{name} = {brief(value)}" for name, value in (settings | kernel).items()),
    ]
    gap = max(fields["duality_gap"])
    rows = [
        ("Data", f"{counted(fields['shape'][0], 'row')}, {counted(fields['shape'][1], 'column')}"),
        ("Classes", some(fields["classes"], 10)),
        ("Model", ", ".join(words)),
        ("Support vectors", f"{sum(fields['n_support']):,}"),
        (
            "Duality gap",
            ("none (indefinite kernel)" if gap != gap else f"{gap:.1e}") + ", unfinished" * fields["fit_status"],
        ),
        ("Training time", f"{fields['seconds']:.2f} s"),
    ]
    rows += [("Margin", brief(fields["margin"]))] if "margin" in fields else []
    rows += (
        [("Best tuning score", f"{fields['best_score']:.4f}, optimistic as the best of many")]
        if "best_score" in fields
        else []
    )
    if "cv_accuracy" in fields:
        accuracy = f"{fields['cv_accuracy']:.4f} +- {fields['cv_standard_error']:.4f} in {fields['folds']} folds"
        rows.append(("CV accuracy", f"{accuracy}; majority share {fields['majority_share']:.4f}"))
    return "\n".join(aligned(rows + ([("Saved to", plain(fields["model"]))] if fields["model"] else [])))
