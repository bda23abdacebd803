"""Few-shot text classification with PET and iPET."""

from typing import TYPE_CHECKING

from pet.values.errors import PetError

if TYPE_CHECKING:
    from pet.neural.classifier import Classifier

__all__ = ["Classifier", "PetError"]


def __getattr__(name: str) -> object:
    """Import torch only for a program that uses it."""
    if name == "Classifier":
        from pet.neural.classifier import Classifier

        return Classifier
    raise AttributeError(f"module 'pet' has no attribute {name!r}")
