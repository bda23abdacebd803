from pet.steps import baselines

from .project import stage


def supervised() -> None:
    """Train a classifier on the labelled examples alone, as a baseline."""
    with stage() as arguments:
        baselines.supervised(*arguments)
