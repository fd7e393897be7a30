"""Pictures with sliders, for a browser or a notebook. Every slide is computed here; the script only shows one."""

import base64
import hashlib
import html
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from hullgap.columns import Columns
from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.files.scaling import Scaling
from hullgap.files.writing import replacing
from hullgap.geometry import Hyperplane
from hullgap.geometry.norms import BodyNorm, any_norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.naming import kernel_named
from hullgap.plot.kernel_slides import kernel_slides
from hullgap.plot.nu_slides import nu_slides
from hullgap.plot.points import LabelledPoints, classes_of
from hullgap.plot.slides import SlideShow
from hullgap.separability.nearest import largest_nu
from hullgap.text import plain

MAX_PAIRS = 15

_FEW_PAIRS = 3
_HEIGHT_OF_A_PAIR = 820  # in pixels, at the most usual widths


class _Detail(NamedTuple):
    """What a pair may have, so that a page stays quick to make and small enough to mail."""

    linear_rows: int
    kernel_rows: int
    dots: int
    nus: int
    steps: int  # of C, and of gamma


_FULL = _Detail(linear_rows=5000, kernel_rows=2000, dots=1200, nus=24, steps=7)
_SPARING = _Detail(linear_rows=1500, kernel_rows=600, dots=400, nus=10, steps=4)


@dataclass(frozen=True)
class SliderPage:
    """A page that needs no other file. A notebook shows it in a frame of its own."""

    html: str = field(repr=False)
    _height: int = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        with replacing(path) as stream:
            stream.write(self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        frame = f'sandbox="allow-scripts" title="hullgap" style="width:100%;height:{self._height}px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


@documented
def sliders(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    norm: Any = 2,
    kernel: Any = "linear",
    scale: str = "none",
    nu: float | None = None,
    C: float | None = None,
) -> SliderPage:
    """A picture of each pair of classes that moves: over nu, or under a kernel over C and gamma.

    As nu grows the reduced hulls shrink until they part, and the slab opens. Each position shows the nearest points,
    the support vectors, and the C at which `SVC` has the same plane. Many rows are sampled, and the page says so.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame
        The rows. A frame with text, categories or missing cells is prepared as `check` prepares it.
    y, sample_weight, norm
    kernel : str or Kernel
        One of `hullgap.kernels`; or a name that `SVC` takes, with its default parameters.
    scale : "none" or "standard"
        Whether the machines see standardised columns. The axes and the planes keep the columns' own units.
    nu : float or None
        Where the slider over nu starts. By default that is the hard margin, or else a little above the critical nu.
    C : float or None
        Where the slider over C starts, which is 1 by default. With one, the linear kernel too has that slider.

    Returns
    -------
    SliderPage
        It shows itself in a notebook. It also has the ``html``, and ``save(path)`` writes that to a file.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> page = hullgap.plot.sliders(X[y > 0, 2:], y[y > 0])
    >>> "Matching C" in page.html
    True
    """
    require_choice("scale", scale, ("none", "standard"))
    return page_of(classes_of(X, y, sample_weight, scale=scale), norm=norm, kernel=kernel, nu=nu, C=C)


def page_of(
    classes: LabelledPoints,
    *,
    norm: Any = 2,
    kernel: Any = "linear",
    nu: float | None = None,
    C: float | None = None,
    title: str = "",
) -> SliderPage:
    pairs = list(itertools.combinations(range(len(classes.names)), 2))
    if not 0 < len(pairs) <= MAX_PAIRS:
        raise InputError(
            f"This page shows 2 to 6 classes, but there are {len(classes.names)}. Select some (--classes)."
        )
    space = kernel_named(kernel, classes.X, classes.weights)
    if not isinstance(space, Kernel):
        raise OptionError("The sliders need one of hullgap.kernels. Draw a function's model with plot.boundary.")
    shows = [pair_slides(classes.pair(*pair), len(pairs), norm, space, nu=nu, C=C) for pair in pairs]
    parts = slide_parts()
    page = _template().module.page(plain(title), plain(classes.left_out), shows, parts)  # type: ignore[attr-defined]
    return SliderPage(str(page), _HEIGHT_OF_A_PAIR * min(len(pairs), _FEW_PAIRS))


def pair_slides(
    pair: LabelledPoints,
    pair_count: int,
    norm: Any,
    kernel: Kernel,
    *,
    nu: float | None = None,
    C: float | None = None,
    suspects: Sequence[int] = (),
    witnesses: Sequence[int] = (),
    tangent: Hyperplane | None = None,
) -> SlideShow:
    """Return the slides of two classes. A sample keeps the ``suspects``, and the ``witnesses`` of their verdict."""
    detail = _FULL if pair_count <= _FEW_PAIRS else _SPARING
    is_over_nu = isinstance(kernel, Linear) and C is None
    sample = pair.sampled(detail.linear_rows if is_over_nu else detail.kernel_rows, [*suspects, *witnesses])
    if is_over_nu:
        if nu is not None:
            require_number("nu", nu, above=0, most=largest_nu(sample.codes > 0, sample.weights))
        sample, norm, tangent = _on_columns_in_use(sample, any_norm(norm), tangent)
        show = nu_slides(sample, norm, detail.nus, detail.dots, nu, suspects, tangent)
    else:
        if nu is not None or not any_norm(norm)._is_euclidean:
            raise OptionError("nu and norm belong to the slider over nu, which needs the linear kernel and no C.")
        if C is not None:
            require_number("C", C, above=0)
        show = kernel_slides(sample, kernel, C or 1.0, detail.steps, detail.dots, suspects)
    notes = [*_sample_notes(len(pair.codes), len(sample.codes), detail.dots), *show.notes]
    if np.ptp(pair.weights):
        notes.append("Rows count by their weights, and heavier ones have larger dots.")
    return replace(show, notes=notes, legend=show.legend | ({"suspect": "suspects"} if suspects else {}))


def _on_columns_in_use(
    classes: LabelledPoints, norm: Any, tangent: Hyperplane | None
) -> tuple[LabelledPoints, Any, Hyperplane | None]:
    """Very wide sparse rows leave most columns empty, and no vector should be as long as they are wide."""
    kept = Columns.in_use(classes.X).kept
    if kept is None or isinstance(norm, BodyNorm):
        return classes, norm, tangent
    zeros = np.zeros(len(kept))
    scaling = classes.scaling and Scaling(classes.scaling.kind, zeros, zeros, classes.spread[kept])
    columns = [classes.name_of(column) for column in kept]
    narrow = replace(classes, X=Columns.in_use(classes.X).narrowed(classes.X), columns=columns, scaling=scaling)
    return narrow, norm._on_columns(kept), tangent and Hyperplane(tangent.normal[kept], tangent.offset)


def _sample_notes(rows: int, fitted: int, most_dots: int) -> list[str]:
    notes = [f"The picture and its figures are of a sample: {fitted:,} of the {rows:,} rows."] * (fitted < rows)
    return notes + [f"About {most_dots:,} rows are drawn."] * (fitted > most_dots)


class SlideParts(NamedTuple):
    """What a page needs once, for all its pictures. ``policy`` lets that script run, and nothing load."""

    style: Markup
    script: Markup
    policy: str


def slide_parts() -> SlideParts:
    style, script = ((files("hullgap.plot") / name).read_text("utf-8") for name in ("slides.css", "slides.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return SlideParts(Markup(style), Markup(script), Markup(policy))


def figure_html(show: SlideShow) -> Markup:
    return Markup(_template().module.figure(show))  # type: ignore[attr-defined]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string((files("hullgap.plot") / "slides.html").read_text("utf-8"))
