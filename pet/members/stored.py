"""The pretrained models inside a saved ensemble, each stored once for all its members."""

from collections.abc import Callable
from pathlib import Path

from pet.errors import PetError
from pet.members.base import SavedEnsemble
from pet.models.backbone import Backbone
from pet.models.checkpoint import Checkpoint, quiet
from pet.models.network import Network


def save_base(backbone: Backbone[Network], folder: Path) -> int:
    """Write the model with its pretrained weights into `base-N`, and return N."""
    number = int(backbone.fingerprint[:8], 16)
    if not (base := folder / f"base-{number}").exists():
        with quiet():
            backbone.load({}).model.save_pretrained(base)
            backbone.checkpoint.tokenizer.save_pretrained(base)
    return number


def open_base[Kind: Network](
    number: int, saved: SavedEnsemble, build: Callable[[Checkpoint], Backbone[Kind]]
) -> Backbone[Kind]:
    """Return the model in `base-N`, with its weights loaded, so that the folder may then go."""
    base = saved.folder / f"base-{number}"
    if base.name not in saved.backbones:
        if not base.is_dir():
            raise PetError(f"{base} is missing. Copy the classifier's folder whole.")
        saved.backbones[base.name] = build(Checkpoint(str(base), "classifier", stored=True))
    backbone: Backbone[Kind] = saved.backbones[base.name]
    backbone.load({})
    return backbone
