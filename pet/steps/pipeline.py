"""All the steps in one process, in the order of dvc.yaml."""

from pet.data.dataset import Dataset
from pet.steps.generation import train_generation
from pet.steps.merge import merge
from pet.steps.prepare import prepare
from pet.steps.schedule import schedule
from pet.steps.workspace import Workspace
from pet.values.observer import Observer
from pet.values.params import MAX_GENERATIONS, Params


def run_steps(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Everything up to the report, which callers make once the results are safely stored."""
    prepare(data, workspace, params, observer)
    schedule(workspace, params, observer)
    # Imported only now, so that a mistake in the data is reported without waiting for torch.
    from pet.steps.distill import distill
    from pet.steps.estimate import announce
    from pet.steps.evaluate import evaluate

    announce(workspace, params, observer)
    for generation in range(MAX_GENERATIONS + 1):
        train_generation(generation, workspace, params, observer)
    merge(workspace, params, observer)
    distill(workspace, params, observer)
    evaluate(workspace, params, observer)
