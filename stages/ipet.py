from typing import Annotated

import typer

from pet.config.params import MAX_GENERATIONS
from pet.steps.generation import train_generation

from .project import stage


def ipet(generation: Annotated[int, typer.Argument(min=1, max=MAX_GENERATIONS)]) -> None:
    """Train one iPET generation, on texts that the one before it labels."""
    with stage() as arguments:
        train_generation(generation, *arguments)
