"""A picture with sliders, as data: one slide of shapes for each position, in the coordinates of an SVG drawing."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from hullgap.arrays import Floats, Ints, Mask
from hullgap.plot.names import distinct, shortened, spoken
from hullgap.plot.points import LabelledPoints

WIDTH, HEIGHT = 860, 700  # of the plotting area, as slides.html has it

_ROOM = 0.05  # around the rows, as a share of their extent
_HEADROOM = 0.25  # more, for the captions of piles
_MAX_ASPECT_RATIO = 8  # of the rows' extents, up to which both axes have one scale
_TICKS = 6
_CHARACTERS_ACROSS = 48
_EPOCH = datetime(1970, 1, 1)
_SQUARE = 0.7  # of a round dot's width, so that both show where rows coincide
_FAR = 20  # in sizes of the picture; nothing is drawn further out
_DOTS_AREA = 60_000  # of all together, within these limits for the width of each
_SMALLEST_DOT, _LARGEST_DOT = 8, 17
_DOT_SIZES = 3  # by which weight shows, each for four times as much
_RING = 6
_BOX = 16
_LONGEST_CAPTION = 18  # characters
_LONGEST_NAME = 120


class Shape(NamedTuple):
    """An SVG path. Its ``kind`` is a class of the style sheet, and ``width`` that of its stroke if it is dots."""

    kind: str
    path: str
    width: int = 0


class Caption(NamedTuple):
    place: int
    lines: list[str]


class Slide(NamedTuple):
    shapes: list[Shape]
    facts: list[tuple[str, str]]
    captions: Sequence[Caption] = ()


class Slider(NamedTuple):
    name: str
    values: list[str]
    start: int


class DrawnAxis(NamedTuple):
    name: str
    ticks: list[tuple[int, str]]


@dataclass(frozen=True)
class SlideShow:
    """The ``slides`` go through the sliders' positions, with the last slider moving fastest."""

    classes: list[str]
    across: DrawnAxis
    up: DrawnAxis
    sliders: list[Slider]
    slides: list[Slide]
    legend: dict[str, str]  # for each kind of shape, what it stands for
    overlay: list[Shape] = field(default_factory=list)  # on every slide
    notes: list[str] = field(default_factory=list)

    @property
    def start(self) -> int:
        starts, sizes = zip(*((slider.start, len(slider.values)) for slider in self.sliders), strict=True)
        return int(np.ravel_multi_index(starts, sizes))


