"""What PET is compared with: the untrained patterns, and a classifier that has only the labels."""

from pet.config.params import Params
from pet.members.base import Member
from pet.runtime.files import atomic_write
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace
from pet.text.tokens import BLOCK


def zero_shot(workspace: Workspace, params: Params, observer: Observer) -> None:
    """The chosen patterns with the task's own words. No label trains or weighs them."""
    members: list[Member] = []
    if params.zero_shot.enabled and (monitor := workspace.examples("monitor")):
        # Imported here so that a stage that is off is quick.
        from pet.members.cloze import makers
        from pet.runtime.executor import executor_for

        sets = {"gold": [], "pool": workspace.pool()[:BLOCK], "monitor": monitor}
        chosen, multi_label = (
            {each.name for each in workspace.chosen()},
            workspace.schema().multi_label,
        )
        patterns = [pattern for pattern in workspace.patterns() if pattern.name in chosen]
        executor = executor_for(params)
        found = makers(patterns, sets, params, observer, multi_label=multi_label, executor=executor)
        members = [maker.untrained() for maker in found]
    with atomic_write(workspace.zero_shot) as folder:
        workspace.write_members(folder, members)


def supervised(workspace: Workspace, params: Params, observer: Observer) -> None:
    wanted = params.supervised.enabled and workspace.examples("gold")
    with atomic_write(workspace.supervised) as folder:
        records = []
        if wanted and workspace.examples("monitor"):
            from pet.steps.supervised import train_supervised

            record, table = train_supervised(workspace, params, observer)
            table.save(folder / "monitor.safetensors")
            records.append(record)
        workspace.write_trainings(folder, records)
