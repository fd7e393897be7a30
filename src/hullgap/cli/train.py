"""``hullgap train``"""

from functools import partial
from typing import Annotated, Any

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, progress_bar, show_json
from hullgap.errors import OptionError

_DEFAULT_FOLDS = 5
_DEFAULT_TOL = 1e-3  # at which the progress bar is full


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
    from hullgap.files.streams import check_writable
    from hullgap.views.training import training_text
    from hullgap.workflows.train import train_on_file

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
    folds = folds or _DEFAULT_FOLDS
    estimator = _estimator(parameters, C, nu, norm, tune, folds, probabilities, device)
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    options = shared.row_options(
        missing or "impute",
        scale,
        label=label,
        drop=drop,
        keep=keep,
        categorical=categorical,
        classes=classes,
        exact_text=exact_text,
    )

    training = train_on_file(
        estimator,
        file,
        dialect,
        options,
        folds=folds if cv or tune else None,
        validates=cv,
        note=note,
        progress=partial(progress_bar, "Training", tol or _DEFAULT_TOL),
    )
    if output is None:
        note("The model was not saved. Add -o MODEL to keep it.")
    else:
        save(training.model, output, format=format)
    figures = training.figures | {"model": output} | training.validation
    if json:
        show_json(figures)
    else:
        print(training_text(figures))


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
    """Return the estimator that the options ask for, checked before any file is read."""
    import hullgap
    from hullgap.matrices.devices import require_device
    from hullgap.workflows.train import shuffled_folds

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
        if C is not None:
            parameters["Cs"] = [C]
        if "gamma" in parameters:
            parameters["gammas"] = [parameters.pop("gamma")]
        return hullgap.SVCCV(cv=shuffled_folds(folds), **parameters)
    if nu is not None:
        shared.refuse("--nu", C=C)
        estimator = hullgap.NuSVC(nu=nu, **parameters)
    else:
        estimator = hullgap.SVC(C=1.0 if C is None else C, **parameters)
    estimator._settings()
    return estimator
