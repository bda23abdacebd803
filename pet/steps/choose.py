"""Choose among the general patterns, and find words for labels whose names are codes."""

from dataclasses import asdict

from pet.steps.lineup import candidates, has_a_choice
from pet.steps.workspace import Workspace
from pet.values.files import publishing, write_json
from pet.values.observer import Observer
from pet.values.params import Params


def choose(workspace: Workspace, params: Params, observer: Observer) -> None:
    patterns, kept = candidates(workspace, params)
    if has_a_choice(workspace, params):
        from pet.steps.audition import (
            audition,  # Here, so that a task's own patterns wait for nothing.
        )

        patterns = audition(patterns, kept, workspace, params, observer)
    with publishing(workspace.choice) as draft:
        write_json(draft, [asdict(pattern) for pattern in patterns])
