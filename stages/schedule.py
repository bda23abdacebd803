from .project import stage


def schedule() -> None:
    """Work out the size of each iPET generation."""
    with stage() as arguments:
        from pet.steps import schedule as step

        step.schedule(*arguments)
