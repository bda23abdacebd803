"""The report's figures as SVG. The viewer's fonts draw their text, so any script shows."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pet.reporting import plots
from pet.reporting.advice import scored_answers
from pet.reporting.lines import printable
from pet.reporting.tables import model_name
from pet.runtime.observer import Result, Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LABELS = 12
"""A confusion matrix shows at most this many labels: those with the most mistakes."""
_LONGEST = 20  # A longer name loses its middle.
_BLUE, _ORANGE, _GREEN, _GREY = "#1f6fb2", "#c8551b", "#1a7f5a", "#6b7280"
_TERMS = {"loss_ce": "labels", "loss_mlm": "hidden words", "loss_kl": "teacher's answers"}
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pet",  # Otherwise the elements' ids are random.
    "text.parse_math": False,  # Dollar signs in a label stay text.
}


def _svg(draw: Callable[["Figure"], None], height: float = 3.2) -> str:
    """Return the `svg` element of a figure, whatever the user's own matplotlib settings are."""
    from matplotlib import style  # It takes half a second to import.
    from matplotlib.figure import Figure

    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5, height), layout="tight")
        draw(figure)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=metadata)
    return text.getvalue()[text.getvalue().index("<svg") :]


def _short(text: str, length: int = _LONGEST) -> str:
    shown = printable(text)
    return shown if len(shown) <= length else f"{shown[: length - 8]}…{shown[-7:]}"


def _percent_axes(figure: "Figure", x_title: str, y_title: str) -> "Axes":
    axes = figure.add_subplot(xlabel=x_title, ylabel=y_title)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(axis="y", color="#e5e7eb")
    return axes


def _generations(result: Result, figure: "Figure") -> None:
    found, compared = plots.generations(result), result.metrics["comparison"]
    axes = _percent_axes(figure, "Generation", "Accuracy on test texts")
    middle, low, high = ([x[key] for x in found.values()] for key in ("accuracy", "low", "high"))
    errors = np.abs(np.subtract([low, high], middle))
    axes.errorbar([*found], middle, errors, marker="o", capsize=3, color=_BLUE, label="Members")
    for key, colour in (("classifier", _GREEN), ("supervised", _ORANGE), ("zero_shot", _GREY)):
        if key in compared:
            axes.axhline(compared[key]["accuracy"], color=colour, ls="--", label=model_name(key))
    axes.set_xticks([*found])
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _reliability(bins: Sequence[dict[str, Any]], figure: "Figure") -> None:
    axes = _percent_axes(figure, "Probability given to the answer", "Answers that were right")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.plot([0, 1], [0, 1], color=_GREY, ls="--", lw=1)
    x, y, counts = (
        np.array([x[key] for x in bins]) for key in ("confidence", "accuracy", "answers")
    )
    axes.scatter(x, y, 15 + 200 * counts / counts.max(), color=_BLUE, zorder=3, clip_on=False)


def _confusion(pairs: Sequence[tuple[str, str]], figure: "Figure") -> None:
    counts, totals = Counter(pairs), Counter(true for true, _ in pairs)
    mistakes = Counter(label for pair in pairs if pair[0] != pair[1] for label in pair)
    ranked = sorted({label for pair in pairs for label in pair}, key=lambda x: (-mistakes[x], x))
    labels = sorted(ranked[:MOST_LABELS])
    axes = figure.add_subplot(xlabel="The classifier's answer", ylabel="True label")
    for (true, said), count in counts.items():
        if true in labels and said in labels:
            x, y = labels.index(said), labels.index(true)
            colour, alpha = _BLUE if true == said else _ORANGE, 0.1 + 0.5 * count / totals[true]
            axes.bar(x, 1, 1, y - 0.5, color=colour, alpha=alpha)
            axes.text(x, y, str(count), ha="center", va="center", size=9)
    names, end = [*map(_short, labels)], len(labels) - 0.5
    axes.set_xticks(range(len(labels)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), names)
    axes.set(xlim=(-0.5, end), ylim=(end, -0.5))


def _losses(records: Sequence[Training], figure: "Figure") -> None:
    for place, record in enumerate(records, 1):
        axes = figure.add_subplot(len(records), 1, place, xlabel="Training step", ylabel="Loss")
        axes.set_title("The student" if record.name == "student" else "A pattern's member", size=10)
        series = plots.losses(record)
        axes.plot(
            *zip(*series.pop("loss"), strict=True), color=_BLUE, lw=2, zorder=3, label="total"
        )
        if len(series) > 1:
            for (key, points), colour in zip(series.items(), (_ORANGE, _GREY), strict=False):
                name = _TERMS.get(key, key.removeprefix("loss_"))
                axes.plot(*zip(*points, strict=True), color=colour, lw=1, ls=":", label=name)
            axes.legend(loc="upper right", ncols=3, fontsize=8)
            axes.margins(y=0.2)
        axes.locator_params(axis="x", integer=True)


def figures(result: Result) -> dict[str, str]:
    """Draw each figure that the run has something to show in, and return them by name."""
    drawn = {}
    if pairs := plots.label_pairs(result):
        drawn["confusion"] = _svg(partial(_confusion, pairs), 4.2)
    if bins := scored_answers(result).get("reliability"):
        drawn["reliability"] = _svg(partial(_reliability, bins))
    if plots.generations(result):
        drawn["generations"] = _svg(partial(_generations, result), 3.6)
    networks = plots.networks(result)
    members = [record for record in networks if "generation" in record.settings]
    if shown := members[-1:] + [record for record in networks if record.name == "student"]:
        drawn["losses"] = _svg(partial(_losses, shown), 2.3 * len(shown))
    return drawn


def curves(series: Mapping[str, Sequence[tuple[float, float, float]]]) -> str:
    """Draw learning curves from points of (labelled texts, accuracy, standard deviation)."""

    def draw(figure: "Figure") -> None:
        axes = _percent_axes(figure, "Labelled texts", "Accuracy")
        axes.set_xscale("symlog", linthresh=10)
        for name, points in series.items():
            x, y, errors = zip(*points, strict=True)
            axes.errorbar(x, y, errors, marker="o", capsize=3, label=_short(name, 50))
        counts = sorted({x for points in series.values() for x, _, _ in points})
        axes.set_xticks(counts, [f"{count:g}" for count in counts])
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1))

    return _svg(draw, 3.2 + 0.22 * len(series))
