from pet.steps import baselines

from .project import stage


def zero_shot() -> None:
    """Score the monitor texts with the untrained patterns, as a baseline."""
    with stage() as arguments:
        baselines.zero_shot(*arguments)
