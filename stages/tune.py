from pet.steps import tune as step

from .project import announce, stage


def tune() -> None:
    """Choose train.alpha on a split of the labelled examples, if it is a list."""
    with stage() as (workspace, params, observer):
        if len(step.alphas(params)) > 1:
            announce(workspace, params, observer)
        step.tune(workspace, params, observer)
