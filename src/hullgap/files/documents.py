"""`save` and `load`, for models and proofs alike."""

import io
import json
import os
from typing import Any

from hullgap.errors import InputError, require_choice
from hullgap.files.streams import MIB, AnyPath, name_of, read_bytes
from hullgap.files.writing import replacing
from hullgap.proofs.proof import Proof

MAX_PROOF_BYTES = 512 * MIB

MODEL_FORMATS = ("hullgap", "libsvm", "onnx", "onnx64")

_HEAD = 200  # bytes that tell a file's kind


def save(model: Any, path: AnyPath, *, format: str = "hullgap") -> None:
    """Write a fitted estimator, a pipeline or a proof, whole or not at all.

    Parameters
    ----------
    model : estimator, pipeline or proof
        A search is saved as its best model. A pipeline's earlier steps may be `TableEncoder`, ``SimpleImputer`` and
        scalers. For other steps, or a kernel function, use skops.
    path : str or path
        The file. One that exists is replaced.
    format : {"hullgap", "libsvm", "onnx", "onnx64"}
        Ours; the text that ``svm-predict`` reads; or a graph that takes float32, or float64. A model that would
        predict otherwise in that format is refused.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> hullgap.save(hullgap.SVC().fit(X, y), "iris.model")
    """
    require_choice("format", format, ("hullgap",) if isinstance(model, Proof) else MODEL_FORMATS)
    if isinstance(model, Proof):
        with replacing(path) as file:
            file.write(json.dumps(model, allow_nan=False).encode() + b"\n")
    elif format.startswith("onnx"):
        from hullgap.files.onnx.saving import write_onnx

        write_onnx(model, path, format)
    else:
        from hullgap.files.model_archive import write_model

        write_model(model, path, format)


def load(path: AnyPath | io.BytesIO) -> Any:
    """Read a model or a proof written by `save`, by the command line, or by LIBSVM.

    A model trained on a table brings its preparation along, and so takes the raw DataFrame. No code in the file is run.

    Parameters
    ----------
    path : str, path or BytesIO
        The file.

    Returns
    -------
    estimator, pipeline or proof
        Whichever the file holds.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> hullgap.save(hullgap.SVC().fit(X, y), "iris.model")
    >>> hullgap.load("iris.model").predict(X[:1]).tolist()
    [0]
    """
    if isinstance(path, io.BytesIO):
        content = path.getvalue()
        name = "The file in memory"
    else:
        content = read_bytes(path)
        name = name_of(path)
    if _is_json(content):
        return _proof(content, name)
    return _model(content, name)


load.__module__ = "hullgap"  # the name by which the pickle of a model with a preparation calls it


def load_model(path: AnyPath) -> Any:
    """Return the model in a file that must hold one."""
    content, name = read_bytes(path), name_of(path)
    if _is_json(content):
        raise InputError(f"{name} is JSON, perhaps a proof, and not a model. Make one with hullgap train.")
    return _model(content, name)


def load_proof(path: AnyPath) -> Proof:
    """Return the proof in a file that must hold one."""
    return _proof(read_bytes(path), name_of(path))


def is_model_file(path: AnyPath) -> bool:
    """Return whether the file starts like a model file. Standard input is left unread."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    return head.startswith(b"svm_type") or (head.startswith(b"PK") and b"model.json" in head)


def _is_json(content: bytes) -> bool:
    return content[:_HEAD].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def _model(content: bytes, name: str) -> Any:
    from hullgap.files.model_archive import read_model

    estimator, preparation = read_model(content, name)
    if not preparation:
        return estimator
    from hullgap.files.prepared_model import PreparedModel  # which imports pandas

    return PreparedModel(estimator, **preparation)


def _proof(content: bytes, name: str) -> Proof:
    if len(content) > MAX_PROOF_BYTES:
        raise InputError(f"{name} is larger than the limit for a proof, {MAX_PROOF_BYTES // MIB} MiB.")
    if not _is_json(content):
        raise InputError(
            f"{name} is not a proof. Make one with hullgap check --proof, or check the order of the arguments."
        )
    try:
        fields = json.loads(content, object_pairs_hook=_object_without_repeats)
    except (ValueError, RecursionError) as error:
        raise DamagedProofError(f"{name} is damaged or cut short ({error}). Get a whole copy of it.") from None
    if "hullgap_proof" not in fields:
        raise DamagedProofError(f"{name} is JSON, but not a proof. Make one with hullgap check --proof.")
    return Proof(fields)


def _object_without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a key that is given twice, since a person might read the value that the checker does not."""
    fields = dict(items)
    if len(fields) < len(items):
        raise ValueError("a key is given twice")
    return fields


class DamagedProofError(InputError):
    """A file that was meant as a proof cannot be read as one."""
