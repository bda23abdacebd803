"""Few-shot text classification with PET and iPET."""

from importlib import import_module
from typing import TYPE_CHECKING

from pet.errors import PetError

if TYPE_CHECKING:
    from pet.api import fit
    from pet.classifier import Classifier
    from pet.sklearn import PetClassifier

__all__ = ["Classifier", "PetClassifier", "PetError", "fit"]

_HOMES = {"fit": "pet.api", "Classifier": "pet.classifier", "PetClassifier": "pet.sklearn"}


def __getattr__(name: str) -> object:
    """Import torch and scikit-learn only for a program that uses them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'pet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
