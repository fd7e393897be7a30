"""Slides over nu: two classes' reduced hulls shrink until they part, and the slab opens."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, dense
from hullgap.errors import HullsMeetError
from hullgap.estimators.hull_classifier import HullClassifier
from hullgap.estimators.records import fit_of
from hullgap.geometry import Hull, Hyperplane
from hullgap.geometry.norms import any_norm
from hullgap.plot.points import LabelledPoints
from hullgap.plot.projections import SPREAD_NOTE, pile_captions, plane_words, spread_out, upwards
from hullgap.plot.shapes import outline
from hullgap.plot.slides import Canvas, Dots, Shape, Slide, Slider, SlideShow, class_names, side_facts
from hullgap.separability.critical import critical_nu
from hullgap.separability.nearest import largest_nu

_TOL = 1e-3
_SHARE_BELOW_CRITICAL = 0.25  # of the slides
_FIRST_STEP = 0.02  # above the critical nu, as a share of the way to the largest
_CROWDING = 2.0  # the power that crowds the slides near the critical nu, where most changes
_DIGITS = 3
_NEAREST_DOT = 22
_CAPTION_NAME = 12  # characters
_PLAIN_TO_SEE = 0.04  # the width of a slab, as a share of the rows' extent across it

_LEGEND = {
    "hull": "reduced hulls",
    "slab": "slab between them",
    "nearest": "nearest points",
    "plane": "plane",
    "margin": "its margins",
    "support": "support vectors",
}


@dataclass(frozen=True)
class _Machine:
    """The soft-margin machine of one nu. Its ``normal`` has dual norm 1, and points to the second class."""

    normal: Floats
    offset: float
    margin: float  # from the plane to where rows begin to count
    walls: Floats  # of the slab, as distances from the plane
    support: Ints
    shares: Floats  # of the support vectors in each class's nearest point
    C: float
    is_optimal: bool

    @classmethod
    def of(cls, classes: LabelledPoints, norm: Any, nu: float) -> "_Machine | None":
        """Return None if the reduced hulls meet."""
        model = HullClassifier(norm=norm, nu=nu or None, threshold="kkt", tol=_TOL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the slide says what they would
            try:
                model.fit(classes.X, classes.codes, sample_weight=classes.weights)
            except HullsMeetError:
                return None
        if not model.margin_[0] or (model.nu_[0] and not nu):
            return None
        w, fit = dense(model.coef_)[0], fit_of(model)
        length = float(any_norm(norm).dual(w))
        normal, offset, support = w / length, -float(model.intercept_[0]) / length, fit.kernel_model.support
        shares = np.abs(dense(model.dual_coef_)) * (classes.codes[support] == np.arange(2)[:, None])
        shares /= shares.sum(axis=1, keepdims=True)
        walls = shares @ (classes.X[support] @ normal) - offset
        return cls(normal, offset, 1 / length, walls, support, shares, float(fit.unit_caps[0]), not fit.fit_status)


def nu_slides(
    classes: LabelledPoints,
    norm: Any,
    count: int,
    most_dots: int,
    start: float | None = None,
    suspects: Sequence[int] = (),
    tangent: Hyperplane | None = None,
) -> SlideShow:
    """Return about ``count`` slides of two classes. ``tangent`` is a plane on which their full hulls touch."""
    largest = largest_nu(classes.codes > 0, classes.weights)
    sides = [np.flatnonzero(classes.codes == code) for code in (1, 0)]
    critical = critical_nu(*(Hull(classes.X[rows], sample_weight=classes.weights[rows]) for rows in sides)).value
    least = 2 * classes.weights.min() / classes.weights.sum()  # up to which no hull shrinks
    nus = sorted({0.0, start or 0.0, *(nu for nu in _nus(critical, largest, count) if nu > min(least, largest / 2))})
    machines = [_Machine.of(classes, norm, nu) if nu > critical or not critical else None for nu in nus]
    first = nus.index(start) if start else 0 if tangent else _first_shown(classes, machines)

    dots = Dots(classes, most_dots, suspects)
    view = _Flat(classes, dots) if classes.X.shape[1] == 2 else _Edgewise(classes, dots, norm, machines, tangent)
    slides = []
    for nu, machine in zip(nus, machines, strict=True):
        slide = view.slide(nu, machine, tangent if not nu else None)
        slides.append(slide._replace(facts=_facts(classes, norm, nu, machine, critical, largest, tangent)))
    slider = Slider("nu", [f"{nu:.{_DIGITS}g}" for nu in nus], first)
    legend = _LEGEND if any(machines) else {"hull": _LEGEND["hull"]}
    across, up = view.axes
    return SlideShow(class_names(classes), across, up, [slider], slides, legend, view.overlay, view.notes)


def _first_shown(classes: LabelledPoints, machines: list[_Machine | None]) -> int:
    """Return the place of the hard margin, or else of the first slab that is wide enough to see."""
    slabs = {place: machine for place, machine in enumerate(machines) if machine}
    for place, machine in slabs.items():
        if not place or np.ptp(machine.walls) >= _PLAIN_TO_SEE * np.ptp(classes.X @ machine.normal):
            return place
    return min(slabs, default=0)


def _nus(critical: float, largest: float, count: int) -> list[float]:
    """Return short decimals, so that the nu which a slide names is the one that it shows."""
    below = count if critical >= largest * (1 - _FIRST_STEP) else round(_SHARE_BELOW_CRITICAL * count * (critical > 0))
    shares = _FIRST_STEP + (1 - _FIRST_STEP) * np.linspace(0, 1, count - below) ** _CROWDING
    nus = [*critical * np.linspace(0, 1, below + 1)[1:], *critical + (largest - critical) * shares]
    return list(map(_rounded_down, nus))


def _rounded_down(nu: float) -> float:
    places = _DIGITS - 1 - math.floor(math.log10(nu))
    return round(math.floor(nu * 10.0**places) / 10.0**places, places)


def _facts(
    classes: LabelledPoints,
    norm: Any,
    nu: float,
    machine: _Machine | None,
    critical: float,
    largest: float,
    tangent: Hyperplane | None,
) -> list[tuple[str, str]]:
    hulls, second = "Reduced hulls" if nu else "Hulls", class_names(classes)[1]
    if machine is None and tangent is not None and not nu:
        plane = plane_words(classes, tangent.normal, tangent.offset)
        return [(hulls, "They touch."), ("Plane", f"No row is on its wrong side. That of {second} is where {plane}.")]
    if machine is None and critical >= largest * (1 - _FIRST_STEP):
        cure = "A kernel may part them, and so may weights that balance the classes."
        return [(hulls, f"They meet at every nu shown, since one class's mean lies amid the other class. {cure}")]
    if machine is None:
        return [(hulls, f"They meet, and part above nu = {critical:.{_DIGITS}g}.")]
    in_scale = ", on the scaled columns" if classes.is_scaled else ""
    facts = [
        (hulls, f"{np.ptp(machine.walls):.3g} apart{in_scale}" + ("" if machine.is_optimal else "; not converged"))
    ]
    if any_norm(norm)._is_euclidean:
        facts.append(("Matching C", f"{machine.C:.3g}, with the linear kernel" if nu else "inf, the hard margin"))
    facts.append(("Support vectors", f"{len(machine.support):,} of {len(classes.codes):,} rows"))
    facts += side_facts(classes, classes.X @ machine.normal - machine.offset)
    return [*facts, ("Plane", f"{second} where {plane_words(classes, machine.normal, machine.offset)}")]


def _hulls(canvas: Canvas, classes: LabelledPoints, points: Floats, nu: float) -> list[Shape]:
    """A linear view of a reduced hull is the reduced hull of the rows' views."""
    shapes = []
    for code in range(2):
        rows, weights = points[classes.codes == code], classes.weights[classes.codes == code]
        mu = max(2 / (nu * classes.weights.sum()), 1 / weights.sum()) if nu else None
        # In the picture's own proportions, an edge is refined just as far as it shows.
        shares = (rows - canvas.low) / (canvas.high - canvas.low)
        corners = canvas.low + outline(Hull(shares, mu=mu, sample_weight=weights)) * (canvas.high - canvas.low)
        shape = canvas.line(f"hull class{code}", corners)
        shapes.append(shape._replace(path=shape.path + "z"))
    return shapes


