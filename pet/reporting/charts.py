"""Charts as SVG. The viewer's own fonts draw their text, so labels in any script show."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pet.reporting.lines import printable

Points = Sequence[tuple[float, float]]
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_GRID, _LETTER, _LONGEST = "#dddddd", 6.4, 44


def _short(text: str) -> str:
    shown = printable(text)
    return shown if len(shown) <= _LONGEST else f"{shown[: _LONGEST - 17]}…{shown[-16:]}"


def _width(texts: Sequence[str]) -> float:
    """Roughly that of the widest, in pixels."""
    return _LETTER * max(
        sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in _short(text))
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
    """Round numbers that span the values."""
    low, high = min(values), max(values)
    rough = max((high - low) / 5, float(whole), 1e-3)
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    first = int(np.floor(low / step + 1e-9))
    last = max(int(np.ceil(high / step - 1e-9)), first + 1)
    return [float(step * index) for index in range(first, last + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * (value - low) / ((high - low) or 1)


def lines(
    title: str,
    across: str,
    series: Mapping[str, Points],
    percent: bool = True,
    ranges: Mapping[str, Points] | None = None,
    logarithmic: bool = False,
) -> str:
    """`ranges` gives a series a low and a high for each point. `logarithmic` applies to x."""
    ranges, left, right, top, bottom = ranges or {}, 52, 440, 36, 250
    xs = sorted({x for points in series.values() for x, _ in points})
    ys = [y for points in series.values() for _, y in points]
    ys += [y for spans in ranges.values() for span in spans for y in span]
    x_ticks = xs if logarithmic else _ticks(xs, all(x == int(x) for x in xs))
    y_ticks, bend = _ticks(ys, False), np.log1p if logarithmic else float
    placed = _scale(bend(x_ticks[0]), bend(x_ticks[-1]), left, right)
    at_y = _scale(y_ticks[0], y_ticks[-1], bottom, top)
    drawing = _Drawing(title, right + 50 + _width([*series]), max(292, 50 + 17 * len(series)))
    for tick in y_ticks:
        drawing.add("line", x1=left, x2=right, y1=at_y(tick), y2=at_y(tick), stroke=_GRID)
        shown = f"{100 * tick:.4g}%" if percent else f"{tick:.4g}"
        drawing.text(shown, left - 6, at_y(tick) + 4, "end")
    for tick in x_ticks:
        drawing.text(f"{tick:.6g}", placed(bend(tick)), bottom + 17, "middle")
    drawing.text(across, (left + right) / 2, bottom + 34, "middle")
    for index, (name, points) in enumerate(series.items()):
        colour, row = _COLOURS[index % len(_COLOURS)], top + 8 + 17 * index
        spots = [(float(placed(bend(x))), at_y(y)) for x, y in points]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in spots)
        drawing.add("polyline", name, points=path, fill="none", stroke=colour, stroke_width=1.6)
        for x, y in spots if len(spots) <= 12 else []:
            drawing.add("circle", cx=x, cy=y, r=3, fill=colour)
        for (x, _), (low, high) in zip(spots, ranges.get(name, []), strict=False):
            drawing.add("line", x1=x, x2=x, y1=at_y(low), y2=at_y(high), stroke=colour)
        drawing.add("rect", x=right + 14, y=row - 9, width=10, height=10, fill=colour)
        drawing.text(name, right + 29, row)
    return str(drawing)


def bars(title: str, shares: Mapping[str, float]) -> str:
    left = 16 + _width([*shares])
    drawing = _Drawing(title, left + 350, 42 + 19 * len(shares))
    for index, (name, share) in enumerate(shares.items()):
        y = 34 + 19 * index
        drawing.text(name, left - 6, y + 12, "end")
        drawing.add("rect", name, x=left, y=y, width=300 * share, height=15, fill=_COLOURS[0])
        drawing.text(f"{share:.1%}", left + 300 * share + 5, y + 12)
    return str(drawing)


def matrix(title: str, labels: Sequence[str], counts: Mapping[tuple[str, str], int]) -> str:
    """A row for each true label. Right answers are blue and mistakes red, by the row's share."""
    cell, left = 34 if len(labels) <= 12 else 15, 16 + _width(labels)
    top, side = left + 24, cell * len(labels)
    place, totals = {label: index for index, label in enumerate(labels)}, dict.fromkeys(labels, 0)
    for (true, _), count in counts.items():
        totals[true] += count
    drawing = _Drawing(title, max(left + side + 10, 380), top + side + 10)
    for label, index in place.items():
        middle = cell * (index + 0.5) + 4
        drawing.text(label, left - 6, top + middle, "end")
        drawing.text(
            label, 0, 0, transform=f"translate({left + middle:.1f} {top - 6:.1f}) rotate(-90)"
        )
    for edge in range(0, side + 1, cell):
        drawing.add("line", x1=left, x2=left + side, y1=top + edge, y2=top + edge, stroke=_GRID)
        drawing.add("line", x1=left + edge, x2=left + edge, y1=top, y2=top + side, stroke=_GRID)
    for (true, said), count in counts.items():
        x, y = left + cell * place[said], top + cell * place[true]
        paint = {
            "fill": _COLOURS[true != said],
            "opacity": f"{0.15 + 0.5 * count / totals[true]:.2f}",
        }
        drawing.add("rect", f"{true} → {said}: {count}", x=x, y=y, width=cell, height=cell, **paint)
        size = 12 if cell > 15 else 9
        drawing.text(str(count), x + cell / 2, y + cell / 2 + 4, "middle", font_size=size)
    return str(drawing)
