from pet.steps import pretrain as step

from .project import announce, stage


def pretrain() -> None:
    """Continue the models' pretraining on the pool, if that is enabled."""
    with stage() as (workspace, params, observer):
        if params.pretrain.enabled:
            announce(workspace, params, observer)
        step.pretrain(workspace, params, observer)
