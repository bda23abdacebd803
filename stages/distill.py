from .project import stage


def distill() -> None:
    """Train the final classifier from the teacher."""
    with stage() as arguments:
        from pet.steps import distill as step

        step.distill(*arguments)
