"""What PET is compared with: the untrained patterns, and a classifier that has only the labels."""

from pet.steps.member import Member
from pet.steps.workspace import Workspace
from pet.values.files import publishing
from pet.values.observer import Observer
from pet.values.params import Params

BIAS_ROWS = 512
"""Pool texts on which the untrained patterns' bias is estimated: whole blocks of frozen outputs."""


def zero_shot(workspace: Workspace, params: Params, observer: Observer) -> None:
    """The chosen patterns with the task's own words. No label trains or weighs them."""
    members: list[Member] = []
    if params.zero_shot.enabled and (monitor := workspace.examples("monitor")):
        from pet.steps.members import makers  # Here, so that a stage that is off is quick.

        sets = {"gold": [], "pool": workspace.pool()[:BIAS_ROWS], "monitor": monitor}
        chosen, multi_label = (
            {each.name for each in workspace.chosen()},
            workspace.schema().multi_label,
        )
        patterns = [pattern for pattern in workspace.patterns() if pattern.name in chosen]
        found = makers(patterns, sets, params, observer, multi_label=multi_label)
        members = [maker.untrained() for maker in found]
    with publishing(workspace.zero_shot) as folder:
        workspace.write_members(folder, members)


def supervised(workspace: Workspace, params: Params, observer: Observer) -> None:
    wanted = params.supervised.enabled and workspace.examples("gold")
    with publishing(workspace.supervised) as folder:
        records = []
        if wanted and workspace.examples("monitor"):
            from pet.steps.supervised import train_supervised

            record, table = train_supervised(workspace, params, observer)
            table.save(folder / "monitor.safetensors")
            records.append(record)
        workspace.write_trainings(folder, records)
