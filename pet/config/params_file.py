"""The text of params.yaml, with each setting's explanation beside it.

To renew the repository's file, run `python -m pet.config.params_file > params.yaml`.
"""

import inspect
import io
import sys
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from pydantic import BaseModel
from ruamel.yaml import YAML

from pet.config.params import Params

_WIDTH, _COMMENT_COLUMN = 100, 32
_HEAD = """\
# The settings of this project. After a change, `dvc repro` reruns only the stages that it affects.
# `pet use TASK --preset NAME` sets a preset's values, and keeps these comments.
"""
_LAST_COMMON_KEY = "distill.size"
_DIVIDER = "# ---------- Few people need to change the settings below this line. ----------"


def _as_yaml(value: object) -> str:
    """Return a value as YAML on one line, in quotes if it would be read as something else."""
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style = True
    yaml.width = sys.maxsize
    yaml.dump([value], written)  # A scalar alone would be followed by an end-of-document mark.
    return written.getvalue().strip()[1:-1]


def _comment(text: str | None, width: int) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(" ".join((text or "").split()), width - 2)]


def _lines(section: BaseModel, prefix: str = "") -> Iterator[str]:
    """Yield the lines of a section. Its own keys come before those that it inherits."""
    fields, indent = type(section).model_fields, "  " * prefix.count(".")
    for key in inspect.get_annotations(type(section)) | fields:
        value = getattr(section, key)
        if isinstance(value, BaseModel):
            yield from ["", *_comment(value.__doc__, _WIDTH), f"{key}:"]
            yield from [*_lines(value, f"{key}."), ""]
            continue
        comment = _comment(fields[key].description, _WIDTH - _COMMENT_COLUMN)
        for left, right in zip_longest(
            [f"{indent}{key}: {_as_yaml(value)}"], comment, fillvalue=""
        ):
            yield f"{left:{_COMMENT_COLUMN - 1}} {right}"
        if prefix + key == _LAST_COMMON_KEY:
            yield from ["", _DIVIDER, ""]


def params_text(params: Params) -> str:
    """Return the text of a params.yaml that holds `params` and explains every key."""
    # Each section has an empty line on both sides, and neighbours share theirs.
    return "\n".join([_HEAD, *_lines(params)]).replace("\n\n\n", "\n\n")


if __name__ == "__main__":
    print(params_text(Params()), end="")
