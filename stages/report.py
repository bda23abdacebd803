from .project import stage


def report() -> None:
    """Print the result, and complete its run in MLflow."""
    with stage() as arguments:
        from pet.steps import report as step

        step.report(*arguments)