def _slab(canvas: Canvas, w: Floats, offset: float, machine: _Machine) -> list[Shape]:
    """Return the machine's lines, where ``w @ x - offset`` is the distance of a point of the picture from its plane."""
    near, far = (canvas.level(w, offset + wall) for wall in machine.walls)
    margins = [canvas.level(w, offset + side * machine.margin) for side in (-1, 1)]
    return [
        canvas.line("slab", np.vstack([near, far[::-1]])),
        canvas.line("margin", *margins),
        canvas.line("plane", canvas.level(w, offset)),
    ]


def _nearest(canvas: Canvas, points: Floats, machine: _Machine) -> list[Shape]:
    ends = machine.shares @ points[machine.support]
    return [canvas.line("nearest", ends), canvas.dots("nearest", ends, _NEAREST_DOT)]


class _Flat:
    """Two columns, as they are."""

    def __init__(self, classes: LabelledPoints, dots: Dots) -> None:
        self._classes, self._dots, self._points = classes, dots, classes.in_own_units(classes.X)
        self._canvas = Canvas.around(self._points, classes.spread)
        self.axes = [self._canvas.axis(side, classes.name_of(side), classes.dates) for side in range(2)]
        self.overlay = dots.shapes(self._canvas, self._points)
        self.notes: list[str] = []

    def slide(self, nu: float, machine: _Machine | None, tangent: Hyperplane | None) -> Slide:
        canvas = self._canvas
        shapes = _hulls(canvas, self._classes, self._points, nu)
        if machine:
            shapes += _slab(canvas, *self._in_own_units(machine.normal, machine.offset), machine)
            shapes += self._dots.rings(canvas, self._points, machine.support)
            shapes += _nearest(canvas, self._points, machine)
        elif tangent:
            shapes.append(canvas.line("plane", canvas.level(*self._in_own_units(tangent.normal, tangent.offset))))
        return Slide(shapes, [])

    def _in_own_units(self, w: Floats, offset: float) -> tuple[Floats, float]:
        own = w / self._classes.spread
        return own, offset + float(own @ self._classes.centre)


