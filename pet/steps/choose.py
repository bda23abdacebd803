"""Choose among the general patterns, and find words for labels whose names are codes."""

from dataclasses import asdict

from pet.config.params import Params
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.lineup import candidates, has_a_choice
from pet.steps.workspace import Workspace


def choose(workspace: Workspace, params: Params, observer: Observer) -> None:
    patterns, kept = candidates(workspace, params)
    if has_a_choice(workspace, params):
        from pet.members.selection import (
            audition,  # Here, so that a task's own patterns wait for nothing.
        )

        patterns = audition(patterns, kept, workspace, params, observer)
    with atomic_write(workspace.choice) as draft:
        write_json(draft, [asdict(pattern) for pattern in patterns])
