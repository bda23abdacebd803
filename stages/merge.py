from .project import stage


def merge() -> None:
    """Merge the last generation's logits on the pool into one teacher."""
    with stage() as arguments:
        from pet.steps import merge as step

        step.merge(*arguments)
