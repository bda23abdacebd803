"""All the steps in one process, in the order of dvc.yaml."""

from pet.config.params import MAX_GENERATIONS, Params
from pet.data.dataset import Dataset
from pet.runtime.observer import Observer
from pet.steps.baselines import supervised, zero_shot
from pet.steps.choose import choose
from pet.steps.ensemble import ensemble
from pet.steps.generation import train_generation
from pet.steps.merge import merge
from pet.steps.prepare import prepare
from pet.steps.pretrain import pretrain
from pet.steps.schedule import schedule
from pet.steps.tune import tune
from pet.steps.workspace import Workspace


def run_members(
    data: Dataset, workspace: Workspace, params: Params, observer: Observer, timed: bool = True
) -> None:
    """Everything up to the teacher. If `timed`, it first says how long the whole run will take."""
    prepare(data, workspace, params, observer)
    schedule(workspace, params, observer)
    # Imported only now, so that a mistake in the data is reported without waiting for torch.
    from pet.steps.estimate import announce
    from pet.steps.preflight import preflight

    (announce if timed else preflight)(workspace, params, observer)
    for step in (choose, pretrain, tune):
        step(workspace, params, observer)
    for generation in range(MAX_GENERATIONS + 1):
        train_generation(generation, workspace, params, observer)
    merge(workspace, params, observer)


def run_steps(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Everything up to the report, which callers make once the results are safely stored."""
    run_members(data, workspace, params, observer)
    from pet.steps.distill import distill
    from pet.steps.evaluate import evaluate

    for step in (ensemble, distill, zero_shot, supervised, evaluate):
        step(workspace, params, observer)
