"""Reading the YAML that users write, and checking it against a model."""

import io
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver

from pet.errors import PetError
from pet.runtime.files import reading

_MAX_YAML_BYTES = 500_000


def read_yaml(path: Path, typ: Literal["safe", "base", "rt"] = "safe") -> Any:
    """Read YAML 1.2, as DVC does. `base` keeps every scalar as the string that was typed."""
    with reading(path):
        if path.stat().st_size > _MAX_YAML_BYTES:
            raise PetError(f"{path} is too large to be a task or settings. Give the YAML file.")
        text = path.read_text(encoding="utf-8-sig")
    try:
        return YAML(typ=typ, pure=True).load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}," if mark else ""
        remedy = "Indent with spaces, and put quotes around a value that holds braces or a colon."
        if "\N{NO-BREAK SPACE}" in text:
            remedy += " The file also holds no-break spaces: retype them as ordinary ones."
        raise PetError(
            f"{path}{line} is not valid YAML: {getattr(error, 'problem', error)}. {remedy}"
        ) from None


class _Untyped(VersionedResolver):
    """Takes no scalar for a number, a date or a null, so that `+1` is written back as typed."""

    @property
    def versioned_resolver(self) -> dict[str, Any]:
        """No pattern gives a scalar a type."""
        return {}


def with_values(path: Path, section: str, values: Mapping[str, object]) -> str:
    """Return a valid YAML file's text with keys of a section set. Comments and values stay."""
    yaml, written = YAML(), io.StringIO()
    yaml.Resolver = _Untyped
    yaml.preserve_quotes = True
    yaml.width = _MAX_YAML_BYTES
    yaml.indent(sequence=4, offset=2)
    document = yaml.load(path.read_text(encoding="utf-8-sig"))
    for key, value in values.items():
        document[section][key] = value
    yaml.dump(document, written)
    return written.getvalue()


def validated[Model: BaseModel](model: type[Model], data: object, source: str) -> Model:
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
