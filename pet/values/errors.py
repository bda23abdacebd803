"""The error for a user's mistake, and the wording of validation failures."""

import reprlib
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class PetError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix."""


def listing(names: Iterable[str], most: int = 12) -> str:
    """Quote names for a message, leaving out all but the first few."""
    quoted = [repr(name if len(name) <= 60 else name[:60] + "…") for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def validated(model: type[Model], data: object, source: str) -> Model:
    """Build `model` from `data`, or name every key of `source` that is wrong."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        problems = []
        for error in failure.errors()[:8]:
            key = ".".join(map(str, error["loc"]))
            if error["type"] == "extra_forbidden":
                problems.append(f"{key} is not a known key; check its spelling or remove it")
            elif error["type"] == "missing":
                problems.append(f"{key} is missing; add it")
            elif error["type"] == "value_error":
                problems.append(f"{key}: {error['ctx']['error']}".removeprefix(": "))
            elif error["type"] in ("model_type", "dict_type"):
                problems.append(f"{key or 'the file'} should hold `name: value` lines")
            else:
                wanted = error["msg"].removeprefix("Input ")
                problems.append(
                    f"{key} is {reprlib.repr(error['input'])}, but {wanted[0].lower()}{wanted[1:]}"
                )
        raise PetError(f"{source}: " + ". ".join(problems) + ".") from None