class _Edgewise:
    """Any number of columns, with each slide's plane seen edge on. Slides with no plane borrow the first one."""

    def __init__(
        self,
        classes: LabelledPoints,
        dots: Dots,
        norm: Any,
        machines: list[_Machine | None],
        tangent: Hyperplane | None,
    ) -> None:
        self._classes, self._dots = classes, dots
        planes = [(machine.normal, machine.offset) for machine in machines if machine]
        if tangent:
            length = float(any_norm(norm).dual(tangent.normal))
            planes.insert(0, (tangent.normal / length, tangent.offset / length))
        name = "distance from the plane" if planes else "direction between the classes' means"
        planes = planes or [self._between_means()]
        self._first = planes[0]
        self._up = upwards(classes, self._across(*planes[0]), planes[0][0])
        self._reach = float(np.ptp([self._across(*plane) for plane in planes]))
        views = [spread_out(self._across(*plane), self._up.values, classes.codes, self._reach) for plane in planes]
        has_captions = any(pile_captions(classes, self._across(*plane), plane[0]) for plane in planes)
        self._canvas = Canvas.around(np.vstack([points for points, _ in views]), has_captions=has_captions)
        self.axes = [self._canvas.axis(0, name), self._canvas.axis(1, self._up.name, classes.dates)]
        self.overlay: list[Shape] = []
        self.notes = [SPREAD_NOTE] * any(is_spread for _, is_spread in views)

    def slide(self, nu: float, machine: _Machine | None, tangent: Hyperplane | None) -> Slide:
        canvas, classes, sideways = self._canvas, self._classes, np.array([1.0, 0.0])
        normal, offset = (machine.normal, machine.offset) if machine else self._first
        across = self._across(normal, offset)
        points = spread_out(across, self._up.values, classes.codes, self._reach)[0]
        is_a_line = classes.X.shape[1] == 1  # whose hulls are intervals, since the order of the rows is no column
        exact = np.column_stack([across, np.full(len(across), 0.5) if is_a_line else self._up.values])
        shapes = _hulls(canvas, classes, exact, nu)
        if machine:
            shapes += _slab(canvas, sideways, 0.0, machine) + self._dots.rings(canvas, points, machine.support)
            shapes += _nearest(canvas, exact, machine)
        elif tangent:
            shapes.append(canvas.line("plane", canvas.level(sideways, 0.0)))
        shapes += self._dots.shapes(canvas, points)
        piles = pile_captions(classes, across, normal, self._reach)
        return Slide(shapes, [], canvas.captions(piles, class_names(classes, _CAPTION_NAME)))

    def _across(self, normal: Floats, offset: float) -> Floats:
        return np.asarray(self._classes.X @ normal - offset)

    def _between_means(self) -> tuple[Floats, float]:
        classes = self._classes
        shares = [classes.weights * (classes.codes == code) for code in range(2)]
        first, second = (classes.X.T @ share / share.sum() for share in shares)
        normal = second - first if (second != first).any() else np.eye(1, len(first))[0]
        normal /= np.linalg.norm(normal)
        return normal, float(normal @ (first + second) / 2)
