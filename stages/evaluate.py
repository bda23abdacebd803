from .project import stage


def evaluate() -> None:
    """Measure each generation and the classifier on the test set."""
    with stage() as arguments:
        from pet.steps import evaluate as step

        step.evaluate(*arguments)
