"""Pages that need no other file, and run no script."""

from collections.abc import Mapping
from typing import Any

from pet.config.params import flatten
from pet.reporting import advice, tables, verdict
from pet.reporting.figures import MOST_LABELS
from pet.reporting.lines import printable
from pet.reporting.tables import Table
from pet.runtime.observer import Result


def _render(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped, and its control characters are spelt out."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    def plain(value: object) -> object:
        return printable(" ".join(value.split())) if type(value) is str else value

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=plain,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.0%}".format
    return environment.get_template(template).render(values)


def _listed(values: dict[str, Any]) -> Table:
    return [["Key", "Value"], *([key, str(value)] for key, value in flatten(values).items())]


def report_page(result: Result, figures: Mapping[str, str], places: advice.Places) -> str:
    """Return a run's report: the verdict and what to do next, and then the details."""
    metrics = result.metrics
    compared = tables.comparison(metrics)
    return _render(
        "report.html",
        title=result.params["task"],
        metrics=metrics,
        scores=metrics["estimate"] if metrics["accuracy"] is None else metrics,
        verdict=verdict.verdict_of(metrics),
        evidence=verdict.evidence(metrics),
        labels=tables.label_scores(metrics),
        labels_key=tables.by_label_key(metrics),
        confusions=advice.confusions(result),
        answers=advice.scored_answers(result),
        remarks=advice.remarks(metrics),
        facts=advice.classifier_facts(result),
        steps=advice.next_steps(metrics, places),
        in_project=places.task is None,
        comparison=compared,
        compared=compared and tables.verdict(metrics),
        members=tables.members(result),
        added=result.added,
        student=advice.has_student(result),
        figures=figures,
        most_labels=MOST_LABELS,
        settings=_listed(result.params),
        provenance=_listed(result.provenance),
    )


def sweep_page(title: str, summary: Table, curve: str | None, runs: Table) -> str:
    """Return a sweep's page: each setting's mean, any learning curve, and every run."""
    return _render("sweep.html", title=title, summary=summary, curve=curve, runs=runs)
