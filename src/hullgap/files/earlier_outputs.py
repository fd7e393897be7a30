"""What a command may write over: an empty file, or an earlier output of the same kind.

A file is told by its content, never by its name. One that cannot be told counts as the user's own.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable
from enum import StrEnum

from hullgap.errors import InputError
from hullgap.files.streams import MIB
from hullgap.files.writing import check_writable, is_stream
from hullgap.text import PROGRAM

OUR_ONNX = re.compile(rb"\x08.\x12.%b\x1a" % PROGRAM.encode(), re.DOTALL)
"""The first fields of our graphs: the version of ONNX, and the producer's name."""

_HEAD = 2**14  # bytes that tell a file's kind
_MAX_MODEL_HEADER = 256 * MIB
_PROOF = re.compile(rb'\s*\{\s*"hullgap_proof"\s*:')
_LIBSVM_MODEL = re.compile(rb"svm_type \w+\s+kernel_type ")
_PAGE = re.compile(
    rb"<!doctype html>.*content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'.*"
    rb'<h1>[^<]*<span class="verdict (separable|touching|overlapping|undecided)">',
    re.DOTALL,
)
_SLIDERS = re.compile(rb'<!doctype html>.*<meta name="generator" content="%b sliders">' % PROGRAM.encode(), re.DOTALL)
_PNG = re.compile(rb"\x89PNG.*tEXtSoftware\0%b" % PROGRAM.encode(), re.DOTALL)
_SVG = re.compile(rb"<\?xml[^>]*>\s*<!DOCTYPE svg.*<cc:Agent>\s*<dc:title>%b</dc:title>" % PROGRAM.encode(), re.DOTALL)


class Output(StrEnum):
    """The kinds of file that the commands write, as a message names them."""

    MODEL = "a model"
    PREDICTIONS = "a table of predictions"
    SUSPECTS = "a table of suspects"
    CONTRIBUTIONS = "a table of contributions"
    PROOF = "a proof"
    PAGE = "a page"
    PICTURE = "a picture"


def check_output(path: str, kind: Output, *inputs: str, force: bool) -> None:
    """Refuse, before any work, a path that cannot be written or whose content would be lost."""
    check_writable(path, *inputs)
    if force or is_stream(path) or not os.path.exists(path) or not os.path.getsize(path):
        return
    try:
        is_earlier_output = _TESTS[kind](path)
    except Exception:  # the libraries that read archives, workbooks and Parquet raise errors of every type
        is_earlier_output = False
    if not is_earlier_output:
        raise InputError(
            f"{path} exists, and is not recognised as {kind} that hullgap wrote, so it was left as it is. "
            "Choose another name, or add --force to replace it."
        )


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_HEAD)


def _is_model(path: str) -> bool:
    if _LIBSVM_MODEL.match(_head(path)) or OUR_ONNX.match(_head(path)):
        return True
    with zipfile.ZipFile(path) as archive:
        others = [name for name in archive.namelist() if not name.endswith(".npy")]
        if others != ["model.json"] or archive.getinfo("model.json").file_size > _MAX_MODEL_HEADER:
            return False
        return {"format", "estimator", "parameters"} <= set(json.loads(archive.read("model.json")))


def _is_picture(path: str) -> bool:
    head = _head(path)
    if not head.startswith(b"%PDF"):
        return bool(_PNG.match(head) or _SVG.match(head) or _SLIDERS.match(head))
    with open(path, "rb") as file:
        content = file.read()
    is_unedited = content.count(b"%%EOF") == 1  # a viewer appends its user's annotations, with another end
    return is_unedited and b"/Creator (%b)" % PROGRAM.encode() in content


def _is_predictions(path: str) -> bool:
    from hullgap.files.earlier_tables import is_predictions

    return is_predictions(path)


def _is_suspects(path: str) -> bool:
    from hullgap.files.earlier_tables import is_suspects

    return is_suspects(path)


def _is_contributions(path: str) -> bool:
    from hullgap.files.earlier_tables import is_contributions

    return is_contributions(path)


_TESTS: dict[Output, Callable[[str], bool]] = {
    Output.MODEL: _is_model,
    Output.PREDICTIONS: _is_predictions,
    Output.SUSPECTS: _is_suspects,
    Output.CONTRIBUTIONS: _is_contributions,
    Output.PROOF: lambda path: bool(_PROOF.match(_head(path))),
    Output.PAGE: lambda path: bool(_PAGE.match(_head(path))),
    Output.PICTURE: _is_picture,
}
