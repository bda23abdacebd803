"""Charts as SVG. The viewer's own fonts draw their text, so labels in any script show."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pet.reporting.lines import printable

Points = Sequence[tuple[float, float]]
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_GRID = "#dddddd"
_LETTER = 6.4  # The width of a typical letter, in pixels.
_LONGEST = 44  # A text with more letters loses its middle.


def _short(text: str) -> str:
    shown = printable(text)
    return shown if len(shown) <= _LONGEST else f"{shown[: _LONGEST - 17]}…{shown[-16:]}"


def _width(texts: Sequence[str]) -> float:
    """Estimate the width of the widest text, in pixels."""
    return _LETTER * max(
        sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in _short(text))
        for text in ["", *texts]
    )


class _Drawing:
    def __init__(self, title: str, width: float, height: float) -> None:
        box = {"width": f"{width:.0f}", "height": f"{height:.0f}", "role": "img"}
        box |= {"viewBox": f"0 0 {width:.0f} {height:.0f}", "xmlns": "http://www.w3.org/2000/svg"}
        self._root = Element("svg", box | {"font-family": "sans-serif", "font-size": "12"})
        self.add("rect", width=width, height=height, fill="white")
        self.text(title, 8, 20, font_size=14, font_weight="bold")

    def add(self, tag: str, tip: str = "", **given: float | str) -> Element:
        values = {k: f"{v:.5g}" if isinstance(v, float) else str(v) for k, v in given.items()}
        element = SubElement(self._root, tag, {k.replace("_", "-"): v for k, v in values.items()})
        if tip:
            SubElement(element, "title").text = printable(tip)
        return element

    def text(self, words: str, x: float, y: float, to: str = "start", **given: float | str) -> None:
        self.add("text", "", x=x, y=y, text_anchor=to, **given).text = _short(words)

    def __str__(self) -> str:
        return tostring(self._root, encoding="unicode")


def _ticks(values: Sequence[float], whole: bool) -> list[float]:
    """Return round numbers that span the values. With `whole`, they are integers."""
    low, high = min(values), max(values)
    rough = max((high - low) / 5, 1 if whole else 1e-3)
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    first = int(np.floor(low / step + 1e-9))
    last = max(int(np.ceil(high / step - 1e-9)), first + 1)
    return [float(step * index) for index in range(first, last + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * (value - low) / ((high - low) or 1)


def lines(
    title: str,
    x_label: str,
    series: Mapping[str, Points],
    percent: bool = True,
    ranges: Mapping[str, Points] | None = None,
    logarithmic: bool = False,
) -> str:
    """Draw a line chart with a line for each series of (x, y) points.

    `percent` shows y as a percentage. `ranges` gives a series an error bar, (low, high), for each
    point. `logarithmic` applies to x.
    """
    ranges = ranges or {}
    left, right, top, bottom = 52, 440, 36, 250
    xs = sorted({x for points in series.values() for x, _ in points})
    ys = [y for points in series.values() for _, y in points]
    ys += [y for spans in ranges.values() for span in spans for y in span]
    x_ticks = xs if logarithmic else _ticks(xs, all(x == int(x) for x in xs))
    y_ticks = _ticks(ys, whole=False)
    bend = np.log1p if logarithmic else float
    placed = _scale(bend(x_ticks[0]), bend(x_ticks[-1]), left, right)
    at_y = _scale(y_ticks[0], y_ticks[-1], bottom, top)
    drawing = _Drawing(title, right + 50 + _width([*series]), max(292, 50 + 17 * len(series)))
    for tick in y_ticks:
        drawing.add("line", x1=left, x2=right, y1=at_y(tick), y2=at_y(tick), stroke=_GRID)
        shown = f"{100 * tick:.4g}%" if percent else f"{tick:.4g}"
        drawing.text(shown, left - 6, at_y(tick) + 4, "end")
    for tick in x_ticks:
        drawing.text(f"{tick:.6g}", placed(bend(tick)), bottom + 17, "middle")
    drawing.text(x_label, (left + right) / 2, bottom + 34, "middle")
    for index, (name, points) in enumerate(series.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        spots = [(float(placed(bend(x))), at_y(y)) for x, y in points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in spots)
        drawing.add("polyline", name, points=path, fill="none", stroke=colour, stroke_width=1.6)
        for x, y in spots if len(spots) <= 12 else []:
            drawing.add("circle", cx=x, cy=y, r=3, fill=colour)
        for (x, _), (low, high) in zip(spots, ranges.get(name, []), strict=False):
            drawing.add("line", x1=x, x2=x, y1=at_y(low), y2=at_y(high), stroke=colour)
        row = top + 8 + 17 * index
        drawing.add("rect", x=right + 14, y=row - 9, width=10, height=10, fill=colour)
        drawing.text(name, right + 29, row)
    return str(drawing)


def bars(title: str, fractions: Mapping[str, float]) -> str:
    """Draw a horizontal bar for each named fraction between 0 and 1."""
    left = 16 + _width([*fractions])
    drawing = _Drawing(title, left + 350, 42 + 19 * len(fractions))
    for index, (name, fraction) in enumerate(fractions.items()):
        y = 34 + 19 * index
        drawing.text(name, left - 6, y + 12, "end")
        drawing.add("rect", name, x=left, y=y, width=300 * fraction, height=15, fill=_COLOURS[0])
        drawing.text(f"{fraction:.1%}", left + 300 * fraction + 5, y + 12)
    return str(drawing)


def matrix(title: str, labels: Sequence[str], counts: Mapping[tuple[str, str], int]) -> str:
    """Draw a confusion matrix from the count of each (true, predicted) pair of labels.

    Each true label has a row. Right answers are blue and mistakes red, and a cell is darker the
    more of its row it holds.
    """
    cell, font_size = (34, 12) if len(labels) <= 12 else (15, 9)
    left = 16 + _width(labels)
    top = left + 24
    side = cell * len(labels)
    place = {label: index for index, label in enumerate(labels)}
    totals = dict.fromkeys(labels, 0)
    for (true, _), count in counts.items():
        totals[true] += count
    drawing = _Drawing(title, max(left + side + 10, 380), top + side + 10)
    for label, index in place.items():
        middle = cell * (index + 0.5) + 4
        drawing.text(label, left - 6, top + middle, "end")
        upright = f"translate({left + middle:.1f} {top - 6:.1f}) rotate(-90)"
        drawing.text(label, 0, 0, transform=upright)
    for edge in range(0, side + 1, cell):
        drawing.add("line", x1=left, x2=left + side, y1=top + edge, y2=top + edge, stroke=_GRID)
        drawing.add("line", x1=left + edge, x2=left + edge, y1=top, y2=top + side, stroke=_GRID)
    for (true, said), count in counts.items():
        x, y = left + cell * place[said], top + cell * place[true]
        tip = f"{true} → {said}: {count}"
        fill = _COLOURS[0] if true == said else _COLOURS[1]
        opacity = f"{0.15 + 0.5 * count / totals[true]:.2f}"
        drawing.add("rect", tip, x=x, y=y, width=cell, height=cell, fill=fill, opacity=opacity)
        drawing.text(str(count), x + cell / 2, y + cell / 2 + 4, "middle", font_size=font_size)
    return str(drawing)
