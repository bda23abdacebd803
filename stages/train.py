from pet.steps.generation import train_generation

from .project import announce, stage


def train() -> None:
    """Train generation 0: a member for each pattern and repetition, on the labelled examples."""
    with stage() as arguments:
        announce(*arguments)
        train_generation(0, *arguments)
