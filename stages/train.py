from pet.steps.generation import train_generation

from .project import stage


def train() -> None:
    """Train generation 0: a member for each pattern and repetition, on the labelled examples."""
    with stage() as (workspace, params, observer):
        from pet.steps.estimate import announce

        announce(workspace, params, observer)
        train_generation(0, workspace, params, observer)
