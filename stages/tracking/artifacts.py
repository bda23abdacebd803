"""A run's table, plots and report in MLflow."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pet.reporting.pages import report_page
from pet.reporting.plots import plots
from pet.reporting.tables import comparison, verdict
from pet.runtime.files import write_json
from pet.runtime.observer import Result


def log_views(client: Any, run: str, result: Result) -> None:
    """Upload the plots and the report, and make the comparison table the run's description."""
    drawn = plots(result)
    with tempfile.TemporaryDirectory() as folder:
        files = {f"plots/{plot.name}.svg": plot.svg for plot in drawn if plot.svg}
        for name, text in (files | {"report.html": report_page(result, drawn)}).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        write_json(Path(folder, "report.json"), asdict(replace(result, classifier=None)))
        client.log_artifacts(run, folder)
    if compared := comparison(result.metrics):
        rows = [f"| {' | '.join(row)} |" for row in compared]
        rows.insert(1, "|---" * len(compared[0]) + "|")
        client.set_tag(run, "mlflow.note.content", "\n".join([verdict(result.metrics), "", *rows]))
