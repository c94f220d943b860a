"""Geometry for the small SVG charts in reports. Templates draw it, so all text is escaped there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple


class Box(NamedTuple):
    """The size of a chart, and the edges of its plotting area, in pixels from the top left corner."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


class Shape(NamedTuple):
    css_class: str
    svg_path: str


class Note(NamedTuple):
    """Text that is centred on a place in the chart, in pixels."""

    x: float
    y: float
    text: str


class LegendEntry(NamedTuple):
    css_class: str
    name: str


_ROUND_MULTIPLES = (1, 2, 5)  # ticks stand at these multiples of a power of ten
_MOST_INTERVALS = 7  # between the ticks of a linear axis
_FEWEST_POWERS = 3  # a logarithmic axis with fewer powers of ten gets ticks between them too
_ROUNDING_SLACK = 1e-9  # keeps a tick that lies on the very end of an axis

# In pixels, to suit the size of the text.
_CROWDED_DISTANCE = 16
_LABEL_ABOVE_DOT = 9
_LABEL_ABOVE_MARK = 7
_HALF_MARK_LABEL = 70


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1. A value beyond an end is put at that end."""
        start = self._scaled(self.low)
        end = self._scaled(self.high)
        position = self._scaled(max(value, self.low))
        return min(1.0, (position - start) / (end - start))

    def ticks(self) -> list[tuple[float, str]]:
        """Round values along the axis, each with its label."""
        values = self._logarithmic_ticks() if self.logarithmic else self._linear_ticks()
        return [(value, f"{value:,.10g}") for value in values]

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.logarithmic else value

    def _logarithmic_ticks(self) -> list[float]:
        lowest = math.log10(self.low)
        highest = math.log10(self.high)
        powers = [10.0**exponent for exponent in range(math.ceil(lowest), math.floor(highest) + 1)]
        if len(powers) >= _FEWEST_POWERS:
            return powers
        exponents = range(math.floor(lowest), math.ceil(highest))
        multiples = [multiple * 10.0**exponent for exponent in exponents for multiple in _ROUND_MULTIPLES]
        return [value for value in multiples if self.low <= value <= self.high]

    def _linear_ticks(self) -> list[float]:
        span = self.high - self.low
        # With an interval to spare, ten times this power is sure to be a wide enough step.
        power = 10 ** math.floor(math.log10(span / (_MOST_INTERVALS - 1)))
        steps = [power * multiple for multiple in (*_ROUND_MULTIPLES, 10)]
        step = next(step for step in steps if span / step <= _MOST_INTERVALS)
        first = math.ceil(self.low / step - _ROUNDING_SLACK)
        last = math.floor(self.high / step + _ROUNDING_SLACK)
        return [step * count for count in range(first, last + 1)]


@dataclass
class Chart:
    """A chart that is being drawn.

    Each method that draws takes a name for the legend and, as `style`, a colour's class in style.css.
    """

    box: ClassVar[Box] = Box(width=720, height=280, left=72, right=696, top=22, bottom=234)

    title: str
    across: Axis
    up: Axis
    shapes: list[Shape] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    legend: list[LegendEntry] = field(default_factory=list)

    def x(self, value: float) -> float:
        return round(self.box.left + self.across.share(value) * (self.box.right - self.box.left), 1)

    def y(self, value: float) -> float:
        return round(self.box.bottom - self.up.share(value) * (self.box.bottom - self.box.top), 1)

    def bars(self, name: str, style: str, edges: Sequence[float], heights: Sequence[float]) -> None:
        """Draw a histogram, which has one edge more than it has heights."""
        tops = "".join(f"V{self.y(height)}H{self.x(edge)}" for edge, height in zip(edges[1:], heights, strict=True))
        outline = f"M{self.x(edges[0])} {self.box.bottom}{tops}V{self.box.bottom}Z"
        self.shapes.append(Shape(f"area {style}", outline))
        self.legend.append(LegendEntry(style, name))

    def line(self, name: str, style: str, points: Sequence[tuple[float, float]]) -> None:
        if not points:
            return
        path = "M" + "L".join(f"{self.x(x)} {self.y(y)}" for x, y in points)
        self.shapes.append(Shape(f"line {style}", path))
        self.legend.append(LegendEntry(style, name))

    def dots(self, name: str, style: str, points: Sequence[tuple[float, float, str]]) -> None:
        """Draw a labelled dot for each (x, y, label)."""
        path = "".join(f"M{self.x(x)} {self.y(y)}h0" for x, y, _ in points)
        self.shapes.append(Shape(f"dots {style}", path))
        self.notes += self._dot_labels(points)
        self.legend.append(LegendEntry(style, name))

    def mark(self, name: str, value: float) -> None:
        """Draw a vertical line, with its name above it."""
        x = self.x(value)
        self.shapes.append(Shape("line mark", f"M{x} {self.box.top}V{self.box.bottom}"))
        label_x = min(x, self.box.width - _HALF_MARK_LABEL)
        self.notes.append(Note(label_x, self.box.top - _LABEL_ABOVE_MARK, name))

    def _dot_labels(self, points: Sequence[tuple[float, float, str]]) -> list[Note]:
        """The dots' labels. Dots that crowd together share one note, above the highest of them."""
        crowds: dict[tuple[float, float], list[str]] = {}
        highest_first = sorted(points, key=lambda point: -point[1])
        for x, y, label in highest_first:
            dot = (self.x(x), self.y(y))
            nearby = (place for place in crowds if math.dist(place, dot) < _CROWDED_DISTANCE)
            crowds.setdefault(next(nearby, dot), []).append(label)
        return [Note(x, y - _LABEL_ABOVE_DOT, ", ".join(sorted(labels))) for (x, y), labels in crowds.items()]
