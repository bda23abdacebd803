"""All the stages in one process, in the order of dvc.yaml."""

from pet.config.params import MAX_GENERATIONS, Params
from pet.data.dataset import Dataset
from pet.runtime.observer import Observer
from pet.steps import baselines, choose, merge, prepare, schedule, train
from pet.steps.workspace import Workspace


def check_and_choose(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Refuse a prepared run that cannot work, and then run the step `choose`."""
    # This is imported only now, so that a mistake in the data is reported before torch loads.
    from pet.steps.preflight import preflight

    preflight(workspace.splits("labeled", "pool"), workspace.patterns(), params, observer)
    choose.run(workspace, params, observer)


def run_members(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Run every stage up to the teacher."""
    prepare.run(data, workspace, params, observer)
    schedule.run(workspace, params, observer)
    check_and_choose(workspace, params, observer)
    for generation in range(MAX_GENERATIONS + 1):
        train.run(generation, workspace, params, observer)
    merge.run(workspace, params, observer)


def run_steps(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Run every stage up to the report, which callers make once the results are safely stored."""
    run_members(data, workspace, params, observer)
    from pet.steps import distill, evaluate

    for step in (distill.run, baselines.zero_shot, baselines.supervised, evaluate.run):
        step(workspace, params, observer)
