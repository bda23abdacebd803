"""The whole pipeline in one process, over the same steps as the DVC stages."""

import shutil
import tempfile
from pathlib import Path

from pet.steps.generation import train_generation
from pet.steps.merge import merge
from pet.steps.prepare import prepare
from pet.steps.report import report
from pet.steps.schedule import schedule
from pet.steps.workspace import Workspace
from pet.values.files import publishing, require_classifier_slot
from pet.values.observer import Observer
from pet.values.params import MAX_GENERATIONS, Params
from pet.values.task import Task


def fit_task(task: Task, params: Params, out: Path, observer: Observer) -> None:
    """Write `classifier/`, `metrics.json` and `pool_labels.jsonl` into `out`.

    What `out` held before stays as it was until the whole run has succeeded.
    """
    require_classifier_slot(out / "classifier")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
        workspace = Workspace(Path(scratch))
        prepare(task, workspace, params, observer)
        schedule(workspace, params, observer)
        # Imported only now, so that a mistake in the data is reported without waiting for torch.
        from pet.steps.distill import distill
        from pet.steps.evaluate import evaluate
        from pet.steps.preflight import preflight

        preflight(workspace, params)
        for generation in range(MAX_GENERATIONS + 1):
            train_generation(generation, workspace, params, observer)
        merge(workspace, params, observer)
        distill(workspace, params, observer)
        evaluate(workspace, params, observer)
        for path in (workspace.classifier, workspace.pool_labels, workspace.metrics):
            with publishing(out / path.name) as draft:
                (shutil.copytree if path.is_dir() else shutil.copy)(path, draft)
        report(workspace, params, observer)
