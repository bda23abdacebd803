"""The description on a result's page in MLflow, which renders it as Markdown."""

import re
from typing import Any

from pet.reporting.lines import printable
from pet.reporting.tables import Table, comparison, verdict
from pet.reporting.verdict import evidence, verdict_of


def _paragraph(text: str) -> str:
    """Return text that Markdown shows as it is, whatever a label in it holds."""
    return re.sub(r"[][<>&*_`\\~|$@#]|:(?! )", lambda x: f"&#{ord(x[0])};", printable(text))


def _aligned(table: Table) -> str:
    """Lay the table out in a block of code, since MLflow puts no space between a table's cells."""
    rows = [[printable(cell).replace("`", "'") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(["```", *lines, "```"])


def description(metrics: dict[str, Any]) -> str:
    """Say how good the classifier is, and how it compares with its baselines."""
    parts = [f"**{_paragraph(verdict_of(metrics)['verdict'])}**"]
    parts.append(_paragraph(" ".join(evidence(metrics))))
    if table := comparison(metrics):
        parts += [_paragraph(verdict(metrics)), _aligned(table)]
    parts.append("The tab **Artifacts** has `report.html`, which explains these figures.")
    return "\n\n".join(parts)
