from pet.steps import choose as step
from pet.steps.lineup import has_a_choice

from .project import announce, stage


def choose() -> None:
    """Choose among the general patterns, and find words for labels whose names are codes."""
    with stage() as (workspace, params, observer):
        if has_a_choice(workspace, params):
            announce(workspace, params, observer)
        step.choose(workspace, params, observer)
