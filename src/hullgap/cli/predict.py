"""``hullgap predict``"""

import sys
from typing import Annotated, Any

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.errors import InputError
from hullgap.text import counted, plain, some


def predict(
    model: shared.Model,
    file: shared.File,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="OUT", help="Where to write the predictions.  [default: standard output]"),
    ] = None,
    scores: Annotated[bool, Option("--scores", help="Add the decision function.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's probability.")] = False,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    json: shared.Json = False,
) -> None:
    """Predict a class for each row of FILE, and report the accuracy if it has labels."""
    from hullgap.files.documents import load_model
    from hullgap.files.prepared_model import PreparedModel
    from hullgap.files.reading import read_rows
    from hullgap.files.streams import check_writable, replacing
    from hullgap.views.predictions import predictions_csv

    output = None if output == "-" else output
    if output is not None:
        check_writable(output, model, file)
    prepared = PreparedModel.around(load_model(model))
    if probabilities and not hasattr(prepared.estimator_, "predict_proba"):
        raise InputError(f"{model} has no probabilities. Train it with --probabilities.")
    if not hasattr(prepared.estimator_, "device"):
        shared.refuse("a model trained with --norm", device=device)
    prepared.estimator_.set_params(n_threads=threads, **{} if device is None else {"device": device})._settings()
    source = read_rows(file, shared.dialect_of(separator, decimal, header, encoding, sheet))
    query = prepared.query(source)
    note(*getattr(source, "notes", ()), *(f"warning: {line}" for line in query.notes))
    predictions = query.estimator.predict(query.X)
    columns = [("prediction", predictions), *_extra_columns(query.estimator, query.X, scores, probabilities)]
    if query.identifiers is not None:
        columns.insert(0, (getattr(prepared.layout, "identifier", "id"), query.identifiers))

    fields = {"rows": len(predictions), "output": output} | _accuracy(prepared, predictions, query.label_keys)
    if output is not None or not json:
        content = predictions_csv(columns, getattr(source, "has_header", False) or scores or probabilities)
        if output is None:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()  # so that no summary follows a failed write
        else:
            with replacing(output) as stream:
                stream.write(content)
    if json:
        show_json(fields | ({} if output else {"predictions": dict(columns)}))
        return
    summary = f"Predicted {counted(len(predictions), 'row')}" + (f" into {plain(output)}." if output else ".")
    if "accuracy" in fields:
        summary += f" Accuracy {fields['accuracy']:.4f} ({fields['correct']} of {fields['labelled']})."
    print(summary) if output else note(summary)


def _extra_columns(estimator: Any, X: Any, scores: bool, probabilities: bool) -> list[tuple[str, Any]]:
    columns, classes = [], estimator.classes_.tolist()
    if scores:
        if hasattr(estimator, "decision_function_shape"):
            estimator.decision_function_shape = "ovr"
        values = estimator.decision_function(X)
        columns += (
            [("score", values)]
            if values.ndim == 1
            else [(f"score {name}", column) for name, column in zip(classes, values.T, strict=True)]
        )
    if probabilities:
        columns += [
            (f"probability {name}", column) for name, column in zip(classes, estimator.predict_proba(X).T, strict=True)
        ]
    return columns


def _accuracy(prepared: Any, predictions: Any, keys: Any) -> dict[str, Any]:
    if keys is None or not (has_label := keys.astype(bool)).any():
        return {}
    known = set(prepared.keys_of(prepared.classes_))
    if unknown := [key for key in keys[has_label] if key not in known]:
        examples = some(sorted(set(unknown)), 5)
        note(f"warning: {counted(len(unknown), 'row')} with a label that the model never saw: {examples}.")
    correct, labelled = int((prepared.keys_of(predictions) == keys).sum()), int(has_label.sum())
    return {"accuracy": correct / labelled, "correct": correct, "labelled": labelled}
