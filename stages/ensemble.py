from pet.steps import ensemble as step

from .project import stage


def ensemble() -> None:
    """Gather the last generation into a classifier, if distill.model is none."""
    with stage() as arguments:
        step.ensemble(*arguments)
