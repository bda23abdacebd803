from pet.steps.generation import train_generation

from .project import import_torch, stage


def train() -> None:
    """Train generation 0: a member for each pattern and repetition, on the labelled examples."""
    with stage() as (workspace, params, observer):
        startup = import_torch()
        from pet.steps.estimate import announce

        announce(workspace, params, observer, startup)
        train_generation(0, workspace, params, observer)