@dataclass(frozen=True)
class Canvas:
    """The part of the plane that is shown."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, points: Floats, units: Floats | None = None, has_captions: bool = False) -> "Canvas":
        """With ``units``, one of each is equally long on both axes, unless that would squeeze the rows to a line."""
        low, high = points.min(axis=0), points.max(axis=0)
        extents = np.where(high > low, high - low, np.maximum(np.abs(high), 1.0)) * (1 + 2 * _ROOM)
        if units is not None:
            per_pixel = extents / units / (WIDTH, HEIGHT)
            if per_pixel.max() < _MAX_ASPECT_RATIO * per_pixel.min():
                extents = per_pixel.max() * units * (WIDTH, HEIGHT)
        middle, headroom = low / 2 + high / 2, extents * (0, _HEADROOM * has_captions)
        return cls(middle - extents / 2, middle + extents / 2 + headroom)

    def pixels(self, points: Floats) -> Ints:
        shares = np.clip((points - self.low) / (self.high - self.low), -_FAR, _FAR)
        return np.asarray(np.rint(shares * (WIDTH, -HEIGHT) + (0, HEIGHT)), np.int64)

    def axis(
        self, side: int, name: str, dates: Container[str] = (), ticks: dict[float, str] | None = None
    ) -> DrawnAxis:
        """``dates`` are the names of columns of days. Labels too long to stand side by side are thinned."""
        ticks = ticks or (_date_ticks if name in dates else _number_ticks)(self.low[side], self.high[side])
        shown = [value for value in ticks if self.low[side] <= value <= self.high[side]]
        characters = sum(len(ticks[value]) + 2 for value in shown)
        shown = shown[:: 1 if side else characters // _CHARACTERS_ACROSS + 1]
        return DrawnAxis(name, [(int(self.pixels(np.array([value, value]))[side]), ticks[value]) for value in shown])

    def line(self, kind: str, *runs: Floats) -> Shape:
        """Return lines through each run of points. The style sheet says whether they are filled."""
        return Shape(kind, "".join("M" + " ".join(f"{x} {y}" for x, y in _thinned(self.pixels(run))) for run in runs))

    def level(self, w: Floats, offset: float) -> Floats:
        """Return two points of ``w @ x = offset`` that lie beyond the picture, on either side."""
        middle, extents = (self.low + self.high) / 2, self.high - self.low
        normal = w * extents
        length = np.linalg.norm(normal)
        foot, along = normal * (offset - w @ middle) / length**2, np.array([-normal[1], normal[0]]) / length
        return np.asarray(middle + extents * np.array([foot - along, foot + along]))

    def dots(self, kind: str, points: Floats, width: int) -> Shape:
        """Return the points as strokes of no length, which their caps make round or square."""
        return Shape(kind, "".join(f"M{x} {y}h0" for x, y in np.unique(self.pixels(points), axis=0).tolist()), width)

    def captions(self, piles: list[tuple[float, str, Floats]], names: list[str]) -> list[Caption]:
        captions = []
        for place, shared, totals in piles:
            lines = [shared, *(f"{name}: {total:,.0f}" for name, total in zip(names, totals, strict=True))]
            across = int(self.pixels(np.array([place, self.low[1]]))[0])
            captions.append(Caption(across, [shortened(lines[0], _LONGEST_CAPTION), *lines[1:]]))
        return captions


def _number_ticks(low: float, high: float) -> dict[float, str]:
    values = np.asarray(MaxNLocator(_TICKS, steps=[1, 2, 5]).tick_values(low, high))
    step = values[1] - values[0]
    return {value: f"{value if abs(value) > step / 2 else 0:.12g}" for value in values}


def _date_ticks(low: float, high: float) -> dict[float, str]:
    form = "%Y-%m-%d" if high - low > _TICKS else "%Y-%m-%d %H:%M"
    return {day: f"{_EPOCH + timedelta(days=day):{form}}" for day in _number_ticks(low, high)}


class Dots:
    """Which rows are drawn, and how large. Many rows are thinned, apart from the ``marked`` ones."""

    def __init__(self, classes: LabelledPoints, most: int, marked: Sequence[int]) -> None:
        self.rows = classes.places_of(classes.sampled(most, marked).positions)
        self._codes = classes.codes[self.rows]
        self._is_marked = np.isin(classes.positions[self.rows], marked)
        usual = np.clip(np.sqrt(_DOTS_AREA / len(self.rows)), _SMALLEST_DOT, _LARGEST_DOT)
        weights = classes.weights[self.rows]
        least = np.array([weights[self._codes == code].min() for code in range(2)])  # a sample weighs them differently
        steps = np.minimum(np.log2(weights / least[self._codes]) // 2, _DOT_SIZES)
        self._widths = np.asarray(usual * (1 + steps / 2), np.int64)

    def rings(self, canvas: Canvas, points: Floats, support: Ints) -> list[Shape]:
        """Return dark dots that go under those of the support vectors. ``points`` are those of all the rows."""
        return self._by_size(canvas, points, "support", np.isin(self.rows, support), _RING)

    def shapes(self, canvas: Canvas, points: Floats) -> list[Shape]:
        boxes = canvas.pixels(points[self.rows[self._is_marked]]) - _BOX
        outlines = "".join(f"M{x} {y}h{2 * _BOX}v{2 * _BOX}h{-2 * _BOX}z" for x, y in boxes.tolist())
        return [*self._by_size(canvas, points, "row", np.ones(len(self.rows), bool), 0), Shape("suspect", outlines)]

    def _by_size(self, canvas: Canvas, points: Floats, kind: str, among: Mask, extra: int) -> list[Shape]:
        shapes = []
        for width in np.unique(self._widths)[::-1]:
            for code in np.argsort(-np.bincount(self._codes)):  # the rarer class on top
                rows = self.rows[among & (self._codes == code) & (self._widths == width)]
                shapes.append(canvas.dots(f"{kind} class{code}", points[rows], round(width * _SQUARE**code) + extra))
        return shapes


def _thinned(pixels: Ints) -> list[list[int]]:
    moves = np.r_[True, np.diff(pixels, axis=0).any(axis=1)]
    return list(pixels[moves].tolist())


def side_facts(classes: LabelledPoints, scores: Floats) -> list[tuple[str, str]]:
    """Return how much of each class is on its own side."""
    totals = np.bincount(classes.codes, classes.weights, 2)
    right = np.bincount(classes.codes, classes.weights * ((scores > 0) == classes.codes), 2)
    shares = [f"{_percent(share)} of {name}" for name, share in zip(class_names(classes), right / totals, strict=True)]
    return [("On own side", ", ".join(shares))]


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{share:.0%}" if share in (0, 1) else f"{np.clip(share, 0.001, 0.999):.1%}"


def class_names(classes: LabelledPoints, most: int = _LONGEST_NAME) -> list[str]:
    return distinct(spoken(classes.names), most)
