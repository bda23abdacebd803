"""Pages that need no other file, and run no script."""

from collections.abc import Iterable
from html import escape

from pet.config.params import flatten
from pet.reporting.lines import headline, printable
from pet.reporting.plots import Plot
from pet.reporting.tables import Table, comparison, verdict
from pet.runtime.observer import Result

_HEAD = """\
<!DOCTYPE html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 sans-serif; color: #222; background: #fff; max-width: 1240px;
       margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: .3em .8em; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
td { overflow-wrap: break-word; max-width: 44em; unicode-bidi: plaintext }
figure { display: inline-block; vertical-align: top; margin: .6em 1em .6em 0; max-width: 100% }
svg { max-width: 100%; height: auto }
summary { cursor: pointer; margin: .4em 0 }
</style>
"""


def element(tag: str, text: str) -> str:
    """Return an HTML element that shows `text` as plain text, on one line."""
    return f"<{tag}>{escape(printable(' '.join(text.split())))}</{tag}>"


def table(rows: Table) -> str:
    """Return an HTML table whose first row is the header."""
    cells = (
        "".join(element("td" if index else "th", cell) for cell in row)
        for index, row in enumerate(rows)
    )
    return "<table>" + "\n".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def figure(svg: str | None) -> str:
    """Return an HTML figure of a chart, or nothing if there is no chart."""
    return f"<figure>{svg}</figure>" if svg else ""


def page(title: str, parts: Iterable[str]) -> str:
    """Return a whole HTML page with this title and these parts, which are HTML already."""
    return "\n".join([_HEAD, element("title", title), element("h1", title), *parts, "</html>\n"])


def _folded(title: str, content: str) -> str:
    return f"<details>{element('summary', title)}{content}</details>"


def _mistakes(result: Result) -> list[str]:
    if not (found := result.answers.get("mistakes")):
        return []
    rows = [[x["text"], x["label"], x["predicted"], f"{x['confidence']:.0%}"] for x in found]
    header = ["Text", "Label", "Predicted", "Confidence"]
    return [element("h2", "The most confident mistakes"), table([header, *rows])]


def _additions(result: Result) -> list[str]:
    if not (added := result.added):
        return []
    header = ["Label", *(f"Generation {number}" for number in added)]
    counts = [
        [label, *(str(each[label]["texts"]) for each in added.values())]
        for label in next(iter(added.values()))
    ]
    parts = [
        element("h2", "What each generation added"),
        element("p", "Pool texts that its members learnt, by the label that their teachers gave."),
        table([header, *counts]),
    ]
    for number, labels in added.items():
        texts = [[label, text] for label, entry in labels.items() for text in entry["new"]]
        title = f"Some texts that were new in generation {number}"
        parts.append(_folded(title, table([["Label", "Text"], *texts])))
    return parts


def report_page(result: Result, plots: list[Plot]) -> str:
    """Return a run's report: its results, plots, mistakes, and what is needed to repeat it."""
    parts = [element("p", headline(result.metrics))]
    if compared := comparison(result.metrics):
        parts += [element("h2", "Did it help?"), element("p", verdict(result.metrics))]
        taught = f"The classifier learnt from generation {result.metrics['teacher']['generation']}."
        parts += [table(compared), element("p", taught)]
    parts += [figure(plot.svg) for plot in plots if "/" not in plot.name]
    parts += [*_mistakes(result), *_additions(result)]
    if losses := [figure(plot.svg) for plot in plots if "/" in plot.name]:
        parts += [element("h2", "Losses"), *losses]
    parts.append(element("h2", "To repeat this run"))
    for title, values in (("Settings", result.params), ("Data and versions", result.provenance)):
        rows = [[key, str(value)] for key, value in flatten(values).items()]
        parts.append(_folded(title, table([["Key", "Value"], *rows])))
    return page(result.params["task"], parts)
