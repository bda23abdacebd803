"""What a run found out about its classifier on the pool, as kept in the classifier's folder."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from pet.errors import PetError
from pet.inference.blueprint import Blueprint
from pet.inference.familiarity import Familiarity
from pet.inference.fast_path import FastPath
from pet.inference.folder import checksum
from pet.inference.precision import Point

FILE = "inference.json"


class Profile(BaseModel):
    """Each part may be missing. A classifier predicts without it, only slower or less choosily."""

    checksum: int = 0
    """That of the model for which the profile holds."""
    fast_path: FastPath | None = None
    precisions: list[Point] = []
    blueprint: Blueprint | None = None
    familiarity: Familiarity | None = None

    def save(self, folder: Path) -> None:
        """Write it, unless it is empty, into a folder that holds its model already."""
        if self != Profile():
            current = self.model_copy(update={"checksum": checksum(folder)})
            (folder / FILE).write_text(current.model_dump_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, bool]:
        """Return the parts of the folder's profile that hold, and whether its model has changed."""
        if not (path := folder / FILE).is_file():
            return cls(), False
        try:
            profile = cls.model_validate_json(path.read_bytes())
        except ValueError:
            raise PetError(f"{path} is damaged. Copy it again, or delete it.") from None
        if profile.checksum != checksum(folder):
            return cls(familiarity=profile.familiarity), True
        return profile, False
