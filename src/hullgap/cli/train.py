"""``hullgap train``"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, progress_bar, show_json
from hullgap.errors import OptionError

_DEFAULT_FOLDS = 5
_TUNED_KERNELS = ("rbf", "laplacian")  # LIBSVM lacks the second, and a gamma suits only one
_LIBSVM_KERNELS = ("linear", "poly", "rbf", "sigmoid")
_OF_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")
_DEFAULT_TOL = 1e-3  # at which the progress bar is full


def train(
    file: shared.File,
    output: Annotated[str | None, Option("--output", "-o", metavar="MODEL", help="Where to write the model.")] = None,
    task: shared.TaskName = None,
    C: Annotated[
        float | None, Option("-C", metavar="X", help="The cost of a margin error; inf for a hard margin.  [default: 1]")
    ] = None,
    nu: Annotated[
        float | None,
        Option(metavar="X", help="The share of rows that may be margin errors, outside the tube, or outliers."),
    ] = None,
    epsilon: shared.Epsilon = None,
    norm: shared.NormName = None,
    units: shared.Units = None,
    landmarks: Annotated[
        str | None,
        Option(metavar="N", help="For very many rows: keep the model in the span of N of them, or 'auto'."),
    ] = None,
    kernel: shared.KernelName = None,
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    cv: Annotated[bool, Option("--cv", help="Also report how well held-out rows are predicted.")] = False,
    tune: Annotated[bool, Option("--tune", help="Choose C, gamma and the kernel by cross-validation.")] = False,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="For --cv and --tune.  [default: 5]")] = None,
    groups: shared.Groups = None,
    time: shared.Time = None,
    held_out: Annotated[
        str | None, Option(metavar="FILE", help="Also report how well the rows of this file are predicted.")
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class that precision and the like are about.  [default: the rarer of two]"),
    ] = None,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="What --tune seeks and --cv also reports, such as roc_auc or f1.")
    ] = None,
    weights: shared.Weights = None,
    balanced: Annotated[bool, Option("--balanced", help="Give every class the same total weight.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Also fit class probabilities.")] = False,
    tol: Annotated[float | None, Option(metavar="X", help="The stopping tolerance.")] = None,
    max_time: Annotated[float | None, Option(metavar="SECONDS", help="Keep the best model found in this time.")] = None,
    format: Annotated[str, Option(metavar="NAME", help="Of the file: hullgap, libsvm, onnx or onnx64.")] = "hullgap",
    label: shared.Label = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = "impute",
    na: shared.Na = None,
    dates: shared.Dates = None,
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Train a classifier, a regression or a model of outliers on FILE. The kernel is rbf, or linear with --norm."""
    from hullgap.cli.recipes import ModelOptions
    from hullgap.files.documents import MODEL_FORMATS, save
    from hullgap.files.earlier_outputs import Output, check_output
    from hullgap.files.stored_rows import stored_row_count, without_needless_rows
    from hullgap.files.tasks import TaskKind
    from hullgap.views.training import training_text
    from hullgap.workflows.train import ValidationOptions, train_on_file

    shared.one_of("--format", format, MODEL_FORMATS)
    if format == "libsvm":
        shared.refuse("--format libsvm", landmarks=landmarks)
    if not (cv or tune):
        _refuse_without("--cv or --tune", folds=folds)
        _refuse_without("--cv, --tune or --held-out", scoring=None if held_out else scoring)
        if not probabilities:
            _refuse_without("--cv, --tune or --probabilities", groups=groups, time=time)
        if format != "hullgap" and not held_out:
            shared.refuse(f"--format {format}, which cannot record it", positive=positive)
    if units and not norm:
        raise OptionError("--units is for the margin of --norm. Add that, as in --norm inf.")
    shared.check_force(force, output)
    if output is not None:
        check_output(output, Output.MODEL, file, held_out or file, force=force)
    parameters = shared.kernel_of(kernel or ("linear" if norm else "rbf"), gamma, degree, coef0)
    if format == "libsvm" and parameters["kernel"] not in _LIBSVM_KERNELS:
        raise OptionError(f"--format libsvm holds only these kernels: {', '.join(_LIBSVM_KERNELS)}. Leave it out.")
    check_layout = _onnx_checks(parameters["kernel"]) if format.startswith("onnx") else None
    if scoring in _OF_PROBABILITIES and not probabilities:
        raise OptionError(f"--scoring {scoring} judges probabilities. Add --probabilities.")
    given = {"tol": tol, "max_time": max_time, "n_threads": threads}
    parameters |= {name: value for name, value in given.items() if value is not None}
    folds = folds or _DEFAULT_FOLDS
    tuning_folds = folds if tune else None
    model = ModelOptions(
        parameters,
        C,
        nu,
        epsilon,
        norm,
        balanced,
        probabilities,
        device,
        tuning_folds,
        _landmark_count(landmarks),
        scoring,
        positive,
        () if kernel or gamma or format == "libsvm" else _TUNED_KERNELS,
    )
    known_task = model.task_of(task, classes)
    model.check_early(known_task)
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    options = shared.row_options(
        missing or "impute",
        scale,
        parameters["kernel"],
        label=label,
        drop=drop,
        keep=keep,
        categorical=categorical,
        classes=classes,
        exact_text=exact_text,
        task=known_task,
        weights=weights,
        na=na,
        dates=dates,
        units=units,
        groups=groups,
        time=time,
    )

    training = train_on_file(
        model.recipe_for,
        file,
        dialect,
        options,
        ValidationOptions(folds, cv, held_out, positive),
        note=note,
        check_layout=check_layout,
        progress=partial(
            progress_bar,
            "Training",
            tol or _DEFAULT_TOL,
            None if known_task == TaskKind.OUTLIERS else "--landmarks auto",
        ),
    )
    stored_rows = None
    if output is None:
        note("The model was not saved. Add -o MODEL to keep it.")
    else:
        kept = without_needless_rows(training.model)
        save(kept, output, format=format)
        stored_rows = stored_row_count(kept, format)
        if format == "libsvm" and training.figures["task"] == TaskKind.OUTLIERS:
            note("LIBSVM's format holds no p-values, so this file marks the rows outside the boundary instead.")
    figures = training.figures | {"model": output, "stored_rows": stored_rows} | training.validation
    if json:
        show_json(figures)
    else:
        print(training_text(figures))


def _onnx_checks(kernel: object) -> Callable[[object], None]:
    """Refuse, before any training, what no graph could hold. Return the same check for the file's columns."""
    import hullgap.files.onnx.saving  # noqa: F401  # which needs the extra
    from hullgap.files.onnx.kernel_values import require_formula
    from hullgap.files.onnx.tables import require_no_dates

    if not isinstance(kernel, str):  # each name that an estimator takes has a formula
        require_formula(kernel)
    return require_no_dates


def _refuse_without(needed: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise OptionError(f"--{name} is for {needed}. Add one of them.")


def _landmark_count(text: str | None) -> int | str | None:
    if text is None or text == "auto":
        return text
    if not (text.isdecimal() and int(text) > 0):
        raise OptionError(f"--landmarks must be 'auto' or a whole number above zero, such as 1024. Got {text!r}.")
    return int(text)
