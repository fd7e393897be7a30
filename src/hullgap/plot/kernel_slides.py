"""Slides over C and gamma: the boundary of a kernel machine between two classes."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator

from hullgap.arrays import Floats, dense
from hullgap.errors import InputError
from hullgap.estimators.svc import SVC
from hullgap.kernels import Linear
from hullgap.plot.boundaries import in_domain, kernel_words
from hullgap.plot.points import LabelledPoints
from hullgap.plot.projections import SPREAD_NOTE, plane_words, spread_out, upwards
from hullgap.plot.slides import Canvas, Dots, Shape, Slide, Slider, SlideShow, class_names, side_facts

_C_DECADES = (-2, 3)  # around the C that is given
_GAMMA_DECADES = (-1.5, 1.5)
_SECONDS = 2.0  # for each fit, which only a polynomial with a large C and gamma needs
_STEPS = 110  # along each side
_SCORE_TICKS = (-1000, -100, -10, -1, 0, 1, 10, 100, 1000)

_LEGEND = {"plane": "boundary", "margin": "its margins", "support": "support vectors"}


def kernel_slides(
    classes: LabelledPoints, kernel: Any, C: float, steps: int, most_dots: int, suspects: Sequence[int] = ()
) -> SlideShow:
    """Return ``steps`` values of C, times as many of gamma if the kernel has one. The given ones come up first."""
    kernel._check_domain(classes.X)
    parameters = kernel.get_params()
    sliders, Cs = _slider("C", C, _C_DECADES, steps)
    kernels, others = [kernel], []
    if "gamma" in parameters:
        gamma_slider, gammas = _slider("gamma", parameters["gamma"], _GAMMA_DECADES, steps)
        kernels, others = [type(kernel)(**parameters | {"gamma": gamma}) for gamma in gammas], [gamma_slider]
    models = [_fitted(classes, each, value) for value, each in itertools.product(Cs, kernels)]

    dots = Dots(classes, most_dots, suspects)
    fitted = [model for model in models if model is not None]
    view = _Plane(classes, dots) if classes.X.shape[1] == 2 else _Scores(classes, dots, fitted)
    slides = [_slide(view, classes, model) for model in models]
    return SlideShow(class_names(classes), *view.axes, [sliders, *others], slides, _LEGEND, view.overlay, view.notes)


def _slider(name: str, value: float, decades: tuple[float, float], steps: int) -> tuple[Slider, list[float]]:
    """Return short decimals around the value, and the value itself."""
    powers = np.linspace(*decades, steps)
    start = int(np.abs(powers).argmin())
    values = [float(f"{value * 10.0 ** (power - powers[start]):.1g}") for power in powers]
    values[start] = value
    return Slider(name, [f"{each:.3g}" for each in values], start), values


def _fitted(classes: LabelledPoints, kernel: Any, C: float) -> SVC | None:
    """Return None where so large a gamma overflows."""
    try:
        kernel._check_domain(classes.X)
    except InputError:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the slide says if the fit did not converge, and shows the rest
        return SVC(kernel=kernel, C=C, max_time=_SECONDS).fit(classes.X, classes.codes, sample_weight=classes.weights)


def _slide(view: "_Plane | _Scores", classes: LabelledPoints, model: SVC | None) -> Slide:
    if model is None:
        return Slide([], [("No model", "With this gamma the kernel overflows.")])
    scores = model.decision_function(classes.X)
    facts = [("Kernel", kernel_words(model.kernel) + (", on the scaled columns" if classes.is_scaled else ""))]
    facts += [("Support vectors", f"{len(model.support_):,} of {len(scores):,} rows"), *side_facts(classes, scores)]
    if isinstance(model.kernel, Linear):
        plane = plane_words(classes, dense(model.coef_)[0], -model.intercept_[0])
        facts.append(("Plane", f"{class_names(classes)[1]} where {plane}" if plane else "none"))
    if model.fit_status_:
        facts.append(("Not converged", f"The fit was stopped after {_SECONDS:g} s, or stalled."))
    return Slide(view.shapes(model, scores), facts)


class _Plane:
    """Two columns, as they are, with each class's region."""

    def __init__(self, classes: LabelledPoints, dots: Dots) -> None:
        self._dots, self._points = dots, classes.in_own_units(classes.X)
        self._canvas = canvas = Canvas.around(self._points)
        self._mesh = np.meshgrid(*np.linspace(canvas.low, canvas.high, _STEPS).T)
        self._grid = (np.column_stack([side.ravel() for side in self._mesh]) - classes.centre) / classes.spread
        self.axes = canvas.axis(0, classes.name_of(0), classes.dates), canvas.axis(1, classes.name_of(1), classes.dates)
        self.overlay = dots.shapes(canvas, self._points)
        self.notes: list[str] = []

    def shapes(self, model: SVC, _: Floats) -> list[Shape]:
        scores, is_inside = np.full(len(self._grid), np.nan), in_domain(model.kernel, self._grid)
        scores[is_inside] = model.decision_function(self._grid[is_inside])
        across, up = self._mesh
        contours: Any = contour_generator(across, up, scores.reshape(_STEPS, _STEPS), fill_type="OuterOffset")
        shapes = []
        for code, limits in enumerate([(-np.inf, 0.0), (0.0, np.inf)]):
            polygons = zip(*contours.filled(*limits), strict=True)
            rings = [ring for points, offsets in polygons for ring in np.split(points, offsets[1:-1])]
            shapes.append(self._canvas.line(f"region class{code}", *rings))
        shapes.append(self._canvas.line("margin", *contours.lines(-1.0), *contours.lines(1.0)))
        shapes.append(self._canvas.line("plane", *contours.lines(0.0)))
        return shapes + self._dots.rings(self._canvas, self._points, model.support_)


class _Scores:
    """Any number of columns: each row by its score, on a scale that is linear between the margins and then shrinks."""

    def __init__(self, classes: LabelledPoints, dots: Dots, models: list[SVC]) -> None:
        self._classes, self._dots = classes, dots
        scores = np.arcsinh([model.decision_function(classes.X) for model in models])
        self._up = upwards(classes, scores[len(models) // 2], None)
        reach = max(np.abs(scores).max(), np.arcsinh(1.0))
        heights, is_spread = spread_out(np.zeros(scores.shape[1]), self._up.values, classes.codes)
        self._heights = heights[:, 1]
        self._canvas = Canvas.around(np.array([[-reach, self._heights.min()], [reach, self._heights.max()]]))
        ticks = {float(np.arcsinh(tick)): str(tick) for tick in _SCORE_TICKS}
        across = self._canvas.axis(0, f"score, above 0 for {class_names(classes)[1]}", ticks=ticks)
        self.axes = across, self._canvas.axis(1, self._up.name, classes.dates)
        self.overlay: list[Shape] = []
        self.notes = [SPREAD_NOTE] * is_spread

    def shapes(self, model: SVC, scores: Floats) -> list[Shape]:
        canvas, sideways = self._canvas, np.array([1.0, 0.0])
        points = np.column_stack([np.arcsinh(scores), self._heights])
        return [
            canvas.line("margin", *(canvas.level(sideways, np.arcsinh(side)) for side in (-1.0, 1.0))),
            canvas.line("plane", canvas.level(sideways, 0.0)),
            *self._dots.rings(canvas, points, model.support_),
            *self._dots.shapes(canvas, points),
        ]
